"""What a reader must know of the lab behind a table: its models, and the edits to its world."""

from collections.abc import Mapping
from typing import Any

import icl_world
from icl_lab.lab import Lab
from icl_world import USUAL_FORMAT, Transformer, World, digest, normalised

LECTURE_WORLD = "52ae18ebf63a641a"  # the digest in is_the_lectures, of the settings as they ship


def about_table(lab: Lab) -> list[str]:
    found = [
        f"{task} has no prior, so Bayes never considers it. Give it one in PRIORS or with --prior."
        for task in sorted(lab.used.tasks)
        if not lab.world.priors.get(task)
    ]
    if lab.demo_noise and lab.used.demo_noise:
        found.append(f"A demonstration has a wrong label with chance {lab.demo_noise:g}.")
    elif lab.demo_noise:
        found.append("This table writes its own demonstrations, so --demo-noise has no effect.")
    if not lab.world.formats.get(USUAL_FORMAT):
        found.append(f"Questions use USUAL_FORMAT, '{USUAL_FORMAT}', which FORMATS must also have.")
    if not is_the_lectures(lab.world):
        found.append(
            "Your world differs from the world of the notes, so their lessons may not apply."
        )
    return found


def about_model(model: Transformer) -> str:
    recipe = model.origin["recipe"]
    steps = f"{model.origin['steps_trained']} steps"
    if recipe["start"]:
        return f"{recipe['name']} ({steps} from {recipe['start']['name']})"
    parameters = sum(p.numel() for p in model.parameters())
    return f"{recipe['name']} ({parameters:,} parameters, {steps}, seed {model.origin['seed']})"


def about_training(lab: Lab) -> list[str]:
    """Which of the models in use saw another world than the lab's."""
    now = settings_of(lab.world)
    behind = []
    edited: dict[str, None] = {}
    for name, model in lab.used.models.items():
        seen = settings(model.origin["world"])
        differing = [setting for setting in now if seen[setting] != now[setting]]
        if differing:
            behind.append(name)
            edited |= dict.fromkeys(differing)
    if not behind:
        return []
    return [
        f"Trained before your change to {' and '.join(edited)}: {', '.join(behind)}. "
        "Bayes follows the change at once; --retrain trains the models on it."
    ]


def settings_of(world: World) -> dict[str, Any]:
    return settings(vars(world) | {"nouns": world.nouns})


def settings(world: Mapping[str, Any]) -> dict[str, Any]:
    def shares(weights: Mapping[str, float]) -> dict[str, float]:
        return {name: round(p, 12) for name, p in sorted(normalised(weights).items()) if p}

    return {
        "PRIORS": shares(world["priors"]),
        "NOISE": float(world["noise"]),
        "FORMATS": shares(world["formats"]),
        "CATALOGUE": world["nouns"],
    }


def is_the_lectures(world: World) -> bool:
    others = [icl_world.COLUMNS, icl_world.ADJECTIVES, icl_world.VERBS, icl_world.SYMBOLS]
    return digest([settings_of(world), others, [*icl_world.DOCUMENT_LENGTHS]]) == LECTURE_WORLD
