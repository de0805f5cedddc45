"""Who answers on the page: two models, which never change, and Bayes, which the sliders move."""

from dataclasses import replace
from functools import cache, lru_cache

from icl_lab.display.figures import COLOURS
from icl_lab.lab import Lab
from icl_lab.scripts import narrow_recipe, script
from icl_world import LARGE, SMALL, Bayes, LabelsOnly, Transformer, say

TRIALS = 100  # questions for a point of the curve; more would make the sliders slow
LARGE_MODELS = {r.name: r for r in (*script("04").STRENGTHS.values(), narrow_recipe())}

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
def ideal_for(learner: type[Bayes], priors: Priors, noise: float) -> Bayes:
    return learner(replace(original_lab().world, priors=dict(priors), noise=noise))


def ideals_for(priors: Priors, noise: float, model: str, labels_only: bool) -> dict[str, Bayes]:
    """labels_only is there to be compared with small, so it goes when small does."""
    if is_aligned(model):
        return {"bayes": ideal_for(script("04").IdealLearner, priors, noise)}
    ideals = {"bayes": ideal_for(Bayes, priors, noise)}
    if labels_only:
        ideals["labels_only"] = ideal_for(LabelsOnly, priors, noise)
    return ideals


def title_of(predictor: str, model: str) -> str:
    """It says "model", because small is also an answer."""
    titles = {"small": say("small model"), "large": say("large model"), "bayes": say("Bayes")}
    if is_aligned(model):
        titles |= {"large": say("before alignment"), "bayes": say("ideal learner")}
    return titles.get(predictor, predictor)


def colour_of(predictor: str) -> str:
    if predictor == "bayes":
        return "currentColor"  # the text's colour, which shows in the dark theme too
    return COLOURS.get(predictor, COLOURS["aligned_weak"])
