"""The decorator that makes a function of a Lab into a table."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from icl_lab import remarks
from icl_lab.claims import claims_about
from icl_lab.lab import Lab, Usage
from icl_lab.report import Report
from icl_lab.results import Results, as_tuple
from icl_world import require


@dataclass(frozen=True)
class Figure:
    """How to draw a table. x and series each name a key, "predictor" or "metric".

    Whatever else tells two numbers apart makes the panels.
    """

    x: str = ""  # the last of the rows' keys
    series: str = "predictor"
    kind: Literal["", "lines", "bars", "boxes"] = ""  # lines if x is a number, else bars
    y_label: str = ""  # the metric
    where: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # draw only these values
    ignore: tuple[str, ...] = ()  # keys that only repeat what x says


@dataclass(frozen=True)
class Table:
    experiment: Callable[[Any], Results]
    name: str
    section: str
    question: str
    caption: str
    rows: tuple[str, ...]
    columns: str  # the key, or "metric", that runs across the page
    counts: str  # what a cell's n counts
    figure: Figure | None

    @property
    def keys(self) -> tuple[str, ...]:
        return self.rows if self.columns == "metric" else (self.columns, *self.rows)

    @property
    def title(self) -> str:
        return f"{self.section and f'Notes {self.section}, '}{self.name}: {self.question}"

    def __call__(self, lab: Lab | None = None) -> Report:
        lab = lab or Lab()
        require(isinstance(lab, Lab), f"call it with a Lab: {self.name}(Lab(world, trials=100))")
        lab.reseed(self.name)  # the same questions, whatever was asked before
        lab.used = Usage()
        results = self.experiment(lab)
        require(isinstance(results, Results), f"{self.name} must return Results, as lab.score does")
        for key, _, _ in results.cells:
            problem = f"{self.name} has the key {key!r}, but its columns and rows are {self.keys}"
            require(len(as_tuple(key)) in (0, len(self.keys)), f"{problem}; make them match")
        return Report(
            self,
            results + Results(notes=remarks.about_table(lab)),
            claims_about(self.section, self.name, self.keys, results),
            models=[remarks.about_model(model) for model in lab.used.models.values()],
            notices=remarks.about_training(lab),
            few_trials=lab.trials < Lab.trials,
        )


def table(
    section: str = "",
    *,
    rows: str | tuple[str, ...],
    columns: str = "metric",
    counts: str = "questions",
    figure: Figure | None = Figure(),
) -> Callable[[Callable[[Any], Results]], Table]:
    """The function's name is the table's, and its results have the keys (column, *rows).

    Its docstring is a question and then a caption, in which {K} stands for the script's K.
    """

    def decorate(experiment: Callable[[Any], Results]) -> Table:
        names, text = experiment.__globals__, inspect.getdoc(experiment) or ""
        text = re.sub(r"\{(\w+)\}", lambda found: str(names.get(found[1], found[0])), text)
        question, _, caption = text.partition("\n")
        words = experiment.__name__, section, question, " ".join(caption.split())
        return Table(experiment, *words, as_tuple(rows), columns, counts, figure)

    return decorate
