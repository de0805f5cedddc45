"""A table: its experiment, its results and the claims about them, with no formatting."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from icl_lab.estimates import Claim, Estimate

Key = Any  # a value for each of the table's keys: a tuple, or the value itself if there is one
Record = dict[str, Any]


@dataclass
class Results:
    cells: dict[tuple[Key, str, str], Estimate] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # printed below the table

    def add(self, key: Key, predictor: str, **metrics: Estimate) -> None:
        """The key () is for a number that belongs to the whole table."""
        for metric, estimate in metrics.items():
            self.cells[key, predictor, metric] = estimate

    def of(self, predictor: str, metric: str = "accuracy") -> dict[Key, Estimate]:
        return {
            key: replace(cell, source=f"{predictor} at {'/'.join(map(str, as_tuple(key)))}")
            for (key, *whose), cell in self.cells.items()
            if whose == [predictor, metric]
        }

    def small_large_bayes(self, metric: str = "accuracy") -> list[dict[Key, Estimate]]:
        return [self.of(predictor, metric) for predictor in ("small", "large", "bayes")]


@dataclass(frozen=True)
class Figure:
    """How to draw a table. x, series and panels each name a key, "predictor" or "metric"."""

    kind: Literal["lines", "bars", "boxes"]
    x: str
    series: str = "predictor"
    panels: str | None = None
    y_label: str = ""  # the metric, unless this is given
    where: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # draw only these values


@dataclass
class Table:
    experiment: Callable[[Any], Results]  # its name is the table's, its docstring the question
    place: str
    keys: Sequence[str]
    caption: str
    columns: str  # the key, or "metric", that runs across the page
    counts: str  # what a cell's n counts
    figure: Figure | None
    state_claims: Callable[[Results], list[Claim]] | None = None

    @property
    def name(self) -> str:
        return self.experiment.__name__

    @property
    def title(self) -> str:
        question = (inspect.getdoc(self.experiment) or "").partition("\n")[0]
        return f"{self.place} {self.name}: {question}"

    def claims(self, function: Callable[[Results], list[Claim]]) -> Callable[..., list[Claim]]:
        """Decorates the function that states the claims about this table."""
        self.state_claims = function
        return function

    def run(self, lab: Any) -> Report:
        results = self.experiment(lab)
        return Report(self, results, self.state_claims(results) if self.state_claims else [])


def table(
    place: str,
    *,
    keys: Sequence[str],
    caption: str,
    columns: str = "metric",
    counts: str = "questions",
    figure: Figure | None = None,
) -> Callable[[Callable[[Any], Results]], Table]:
    """Decorates an experiment with what is needed to print it."""
    return lambda experiment: Table(experiment, place, keys, caption, columns, counts, figure)


@dataclass(frozen=True)
class Report:
    table: Table
    results: Results
    claims: list[Claim]

    def cells(self) -> list[tuple[Record, Estimate]]:
        """Each number with its address: the table's keys, the predictor and the metric."""
        cells = []
        for (key, predictor, metric), estimate in self.results.cells.items():
            keys = dict(zip(self.table.keys, as_tuple(key), strict=False))
            cells.append(({**keys, "predictor": predictor, "metric": metric}, estimate))
        return cells

    def records(self) -> list[Record]:
        records = []
        for address, estimate in self.cells():
            record = {"table": self.table.name, **address, "value": finite(estimate.value)}
            if estimate.n is not None:
                record |= {
                    "n": estimate.n,
                    "low": finite(estimate.low),
                    "high": finite(estimate.high),
                }
            records.append(record)
        return records + [
            {
                "table": self.table.name,
                "metric": "finding",
                "claim": claim.text,
                "value": claim.verdict,
                "figures": claim.figures,
            }
            for claim in self.claims
        ]


def as_tuple(key: Key) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
