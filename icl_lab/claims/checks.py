"""How a lesson and a claim are judged.

A lesson is what the notes teach. It holds if each of its numbers, as measured, is in its range.

A claim is one statement or figure of the notes. It holds if each number's whole 95% interval is in
the range, and fails if a whole interval is outside. Otherwise it is too close to tell.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from icl_lab.claims.readings import NO_SUCH_CELL, Check, Reading, words_for
from icl_lab.display.layout import Record
from icl_lab.display.sentences import as_sentence, capitalised, joined, say
from icl_lab.display.views import View
from icl_lab.results import Address, Key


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
