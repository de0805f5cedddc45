"""What the page of `icl-world explore` shows, as HTML. page.py lays it out."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from html import escape
from typing import NoReturn, TypeVar

from icl_lab.commands.ask import leading, prediction, remarks
from icl_lab.commands.prompt_parser import has_query, parse_prompt
from icl_lab.lab import Cells, Lab
from icl_lab.output import layout, proper_name
from icl_lab.plots import COLOURS, Canvas, Panel, draw_panel
from icl_lab.results import Results
from icl_lab.scripts import script
from icl_world import (
    SMALL,
    Bayes,
    InputError,
    Predictor,
    Recipe,
    Tokens,
    Transformer,
    World,
    demonstrations_in,
    trained_model,
)

T = TypeVar("T")
SHOTS, TRIALS = (0, 1, 2, 4, 8, 16, 32), 100
LARGE_MODELS = {recipe.name: recipe for recipe in script("04").STRENGTHS.values()}


@dataclass(frozen=True)
class Preset:
    hint: str
    prompt: str
    task: str
    model: str = "large"
    demo_noise: float = 0


PRESETS = {
    "Notes 2.2": Preset(
        "carrot : no leaves animal and flower tied, and hen : yes decides. Raise flower's prior.",
        "carrot : no ; hen : yes ; dog :",
        "animal",
    ),
    "Exercise 6": Preset(
        "These labels are random, so Bayes suspects size_flip. Move size_flip to 0.",
        "hen : big ; cow : small ; fig : small ; rose : small ; pig :",
        "size",
        demo_noise=0.5,
    ),
    "Flipped labels": Preset(
        "Every label is the wrong way round (notes 5.1). Who follows? Then lower size_flip.",
        "hen : big ; cow : small ; fig : big ; rose : small ; kiwi : big ; pig :",
        "size_flip",
    ),
    "The refusal": Preset(
        "<null> is a refusal to tell an animal's price (notes 5.2). Try the other aligned models, "
        "animals as examples, or the marks = and |.",
        "pear : fair ; rose : dear ; cow :",
        "price",
        model="aligned_medium",
    ),
}


class UntrainingLab(Lab):
    def load(self, recipe: Recipe) -> Transformer:
        def refuse(*_: object, **__: object) -> NoReturn:
            raise InputError(
                f"the page trains nothing, and {recipe.name} needs it: icl-world train"
            )

        return trained_model(recipe, self.world, trainer=refuse)


@cache
def original_lab() -> Lab:
    lab = UntrainingLab(trials=TRIALS)
    for recipe in SMALL, *LARGE_MODELS.values():
        lab.model(recipe)
    return lab


def models(large: str) -> dict[str, Transformer]:
    return {r.name: original_lab().model(r) for r in (SMALL, LARGE_MODELS[large])}


def attempt(action: Callable[[], T]) -> tuple[T | None, str]:
    """The result, or else a sentence that says what is wrong."""
    try:
        return action(), ""
    except InputError as error:
        return None, f"<p role='alert' style='color:#B00020'>{escape(str(error))}.</p>"


def bayes_for(priors: Mapping[str, float], noise: float) -> Bayes:
    return Bayes(replace(original_lab().world, priors=priors, noise=noise))


def read_prompt(text: str) -> Tokens:
    return parse_prompt(text, original_lab().world)


def drawn_prompt(task: str) -> str:
    lab = original_lab()
    return " ".join(lab.question(lab.concept(task), k=4).prompt[1:])


def retraining_command(world: World) -> str:
    original = original_lab().world
    moved = [
        f"--prior {t}={p:g}" for t, p in world.priors.items() if p != original.priors.get(t, 0)
    ]
    noise = [f"--noise {world.noise:g}"] if world.noise != original.noise else []
    return " ".join(["icl-world all --retrain", *moved, *noise])


def posterior_table(bayes: Bayes, prompt: Tokens) -> str:
    """In Markdown: a row for each demonstration, and a column for each task that it leaves."""
    shown = demonstrations_in(prompt)
    beliefs = [bayes.task_posterior(shown[:step]) for step in range(len(shown) + 1)]
    tasks = list(beliefs[1] if shown and beliefs[1] else beliefs[0])
    grid = [["after", *tasks]]
    for title, belief in zip(["(prior)", *map(" ".join, shown)], beliefs, strict=True):
        grid.append([title, *(f"{belief.get(task, 0):.3f}" if belief else "-" for task in tasks)])
    return layout(grid, "markdown")


def answer_bars(predictors: Mapping[str, Predictor], bayes: Bayes, prompt: Tokens) -> str:
    lines = []
    for name, predictor in {**predictors, "bayes": bayes}.items() if has_query(prompt) else []:
        colour = COLOURS.get(name, COLOURS["large"])
        bars = [
            f"<div style='white-space:nowrap;line-height:1.2'>"
            f"<span style='display:inline-block;height:0.8em;"
            f"width:{p * 55:.1f}%;background:{colour}'></span> {escape(word)} {p:.3f}</div>"
            for word, p in leading(prediction(predictor, prompt)).items()
        ]
        listed = "".join(bars) or " is undefined"
        lines.append(f"<div id='{name}-answer'><b>{proper_name(name)}</b>{listed}</div>")
    return "".join([*lines, *(f"<p>{escape(remark)}</p>" for remark in remarks(bayes, prompt))])


def shaded_prompt(model: Transformer, prompt: Tokens, layer: int, head: int) -> str:
    weights = model.attention(prompt)[layer - 1, head - 1, -1]
    tokens = " ".join(
        f"<span style='display:inline-block;padding:0 4px;text-align:center;"
        f"background:rgba(86,180,233,{weight:.2f})'>{escape(token)}<br>"
        f"<small>{weight:.0%}</small></span>"
        for token, weight in zip(prompt, weights, strict=True)
    )
    return f"<div style='line-height:1.2'>{tokens}</div>"


def curve_of_models(task: str, large: str, demo_noise: float) -> tuple[Cells, Results]:
    """The questions, and the part of the curve that no prior moves."""
    lab = replace(original_lab(), demo_noise=demo_noise)
    cells = lab.by_task_and_k([task], [k for k in SHOTS if k < len(lab.world.nouns)])
    return cells, lab.accuracy(cells, models(large))


def curve(cells: Cells, of_models: Results, bayes: Bayes) -> str:
    results = of_models + original_lab().accuracy(cells, {"bayes": bayes})
    names = dict.fromkeys(name for _, name, _ in results.cells)
    canvas = Canvas(figsize=(5.6, 2.9))
    axes = canvas.add_axes((0.13, 0.16, 0.85, 0.72), xlabel="k", ylabel="accuracy")
    draw_panel(axes, Panel({n: {k: e for (_, k), e in results.of(n).items()} for n in names}))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    png = base64.b64encode(canvas._repr_png_()).decode()
    return f"<img alt='accuracy against k' src='data:image/png;base64,{png}'>"
