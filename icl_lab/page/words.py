"""The world in plain words: what each task asks, and what a browser must not translate."""

import re

from markupsafe import Markup, escape

from icl_lab.display.remarks import about_small
from icl_lab.display.sentences import Sentence
from icl_world import COLUMNS, Transformer, World

KEPT = Markup('<span translate="no">{}</span>')
QUOTED = re.compile(r"(`[^`]+`|(?<!\w)'[^']+'|icl-world .+)")

PHRASES = {"cat": "the category, as an adjective", "symbol": "any letter for each category"}


def untranslated(text: str) -> Markup:
    """As HTML in which a translator leaves alone what is quoted, and the values of a Sentence."""
    if isinstance(text, Sentence):
        return escape(text.template).format(*map(KEPT.format, text.values))
    pieces = enumerate(QUOTED.split(text))  # every second one is quoted
    return Markup().join(KEPT.format(part.strip("`")) if at % 2 else part for at, part in pieces)


def about_models(small: Transformer, large: Transformer) -> str:
    def facts(model: Transformer) -> str:
        parameters = sum(p.numel() for p in model.parameters())
        return f"{parameters:,} parameters, {model.origin['steps_trained']} steps"

    text = (
        f"The small model ({facts(small)}) and the large model ({facts(large)}) are Transformers "
        "trained on this world's documents; Bayes is the exact ideal."
    )
    if about_small(small, large):
        text += " The small one is also held back on purpose, by fewer steps and narrow heads."
    return text


def phrase_for(task: str, world: World) -> str:
    if task in world.rules:
        return "your own rule"
    if task.endswith("_flip"):
        return f"`{task.removesuffix('_flip')}`, but flipped"
    if task in COLUMNS:
        return f"what is its {task}?"
    if task in COLUMNS["category"]:
        return f"is it {'an' if task[0] in 'aeiou' else 'a'} {task}?"
    return PHRASES.get(task, f"is it {task}?")


def retraining_command(world: World, original: World) -> list[str]:
    """In parts, each of which should stay on one line."""
    parts = ["icl-world all", "--retrain"]
    for task, weight in world.priors.items():
        if weight != original.priors.get(task, 0):
            parts.append(f"--prior {task}={weight:g}")
    if world.noise != original.noise:
        parts.append(f"--noise {world.noise:g}")
    return parts
