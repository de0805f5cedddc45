"""The world in plain words: what each task asks, and which labels it has."""

from icl_lab.display.sentences import gloss
from icl_world import COLUMNS, World, say


def labels_of(task: str, world: World) -> list[str]:
    concepts = world.concepts_of(task)
    return list(dict.fromkeys(label for theta in concepts for label in theta.label_space))


def glossed(word: str, lang: str) -> str:
    return f"{word} {gloss(word, lang)}".strip()


def phrase_for(task: str, world: World) -> str:
    phrases = {
        "cat": say("its category, as an adjective"),
        "color": say("what is its colour?"),
        "size": say("what is its size?"),
        "price": say("what is its price?"),
        "animal": say("is it an animal?"),
        "flower": say("is it a flower?"),
        "symbol": say("any letter for each category"),
    }
    if task in phrases:
        return phrases[task]
    if task in world.rules:
        return say("your own rule")
    if task.endswith("_flip"):
        return say("`{}`, but flipped", task.removesuffix("_flip"))
    return say("what is its `{}`?", task) if task in COLUMNS else say("is it `{}`?", task)
