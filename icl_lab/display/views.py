"""Results arranged in rows and columns, as a page prints them and a figure draws them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from icl_lab.display.layout import Grid, Record, in_cell
from icl_lab.display.sentences import called, joined
from icl_lab.estimates import Estimate
from icl_lab.results import Baseline, Key, Results, as_tuple

Where = Mapping[str, Sequence[Any]]  # for some keys, the values to show, in their order


@dataclass(frozen=True)
class Figure:
    """How to draw a table. x and series each name a key, "predictor" or "metric".

    Whatever else tells two numbers apart makes the panels.
    """

    x: str = ""  # the last of the rows' keys
    series: str = "predictor"
    kind: Literal["", "lines", "bars", "boxes"] = ""  # lines if x is a number, else bars
    y_label: str = ""  # the metric
    where: Where = field(default_factory=dict)
    ignore: tuple[str, ...] = ()  # keys that only repeat what x says
    x_label: str = ""  # the name of x


@dataclass(frozen=True)
class View:
    """The results have the keys (column, *rows)."""

    results: Results
    rows: tuple[str, ...]
    columns: str = "metric"  # the key, or "metric", that runs across the page

    @property
    def keys(self) -> tuple[str, ...]:
        return self.rows if self.columns == "metric" else (self.columns, *self.rows)

    def address(self, key: Key) -> Record:
        return dict(zip(self.keys, as_tuple(key), strict=False))

    def cells(self, where: Where | None = None) -> list[tuple[Record, Estimate, Baseline | None]]:
        """Each number with its address (the keys, the predictor and the metric) and baseline."""
        cells = []
        for (key, predictor, metric), estimate in self.results.cells.items():
            address = self.address(key) | {"predictor": predictor, "metric": metric}
            baseline = self.results.baselines.get(key) if estimate.is_rate else None
            cells.append((address, estimate, baseline))
        for name, values in reversed([*(where or {}).items()]):
            cells = [cell for value in values for cell in cells if cell[0].get(name) == value]
        return cells

    def name_of(self, key: str, value: Any) -> str:
        """In a heading, a number needs its key: k=4."""
        if isinstance(value, str):
            return value
        return f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"

    def place_of(self, key: Key) -> str:
        """animal, k=4"""
        return joined((self.name_of(*each) for each in self.address(key).items()), ", ")

    @cached_property
    def apart(self) -> bool:
        """Whether the predictors have different rows, so that they cannot share a cell."""
        counts = Counter((key, metric) for key, _, metric in self.results.cells)
        whose = Counter(metric for _, metric in {address[1:] for address in self.results.cells})
        return any(count < whose[metric] for (_, metric), count in counts.items())

    def legend(self) -> str:
        """What the numbers in one cell are: small / large / Bayes."""
        predictors = dict.fromkeys(predictor for _, predictor, _ in self.results.cells)
        return joined([called(name) for name in predictors], ", " if self.apart else " / ")

    def blocks(self) -> list["Block"]:
        """A block for each set of keys in use, and for each metric that needs its own."""
        blocks: dict[tuple[tuple[str, ...], str], Block] = {}
        metrics = {at["metric"] for at, _, _ in self.cells() if self.columns in at}
        for address, estimate, baseline in self.cells():
            across = self.columns if self.columns in address else "metric"
            down = tuple(key for key in self.rows if key in address)
            metric = address["metric"] if across != "metric" else ""
            if self.apart or not down:
                down = ("predictor", *down)
            if metric and len(metrics) > 1:
                down = ("metric", *down)
            row = tuple(as_text(address[key]) for key in down)
            block = blocks.setdefault((down, metric), Block(down))
            block.add(row, self.name_of(across, address[across]), estimate, baseline)
        return list(blocks.values())


def as_text(value: object) -> str:
    """A phrase that can be translated stays one."""
    return value if isinstance(value, str) else str(value)


@dataclass
class Block:
    down: tuple[str, ...]  # the keys that name a row
    numbers: dict[tuple[tuple[str, ...], str], list[str]] = field(default_factory=dict)
    baselines: dict[tuple[tuple[str, ...], str], str] = field(default_factory=dict)

    def add(
        self, row: tuple[str, ...], column: str, estimate: Estimate, baseline: Baseline | None
    ) -> None:
        self.numbers.setdefault((row, column), []).append(in_cell(estimate).rjust(3))
        self.baselines[row, column] = ""
        if baseline:
            self.baselines[row, column] = f"{baseline.accuracy.value * 100:.0f} ({baseline.answer})"

    def grid(self) -> Grid:
        rows = list(dict.fromkeys(row for row, _ in self.numbers))
        columns = list(dict.fromkeys(column for _, column in self.numbers))
        grid = [[*self.down, *columns]]
        for row in rows:
            cells = [" / ".join(self.numbers.get((row, column), [])) for column in columns]
            grid.append([*row, *cells])
        if not any(self.baselines.values()):
            return grid

        # The baselines make one more row if each column has only one, and else one more column.
        by_column = [
            {b for (_, c), b in self.baselines.items() if c == column} for column in columns
        ]
        if self.down and all(len(baselines) == 1 for baselines in by_column):
            name = ["baseline"] + [""] * (len(self.down) - 1)
            return [*grid, name + [min(baselines) for baselines in by_column]]
        grid[0].append("baseline")
        for line, row in zip(grid[1:], rows, strict=True):
            in_row = [b for (r, _), b in self.baselines.items() if r == row and b]
            line.append(", ".join(dict.fromkeys(in_row)))
        return grid
