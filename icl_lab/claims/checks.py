"""How a lesson and a claim are judged.

A lesson is what the notes teach. It holds if each of its numbers, as measured, is in its range.

A claim is one statement or figure of the notes. It holds if each number's whole 95% interval is in
the range, and fails if a whole interval is outside. Otherwise it is too close to tell.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from icl_lab.display.layout import Record, shown
from icl_lab.display.sentences import as_sentence, called, capitalised, joined, say
from icl_lab.display.views import View
from icl_lab.estimates import UNDEFINED, Estimate
from icl_lab.results import Address, Key

ABOUT = 0.1  # the notes report another training run, so a rate within 10 points meets their figure


@dataclass(frozen=True)
class Reading:
    """A number from a table, and the words for it. It has no `<`: use the methods."""

    estimate: Estimate
    words: str  # "small 58%"
    place: str  # "animal, k=4"
    cells: frozenset[Address]  # those that it was read from
    is_gap: bool = False

    @property
    def of_bayes(self) -> bool:
        return all(predictor == "bayes" for _, predictor, _ in self.cells)

    def __str__(self) -> str:
        """In a lesson's sentence, a reading is its number."""
        return shown(self.estimate)

    @property
    def described(self) -> str:
        return f"{self.words} ({self.place})" if self.place else self.words

    def __sub__(self, other: Reading) -> Reading:
        same = self.place == other.place
        pair = (self.words, other.words) if same else (self.described, other.described)
        words = " against ".join(pair)
        place = self.place if same else ""
        cells = self.cells | other.cells
        return Reading(self.estimate - other.estimate, words, place, cells, is_gap=True)

    def __truediv__(self, other: Reading) -> Reading:
        logs = self.estimate.transformed(np.log) - other.estimate.transformed(np.log)
        ratio = logs.transformed(np.exp)
        pair = self - other
        times = f", or {ratio.value:.2f} times" if ratio.defined else ""
        return replace(pair, estimate=ratio, words=pair.words + times)

    def between(self, lowest: float, highest: float) -> Check:
        return Check(self, lowest, highest)

    def at_least(self, lowest: float) -> Check:
        return self.between(lowest, math.inf)

    def at_most(self, highest: float) -> Check:
        return self.between(-math.inf, highest)

    def above(self, limit: float) -> Check:
        return self.at_least(limit + 1e-6)

    def about(self, figure: float, within: float = ABOUT) -> Check:
        return self.between(figure - within, figure + within)


NO_SUCH_CELL = Reading(UNDEFINED, "no such cell", "", frozenset())


@dataclass(frozen=True)
class Check:
    reading: Reading
    lowest: float
    highest: float

    def __bool__(self) -> NoReturn:
        raise TypeError("a check has three outcomes; read its .verdict")

    @property
    def verdict(self) -> bool | None:
        low, high = self.reading.estimate.low, self.reading.estimate.high
        if self.lowest <= low and high <= self.highest:
            return True
        return False if high < self.lowest or low > self.highest else None

    def __str__(self) -> str:
        e = self.reading.estimate
        if self.verdict is not None or not math.isfinite(e.high - e.low):
            return self.reading.described
        low, high = (f"{end:.1%}" if e.is_rate else f"{end:.3g}" for end in (e.low, e.high))
        gap = " of the gap" if self.reading.is_gap else ""
        return f"{self.reading.described}, with a 95% interval{gap} from {low} to {high}"

    @property
    def room(self) -> float:
        """How far the measured value is inside the range."""
        e = self.reading.estimate
        return min(e.value - self.lowest, self.highest - e.value) if e.defined else -math.inf

    @property
    def as_measured(self) -> bool:
        return self.room >= -1e-9  # a number exactly at the limit must not fail by rounding


class Claim:
    """`notes` is the notes' figure, if they give one."""

    def __init__(self, text: str, checks: Check | list[Check], notes: str = "") -> None:
        self.text = text
        self.notes = notes
        self.checks = sorted(
            [checks] if isinstance(checks, Check) else checks,
            key=lambda check: ([False, None, True].index(check.verdict), check.room),
        ) or [NO_SUCH_CELL.at_least(0)]
        self.verdict = self.checks[0].verdict
        of_bayes = all(check.reading.of_bayes for check in self.checks)
        self.kind = "exact" if of_bayes else "models"

    def __bool__(self) -> NoReturn:
        raise TypeError("a claim has three outcomes; read its .verdict")

    @property
    def cells(self) -> set[Address]:
        return {address for check in self.checks for address in check.reading.cells}

    @property
    def defined(self) -> bool:
        return all(check.reading.estimate.defined for check in self.checks)

    @property
    def as_measured(self) -> bool:
        return all(check.as_measured for check in self.checks)

    @property
    def figures(self) -> str:
        """The cells that decide it: the worst two that fail, or the narrowest that holds."""
        deciding = [str(check) for check in self.checks if check.verdict == self.verdict]
        return "; ".join(list(dict.fromkeys(deciding))[: 1 if self.verdict else 2])

    @property
    def outcome(self) -> str:
        if self.verdict is None and not self.defined:
            return "can't be judged"
        return {True: "holds", False: "doesn't hold", None: "too close to tell"}[self.verdict]

    def sentence(self) -> str:
        figure = f" ({self.notes})" if self.notes else ""
        here = "here; the closest case:" if self.verdict and len(self.checks) > 1 else "here:"
        return f"The notes: {self.text}{figure}. {self.outcome.capitalize()} {here} {self.figures}."

    def record(self) -> Record:
        return {
            "metric": "finding",
            "claim": self.text,
            "value": self.verdict,
            "figures": self.figures,
            "lecture": self.notes or None,
            "kind": self.kind,
            "lesson": isinstance(self, Lesson),
        }


class Conclusion(Claim):
    """What a table shows, in one sentence. `evidence` and `remark` state only what was measured."""

    def __init__(self, text: str, checks: list[Check], evidence: str, remark: str = "") -> None:
        super().__init__(as_sentence(text), checks)
        self.evidence = evidence
        self.remark = remark
        self.kind = "ours"
        self.verdict = self.as_measured if self.defined else None

    @property
    def figures(self) -> str:
        return self.evidence

    @property
    def name(self) -> str:
        return say("The expectation '{}'", self.text)

    def sentence(self) -> str:
        if self.verdict is None:
            return say("We cannot tell if '{}' holds: a number is missing or undefined.", self.text)
        holds = say("{}: {}.", capitalised(self.text), self.evidence)
        fails = say("We expected that {}. But here {}.", self.text, self.evidence)
        return joined([holds if self.verdict else fails, self.remark])


class Lesson(Conclusion):
    """A conclusion that the notes teach. docs/findings.md lists them by number."""

    def __init__(
        self, number: int, text: str, checks: list[Check], evidence: str, remark: str = ""
    ) -> None:
        super().__init__(text, checks, evidence, remark)
        self.number = number
        self.kind = "lesson"

    @property
    def name(self) -> str:
        return say("Lesson {} ('{}')", self.number, self.text)

    def sentence(self) -> str:
        if self.verdict is not False:
            return say("Lesson {}. {}", self.number, super().sentence())
        parts = self.number, self.text, self.evidence
        fails = say("Lesson {} does not hold here. The notes say that {}. But here {}.", *parts)
        return joined([fails, self.remark])

    def record(self) -> Record:
        return super().record() | {"lesson_number": self.number}


def span(readings: Iterable[Reading]) -> str:
    """Several numbers in few words: "100%", or "93% to 100%"."""
    by_value = sorted(readings, key=lambda reading: reading.estimate.value)
    lowest, highest = str(by_value[0]), str(by_value[-1])
    return lowest if lowest == highest else say("{} to {}", lowest, highest)


Claims = Iterator[Claim]


@dataclass(frozen=True)
class Sheet:
    """A table's results, as readings. A cell that an edited script lacks is undefined."""

    view: View

    def of(self, predictor: str, metric: str = "accuracy") -> dict[Key, Reading]:
        readings = defaultdict(lambda: NO_SUCH_CELL)
        for key, estimate in self.view.results.of(predictor, metric).items():
            words = words_for(predictor, metric, estimate)
            cell = frozenset([(key, predictor, metric)])
            readings[key] = Reading(estimate, words, self.view.place_of(key), cell)
        return readings

    def small_large_bayes(self, metric: str = "accuracy") -> list[dict[Key, Reading]]:
        return [self.of(predictor, metric) for predictor in ("small", "large", "bayes")]


def summary(of: Iterable[Reading], whose: str, what: str, estimate: Estimate) -> Reading:
    """One number that was computed from several readings."""
    cells = frozenset(address for each in of for address in each.cells)
    return Reading(estimate, words_for(whose, what, estimate), "all rows", cells)


def words_for(predictor: str, metric: str, estimate: Estimate) -> str:
    whose = called(predictor) + ("" if metric in ("accuracy", "rate") else f"'s {metric}")
    return f"{whose} {shown(estimate)}"
