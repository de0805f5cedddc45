"""What a reader must know of the lab behind a table: its models, and the edits to its world."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import icl_world
from icl_lab.lab import Lab, Usage
from icl_world import USUAL_FORMAT, Transformer, World, digest, normalised, say, settings_of

LECTURE_WORLD = "52ae18ebf63a641a"  # the digest in is_the_lectures, of the settings as they ship


def about_table(lab: Lab) -> list[str]:
    found = about_length(lab.used)
    for task in sorted(lab.used.tasks):
        if not lab.world.priors.get(task):
            found.append(say("{} has no prior, so Bayes never considers it.", task))
    if lab.demo_noise and lab.used.demo_noise:
        found.append(say("A demonstration has a wrong label with chance {:g}.", lab.demo_noise))
    elif lab.demo_noise:
        found.append(say("This table writes its own labels, so --demo-noise has no effect."))
    if not lab.world.formats.get(USUAL_FORMAT):
        found.append(say("Questions use the format '{}', which FORMATS lacks.", USUAL_FORMAT))
    if not is_the_lectures(lab.world):
        found.append(say("Your world differs from the world of the notes."))
    return found + about_shipped(lab)


def about_length(used: Usage) -> list[str]:
    if not used.too_long:
        return []
    if used.trained_k is None:
        tokens = len(used.too_long), used.longest_text
        return [say("A prompt of {} tokens is past the training length, which is {}.", *tokens)]
    return [say("A prompt of more than k={} is past the training length.", used.trained_k)]


def about_shipped(lab: Lab) -> list[str]:
    if lab.shipped and lab.used.models:
        return [say("With {}, the shipped weights are used whatever was edited.", "--shipped")]
    return []


def about_model(model: Transformer) -> str:
    recipe = model.origin["recipe"]
    steps = model.origin["steps_trained"]
    if recipe["start"]:
        return say("{} ({} steps from {})", recipe["name"], steps, recipe["start"]["name"])
    parameters = sum(p.numel() for p in model.parameters())
    facts = recipe["name"], parameters, steps, model.origin["seed"]
    return say("{} ({:,} parameters, {} steps, seed {})", *facts)


def is_held_back(small: Transformer, large: Transformer) -> bool:
    """An edit may have ended that."""
    has_fewer_steps = small.origin["steps_trained"] < large.origin["steps_trained"]
    has_softer_code = small.shape.position_scale < large.shape.position_scale
    return has_fewer_steps and has_softer_code and small.shape.heads > large.shape.heads


def about_small(small: Transformer, large: Transformer) -> list[str]:
    if not is_held_back(small, large):
        return []
    return [
        say(
            "small is held back on purpose: it has fewer steps than large, narrow heads and a "
            "softer position code. For size alone, see exercises/model_size.py."
        )
    ]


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
        found.append(
            say(
                "Trained before your change to {}: {}. Bayes follows the change at once; {} trains "
                "the models on it.",
                ", ".join(edited),
                ", ".join(behind),
                "--retrain",
            )
        )
    if Path(icl_world.__file__).read_bytes() != icl_world.SOURCE:
        restart = say("restart the kernel or the command to use it")
        found.append(say("{} has changed since it was imported; {}.", "icl_world.py", restart))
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
