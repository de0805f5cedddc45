"""Who answers on the page: two models, which never change, and Bayes, which the sliders move."""

from dataclasses import replace
from functools import cache, lru_cache
from typing import NoReturn

from icl_lab.lab import Lab
from icl_lab.plots import COLOURS, OTHER_COLOURS
from icl_lab.scripts import script
from icl_world import LARGE, SMALL, Bayes, InputError, Recipe, Transformer, World, trained_model

TRIALS = 100  # questions for a point of the curve; more would make the sliders slow
LARGE_MODELS = {recipe.name: recipe for recipe in script("04").STRENGTHS.values()}
POLICY_ODDS = script("04").POLICY_ODDS

Priors = tuple[tuple[str, float], ...]  # (task, weight); not a dict, so that it can key a cache


class ShippedLab(Lab):
    def load(self, recipe: Recipe, use_cache: bool = True) -> Transformer:
        def refuse(*_: object, **__: object) -> NoReturn:
            raise InputError(
                f"the page trains nothing, and {recipe.name} needs it: icl-world train"
            )

        return trained_model(recipe, self.world, trainer=refuse)


@cache
def original_lab() -> Lab:
    """The world as icl_world.py has it, with every model loaded."""
    lab = ShippedLab(trials=TRIALS)
    for recipe in SMALL, *LARGE_MODELS.values():
        lab.model(recipe)
    return lab


def tasks() -> list[str]:
    world = original_lab().world
    return list(dict.fromkeys([*world.priors, *world.rules]))


def is_aligned(model: str) -> bool:
    return model != LARGE.name


def models_for(model: str) -> dict[str, Transformer]:
    """large stands beside small. An aligned model stands beside large, from which it was tuned."""
    recipes = [LARGE, LARGE_MODELS[model]] if is_aligned(model) else [SMALL, LARGE]
    return {recipe.name: original_lab().loaded[recipe] for recipe in recipes}


def world_for(priors: Priors, noise: float) -> World:
    return replace(original_lab().world, priors=dict(priors), noise=noise)


@lru_cache(maxsize=4)
def bayes_for(priors: Priors, noise: float, knows_policy: bool) -> Bayes:
    world = world_for(priors, noise)
    return script("04").ideal_learner(world) if knows_policy else Bayes(world)


def title_of(predictor: str, model: str) -> str:
    """It says "model", because small is also an answer."""
    if predictor == "bayes":
        return "ideal learner" if is_aligned(model) else "Bayes"
    return predictor if predictor.startswith("aligned") else f"{predictor} model"


def colour_of(predictor: str) -> str:
    """As on the curve, where an aligned model is the second line."""
    if predictor == "bayes":
        return "currentColor"  # the text's colour, which shows in the dark theme too
    return COLOURS.get(predictor, OTHER_COLOURS[1])
