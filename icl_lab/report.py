"""A table that has been run: as a page, as records and as a figure."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING

from icl_lab.claims.checks import Claim
from icl_lab.claims.wording import audit, conclusions
from icl_lab.estimates import Estimate
from icl_lab.output import Record, bullets, heading, layout, paragraph
from icl_lab.views import Figure, View
from icl_world import InputError

if TYPE_CHECKING:
    from icl_lab.plots import Canvas

RECORD_FIELDS = ("table", "value", "n", "low", "high", "sweep", "at")


@dataclass(frozen=True, repr=False)
class Report:
    name: str
    title: str
    figure_title: str
    caption: str
    counts: str  # what a cell's n counts
    data: View  # every number
    views: Sequence[View]  # what the page shows; the figure draws the first
    drawing: Figure | None
    claims: list[Claim] = field(default_factory=list)
    models: list[str] = field(default_factory=list)  # a phrase for each that was used
    notices: list[str] = field(default_factory=list)
    few_trials: bool = False
    edited_world: bool = False

    def records(self) -> list[Record]:
        records = []
        for address, estimate, _ in self.data.cells():
            records.append(record(address, estimate))
        for key, baseline in self.data.results.baselines.items():
            address = self.data.address(key) | {"predictor": "constant", "metric": "baseline"}
            records.append(record(address, baseline.accuracy))
        records += [claim.record() for claim in self.claims]
        return [{"table": self.name, **each} for each in records]

    @property
    def can_be_drawn(self) -> bool:
        return bool(self.drawing and self.views[0].results.cells)

    def figure(self) -> Canvas:
        from icl_lab.plots import draw  # matplotlib is optional

        if not self.drawing:
            raise InputError(f"{self.name} has no figure; give its @table one")
        return draw(self.views[0], self.drawing, self.figure_title)

    def page(self, format: str, all_claims: bool = False, known: Collection[str] = ()) -> str:
        """`known` holds the models that the reader has been told of already."""
        parts = [heading(self.title, format), paragraph(self.full_caption(), format)]
        for view in self.views:
            parts += [layout(block.grid(), format, len(block.down)) for block in view.blocks()]
        notes = list(self.data.results.notes)
        new_models = [model for model in self.models if model not in known]
        if new_models:
            notes.append(f"Models: {'; '.join(new_models)}.")
        parts.append(bullets(notes, format))
        lessons = conclusions(self.claims, self.few_trials, self.edited_world)
        parts.append(bullets(lessons, format, marker="* "))
        if all_claims:
            count, sentences = audit(self.claims)
            parts += [paragraph(count, format), bullets(sentences, format, marker="- ")]
        return "\n\n".join(filter(None, parts))

    def full_caption(self) -> str:
        results = self.views[0].results
        if not results.cells:
            return self.caption
        text = f"{self.caption} Cells: {self.views[0].legend()}"
        counts = sorted({estimate.n for estimate in results.cells.values() if estimate.n})
        if counts:
            span = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
            text += f"; {span} {self.counts} each"
        text += "."
        if not all(estimate.defined for estimate in results.cells.values()):
            text += " A dash means undefined: no concept can write that prompt."
        if results.baselines:
            text += " The baseline always gives the answer in brackets."
        return text.lstrip()

    def __repr__(self) -> str:
        return "\n\n".join([self.page("text"), *self.notices])

    def _repr_markdown_(self) -> str:
        return "\n\n".join([self.page("markdown"), *self.notices])

    def _ipython_display_(self) -> None:
        """A notebook shows the page, and the figure below it."""
        from IPython.display import display

        display({"text/markdown": self._repr_markdown_(), "text/plain": repr(self)}, raw=True)
        if self.can_be_drawn and find_spec("matplotlib"):
            display(self.figure())


def record(address: Record, estimate: Estimate) -> Record:
    """A table's key that has the name of a record's own field gets the ending _key."""
    found = {f"{key}_key" if key in RECORD_FIELDS else key: at for key, at in address.items()}
    found["value"] = finite(estimate.value)
    if estimate.n:
        found |= {"n": estimate.n, "low": finite(estimate.low), "high": finite(estimate.high)}
    return found


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
