"""Is in-context learning Bayesian inference? (notes 2)

    python 01_bayes_vs_models.py

Try --prior flower=0: with no rival for yes and no, how soon does Bayes recognise animal?
"""

from dataclasses import replace

import numpy as np

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.checkups import distance_from_bayes
from icl_lab.estimates import UNDEFINED, exact, mean
from icl_world import (
    DOCUMENT_LENGTHS,
    LARGE,
    SMALL,
    SMALL_LONG,
    Bayes,
    Predictor,
    Tokens,
    demonstrations_in,
    normalised,
)

DEMONSTRATIONS = [("carrot", "no"), ("hen", "yes"), ("lily", "no"), ("dog", "yes")]
TASKS = ("cat", "size", "animal", "flower", "symbol")
SHOWN_ELSEWHERE = ("color", "price", "size_flip", "animal_flip")
SHOTS = (0, 1, 2, 4, 8, 16, 32)
UNSEEN_FORMATS = ("x : y ,", "x => y water")  # known marks in a new pairing, and unknown marks


@table(
    "2.2",
    rows=("step", "demo"),
    columns="concept",
    figure=Figure("step", "concept", ignore=("demo",)),
)
def posterior(lab: Lab) -> Results:
    """How does each demonstration move the posterior?

    P(concept | the demonstrations so far), for the concepts that can say yes and no.
    """
    results = Results()
    rivals = [theta.task for theta in lab.bayes.concepts if "no" in theta.label_space]
    for step, (noun, label) in enumerate(DEMONSTRATIONS, start=1):
        belief = lab.bayes.task_posterior(DEMONSTRATIONS[:step])
        for task in dict.fromkeys(["animal", "flower", "animal_flip", *rivals]):
            probability = exact(belief.get(task, 0)) if belief else UNDEFINED
            results.add((task, step, f"{noun}:{label}"), "bayes", probability=probability)
    return results


@table("2.3", rows="k", columns="task")
def shots(lab: Lab) -> Results:
    """Do more demonstrations help?

    Accuracy (%) after k demonstrations. At k=0 nothing tells the task, so even Bayes just gives the
    label that is likeliest over all tasks. Bayes is best on average, not in every column: where
    animal and flower look alike, a model can beat it on one at a cost on the other.
    """
    yours = [task for task in (*lab.world.priors, *lab.world.rules) if task not in SHOWN_ELSEWHERE]
    results = lab.accuracy(lab.by_task_and_k(dict.fromkeys([*TASKS, *yours]), SHOTS))
    results.notes.append(f"The longest prompt in training has k={max(DOCUMENT_LENGTHS) - 1}.")
    return results


def log_probability(predictor: Predictor, prompts: list[Tokens]) -> np.ndarray:
    """log P(all the tokens after <bos>), for prompts of one length."""
    if not isinstance(predictor, Bayes):
        parts = predictor.encode(prompts).split(100)
        return -np.concatenate([predictor.losses(ids).sum(dim=1).tolist() for ids in parts])
    # A document must go on past k demonstrations, and draw these marks, nouns and labels.
    k = len(demonstrations_in(prompts[0]))
    long_enough = np.mean([length > k for length in DOCUMENT_LENGTHS])
    marks = np.array([predictor.format_share(prompt) for prompt in prompts])
    nouns = len(predictor.world.nouns) ** -(k + 1)
    labels = [np.exp(predictor.log_joint(demonstrations_in(prompt))).sum() for prompt in prompts]
    with np.errstate(divide="ignore"):
        return np.log(long_enough * marks * nouns * labels)


@table("2.4", rows="format")
def formats(lab: Lab) -> Results:
    """Does an unfamiliar format hurt?

    Accuracy (%) and the prompt's perplexity at k=4, on cat, color, size and price.
    """
    tasks = lab.rng.choices(["cat", "color", "size", "price"], k=lab.trials)
    questions = [lab.question(lab.concept(task), k=4) for task in tasks]
    shares = dict.fromkeys(UNSEEN_FORMATS, 0.0) | normalised(lab.world.formats)
    cells = {
        format: [replace(question, format=format) for question in questions]
        for format in sorted(shares, key=lambda format: -shares[format])
    }
    results = lab.accuracy(cells)
    for format, rewritten in cells.items():
        prompts = [question.prompt for question in rewritten]
        for name, predictor in lab.predictors.items():
            nats_a_token = mean(-log_probability(predictor, prompts) / (len(prompts[0]) - 1))
            results.add(format, name, perplexity=nats_a_token.transformed(np.exp))
    listed = ", ".join(f"'{format}' {shares[format]:.0%}" for format in cells)
    results.notes.append(f"Shares of the corpus: {listed}.")
    return results


@table("2.3", rows="k", columns="task", counts="questions or documents")
def training_length(lab: Lab) -> Results:
    """Is the small model too small, or trained too little?

    Accuracy (%); small_long has small's shape and large's training. kl is the distance from Bayes
    in nats a label, on fresh documents.
    """
    models = {recipe.name: lab.model(recipe) for recipe in (SMALL, SMALL_LONG, LARGE)}
    cells = lab.by_task_and_k(["animal", "symbol", "size_flip"], shots=[4, 8, 16])
    results = lab.accuracy(cells, {**models, "bayes": lab.bayes})
    documents = [lab.world.sample_document(lab.rng) for _ in range(lab.trials)]
    for name, distance in distance_from_bayes(models, lab.bayes, documents).items():
        results.add((), name, kl=distance)
    results.add((), "bayes", kl=exact(0))
    return results


if __name__ == "__main__":
    main(globals())
