"""How near to the two ideal learners a model is, and a history of that through its training."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any

import numpy as np

import icl_world
from icl_lab.batching import fast, keep_freed_memory
from icl_lab.display.layout import shown
from icl_lab.estimates import Estimate, mean
from icl_world import (
    Bayes,
    LabelsOnly,
    Predictor,
    Recipe,
    Tokens,
    Transformer,
    World,
    accuracy,
    demonstrations_in,
    say,
)

WITH_HISTORY = ("small", "large")
CHECKUPS = 12
K = 8
QUESTIONS = 30
DOCUMENTS = 50
DOCUMENTS_AT_ONCE = 100  # so that memory does not grow with --trials


def prompts_in(document: Tokens) -> list[Tokens]:
    """The beginnings of a document that end just before a label."""
    return [document[:end] for end in range(3, len(document), 4)]


def distances(
    ideals: Mapping[str, Bayes], predictors: Mapping[str, Predictor], documents: Sequence[Tokens]
) -> dict[tuple[str, str], Estimate]:
    """KL(ideal || predictor) in nats a label, by their two names. The interval is by document."""
    totals: dict[tuple[str, str], list[float]] = defaultdict(list)
    for first in range(0, len(documents), DOCUMENTS_AT_ONCE):
        prompts = []
        owners = []
        for owner, document in enumerate(documents[first : first + DOCUMENTS_AT_ONCE]):
            for prompt in prompts_in(document):
                prompts.append(prompt)
                owners.append(owner)
        everyone = {*ideals.values(), *predictors.values()}
        said = {predictor: fast(predictor).predict(prompts) for predictor in everyone}
        for ideal_name, ideal in ideals.items():
            for name, predictor in predictors.items():
                by_prompt = kl(said[ideal], said[predictor])
                totals[ideal_name, name] += np.bincount(owners, by_prompt).tolist()
    labels_a_document = np.mean([len(demonstrations_in(text)) for text in documents])
    return {names: mean(np.array(total) / labels_a_document) for names, total in totals.items()}


@np.errstate(divide="ignore")
def kl(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """For each row: the sum of p log(p / q), where 0 log 0 is 0."""
    ratio = np.divide(p, q, out=np.ones_like(p), where=p > 0)
    return (p * np.log(ratio)).sum(axis=1)


class Checkups:
    """Held-out documents and questions, to measure a model during and after its training."""

    def __init__(self, world: World) -> None:
        rng = Random("held out")
        self.ideals = {"kl": Bayes(world), "kl_labels_only": LabelsOnly(world)}
        self.k = min(K, len(world.nouns) - 1)
        self.documents = [world.sample_document(rng) for _ in range(DOCUMENTS)]
        self.questions = {}
        for task in world.priors:
            asked = [world.sample_question(task, self.k, rng) for _ in range(QUESTIONS)]
            self.questions[task] = asked

    def distances(self, model: Transformer) -> dict[str, Estimate]:
        found = distances(self.ideals, {"model": model}, self.documents)
        return {metric: found[metric, "model"] for metric in self.ideals}

    def record(self, model: Transformer, step: int) -> dict[str, Any]:
        record: dict[str, Any] = {"step": step, "k": self.k}
        record |= {"questions": QUESTIONS, "documents": DOCUMENTS}
        record["accuracy"] = {task: accuracy(model, qs) for task, qs in self.questions.items()}
        for metric, distance in self.distances(model).items():
            record[metric] = [distance.value, distance.low, distance.high]
        return record


def train_with_checkups(
    recipe: Recipe,
    world: World,
    seed: int,
    start: Transformer | None,
    device: str,
    tell: Callable[[str], None],
) -> Transformer:
    keep_freed_memory()
    if type(recipe).documents is not Recipe.documents:  # the two ideals are not of its corpus
        return icl_world.train(recipe, world, seed, device, start)  # a notebook may replace it
    checkups = Checkups(world)
    history = []
    # More of them early, when the model changes fastest.
    due = {round(recipe.steps * (n / CHECKUPS) ** 1.5) for n in range(1, CHECKUPS + 1)}

    def check_up(model: Transformer, step: int) -> None:
        if recipe.name in WITH_HISTORY and step in due:
            history.append(checkups.record(model, step))

    model = icl_world.train(recipe, world, seed, device, start, check_up)
    if history:
        model.origin["history"] = history
    from_bayes, from_labels_only = checkups.distances(model).values()
    if from_labels_only.value < from_bayes.value:
        both = recipe.name, shown(from_labels_only), shown(from_bayes)
        tell(say("{} ended nearer to labels_only (kl {}) than to Bayes (kl {}).", *both))
    return model
