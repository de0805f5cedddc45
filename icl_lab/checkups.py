"""How near to Bayes a model is, and a history of that through its training."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

import numpy as np

from icl_lab.batching import predict
from icl_lab.estimates import Estimate, mean
from icl_lab.output import require_writable
from icl_world import (
    Bayes,
    Recipe,
    Tokens,
    Transformer,
    World,
    cache_folder,
    demonstrations_in,
    likeliest,
    train,
)

WITH_HISTORY = ("small", "large")
CHECKUPS, K, QUESTIONS, DOCUMENTS = 12, 8, 30, 50


def distance_from_bayes(
    models: Mapping[str, Transformer], bayes: Bayes, documents: Sequence[Tokens]
) -> dict[str, Estimate]:
    """KL(Bayes || model) in nats a label. The interval is over documents, not their labels."""
    totals: dict[str, list[float]] = {name: [] for name in models}
    for first in range(0, len(documents), 300):  # so that memory does not grow with --trials
        part = enumerate(documents[first : first + 300])
        ends = [(owner, text[:end]) for owner, text in part for end in range(3, len(text), 4)]
        owners, prompts = zip(*ends, strict=True)
        p = bayes.predict(prompts)
        for name, model in models.items():
            ratio = np.divide(p, predict(model, prompts), out=np.ones_like(p), where=p > 0)
            totals[name] += np.bincount(owners, (p * np.log(ratio)).sum(axis=1)).tolist()
    labels_a_document = np.mean([len(demonstrations_in(text)) for text in documents])
    return {name: mean(np.array(total) / labels_a_document) for name, total in totals.items()}


def train_with_history(
    recipe: Recipe, world: World, seed: int, start: Transformer | None, device: str
) -> Transformer:
    require_writable(cache_folder(), "set ICL_WORLD_CACHE to another folder")
    if recipe.name not in WITH_HISTORY:
        return train(recipe, world, seed, device, start)
    rng, bayes, k = Random("held out"), Bayes(world), min(K, len(world.nouns) - 1)
    documents = [world.sample_document(rng) for _ in range(DOCUMENTS)]
    asked = {t: [world.sample_question(t, k, rng) for _ in range(QUESTIONS)] for t in world.priors}
    # The checkups crowd at the beginning, where most happens.
    due = {round(recipe.steps * (n / CHECKUPS) ** 2) for n in range(1, CHECKUPS + 1)}

    def check_up(model: Transformer, step: int) -> None:
        if step not in due:
            return
        accuracy = {}
        for task, questions in asked.items():
            given = likeliest(model.vocabulary, predict(model, [q.prompt for q in questions]))
            accuracy[task] = np.mean(np.array(given) == [q.answer for q in questions])
        (kl,) = distance_from_bayes({recipe.name: model}, bayes, documents).values()
        entry: dict[str, Any] = {"step": step, "k": k, "questions": QUESTIONS, "accuracy": accuracy}
        entry |= {"documents": DOCUMENTS, "kl": [kl.value, kl.low, kl.high]}
        model.origin.setdefault("history", []).append(entry)

    return train(recipe, world, seed, device, start, check_up)
