"""A table that has been run: as a page, as records and as a figure."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING

from icl_lab.claims.checks import Claim, Conclusion
from icl_lab.display.layout import Record, bullets, heading, layout, paragraph
from icl_lab.display.sentences import as_sentence, joined, say, translated
from icl_lab.display.views import Figure, View
from icl_lab.estimates import Estimate
from icl_lab.moves import Move, listed
from icl_world import InputError

if TYPE_CHECKING:
    from icl_lab.display.figures import Canvas

RECORD_FIELDS = ("table", "value", "n", "low", "high", "sweep", "at")
MOST_MOVES = 6  # below a table
MOST_MOVES_A_LESSON = 2


@dataclass(frozen=True, repr=False)
class Report:
    name: str
    title: str
    figure_title: str
    caption: str
    counts: str  # what a cell's n counts
    data: View
    drawings: Sequence[Figure]
    claims: list[Claim] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    models: list[str] = field(default_factory=list)  # a phrase for each that was used
    notices: list[str] = field(default_factory=list)
    trained_k: int | None = None  # if some prompts are past the training length
    lang: str = "en"

    def records(self) -> list[Record]:
        records = [record(address, estimate) for address, estimate, _ in self.data.cells()]
        for key, baseline in self.data.results.baselines.items():
            address = self.data.address(key) | {"predictor": "constant", "metric": "baseline"}
            records.append(record(address, baseline.accuracy))
        records += [claim.record() for claim in self.claims]
        return [{"table": self.name, **each} for each in records]

    @property
    def can_be_drawn(self) -> bool:
        return bool(self.drawings and self.data.results.cells)

    def figure(self) -> Canvas:
        from icl_lab.display import figures, fonts  # matplotlib is optional

        if not self.drawings:
            raise InputError(f"{self.name} has no figure; give its @table one")
        lang = fonts.drawable(self.lang)
        panels = []
        for drawing in self.drawings:
            panels += figures.panels_of(self.data, drawing, self.trained_k, lang)
        return figures.draw(panels, self.figure_title, lang)

    def page(self, format: str, all_claims: bool = False, known: Collection[str] = ()) -> str:
        """`known` holds the models that the reader has been told of already."""
        notes = [*filter(None, [self.footnote()]), *self.data.results.notes]
        if new_models := [model for model in self.models if model not in known]:
            notes.append(say("Models: {}.", joined(new_models, "; ")))
        lessons = [self.sentence(claim) for claim in self.claims if isinstance(claim, Conclusion)]
        title, caption = self.in_language([self.title, self.full_caption()])
        parts = [heading(title, format), paragraph(caption, format)]
        for block in self.data.blocks():
            parts.append(layout(block.grid(), format, len(block.down), self.lang))
        parts.append(bullets(self.in_language(notes), format))
        if self.moves:
            lead, *moves = self.in_language(self.what_moved())
            parts += [paragraph(lead, format), bullets(moves, format, marker="  ")]
        parts.append(bullets(self.in_language(lessons), format, marker="* "))
        if all_claims:
            others = [claim for claim in self.claims if not isinstance(claim, Conclusion)]
            parts.append(paragraph(count_of(others), format))
            parts.append(bullets([claim.sentence() for claim in others], format, marker="- "))
        return "\n\n".join(filter(None, parts))

    def what_moved(self) -> list[str]:
        lead = say("What moved, from the shipped table to this one:")
        return [lead, *listed(self.moves, self.data, MOST_MOVES)]

    def sentence(self, conclusion: Conclusion) -> str:
        """Its words were written for the shipped numbers, so once those move it only lists them."""
        moves = [move for move in self.moves if move.address in conclusion.cells]
        if not moves:
            return conclusion.sentence()
        numbers = joined(listed(moves, self.data, MOST_MOVES_A_LESSON), "; ")
        return say("{} gets no verdict, because its numbers moved: {}.", conclusion.name, numbers)

    def in_language(self, sentences: Sequence[str]) -> list[str]:
        return [translated(sentence, self.lang) for sentence in sentences]

    def full_caption(self) -> str:
        legend = say("Cells: {}.", self.data.legend()) if self.data.results.cells else ""
        return joined([self.caption, legend])

    def footnote(self) -> str:
        estimates = self.data.results.cells.values()
        sentences: list[str] = []
        if counts := sorted({estimate.n for estimate in estimates if estimate.n}):
            span = say("{} to {}", counts[0], counts[-1]) if len(counts) > 1 else counts[0]
            sentences.append(say("A number is from {} {}.", span, as_sentence(self.counts)))
        if not all(estimate.defined for estimate in estimates):
            sentences.append(say("A dash: every concept gives that prompt a likelihood of 0."))
        if self.data.results.baselines:
            sentences.append(say("The baseline always gives the answer in brackets."))
        return joined(sentences)

    def __repr__(self) -> str:
        return "\n\n".join([self.page("text"), *self.in_language(self.notices)])

    def _repr_markdown_(self) -> str:
        return "\n\n".join([self.page("markdown"), *self.in_language(self.notices)])

    def _ipython_display_(self) -> None:
        """A notebook shows the page, and the figure below it."""
        from IPython.display import display

        display({"text/markdown": self._repr_markdown_(), "text/plain": repr(self)}, raw=True)
        if self.can_be_drawn and find_spec("matplotlib"):
            display(self.figure())


def count_of(claims: Sequence[Claim]) -> str:
    counts = []
    for kind, about in ("exact", "exact Bayes"), ("models", "the models"):
        if verdicts := [claim.verdict for claim in claims if claim.kind == kind]:
            counts.append(f"{verdicts.count(True)} of {len(verdicts)} about {about}")
    return f"The notes' claims and figures that hold here: {', '.join(counts)}." if counts else ""


def record(address: Record, estimate: Estimate) -> Record:
    """A table's key that has the name of a record's own field gets the ending _key."""
    found = {f"{key}_key" if key in RECORD_FIELDS else key: at for key, at in address.items()}
    found["value"] = finite(estimate.value)
    if estimate.n:
        found |= {"n": estimate.n, "low": finite(estimate.low), "high": finite(estimate.high)}
    return found


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
