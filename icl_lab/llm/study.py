"""What the real-model experiments work with: rows, demonstrations and a scorer."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from random import Random
from typing import Protocol

import numpy as np
from tqdm import tqdm

from icl_lab.calibration import content_free, divide, subtract
from icl_lab.estimates import Estimate, rate
from icl_lab.llm.data import Row, folded
from icl_lab.llm.template import CONTENT_FREE, Template
from icl_lab.tables import Report, Table
from icl_world import InputError

ROWS_AT_ONCE = 512  # so that memory does not grow with the rows


class Scorer(Protocol):
    """A LocalModel or an Endpoint."""

    name: str

    def probabilities(
        self, prompts: Sequence[str], labels: Sequence[str], done: Callable[[int], object] = int
    ) -> np.ndarray:
        """P(label | prompt), (prompt, label). `done` is told of the prompts as they finish."""

    def length(self, text: str) -> int:
        """In any unit: it only finds the longest text."""

    def check(self, prompt: str, labels: Sequence[str]) -> None:
        """Raise InputError if this cannot be scored."""

    def summary(self) -> list[str]:
        """Lines to print below a table."""


@dataclass(frozen=True)
class Outcome:
    """Classes by row: the true ones, and those predicted raw and after each calibration."""

    truth: list[str]
    raw: list[str]
    divided: list[str]
    subtracted: list[str]

    def accuracy(self, predicted: Sequence[str]) -> Estimate:
        return rate(guess == true for guess, true in zip(predicted, self.truth, strict=True))

    def accuracies(self) -> dict[str, Estimate]:
        return {
            "accuracy": self.accuracy(self.raw),
            "calibrated_accuracy": self.accuracy(self.divided),
        }


@dataclass
class Study:
    rows: list[Row]  # to score
    pool: list[Row]  # to draw demonstrations from
    words: dict[str, list[str]]  # by class; the first is the one that demonstrations show
    templates: list[Template]
    shots: Sequence[int]
    sets: int
    model_name: str
    seed: int = 0
    first_set_in_order: bool = False

    def __post_init__(self) -> None:
        self._score: Callable[[Template, list[Row], list[Row]], np.ndarray] = self._note_down
        self._planned: list[tuple[Template, list[Row], list[Row]]] = []

    @cached_property
    def commonest_class(self) -> str:
        return Counter(folded(row.label) for row in self.rows).most_common(1)[0][0]

    @property
    def set_numbers(self) -> range:
        return range(1, self.sets + 1)

    def draw(self, k: int, number: int, keep: Callable[[str], bool] | None = None) -> list[Row]:
        """Set `number`: k demonstrations of the classes to `keep`. A larger k extends it."""
        pool = [row for row in self.pool if keep is None or keep(folded(row.label))]
        if len(pool) < k:
            raise InputError(
                f"too few rows: {k} demonstrations{' of one kind' if keep else ''} are needed and "
                f"there are {len(pool)}; add rows, lower --shots or choose a table with --only"
            )
        if number > 1 or not self.first_set_in_order:
            Random(f"{self.seed} {number}").shuffle(pool)
        return pool[:k]

    def classify(self, shown: list[Row], template: Template | None = None) -> Outcome:
        # By text, not by row number: a file may hold the same text twice.
        taken = {folded(row.text) for row in shown}
        rows = [row for row in self.rows if folded(row.text) not in taken]
        if not rows:
            raise InputError("too few rows: none is left to score; add rows or raise --limit")
        by_word = self._score(template or self.templates[0], shown, rows)
        firsts = np.cumsum([0, *map(len, self.words.values())])[:-1]
        by_class = np.add.reduceat(by_word, firsts, axis=1)  # a class is the sum of its words
        if not by_class.any(axis=1).all():
            raise InputError("the model gives every label probability 0; try other --label-words")
        p, p_cf = by_class[: len(rows)], content_free(by_class[len(rows) :])
        classes = list(self.words)
        scores = p, divide(p, p_cf), subtract(p, p_cf)
        predicted = [[classes[index] for index in score.argmax(axis=1)] for score in scores]
        return Outcome([folded(row.label) for row in rows], *predicted)

    def plan(self, tables: Sequence[Table]) -> None:
        """Go through the experiments without a model, to find what is missing before any work."""
        for table in tables:
            table.experiment(self)

    def run(self, tables: Sequence[Table], scorer: Scorer) -> Iterator[Report]:
        self._check_lengths(scorer)
        total = sum(len(rows) + len(CONTENT_FREE) for _, _, rows in self._planned)
        with tqdm(total=total, desc="scoring", unit="prompt", mininterval=1, leave=False) as bar:

            def score(template: Template, shown: list[Row], rows: list[Row]) -> np.ndarray:
                pairs, parts = self._pairs(shown), []
                texts = [*(row.text for row in rows), *CONTENT_FREE]
                for first in range(0, len(texts), ROWS_AT_ONCE):
                    prompts = [
                        template.prompt(pairs, t) for t in texts[first : first + ROWS_AT_ONCE]
                    ]
                    parts.append(scorer.probabilities(prompts, self._labels(template), bar.update))
                return np.concatenate(parts)

            self._score = score
            for table in tables:
                report = table.run(self)
                report.results.notes += scorer.summary()
                bar.clear()
                yield report

    def _note_down(self, template: Template, shown: list[Row], rows: list[Row]) -> np.ndarray:
        self._planned.append((template, shown, rows))
        return np.ones((len(rows) + len(CONTENT_FREE), len(self._labels(template))))

    def _check_lengths(self, scorer: Scorer) -> None:
        length = cache(scorer.length)
        for template, shown, rows in self._planned:
            query = max(rows, key=lambda row: length(row.text))
            try:
                scorer.check(
                    template.prompt(self._pairs(shown), query.text), self._labels(template)
                )
            except InputError as error:
                longest = max([query, *shown], key=lambda row: length(row.text))
                raise InputError(f"{longest.place}, with {len(shown)} shots: {error}") from None

    def _pairs(self, shown: list[Row]) -> list[tuple[str, str]]:
        return [(row.text, self.words[folded(row.label)][0]) for row in shown]

    def _labels(self, template: Template) -> list[str]:
        return [template.space + word for words in self.words.values() for word in words]
