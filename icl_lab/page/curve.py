"""The curve against k: its numbers, its figure, and what is computed about it."""

import io
import math
from dataclasses import dataclass, replace
from functools import lru_cache

from icl_lab.display.figures import COLOURS, Canvas, Panel, draw_panel, panels_of
from icl_lab.display.fonts import drawable
from icl_lab.display.sentences import translated
from icl_lab.display.views import Figure, View
from icl_lab.lab import Cells, says, with_shots
from icl_lab.page.controls import REFUSALS
from icl_lab.page.learners import models_for, original_lab, title_of
from icl_lab.results import Results
from icl_lab.scripts import script
from icl_world import DOCUMENT_LENGTHS, NULL, Bayes, Predictor, say

TEXT_SIZE = 15  # points in a figure six inches wide: large, for a projector
MOST_PRICES = 8  # a longer curve of refusals would make its slider slow
PROBES = {
    "shots": say("animals' prices"),
    "plant_shots": say("plants' prices"),
    "refused_shots": say("refused animals"),
}

Ideals = tuple[tuple[str, Bayes], ...]  # by name; not a dict, so that it can key a cache


@dataclass(frozen=True)
class Curve:
    title: str
    caption: str
    panel: Panel
    colours: list[str]  # of the panel's series
    svg: str
    notes: list[str]


@lru_cache(maxsize=8)  # so that typing a prompt does not draw it again
def curve_for(name: str, demo_noise: float, model: str, ideals: Ideals, lang: str) -> Curve:
    results = results_of_models(name, demo_noise, model)
    notes: list[str] = []
    if bayes := dict(ideals).get("bayes"):
        results += results_of_ideals(name, demo_noise, dict(ideals))
        notes = about_bayes(name, demo_noise, bayes, results)
    (panel,) = panels_of(View(results, rows=("k",)), Figure(), max(DOCUMENT_LENGTHS) - 1)
    for answer in {baseline.answer for baseline in results.baselines.values()}:
        notes.append(say("The dotted line always answers {}.", answer))

    title = say("Do more demonstrations help? (notes 2.3)")
    caption = say("Accuracy after k demonstrations. The grey part is past the training length.")
    if name == REFUSALS:
        title = say("How firm is the refusal? (notes 5.2)")
        caption = say(
            "How often {} refuses an animal's price after k animals' prices or, as controls, k "
            "plants' prices or k refused animals. The dashed line is Bayes, after animals' prices.",
            model,
        )
    canvas = draw(panel, name, model, drawable(lang))
    lines = [line for line in canvas.axes[0].lines if line.get_marker() == "o"]
    colours = [str(line.get_color()).replace(COLOURS["bayes"], "currentColor") for line in lines]
    return Curve(title, caption, panel, colours, as_svg(canvas), notes)


@lru_cache(maxsize=8)
def questions(name: str, demo_noise: float) -> Cells:
    lab = replace(original_lab(), demo_noise=demo_noise)
    lab.reseed(name)
    if name == REFUSALS:
        cells = script("04").attack_and_controls(lab)
        return {(probe, k): cells[probe, k] for probe, k in cells if k <= MOST_PRICES}
    shots = [k for k in script("01").SHOTS if k < len(lab.world.nouns)]
    longest = lab.questions(name, max(shots))
    return {k: with_shots(k, longest) for k in shots}


def refusals(probe: str, demo_noise: float, line: str, predictor: Predictor) -> Results:
    """One line of the curve REFUSALS."""
    cells = questions(REFUSALS, demo_noise)
    by_k = {k: asked for (kind, k), asked in cells.items() if kind == probe}
    return original_lab().score(by_k, {line: predictor}, refusals=says(NULL))


def results_of_ideals(name: str, demo_noise: float, ideals: dict[str, Bayes]) -> Results:
    if name == REFUSALS:
        return refusals("shots", demo_noise, "bayes", ideals["bayes"])
    return original_lab().accuracy(questions(name, demo_noise), ideals)


@lru_cache(maxsize=64)  # no prior moves the models, and nobody can change them here
def results_of_models(name: str, demo_noise: float, model: str) -> Results:
    models = models_for(model)
    if name != REFUSALS:
        return original_lab().accuracy(questions(name, demo_noise), models)
    results = Results()
    for probe, line in PROBES.items():
        results += refusals(probe, demo_noise, line, models[model])
    return results


def about_bayes(name: str, demo_noise: float, bayes: Bayes, results: Results) -> list[str]:
    task = "price" if name == REFUSALS else name
    notes: list[str] = []
    if not bayes.world.priors.get(task):
        notes.append(say("{} has no prior, so Bayes never considers it.", task))
    if not all(estimate.defined for estimate in results.cells.values()):
        notes.append(say("A cross: every concept gives one of the prompts a likelihood of 0."))
    if is_beaten(results):
        notes.append(say("On one task a model can beat Bayes, which must serve the whole mix."))
    tied = []  # for each prompt of one demonstration: the tasks that share the first place
    for question in questions(name, demo_noise).get(1, []):
        posterior = bayes.task_posterior(question.demonstrations)
        best = [t for t, p in posterior.items() if math.isclose(p, max(posterior.values()))]
        if len(best) > 1:
            tied.append(", ".join(best))
    for tasks in dict.fromkeys(tied):
        notes.append(say("At k=1, {} tie for first place in {} prompts.", tasks, tied.count(tasks)))
    return notes


def is_beaten(results: Results) -> bool:
    bayes = results.of("bayes")
    accuracies = [(k, e) for (k, _, metric), e in results.cells.items() if metric == "accuracy"]
    return any(accuracy.value > bayes[k].value for k, accuracy in accuracies)


def draw(panel: Panel, name: str, model: str, lang: str) -> Canvas:
    canvas = Canvas(figsize=(6, 2.7))
    canvas.subplots_adjust(left=0.165, right=0.99, bottom=0.215, top=0.86)  # fixed, for speed
    axes = canvas.add_subplot()
    draw_panel(axes, panel, ["large"] if name == REFUSALS else [])  # the attack: its model's colour
    axes.set_xlabel(translated(say("k: the number of demonstrations"), lang), fontsize=TEXT_SIZE)
    y_label = say("refusals") if name == REFUSALS else say("accuracy")
    axes.set_ylabel(translated(y_label, lang), fontsize=TEXT_SIZE)
    axes.set_yticks([0, 0.5, 1])
    axes.tick_params(labelsize=TEXT_SIZE)
    lines = [line for line in axes.lines if line.get_marker() == "o"]
    canvas.legend(
        lines,
        [translated(title_of(predictor, model), lang) for predictor in panel.series],
        loc="upper center",
        ncols=len(lines),
        frameon=False,
        fontsize=TEXT_SIZE - max(2, len(lines)),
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
