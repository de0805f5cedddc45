"""A table that has been run: as a page, as records and as a figure."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from icl_lab.claims.checks import Claim, summary
from icl_lab.estimates import Estimate
from icl_lab.output import Grid, Record, bullets, heading, layout, paragraph, proper_name, shown
from icl_lab.results import Results, as_tuple

if TYPE_CHECKING:
    from icl_lab.plots import Canvas
    from icl_lab.tables import Table


@dataclass(frozen=True, repr=False)
class Report:
    table: Table
    results: Results
    claims: list[Claim] = field(default_factory=list)
    models: list[str] = field(default_factory=list)  # a line for each that was used
    notices: list[str] = field(default_factory=list)
    few_trials: bool = False

    def cells(self) -> list[tuple[Record, Estimate]]:
        """Each number with its address: the table's keys, the predictor and the metric."""
        cells = []
        for (key, predictor, metric), estimate in self.results.cells.items():
            keys = dict(zip(self.table.keys, as_tuple(key), strict=False))
            cells.append(({**keys, "predictor": predictor, "metric": metric}, estimate))
        return cells

    def records(self) -> list[Record]:
        records = []
        for address, e in self.cells():
            interval = {"n": e.n, "low": finite(e.low), "high": finite(e.high)} if e.n else {}
            records.append({**address, "value": finite(e.value), **interval})
        records += [claim.record() for claim in self.claims]
        return [{"table": self.table.name, **record} for record in records]

    def figure(self) -> Canvas:
        from icl_lab.plots import draw  # matplotlib is optional

        return draw(self)

    def page(self, format: str, all_claims: bool = False, known: Collection[str] = ()) -> str:
        """`known` holds the lines about models that the reader has seen already."""
        parts = [heading(self.table.title, format), paragraph(self.caption(), format)]
        parts += [layout(grid, format, label_columns) for grid, label_columns in self.grids()]
        if notes := self.results.notes + [line for line in self.models if line not in known]:
            parts.append(bullets(notes, format))
        if self.claims:
            count, sentences = summary(self.claims, all_claims, self.few_trials)
            listed = bullets(sentences, format, marker="- ")
            gap = "\n\n" if format == "markdown" else "\n"
            parts.append(f"{paragraph(count, format)}{gap}{listed}".rstrip())
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        return "\n\n".join([self.page("text"), *self.notices])

    def _repr_markdown_(self) -> str:  # what a notebook shows
        return "\n\n".join([self.page("markdown"), *self.notices])

    @cached_property
    def apart(self) -> bool:
        """Whether the predictors have different rows, so that they cannot share a cell."""
        counts = Counter((key, metric) for key, _, metric in self.results.cells)
        whose = Counter(metric for _, metric in {address[1:] for address in self.results.cells})
        return any(count < whose[metric] for (_, metric), count in counts.items())

    def caption(self) -> str:
        estimates = self.results.cells.values()
        predictors = dict.fromkeys(predictor for _, predictor, _ in self.results.cells)
        between = " or " if self.apart else " / "
        text = f"{self.table.caption} Cells: {between.join(map(proper_name, predictors))}"
        if counts := sorted({estimate.n for estimate in estimates if estimate.n}):
            span = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
            text += f"; {span} {self.table.counts} each"
        if not all(estimate.defined for estimate in estimates):
            text += "; a dash is undefined (no concept can have written the prompt)"
        return text.lstrip() + "." if predictors else self.table.caption

    def grids(self) -> list[tuple[Grid, int]]:
        """A grid for each set of keys in use, with the number of its columns that name the row."""
        cells, table = self.cells(), self.table
        metrics = {address["metric"] for address, _ in cells if table.columns in address}
        blocks: dict[tuple[tuple[str, ...], str], dict[tuple[str, ...], dict[str, list[str]]]] = {}
        for address, estimate in cells:
            across = table.columns if table.columns in address else "metric"
            down = tuple(key for key in table.rows if key in address)
            down = ("predictor", *down) if self.apart else down
            metric = address["metric"] if across != "metric" else ""
            if metric and len(metrics) > 1:
                down = ("metric", *down)
            column = address[across]
            title = column if isinstance(column, str) else f"{across}={column:g}"
            rows = blocks.setdefault((down, metric), {})
            row = rows.setdefault(tuple(str(address[key]) for key in down), {})
            number = shown(estimate).removesuffix("%") if estimate.defined else "-"
            row.setdefault(title, []).append(number.rjust(3))
        found = []
        for (down, _), rows in blocks.items():
            columns = list(dict.fromkeys(column for row in rows.values() for column in row))
            body = [[*key, *(" / ".join(rows[key].get(c, [])) for c in columns)] for key in rows]
            found.append(([[*down, *columns], *body], len(down)))
        return found


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
