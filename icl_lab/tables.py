"""The decorator that makes a function of a Lab into a table."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from icl_lab import remarks
from icl_lab.claims.checks import Claims, Sheet
from icl_lab.display.views import Figure, View
from icl_lab.lab import Lab, Usage
from icl_lab.moves import moves_in
from icl_lab.report import Report
from icl_lab.results import Results, as_tuple
from icl_world import require, say

USUAL_FIGURE = Figure()


@dataclass(frozen=True)
class Table:
    experiment: Callable[[Any], Results]
    section: str
    code: str
    counts: str
    lessons: Callable[[Sheet], Claims] | None
    view: View  # with no results yet
    figures: tuple[Figure, ...]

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
            fits = len(as_tuple(key)) in (0, len(keys))
            problem = f"{self.name} has the key {key!r}, but its columns and rows are {keys}"
            require(fits, f"{problem}; make them match")
        results.notes += remarks.about_table(lab)
        uses_trials = any(estimate.n == lab.trials for estimate in results.cells.values())
        if uses_trials and self.counts != "queries" and lab.trials < Lab.trials:
            results.notes.append(say("So few questions give rough numbers. Raise --trials."))
        same_questions = (lab.seed, lab.trials) == (Lab.seed, Lab.trials)
        return replace(
            report,
            claims=list(self.lessons(Sheet(report.data))) if self.lessons else [],
            moves=moves_in(self.name, results, same_questions) if self.section else [],
            models=[remarks.about_model(model) for model in lab.used.models],
            notices=remarks.about_training(lab),
            trained_k=lab.used.trained_k,
            lang=lab.lang,
        )

    def report(self, results: Results) -> Report:
        require(isinstance(results, Results), f"{self.name} must return Results, as lab.score does")
        for name in "predictor", "metric":
            require(name not in self.view.keys, f"{self.name} has a key called {name!r}; rename it")
        first_line, _, rest = (inspect.getdoc(self.experiment) or "").partition("\n")
        question = self.filled(first_line)
        return Report(
            name=self.name,
            title=say("{}{}: {}", self.place(), self.name, question),
            figure_title=say("{} (notes {})", question, self.section) if self.section else question,
            caption=self.filled(rest),
            counts=self.counts,
            data=replace(self.view, results=results + Results()),  # a copy, for more notes
            drawings=self.figures,
        )

    def filled(self, docstring: str) -> str:
        """With today's value of the script's K in place of {K}. Any other brace stays text."""
        text = " ".join(docstring.split()).replace("{", "{{").replace("}", "}}")
        known = self.experiment.__globals__
        names = [name for name in re.findall(r"\{(\w+)\}", text) if name in known]
        for name in names:
            text = text.replace("{{" + name + "}}", "{}")
        return say(text, *(known[name] for name in names))

    def place(self) -> str:
        if self.code:
            return say("Notes {} (code {}), ", self.section, self.code)
        return say("Notes {} (an extra table), ", self.section) if self.section else ""


def table(
    section: str = "",
    code: str = "",
    *,
    rows: str | tuple[str, ...],
    columns: str = "metric",
    counts: str = "questions",
    lessons: Callable[[Sheet], Claims] | None = None,
    figure: Figure | tuple[Figure, ...] | None = USUAL_FIGURE,
) -> Callable[[Callable[[Any], Results]], Table]:
    """The function's name is the table's, and its results have the keys (column, *rows).

    Its docstring is a question and then a caption, in which {K} stands for the script's K.
    `code` is how the notes refer to the table, such as "01 §2". `counts` is what a cell's n counts.
    `lessons` reads the results and yields what is printed below them.
    """
    view = View(Results(), as_tuple(rows), columns)
    figures = as_tuple(figure) if figure else ()

    def decorate(experiment: Callable[[Any], Results]) -> Table:
        return Table(experiment, section, code, counts, lessons, view, figures)

    return decorate
