"""What a reader must know of the lab behind a table: its models, and the edits to its world."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import icl_world
from icl_lab.display.sentences import say
from icl_lab.lab import Lab
from icl_world import USUAL_FORMAT, Transformer, World, digest, normalised, settings_of

LECTURE_WORLD = "52ae18ebf63a641a"  # the digest in is_the_lectures, of the settings as they ship


def about_table(lab: Lab) -> list[str]:
    found: list[str] = []
    if lab.used.too_long:
        text = (
            "Training showed at most {} demonstrations and a query ({} tokens). Prompts here, or "
            "in the records, have up to {} tokens: past the training length."
        )
        found.append(say(text, lab.used.trained_k, lab.used.longest_text - 3, lab.used.too_long))
    for task in sorted(lab.used.tasks):
        if not lab.world.priors.get(task):
            text = "{} has no prior, so Bayes never considers it. Give it one in PRIORS or --prior."
            found.append(say(text, task))
    if lab.demo_noise and lab.used.demo_noise:
        found.append(say("A demonstration has a wrong label with chance {:g}.", lab.demo_noise))
    elif lab.demo_noise:
        text = "This table writes its own demonstrations, so --demo-noise has no effect."
        found.append(say(text))
    if not lab.world.formats.get(USUAL_FORMAT):
        text = "Questions use USUAL_FORMAT, '{}', which FORMATS must also have."
        found.append(say(text, USUAL_FORMAT))
    if not is_the_lectures(lab.world):
        text = "Your world differs from the world of the notes, so their lessons may not apply."
        found.append(say(text))
    return found + about_shipped(lab)


def about_shipped(lab: Lab) -> list[str]:
    text = "With {}, the shipped weights are used whatever was edited."
    return [say(text, "--shipped")] if lab.shipped and lab.used.models else []


def about_model(model: Transformer) -> str:
    recipe = model.origin["recipe"]
    steps = model.origin["steps_trained"]
    if recipe["start"]:
        return say("{} ({} steps from {})", recipe["name"], steps, recipe["start"]["name"])
    parameters = sum(p.numel() for p in model.parameters())
    text = "{} ({:,} parameters, {} steps, seed {})"
    return say(text, recipe["name"], parameters, steps, model.origin["seed"])


def about_small(small: Transformer, large: Transformer) -> list[str]:
    """Nothing, once an edit has made it untrue."""
    steps = [model.origin["steps_trained"] for model in (small, large)]
    head_widths = [model.shape.width // model.shape.heads for model in (small, large)]
    if steps[0] >= steps[1] or small.shape.heads <= large.shape.heads:
        return []
    text = (
        "small is held back on purpose, by fewer steps ({} against {}) and narrow heads (width {} "
        "against {}). For size alone, see training_length."
    )
    return [say(text, *steps, *head_widths)]


def about_training(lab: Lab) -> list[str]:
    """Which edits the models in use, or this Python, have not seen."""
    found: list[str] = []
    now = comparable(settings_of(lab.world))
    behind = []
    edited: dict[str, None] = {}
    for model in lab.used.models:
        seen = comparable(model.origin["world"])
        if differing := [setting for setting in now if seen[setting] != now[setting]]:
            behind.append(model.origin["recipe"]["name"])
            edited |= dict.fromkeys(differing)
    if behind:
        text = (
            "Trained before your change to {}: {}. Bayes follows the change at once; {} trains the "
            "models on it."
        )
        found.append(say(text, ", ".join(edited), ", ".join(behind), "--retrain"))
    if Path(icl_world.__file__).read_bytes() != icl_world.SOURCE:
        text = "{} has changed since it was imported; restart the kernel or the command to use it."
        found.append(say(text, "icl_world.py"))
    return found


def comparable(settings: Mapping[str, Any]) -> dict[str, Any]:
    def shares(weights: Mapping[str, float]) -> dict[str, float]:
        return {name: round(p, 12) for name, p in sorted(normalised(weights).items()) if p}

    return {
        "PRIORS": shares(settings["priors"]),
        "NOISE": float(settings["noise"]),
        "FORMATS": shares(settings["formats"]),
        "CATALOGUE": settings["nouns"],
    }


def is_the_lectures(world: World) -> bool:
    others = [icl_world.COLUMNS, icl_world.ADJECTIVES, icl_world.VERBS, icl_world.SYMBOLS]
    settings = [comparable(settings_of(world)), others, [*icl_world.DOCUMENT_LENGTHS]]
    return digest(settings) == LECTURE_WORLD
