"""Measured numbers with their 95% intervals."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    value: float  # NaN where it is undefined
    low: float
    high: float
    n: int | None = None  # None for an exact number
    is_rate: bool = True
    samples: np.ndarray = field(default_factory=lambda: np.zeros(0), compare=False, repr=False)

    @property
    def defined(self) -> bool:
        return not math.isnan(self.value)

    def __sub__(self, other: Estimate) -> Estimate:
        """Newcombe's paired interval: the questions that both get right or wrong cancel out."""
        correlation = 0.0
        paired = len(self.samples) == len(other.samples) > 1
        if paired and self.samples.std() * other.samples.std() > 0:  # not if either is undefined
            correlation = float(np.corrcoef(self.samples, other.samples)[0, 1])

        def combined(a: float, b: float) -> float:
            return math.sqrt(abs(a**2 + b**2 - 2 * correlation * a * b))

        value = self.value - other.value
        low = value - combined(self.value - self.low, other.high - other.value)
        high = value + combined(self.high - self.value, other.value - other.low)
        return Estimate(value, low, high, self.n, self.is_rate)

    def transformed(self, increasing: Callable) -> Estimate:
        with np.errstate(divide="ignore"):  # an unbounded interval stays so
            value, low, high = increasing(np.array([self.value, self.low, self.high])).tolist()
        return replace(self, value=value, low=low, high=high, samples=increasing(self.samples))


UNDEFINED = Estimate(math.nan, math.nan, math.nan)


def exact(value: float, *, is_rate: bool = False) -> Estimate:
    return Estimate(float(value), float(value), float(value), is_rate=is_rate)


def rate(outcomes: Iterable[Any]) -> Estimate:
    """The share of true outcomes. Undefined if any outcome is None or NaN."""
    samples = np.array(list(outcomes), dtype=float)
    return replace(wilson(float(samples.mean()), len(samples)), samples=samples)


def pooled(rates: Iterable[Estimate]) -> Estimate:
    """One rate from several, measured on different questions."""
    return rate(np.concatenate([each.samples for each in rates]))


def wilson(p: float, n: int) -> Estimate:
    centre = (p + Z**2 / (2 * n)) / (1 + Z**2 / n)
    radius = Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return Estimate(p, 0.0 if p == 0 else centre - radius, 1.0 if p == 1 else centre + radius, n)


def mean(values: Iterable[float], *, is_rate: bool = False) -> Estimate:
    """The mean of independent values, with Student's interval; unbounded for fewer than 5."""
    samples = np.fromiter(values, float)
    n = len(samples)
    if not n or not np.isfinite(samples).all():
        return replace(UNDEFINED, n=n)
    value, radius = float(samples.mean()), math.inf
    if n >= 5:  # Cornish and Fisher's series for Student's t
        t = Z + (Z**3 + Z) / (4 * (n - 1)) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * (n - 1) ** 2)
        radius = t * float(samples.std(ddof=1)) / math.sqrt(n)
    low, high = value - radius, value + radius
    if is_rate:
        low, high = max(low, 0.0), min(high, 1.0)
    return Estimate(value, low, high, n, is_rate, samples)


def over_orders(accuracies: Sequence[Estimate]) -> dict[str, Estimate]:
    """The worst, mean and best of several accuracies on the same queries."""
    values = np.array([accuracy.value for accuracy in accuracies])
    average = replace(wilson(fmean(values), accuracies[0].n or 1), samples=values)
    worst, *_, best = sorted(accuracies, key=lambda accuracy: accuracy.value)
    return {"min": worst, "mean": average, "max": best}
