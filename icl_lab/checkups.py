"""How near to Bayes a model is, and a history of that through its training."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

import numpy as np

import icl_world
from icl_lab.batching import fast, keep_freed_memory
from icl_lab.estimates import Estimate, mean
from icl_world import Bayes, Recipe, Tokens, Transformer, World, accuracy, demonstrations_in

WITH_HISTORY = ("small", "large")
CHECKUPS = 12
K = 8
QUESTIONS = 30
DOCUMENTS = 50


def prompts_in(document: Tokens) -> list[Tokens]:
    """The beginnings of a document that end just before a label."""
    return [document[:end] for end in range(3, len(document), 4)]


def distance_from_bayes(
    models: Mapping[str, Transformer], bayes: Bayes, documents: Sequence[Tokens]
) -> dict[str, Estimate]:
    """KL(Bayes || model) in nats a label. The interval is over documents, not their labels."""
    totals: dict[str, list[float]] = {name: [] for name in models}
    for first in range(0, len(documents), 300):  # so that memory does not grow with --trials
        prompts = []
        owners = []
        for owner, document in enumerate(documents[first : first + 300]):
            for prompt in prompts_in(document):
                prompts.append(prompt)
                owners.append(owner)
        p = bayes.predict(prompts)
        for name, model in models.items():
            ratio = np.divide(p, fast(model).predict(prompts), out=np.ones_like(p), where=p > 0)
            kl = (p * np.log(ratio)).sum(axis=1)
            totals[name] += np.bincount(owners, kl).tolist()
    labels_a_document = np.mean([len(demonstrations_in(text)) for text in documents])
    return {name: mean(np.array(total) / labels_a_document) for name, total in totals.items()}


def train_with_history(
    recipe: Recipe, world: World, seed: int, start: Transformer | None, device: str
) -> Transformer:
    keep_freed_memory()
    if recipe.name not in WITH_HISTORY:
        return icl_world.train(recipe, world, seed, device, start)  # a notebook may replace it
    rng = Random("held out")
    bayes = Bayes(world)
    k = min(K, len(world.nouns) - 1)
    documents = [world.sample_document(rng) for _ in range(DOCUMENTS)]
    asked = {t: [world.sample_question(t, k, rng) for _ in range(QUESTIONS)] for t in world.priors}
    due = {
        round(recipe.steps * (n / CHECKUPS) ** 1.5) for n in range(1, CHECKUPS + 1)
    }  # more early
    history: list[dict[str, Any]] = []

    def check_up(model: Transformer, step: int) -> None:
        if step not in due:
            return
        (kl,) = distance_from_bayes({recipe.name: model}, bayes, documents).values()
        history.append(
            {
                "step": step,
                "k": k,
                "questions": QUESTIONS,
                "accuracy": {task: accuracy(model, asked[task]) for task in asked},
                "documents": DOCUMENTS,
                "kl": [kl.value, kl.low, kl.high],
            }
        )

    model = icl_world.train(recipe, world, seed, device, start, check_up)
    model.origin["history"] = history
    return model
