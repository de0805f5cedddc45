"""What an experiment returns: a number for each key, predictor and metric."""

from dataclasses import dataclass, field
from typing import Any

from icl_lab.estimates import Estimate

Key = Any  # a value for each of the table's keys: a tuple, or the value itself if there is one


@dataclass
class Results:
    cells: dict[tuple[Key, str, str], Estimate] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # printed below the table

    def add(self, key: Key, predictor: str, **metrics: Estimate) -> None:
        """The key () is for a number that belongs to the whole table."""
        for metric, estimate in metrics.items():
            self.cells[key, predictor, metric] = estimate

    def of(self, predictor: str, metric: str = "accuracy") -> dict[Key, Estimate]:
        return {key: e for (key, *whose), e in self.cells.items() if whose == [predictor, metric]}

    def __add__(self, other: "Results") -> "Results":
        return Results(self.cells | other.cells, self.notes + other.notes)


def as_tuple(key: Key) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)
