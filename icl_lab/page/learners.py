"""Who answers on the page: two models, which never change, and Bayes, which the sliders move."""

from dataclasses import replace
from functools import cache, lru_cache

from icl_lab.display.figures import COLOURS, OTHER_COLOURS
from icl_lab.lab import Lab
from icl_lab.scripts import script
from icl_world import LARGE, SMALL, Bayes, Transformer

TRIALS = 100  # questions for a point of the curve; more would make the sliders slow
LARGE_MODELS = {recipe.name: recipe for recipe in script("04").STRENGTHS.values()}

Priors = tuple[tuple[str, float], ...]  # (task, weight); not a dict, so that it can key a cache


@cache
def original_lab() -> Lab:
    """The world as icl_world.py has it."""
    return Lab(trials=TRIALS)


def load_models(shipped: bool) -> None:
    original_lab().shipped = shipped
    for recipe in SMALL, *LARGE_MODELS.values():
        original_lab().model(recipe)


def tasks() -> list[str]:
    world = original_lab().world
    return list(dict.fromkeys([*world.priors, *world.rules]))


def is_aligned(model: str) -> bool:
    return model != LARGE.name


def models_for(model: str) -> dict[str, Transformer]:
    """large stands beside small. An aligned model stands beside large, from which it was tuned."""
    recipes = [LARGE, LARGE_MODELS[model]] if is_aligned(model) else [SMALL, LARGE]
    return {recipe.name: original_lab().model(recipe) for recipe in recipes}


@lru_cache(maxsize=4)
def bayes_for(priors: Priors, noise: float, knows_policy: bool) -> Bayes:
    world = replace(original_lab().world, priors=dict(priors), noise=noise)
    return script("04").IdealLearner(world) if knows_policy else Bayes(world)


def title_of(predictor: str, model: str) -> str:
    """It says "model", because small is also an answer."""
    if predictor == "bayes":
        return "ideal learner" if is_aligned(model) else "Bayes"
    return f"{predictor} model" if predictor in ("small", "large") else predictor


def colour_of(predictor: str) -> str:
    """As on the curve, where an aligned model is the second line."""
    if predictor == "bayes":
        return "currentColor"  # the text's colour, which shows in the dark theme too
    return COLOURS.get(predictor, OTHER_COLOURS[1])
