"""Inside the model: when each skill appears, which heads read symbol, and which prior was learned.

    python exercises/inside.py

Try --only heads with TOP = 8: how many heads can the model do without?
"""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.checkups import prompts_in
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_lab.claims.readings import span
from icl_lab.estimates import Estimate, exact, mean, wilson
from icl_world import (
    LARGE,
    SMALL,
    Attention,
    Bayes,
    Question,
    Tokens,
    Transformer,
    World,
    demonstrations_in,
    normalised,
    require,
    say,
)

K = 8
TOP = 4
FIRST_LABELS = 6  # of a document. Later, the evidence is so strong that the prior hardly matters

Head = tuple[int, int]  # (layer, head), counted from 0


CURVES = Figure(series="task", where={"task": ["cat", "animal", "symbol", "size_flip", "all"]})


@table("2.3", rows="step", columns="task", counts="held-out questions or documents", figure=CURVES)
def emergence(lab: Lab) -> Results:
    """In which order does a model learn the tasks?

    Accuracy (%) on held-out questions during training, and the distance (kl, in nats a label) from
    Bayes and from labels_only, the Bayes that reads the labels but not their nouns.
    """
    results = Results()
    for recipe in LARGE, SMALL:
        origin = lab.model(recipe).origin
        remedy = "run `icl-world train`, then add --retrain"
        require("history" in origin, f"{recipe.name} has no history; {remedy}")
        for checkup in origin["history"]:
            step = checkup["step"]
            for task, share in checkup["accuracy"].items():
                results.add((task, step), recipe.name, accuracy=wilson(share, checkup["questions"]))
                for concept in lab.world.concepts_by_task.get(task, [])[:1]:
                    results.add_baseline((task, step), list(concept.label_of.values()))
            for metric in "kl", "kl_labels_only":
                value, low, high = checkup[metric]
                kl = Estimate(value, low, high, checkup["documents"], is_rate=False)
                results.put(("all", step), recipe.name, metric, kl)
            results.notes = [say("Each question has {} demonstrations.", checkup["k"])]
    return results


def attention_to_own_category(model: Transformer, world: World, question: Question) -> np.ndarray:
    """(layer, head): the query's attention to the labels of nouns in its own category."""
    same_category = world.nouns_in(world.nouns[question.query]["category"])
    labels = []
    for index, (noun, _) in enumerate(question.demonstrations):
        if noun in same_category:
            labels.append(4 * index + 3)  # <bos> x : y ; x : y ; ...
    return model.attention(question.prompt)[:, :, -1, labels].sum(axis=-1)


@torch.no_grad()
def silenced(model: Transformer, heads: Iterable[Head]) -> Transformer:
    """A copy in which these heads still look, but write nothing."""
    copy = deepcopy(model)
    layers = [module for module in copy.modules() if isinstance(module, Attention)]
    for layer, head in heads:
        layers[layer].output.weight.unflatten(1, (model.shape.heads, -1))[:, head] = 0
    return copy


def about_heads(sheet: Sheet) -> Claims:
    groups = "intact", "without_top", "without_others"
    intact, without_top, without_others = (sheet.of("large", group)[()] for group in groups)
    yield Conclusion(
        "training has found heads that copy the label of a noun from the same category",
        [(intact - without_top).at_least(0.2), (without_others - without_top).above(0)],
        say(
            "large scores {} with all heads, {} without the top ones, {} without as many others",
            intact,
            without_top,
            without_others,
        ),
    )


@table(
    "2.3", rows=("layer", "head"), lessons=about_heads, figure=Figure(series="metric", kind="bars")
)
def heads(lab: Lab) -> Results:
    """Which heads read symbol's mapping?

    On symbol at k={K}. attention is the share (%) of the query's attention that goes to the labels
    of nouns in its own category. accuracy (%) is measured with that one head silenced. The second
    block silences no head, the {TOP} heads with the most attention, or {TOP} other heads.
    """
    large = lab.model(LARGE)
    questions = lab.questions("symbol", K)
    shares = np.stack([attention_to_own_category(large, lab.world, q) for q in questions], axis=-1)

    def accuracy_without(heads: Iterable[Head]) -> Estimate:
        return lab.accuracy({(): questions}, {"large": silenced(large, heads)}).of("large")[()]

    results = Results()
    every_head = [(layer, head) for layer, head in np.ndindex(shares.shape[:2])]
    for layer, head in every_head:
        attention = mean(shares[layer, head], is_rate=True)
        accuracy = accuracy_without([(layer, head)])
        results.add((layer + 1, head + 1), "large", attention=attention, accuracy=accuracy)

    alone = results.of("large")
    layer, head = min(alone, key=lambda key: alone[key].value)
    results.notes.append(say("Silenced alone, the head {}.{} costs most.", layer, head))

    ranked = sorted(every_head, key=lambda head: -shares[head].mean())
    rest = ranked[TOP:]
    groups = {
        "intact": [],
        "without_top": ranked[:TOP],
        "without_others": lab.rng.sample(rest, min(TOP, len(rest))),
    }
    for name, group in groups.items():
        results.put((), "large", name, accuracy_without(group))
        if group:
            listed = ", ".join(f"{layer + 1}.{head + 1}" for layer, head in sorted(group))
            results.notes.append(say("{} silences (layer.head) {}.", name, listed))
    return results


def under_one_task(world: World, task: str, prompts: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
    """P(the demonstrations | task), (prompt,); and P(next word | prompt, task), (prompt, word)."""
    bayes = Bayes(replace(world, priors={task: 1}))
    evidence = [bayes.evidence(demonstrations_in(prompt)) for prompt in prompts]
    return torch.tensor(np.array(evidence)), torch.tensor(bayes.predict(prompts))


def closest_prior(evidence: Tensor, predictions: Tensor, target: Tensor) -> list[float]:
    """The tasks' weights under which Bayes answers most like `target`, (prompt, word)."""
    logits = torch.zeros(len(evidence), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([logits], max_iter=100, line_search_fn="strong_wolfe")

    def cross_entropy() -> Tensor:
        optimizer.zero_grad()
        joint = logits.softmax(dim=0)[:, None] * evidence  # (task, prompt)
        posterior = joint / joint.sum(dim=0)
        answer = torch.einsum("tp,tpw->pw", posterior, predictions)  # (prompt, word)
        possible = answer > 0  # no weights can explain any other word
        loss = -(target[possible] * answer[possible].log()).sum() / len(target)
        loss.backward()
        return loss

    optimizer.step(cross_entropy)
    return logits.softmax(dim=0).tolist()


def about_learned_prior(sheet: Sheet) -> Claims:
    small, large, bayes = sheet.small_large_bayes("weight")
    errors = [large[task] - bayes[task] for task in bayes]
    largest = max((abs(error.estimate.value) for error in errors), default=0)
    yield Conclusion(
        "large has learned the prior",
        [error.about(0, within=0.03) for error in errors],
        say("its weights differ from the true ones by at most {:.3f}", largest),
    )
    flips = "size_flip", "animal_flip"
    yield Conclusion(
        "small acts as if the flipped tasks did not exist",
        [small[task].at_most(0.005) for task in flips],
        say(
            "it gives size_flip {} and animal_flip {}, where Bayes gives each {}",
            small["size_flip"],
            small["animal_flip"],
            span(bayes[task] for task in flips),
        ),
        say("This is only a fit; the table flip shows whether small follows them."),
    )


@table("2.1", rows="task", lessons=about_learned_prior)
def learned_prior(lab: Lab) -> Results:
    """Which prior has each model learned?

    The weights of the tasks under which Bayes answers most like each predictor, on the first
    {FIRST_LABELS} labels of new documents. For Bayes itself, the fit must find the true prior.
    """
    prompts = []
    for _ in range(lab.trials):
        prompts += prompts_in(lab.world.sample_document(lab.rng))[:FIRST_LABELS]
    tasks = [task for task, weight in normalised(lab.world.priors).items() if weight]
    evidence, predictions = zip(
        *(under_one_task(lab.world, t, prompts) for t in tasks), strict=True
    )

    results = Results()
    for name, predictor in lab.predictors.items():
        target = torch.tensor(lab.probabilities(predictor, prompts))
        weights = closest_prior(torch.stack(evidence), torch.stack(predictions), target)
        for task, weight in zip(tasks, weights, strict=True):
            results.add(task, name, weight=exact(weight))
    return results


if __name__ == "__main__":
    main(globals())
