"""The decorator that makes a function of a Lab into a table."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from icl_lab import remarks
from icl_lab.claims import claims_about
from icl_lab.lab import Lab, Usage
from icl_lab.report import Report
from icl_lab.results import Results, as_tuple
from icl_lab.views import Figure, View
from icl_world import require

Arrangement = Callable[[Results], Sequence[View]]
USUAL_FIGURE = Figure()


@dataclass(frozen=True)
class Table:
    experiment: Callable[[Any], Results]
    section: str
    code: str
    rows: tuple[str, ...]
    columns: str
    counts: str
    figure: Figure | None
    arrange: Arrangement | None

    @property
    def name(self) -> str:
        return self.experiment.__name__

    def __call__(self, lab: Lab | None = None) -> Report:
        lab = lab or Lab()
        require(isinstance(lab, Lab), f"call it with a Lab: {self.name}(Lab(world, trials=100))")
        lab.reseed(self.name)  # the same questions, whatever was asked before
        lab.used = Usage()
        report = self.report(self.experiment(lab))
        results = report.data.results
        keys = report.data.keys
        for key, _, _ in results.cells:
            problem = f"{self.name} has the key {key!r}, but its columns and rows are {keys}"
            require(len(as_tuple(key)) in (0, len(keys)), f"{problem}; make them match")
        results.notes += remarks.about_table(lab)
        return replace(
            report,
            claims=claims_about(self.section, self.name, keys, results),
            models=[remarks.about_model(model) for model in lab.used.models.values()],
            notices=remarks.about_training(lab),
            few_trials=lab.trials < Lab.trials,
            edited_world=not remarks.is_the_lectures(lab.world),
        )

    def report(self, results: Results) -> Report:
        require(isinstance(results, Results), f"{self.name} must return Results, as lab.score does")
        data = View(results + Results(), self.rows, self.columns)  # a copy, for more notes
        for name in "predictor", "metric":
            require(name not in data.keys, f"{self.name} has a key called {name!r}; rename it")
        question, _, caption = self.docstring().partition("\n")
        return Report(
            name=self.name,
            title=f"{self.place()}{self.name}: {question}",
            figure_title=f"{question} (notes {self.section})" if self.section else question,
            caption=" ".join(caption.split()),
            counts=self.counts,
            data=data,
            views=self.arrange(results) if self.arrange else [data],
            drawing=self.figure,
        )

    def docstring(self) -> str:
        """With today's value of the script's K in place of {K}."""
        names = self.experiment.__globals__
        text = inspect.getdoc(self.experiment) or ""
        return re.sub(r"\{(\w+)\}", lambda found: str(names.get(found[1], found[0])), text)

    def place(self) -> str:
        if self.code:
            return f"Notes {self.section} (代码 {self.code}), "
        return f"Notes {self.section} (an extra table), " if self.section else ""


def table(
    section: str = "",
    code: str = "",
    *,
    rows: str | tuple[str, ...],
    columns: str = "metric",
    counts: str = "questions",
    figure: Figure | None = USUAL_FIGURE,
    arrange: Arrangement | None = None,
) -> Callable[[Callable[[Any], Results]], Table]:
    """The function's name is the table's, and its results have the keys (column, *rows).

    Its docstring is a question and then a caption, in which {K} stands for the script's K.
    `code` is how the notes refer to the table, such as "01 §2". `counts` is what a cell's n counts.
    `arrange` picks and arranges the results for the page and the figure; the records keep all.
    """

    def decorate(experiment: Callable[[Any], Results]) -> Table:
        return Table(experiment, section, code, as_tuple(rows), columns, counts, figure, arrange)

    return decorate
