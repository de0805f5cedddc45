"""What an experiment returns: a number for each key, predictor and metric."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from icl_lab.estimates import Estimate, rate

Key = Any  # a value for each of the table's keys: a tuple, or the value itself if there is one
Address = tuple[Key, str, str]  # of a cell: its key, predictor and metric

LOPSIDED = 0.12  # the commonest right answer has this much more than an even share


@dataclass(frozen=True)
class Baseline:
    """What a predictor scores if it always gives the commonest right answer."""

    answer: str
    accuracy: Estimate


@dataclass
class Results:
    cells: dict[Address, Estimate] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # printed below the table
    baselines: dict[Key, Baseline] = field(default_factory=dict)

    def add(self, key: Key, predictor: str, **metrics: Estimate) -> None:
        """The key () is for a number that belongs to the whole table."""
        for metric, estimate in metrics.items():
            self.put(key, predictor, metric, estimate)

    def put(self, key: Key, predictor: str, metric: str, estimate: Estimate) -> None:
        """As add, for a metric whose name is in a variable."""
        self.cells[key, predictor, metric] = estimate

    def add_baseline(self, key: Key, right_answers: Sequence[str]) -> None:
        """Only if the answers are lopsided: a high accuracy can then mean nothing."""
        counts = Counter(right_answers)
        for commonest, count in counts.most_common(1):
            even_share = 1 / max(2, len(counts))
            if count / len(right_answers) >= even_share + LOPSIDED:
                accuracy = rate(answer == commonest for answer in right_answers)
                self.baselines[key] = Baseline(commonest, accuracy)

    def of(self, predictor: str, metric: str = "accuracy") -> dict[Key, Estimate]:
        return {key: e for (key, *whose), e in self.cells.items() if whose == [predictor, metric]}

    def in_column(self, name: Any) -> "Results":
        """The same numbers, with `name` before each key."""
        cells = {((name, *as_tuple(key)), p, m): e for (key, p, m), e in self.cells.items()}
        baselines = {(name, *as_tuple(key)): each for key, each in self.baselines.items()}
        return Results(cells, self.notes, baselines)

    def __add__(self, other: "Results") -> "Results":
        return Results(
            self.cells | other.cells, self.notes + other.notes, self.baselines | other.baselines
        )


def as_tuple(key: Key) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)
