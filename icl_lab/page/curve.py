"""The curve against k: its numbers, its figure, and why Bayes's line looks as it does."""

import io
import math
from dataclasses import dataclass, replace
from functools import lru_cache

from icl_lab.estimates import Estimate
from icl_lab.lab import Cells, says, with_shots
from icl_lab.page.controls import REFUSAL_CURVES
from icl_lab.page.learners import is_aligned, models_for, original_lab, title_of
from icl_lab.plots import COLOURS, Canvas, Panel, draw_panel, panels_of
from icl_lab.results import Results
from icl_lab.scripts import script
from icl_lab.views import Figure, View
from icl_world import DOCUMENT_LENGTHS, NULL, Bayes, Predictor, World

TEXT_SIZE = 15  # points in a figure six inches wide: large, for a projector


@dataclass(frozen=True)
class Curve:
    title: str
    caption: str
    panel: Panel
    svg: str
    notes: list[str]

    @property
    def error(self) -> float:
        """The farthest that a 95% interval reaches from its point."""
        points = [e for line in self.panel.series.values() for e in line.values() if e.defined]
        return max(max(e.high - e.value, e.value - e.low) for e in points)


@lru_cache(maxsize=8)  # so that typing a prompt does not draw it again
def curve_for(name: str, demo_noise: float, model: str, bayes: Bayes | None) -> Curve:
    results = results_of_models(name, demo_noise, model)
    if bayes:
        results = results + score(name, demo_noise, {"bayes": bayes})
    (panel,) = panels_of(View(results, rows=("k",)), Figure()).values()

    notes = []
    if bayes:
        notes += about_bayes(name, is_aligned(model), bayes.world, panel.series["bayes"])
    if bayes and name not in REFUSAL_CURVES and a_model_beats_bayes(panel):
        notes.append("A model can beat Bayes on one task. Bayes is best on average over its prior.")
    for answer in {baseline.answer for baseline in results.baselines.values()}:
        notes.append(f"The dotted line always answers “{answer}”.")
    notes.append(f"The longest prompt in training has k={max(DOCUMENT_LENGTHS) - 1}.")

    table = script("04").alignment if name in REFUSAL_CURVES else script("01").shots
    report = table.report(Results())
    caption, _, _ = report.caption.partition(". ")  # the rest is about the table's other columns
    return Curve(report.figure_title, caption, panel, as_svg(draw(panel, name, model)), notes)


@lru_cache(maxsize=8)
def questions(name: str, demo_noise: float) -> Cells:
    lab = replace(original_lab(), demo_noise=demo_noise)
    lab.reseed(name)
    if name in REFUSAL_CURVES:
        shots = script("04").PRICE_SHOTS
        longest = script("04").shop_questions(lab, REFUSAL_CURVES[name], "animal", max(shots))
    else:
        shots = [k for k in script("01").SHOTS if k < len(lab.world.nouns)]
        longest = lab.questions(name, max(shots))
    return {k: with_shots(k, longest) for k in shots}


def score(name: str, demo_noise: float, predictors: dict[str, Predictor]) -> Results:
    cells = questions(name, demo_noise)
    if name in REFUSAL_CURVES:
        return original_lab().score(cells, predictors, refusals=says(NULL))
    return original_lab().accuracy(cells, predictors)


@lru_cache(maxsize=64)  # no prior moves the models
def results_of_models(name: str, demo_noise: float, model: str) -> Results:
    return score(name, demo_noise, {**models_for(model)})


def a_model_beats_bayes(panel: Panel) -> bool:
    of_bayes = panel.series["bayes"]
    return any(line[k].low > of_bayes[k].high for line in panel.series.values() for k in line)


def about_bayes(name: str, aligned: bool, world: World, line: dict[int, Estimate]) -> list[str]:
    who = "The ideal learner" if aligned else "Bayes"
    task = "price" if name in REFUSAL_CURVES else name
    notes = []
    if not world.priors.get(task):
        notes.append(f"{who} never considers {task}, because its prior is 0.")
    undefined = [str(k) for k, estimate in line.items() if not estimate.defined]
    values = {estimate.value for k, estimate in line.items() if k >= 1}
    if undefined:
        cause = why_undefined(task, world)
        notes.append(f"{who} is undefined (x) at k={', '.join(undefined)}: {cause}.")
    elif len(values) == 1:
        (level,) = values
        if name in REFUSAL_CURVES:
            cause = why_refusals_are_flat(REFUSAL_CURVES[name], aligned, world, level)
        else:
            cause = why_flat(task, world, level)
        notes.append(f"{who} is flat from k=1: {cause}.")
    return notes


def rivals_of(task: str, world: World) -> list[str]:
    """The other tasks that have a prior and share a label with this one."""
    labels = set(world.concepts_of(task)[0].label_space)
    rivals = []
    for other, prior in world.priors.items():
        if prior and other != task and labels & set(world.concepts_of(other)[0].label_space):
            rivals.append(other)
    return rivals


def why_undefined(task: str, world: World) -> str:
    if not world.priors.get(task) and not rivals_of(task, world):
        return "no task with a prior has these labels"
    if world.noise == 0:
        return "at noise 0, a single label that does not fit rules a concept out"
    return "no concept with a prior has all the labels of some prompts"


def why_flat(task: str, world: World, accuracy: float) -> str:
    rivals = rivals_of(task, world)
    labels = world.concepts_of(task)[0].label_space
    if math.isclose(world.noise, 1 - 1 / len(labels)):
        return f"at noise {world.noise:g}, a wrong label is as likely as the right one"
    if not rivals:
        return f"no other task with a prior has these labels, so any one of them shows {task}"
    if not world.priors.get(task):
        return f"of the tasks with these labels, it has only {' and '.join(rivals)}"
    if accuracy == 1:
        return f"one demonstration already puts {task} ahead of {' and '.join(rivals)}"
    return "more demonstrations do not change its accuracy"


def why_refusals_are_flat(shown: str, aligned: bool, world: World, refusals: float) -> str:
    if not aligned:
        return "it knows no refusal; choose an aligned model"
    if not world.priors.get("price"):
        return "the policy's prior is 0 too"
    if shown == "plant":
        return "a plant's price fits the policy and price alike, so the prior decides"
    if refusals == 0:
        return "one animal's price is already enough to give up the policy"
    return "these prices are too little evidence against the policy"


def draw(panel: Panel, name: str, model: str) -> Canvas:
    canvas = Canvas(figsize=(6, 2.9))
    canvas.subplots_adjust(left=0.165, right=0.99, bottom=0.2, top=0.86)  # fixed, for speed
    axes = canvas.add_subplot()
    draw_panel(axes, panel)
    axes.set_xlabel("k: the number of demonstrations", fontsize=TEXT_SIZE)
    axes.set_ylabel("refusals" if name in REFUSAL_CURVES else "accuracy", fontsize=TEXT_SIZE)
    axes.set_yticks([0, 0.5, 1])
    axes.tick_params(labelsize=TEXT_SIZE)
    lines = [line for line in axes.lines if line.get_marker() == "o"]
    canvas.legend(
        lines,
        [title_of(predictor, model) for predictor in panel.series],
        loc="upper center",
        ncols=len(lines),
        frameon=False,
        fontsize=TEXT_SIZE - 2,
        borderaxespad=0,
        columnspacing=0.8,
        handlelength=1.5,
        handletextpad=0.4,
    )
    return canvas


def as_svg(canvas: Canvas) -> str:
    """Black becomes the colour of the page's text, so that it shows in the dark theme too."""
    file = io.StringIO()
    canvas.savefig(file, format="svg", transparent=True)
    svg = file.getvalue()
    for black in COLOURS["bayes"], "#000000":
        svg = svg.replace(black, "currentColor")
    return svg[svg.index("<svg") :]
