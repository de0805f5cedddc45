"""Measured numbers with their sampling error, and claims that are judged by it.

Comparing an Estimate gives a Check with three outcomes: true or false where the whole 95% interval
agrees, and None where the interval lies on both sides.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

Z = 1.959964  # 95% of a normal distribution lies within Z standard deviations
STUDENT_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45}  # by degrees of freedom


@dataclass(frozen=True)
class Check:
    verdict: bool | None
    figures: str
    room: float  # how far the value is on the right side of its threshold
    source: str = ""


@dataclass(frozen=True)
class Estimate:
    value: float  # NaN where it is undefined
    low: float
    high: float
    n: int | None = None  # None for an exact number
    is_rate: bool = True
    samples: tuple[float, ...] = ()  # for box plots
    compares: str = ""  # the two figures behind a difference or a ratio
    source: str = field(default="", compare=False)  # which cell of its table this is

    @property
    def defined(self) -> bool:
        return not math.isnan(self.value)

    def __str__(self) -> str:
        if not self.defined:
            return "undefined"
        if self.compares:
            return self.compares
        if self.is_rate:
            return f"{self.value:.0%}"
        size = abs(self.value)
        if size >= 99.5:
            return f"{self.value:,.0f}"
        return format(self.value, "#.3g" if size > 1.001 else ".0e" if 0 < size < 5e-4 else ".3f")

    def __sub__(self, other: Estimate) -> Estimate:
        """Newcombe's interval. It takes the two as independent, which errs towards "too close"."""
        value = self.value - other.value
        below = math.hypot(self.value - self.low, other.high - other.value)
        above = math.hypot(self.high - self.value, other.value - other.low)
        return self._against(other, value, value - below, value + above)

    def __truediv__(self, other: Estimate) -> Estimate:
        """For positive numbers."""
        high = self.high / other.low if other.low > 0 else math.inf
        return self._against(other, self.value / other.value, self.low / other.high, high)

    def _against(self, other: Estimate, value: float, low: float, high: float) -> Estimate:
        return Estimate(value, low, high, compares=f"{self} vs {other}", source=self.source)

    def transformed(self, increasing: Callable[[float], float]) -> Estimate:
        value, low, high = map(increasing, (self.value, self.low, self.high))
        return Estimate(value, low, high, self.n, self.is_rate)

    def __abs__(self) -> Estimate:
        low, high = max(self.low, -self.high, 0), max(self.high, -self.low)
        return replace(self, value=abs(self.value), low=low, high=high)

    def __ge__(self, threshold: float) -> Check:
        return self._check(self.low >= threshold, self.high < threshold, self.value - threshold)

    def __gt__(self, threshold: float) -> Check:
        return self._check(self.low > threshold, self.high <= threshold, self.value - threshold)

    def __le__(self, threshold: float) -> Check:
        return self._check(self.high <= threshold, self.low > threshold, threshold - self.value)

    def _check(self, surely: bool, surely_not: bool, room: float) -> Check:
        if not self.defined:
            return Check(None, str(self), -math.inf)
        verdict = True if surely else False if surely_not else None
        return Check(verdict, str(self), room, self.source)


UNDEFINED = Estimate(math.nan, math.nan, math.nan)


def exact(value: float, *, is_rate: bool = False) -> Estimate:
    return Estimate(float(value), float(value), float(value), is_rate=is_rate)


def rate(outcomes: Iterable[object]) -> Estimate:
    """The share of true outcomes, with Wilson's interval. Undefined if any outcome is None."""
    outcomes = list(outcomes)
    n = len(outcomes)
    if any(outcome is None for outcome in outcomes):
        return replace(UNDEFINED, n=n)
    return wilson(sum(map(bool, outcomes)) / n, n)


def pooled(rates: Iterable[Estimate]) -> Estimate:
    """One rate from several, measured on different questions."""
    counts = [(cell.value, cell.n or 0) for cell in rates]
    total = sum(n for _, n in counts)
    return wilson(sum(p * n for p, n in counts) / total, total)


def wilson(p: float, n: int) -> Estimate:
    centre = (p + Z**2 / (2 * n)) / (1 + Z**2 / n)
    radius = Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return Estimate(p, 0.0 if p == 0 else centre - radius, 1.0 if p == 1 else centre + radius, n)


def mean(values: Iterable[float], *, is_rate: bool = False) -> Estimate:
    """The mean of independent values, with Student's interval."""
    samples = tuple(map(float, values))
    n = len(samples)
    if not all(map(math.isfinite, samples)):
        return replace(UNDEFINED, n=n)
    value, radius = statistics.fmean(samples), math.inf
    if n > 1:
        t = STUDENT_T.get(n - 1, Z + 2.7 / (n - 1))
        radius = t * statistics.stdev(samples) / math.sqrt(n)
    low, high = value - radius, value + radius
    if is_rate:
        low, high = max(low, 0.0), min(high, 1.0)
    return Estimate(value, low, high, n, is_rate)


def over_orders(accuracies: Sequence[Estimate]) -> dict[str, Estimate]:
    """The worst, mean and best of several accuracies on the same queries."""
    values = tuple(accuracy.value for accuracy in accuracies)
    average = wilson(statistics.fmean(values), accuracies[0].n or 1)
    worst, *_, best = sorted(accuracies, key=lambda accuracy: accuracy.value)
    return {"min": worst, "mean": replace(average, samples=values), "max": best}


@dataclass(frozen=True)
class Claim:
    """A statement of the notes. It holds if all its checks do."""

    text: str
    lecture: str  # the figure that the notes give
    checks: Check | list[Check]
    by_construction: bool = False  # a stopping rule selects for it

    @property
    def deciding(self) -> Check:
        """A failed check if there is one, else an open one, else the narrowest pass."""
        checks = [self.checks] if isinstance(self.checks, Check) else self.checks
        return min(checks, key=lambda check: ([False, None, True].index(check.verdict), check.room))

    @property
    def verdict(self) -> bool | None:
        return self.deciding.verdict

    @property
    def verdict_in_words(self) -> str:
        if self.deciding.figures == str(UNDEFINED):
            return "can't be judged"
        return {True: "holds", False: "doesn't hold here", None: "too close to tell"}[self.verdict]

    @property
    def figures(self) -> str:
        """A claim about several cells that does not hold names the cell that is to blame."""
        check = self.deciding
        named = check.source and isinstance(self.checks, list) and not check.verdict
        return f"{check.source}: {check.figures}" if named else check.figures

    def __str__(self) -> str:
        return f"{self.verdict_in_words}: {self.text} ({self.figures})"
