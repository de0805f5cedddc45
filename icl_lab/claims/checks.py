"""How a claim is judged and worded.

A check holds if its number's whole 95% interval is in the claimed range, and fails if the whole is
outside. Otherwise it is too close to tell. A claim holds if all its checks do.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from icl_lab.estimates import UNDEFINED, Estimate
from icl_lab.output import Record, proper_name, shown
from icl_lab.results import Key, Results, as_tuple

ABOUT = 0.1  # the notes report another training run, so a rate within 10 points meets their figure


@dataclass(frozen=True)
class Reading:
    """A number from a table, and the words for it. It has no `<`: use the methods."""

    estimate: Estimate
    words: str  # "small 58%"
    place: str  # "animal, k=4"
    of_bayes: bool

    def __str__(self) -> str:
        return f"{self.words} ({self.place})" if self.place else self.words

    def __sub__(self, other: Reading) -> Reading:
        same = self.place == other.place
        words = f"{self.words} against {other.words}" if same else f"{self} against {other}"
        of_bayes = self.of_bayes and other.of_bayes
        return Reading(self.estimate - other.estimate, words, self.place if same else "", of_bayes)

    def __truediv__(self, other: Reading) -> Reading:
        logs = self.estimate.transformed(np.log) - other.estimate.transformed(np.log)
        ratio, pair = logs.transformed(np.exp), self - other
        return replace(pair, estimate=ratio, words=f"{pair.words}, or {ratio.value:.2f} times")

    def between(self, lowest: float, highest: float) -> Check:
        return Check(self, lowest, highest)

    def at_least(self, lowest: float) -> Check:
        return self.between(lowest, math.inf)

    def at_most(self, highest: float) -> Check:
        return self.between(-math.inf, highest)

    def above(self, limit: float) -> Check:
        return self.at_least(limit + 1e-9)

    def about(self, figure: float, within: float = ABOUT) -> Check:
        return self.between(figure - within, figure + within)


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
            return str(self.reading)
        low, high = (f"{end:.1%}" if e.is_rate else f"{end:.3g}" for end in (e.low, e.high))
        gap = " of the gap" if " against " in self.reading.words else ""
        return f"{self.reading}, with a 95% interval{gap} from {low} to {high}"

    @property
    def room(self) -> float:
        """How far the measured value is inside the range."""
        e = self.reading.estimate
        return min(e.value - self.lowest, self.highest - e.value) if e.defined else -math.inf


class Claim:
    """`notes` is the notes' figure, or "" if they give none. Without it, the claim is our own."""

    def __init__(
        self,
        text: str,
        checks: Check | list[Check],
        notes: str | None = None,
        by_construction: bool = False,
    ) -> None:
        self.text, self.notes = text, notes
        self.by_construction = by_construction  # a stopping rule selects for it
        self.checks = sorted(
            [checks] if isinstance(checks, Check) else checks,
            key=lambda check: ([False, None, True].index(check.verdict), check.room),
        ) or [Reading(UNDEFINED, "no such cell", "", False).at_least(0)]
        self.verdict = self.checks[0].verdict
        of_bayes = all(check.reading.of_bayes for check in self.checks)
        self.kind = "ours" if notes is None else "exact" if of_bayes else "models"

    def __bool__(self) -> NoReturn:
        raise TypeError("a claim has three outcomes; read its .verdict")

    @property
    def figures(self) -> str:
        """The cells that decide it: the worst two that fail, or the narrowest that holds."""
        deciding = [str(check) for check in self.checks if check.verdict == self.verdict]
        return "; ".join(list(dict.fromkeys(deciding))[: 1 if self.verdict else 2])

    @property
    def outcome(self) -> str:
        if not self.checks[0].reading.estimate.defined:
            return "can't be judged"
        return {True: "holds", False: "doesn't hold", None: "too close to tell"}[self.verdict]

    def __str__(self) -> str:
        figure = f" ({self.notes})" if self.notes else ""
        source = "Our own" if self.notes is None else "The notes"
        here = "here; the closest case:" if self.verdict and len(self.checks) > 1 else "here:"
        return f"{source}: {self.text}{figure}. {self.outcome.capitalize()} {here} {self.figures}."

    def record(self) -> Record:
        found = {"metric": "finding", "claim": self.text, "value": self.verdict}
        return found | {"figures": self.figures, "lecture": self.notes or None, "kind": self.kind}


Claims = Iterator[Claim]


@dataclass(frozen=True)
class Sheet:
    """A table's results, as readings. A cell that an edited script lacks is undefined."""

    results: Results
    keys: Sequence[str]

    def of(self, predictor: str, metric: str = "accuracy") -> dict[Key, Reading]:
        readings = defaultdict(lambda: Reading(UNDEFINED, "no such cell", "", predictor == "bayes"))
        for key, estimate in self.results.of(predictor, metric).items():
            named = zip(self.keys, as_tuple(key), strict=False)
            place = ", ".join(v if isinstance(v, str) else f"{name}={v}" for name, v in named)
            readings[key] = reading(predictor, metric, estimate, place)
        return readings

    def small_large_bayes(self, metric: str = "accuracy") -> list[dict[Key, Reading]]:
        return [self.of(predictor, metric) for predictor in ("small", "large", "bayes")]


def reading(predictor: str, metric: str, estimate: Estimate, place: str) -> Reading:
    whose = proper_name(predictor) + ("" if metric in ("accuracy", "rate") else f"'s {metric}")
    return Reading(estimate, f"{whose} {shown(estimate)}", place, predictor == "bayes")


def summary(claims: Sequence[Claim], every: bool, few_trials: bool) -> tuple[str, list[str]]:
    """A line that counts the claims, and a sentence for each that the reader should see."""

    def holding(*kinds: str) -> tuple[int, int]:
        verdicts = [claim.verdict for claim in claims if claim.kind in kinds]
        return verdicts.count(True), len(verdicts)

    held, total = holding("exact", "models")
    if not total:  # our own are then the table's conclusion
        line = "The notes say nothing of this table; {} of our own {} claims hold."
        line, listed = line.format(*holding("ours")), list(claims)
    else:
        parts = {"about exact Bayes": holding("exact"), "about the models": holding("models")}
        split = ", ".join(f"{yes} of {n} {what}" for what, (yes, n) in parts.items() if n)
        verb = "holds" if held == 1 else "hold"
        line = f"Of the notes' {total} claims about this table, {held} {verb} here: {split}"
        line += "." if every else " (--claims lists them all)."
        listed = [
            claim for claim in claims if every or (claim.kind != "ours" and not claim.verdict)
        ]
    if few_trials and (close := [c for c in listed if c.outcome == "too close to tell"]):
        line = f"With so few questions, {len(close)} claims cannot be told; raise --trials. {line}"
        listed = [claim for claim in listed if every or claim not in close]
    return line, [str(claim) for claim in listed]
