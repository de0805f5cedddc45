"""Inside the model: when each skill appears, and which heads read symbol's mapping (notes 2.3).

    python exercises/inside.py

Try --only heads with TOP = 12: how many heads can the model spare?
"""

from collections.abc import Iterable
from copy import deepcopy

import numpy as np
import torch

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.estimates import Estimate, mean, wilson
from icl_world import LARGE, SMALL, Attention, Question, Transformer, World, require

K = 8
TOP = 6

Head = tuple[int, int]  # (layer, head), counted from 0


CURVES = Figure(series="task", where={"task": ["cat", "animal", "symbol", "size_flip", "all"]})


@table("2.3", rows="step", columns="task", counts="questions or documents", figure=CURVES)
def emergence(lab: Lab) -> Results:
    """In which order does a model learn the tasks?

    Accuracy (%) with 8 demonstrations, and kl, the distance from Bayes in nats a label. Both were
    measured on held-out data during training.
    """
    results = Results()
    for recipe in LARGE, SMALL:
        history = lab.model(recipe).origin.get("history", [])
        require(history, f"{recipe.name} has no history; run `icl-world train`, then add --retrain")
        for checkup in history:
            for task, share in checkup["accuracy"].items():
                accuracy = wilson(share, checkup["questions"])
                results.add((task, checkup["step"]), recipe.name, accuracy=accuracy)
            value, low, high = checkup["kl"]
            kl = Estimate(value, low, high, checkup["documents"], is_rate=False)
            results.add(("all", checkup["step"]), recipe.name, kl=kl)
    return results


def attention_to_own_category(model: Transformer, world: World, question: Question) -> np.ndarray:
    """(layer, head): the query's attention to the labels of nouns in its own category."""
    kin = world.nouns_in(world.nouns[question.query]["category"])
    labels = [4 * i + 3 for i, (noun, _) in enumerate(question.demonstrations) if noun in kin]
    return model.attention(question.prompt)[:, :, -1, labels].sum(axis=-1)


@torch.no_grad()
def silenced(model: Transformer, heads: Iterable[Head]) -> Transformer:
    """A copy in which these heads still look, but write nothing."""
    copy = deepcopy(model)
    layers = [module for module in copy.modules() if isinstance(module, Attention)]
    for layer, head in heads:
        layers[layer].output.weight.unflatten(1, (model.shape.heads, -1))[:, head] = 0
    return copy


@table("2.3", rows=("layer", "head"), figure=Figure(series="metric", kind="bars"))
def heads(lab: Lab) -> Results:
    """Which heads read symbol's mapping?

    On symbol at k={K}. attention: the share (%) of the query's that goes to the labels of nouns in
    its own category. accuracy: with that head silenced. Below: accuracy with no head silenced,
    with the {TOP} of the highest attention silenced together, and with {TOP} others.
    """
    results, large, questions = Results(), lab.model(LARGE), lab.questions("symbol", K)
    shares = np.stack([attention_to_own_category(large, lab.world, q) for q in questions], axis=-1)

    def accuracy_without(heads: Iterable[Head]) -> Estimate:
        return lab.accuracy({(): questions}, {"large": silenced(large, heads)}).of("large")[()]

    every_head = [(layer, head) for layer, head in np.ndindex(shares.shape[:2])]
    for layer, head in every_head:
        attention, accuracy = (
            mean(shares[layer, head], is_rate=True),
            accuracy_without([(layer, head)]),
        )
        results.add((layer + 1, head + 1), "large", attention=attention, accuracy=accuracy)
    ranked = sorted(every_head, key=lambda head: -shares[head].mean())
    top, rest = ranked[:TOP], ranked[TOP:]
    groups = {
        "intact": [],
        "without_top": top,
        "without_others": lab.rng.sample(rest, min(TOP, len(rest))),
    }
    for name, group in groups.items():
        results.add((), "large", **{name: accuracy_without(group)})
        if group:
            listed = ", ".join(f"{layer + 1}.{head + 1}" for layer, head in sorted(group))
            results.notes.append(f"{name} silences (layer.head) {listed}.")
    results.notes.append(
        f"In layers 1 and 2, the first {LARGE.primed_heads} heads were primed (see initialise). "
        f"Later layers joined only for the last {1 - LARGE.shallow_share:.0%} of the training."
    )
    return results


if __name__ == "__main__":
    main(globals())
