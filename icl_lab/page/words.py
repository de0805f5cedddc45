"""The world in plain words: what each task asks, and the command that retrains."""

from icl_world import COLUMNS, World

PHRASES = {"cat": "the category, as an adjective", "symbol": "any letter for each category"}


def phrase_for(task: str, world: World) -> str:
    if task in world.rules:
        return "your own rule"
    if task.endswith("_flip"):
        return f"{task.removesuffix('_flip')}, but flipped"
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
