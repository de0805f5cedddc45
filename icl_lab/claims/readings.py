"""A number from a table with the words for it, and a check of that number against a range."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from icl_lab.display.layout import shown
from icl_lab.display.sentences import called, say
from icl_lab.estimates import UNDEFINED, Estimate
from icl_lab.results import Address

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


def span(readings: Iterable[Reading]) -> str:
    """Several numbers in few words: "100%", or "93% to 100%"."""
    by_value = sorted(readings, key=lambda reading: reading.estimate.value)
    lowest, highest = str(by_value[0]), str(by_value[-1])
    return lowest if lowest == highest else say("{} to {}", lowest, highest)


def summary(of: Iterable[Reading], whose: str, what: str, estimate: Estimate) -> Reading:
    """One number that was computed from several readings."""
    cells = frozenset(address for each in of for address in each.cells)
    return Reading(estimate, words_for(whose, what, estimate), "all rows", cells)


def words_for(predictor: str, metric: str, estimate: Estimate) -> str:
    whose = called(predictor) + ("" if metric in ("accuracy", "rate") else f"'s {metric}")
    return f"{whose} {shown(estimate)}"
