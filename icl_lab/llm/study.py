"""What the real-model experiments work with: rows, demonstrations and a scorer."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from random import Random
from typing import Any

import numpy as np
from tqdm import tqdm

from icl_lab.calibration import content_free, divide, subtract
from icl_lab.llm.data import Row, folded
from icl_lab.llm.endpoint import Endpoint
from icl_lab.llm.local import LocalModel
from icl_lab.llm.template import CONTENT_FREE, Template, Texts
from icl_world import InputError

ROWS_AT_ONCE = 64  # between two steps of the progress bar
# For each row, class numbers: the true one, and those predicted raw and after each calibration.
OUTCOME = np.dtype([("truth", int), ("raw", int), ("divided", int), ("subtracted", int)])


@dataclass(frozen=True)
class Trial:
    """One list of demonstrations, and the rows to score after it."""

    template: Template
    shown: Sequence[Row]
    labels: Sequence[str]  # every word of every class, as it is scored
    rows: list[Row]  # to score
    queries: list[Texts]  # the rows' texts, and then the content-free ones


Design = dict[Any, list[Trial]]  # by the table's key


@dataclass
class Study:
    name: str  # of the model
    rows: list[Row]  # to score
    pool: list[Row]  # to draw demonstrations from
    words: dict[str, list[str]]  # by class; the first is the one that demonstrations show
    templates: list[Template]
    shots: Sequence[int]
    set_numbers: range  # of the sets of demonstrations
    seed: int = 0
    first_set_in_order: bool = False
    scorer: LocalModel | Endpoint = field(init=False)  # given after the planning
    planned: list[Trial] = field(default_factory=list)

    @cached_property
    def commonest_class(self) -> str:
        return Counter(folded(row.label) for row in self.rows).most_common(1)[0][0]

    def sets_of(self, k: int) -> list[list[Row]]:
        return [self.draw(k, number) for number in self.set_numbers] if k else [[]]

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

    def trial(self, shown: Sequence[Row], template: Template | None = None) -> Trial:
        template = template or self.templates[0]
        # By text, not by row number: a file may hold the same text twice.
        taken = {identity(row, template) for row in shown}
        rows = [row for row in self.rows if identity(row, template) not in taken]
        if not rows:
            raise InputError("too few rows: none is left to score; add rows or raise --limit")
        labels = template.labels([word for words in self.words.values() for word in words])
        return Trial(template, shown, labels, rows, [*(row.texts for row in rows), *CONTENT_FREE])

    def check(self) -> None:
        """Before any scoring, refuses a planned trial whose prompt is too long for the model."""
        length = cache(lambda row, template: self.scorer.length(template.question(row.texts)))
        for trial in self.planned:
            query = max(trial.rows, key=lambda row: length(row, trial.template))
            try:
                self.scorer.check(self.prompt(trial, query.texts), trial.labels)
            except InputError as error:
                longest = max([query, *trial.shown], key=lambda row: length(row, trial.template))
                raise InputError(f"{longest.place}, {len(trial.shown)} shots: {error}") from None

    def run(self, design: Design) -> dict[Any, list[np.ndarray]]:
        """Each trial's OUTCOME. With no scorer yet, it only adds the trials to the plan."""
        if not hasattr(self, "scorer"):
            self.planned += [trial for trials in design.values() for trial in trials]
            return {}
        total = sum(len(trial.queries) for trials in design.values() for trial in trials)
        with tqdm(total=total, desc="this table", unit="prompt", mininterval=1, leave=False) as bar:
            return {key: [self.classify(t, bar) for t in trials] for key, trials in design.items()}

    def classify(self, trial: Trial, bar: tqdm) -> np.ndarray:
        by_word: list[np.ndarray] = []
        for first in range(0, len(trial.queries), ROWS_AT_ONCE):
            prompts = [self.prompt(trial, q) for q in trial.queries[first : first + ROWS_AT_ONCE]]
            by_word.extend(self.scorer.probabilities(prompts, trial.labels))
            bar.update(len(prompts))
        firsts = np.cumsum([0, *map(len, self.words.values())])[:-1]
        by_class = np.add.reduceat(by_word, firsts, axis=1)  # a class is the sum of its words
        if not (by_class.sum(axis=1) > 0).all():
            raise InputError("every label's probability is 0 or NaN; check --model, --label-words")
        p, p_cf = by_class[: len(trial.rows)], content_free(by_class[len(trial.rows) :])
        truth = [list(self.words).index(folded(row.label)) for row in trial.rows]
        predicted = [score.argmax(axis=1) for score in (p, divide(p, p_cf), subtract(p, p_cf))]
        return np.array(list(zip(truth, *predicted, strict=True)), OUTCOME)

    def prompt(self, trial: Trial, query: Texts) -> str:
        pairs = [(row.texts, self.words[folded(row.label)][0]) for row in trial.shown]
        return trial.template.prompt(pairs, query)


def identity(row: Row, template: Template) -> tuple[str, ...]:
    return tuple(folded(row.texts[field]) for field in template.fields)
