"""Is in-context learning Bayesian inference? (notes 2)

    python 01_bayes_vs_models.py

Try --prior flower=0: with one rival fewer, how soon does Bayes recognise animal?
"""

from dataclasses import replace

import numpy as np
import torch

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.checkups import distances
from icl_lab.claims.section2 import (
    about_formats,
    about_posterior,
    about_shots,
    about_training_length,
)
from icl_lab.estimates import UNDEFINED, exact, mean, pooled
from icl_lab.lab import Cells
from icl_lab.remarks import about_small
from icl_world import (
    DOCUMENT_LENGTHS,
    LARGE,
    SMALL,
    SMALL_LONG,
    Bayes,
    Predictor,
    Tokens,
    Transformer,
    demonstrations_in,
    log,
    normalised,
    say,
)

DEMONSTRATIONS = [("carrot", "no"), ("hen", "yes"), ("lily", "no"), ("dog", "yes")]
TASKS = ("cat", "size", "symbol", "animal", "flower")
SHOWN_ELSEWHERE = ("color", "price", "size_flip", "animal_flip")
SHOTS = (0, 1, 2, 4, 8, 16, 32)
UNSEEN_FORMATS = ("x : y ,", "x => y water")  # known marks in a new pairing, and unknown marks
STEPS = Figure(
    "step", "concept", kind="lines", ignore=("demo",), x_label="after this demonstration"
)


@table(
    "2.2", "01 §1", rows=("step", "demo"), columns="concept", lessons=about_posterior, figure=STEPS
)
def posterior(lab: Lab) -> Results:
    """How does each demonstration move the posterior?

    P(concept | the demonstrations so far), for the concepts that can say yes and no.
    """
    rivals = [theta.task for theta in lab.bayes.concepts if "no" in theta.label_space]
    tasks = dict.fromkeys(["animal", "flower", "animal_flip", *rivals])  # the notes' three first
    demos = [f"{noun}:{label}" for noun, label in DEMONSTRATIONS]
    results = Results()
    for step, demo in enumerate([say("(prior)"), *demos]):
        p_task = lab.bayes.task_posterior(DEMONSTRATIONS[:step])
        for task in tasks:
            probability = exact(p_task.get(task, 0)) if p_task else UNDEFINED
            results.add((task, step, demo), "bayes", probability=probability)
    return results


def animal_and_flower(lab: Lab, cells: Cells, results: Results) -> Results:
    """The questions of the two tasks, as one column."""
    both = Results()
    for k in SHOTS:
        for name in lab.predictors:
            accuracy = results.of(name)
            both.add(k, name, accuracy=pooled([accuracy["animal", k], accuracy["flower", k]]))
        both.add_baseline(k, [q.answer for q in cells["animal", k] + cells["flower", k]])
    return both.in_column("animal+flower")


@table("2.3", "01 §2", rows="k", columns="task", lessons=about_shots)
def shots(lab: Lab) -> Results:
    """Do more demonstrations help?

    Accuracy (%) after k demonstrations. animal+flower pools two tasks that share their labels,
    because whoever always guesses one of them looks perfect on that one.
    """
    cells = lab.by_task_and_k(TASKS, SHOTS)
    results = lab.accuracy(cells)
    if "animal" in TASKS and "flower" in TASKS:
        results = animal_and_flower(lab, cells, results) + results

    every_task = dict.fromkeys([*lab.world.priors, *lab.world.rules])
    yours = [task for task in every_task if task not in TASKS + SHOWN_ELSEWHERE]
    if yours:
        results += lab.accuracy(lab.by_task_and_k(yours, SHOTS))
    results.notes += about_small(lab.model(SMALL), lab.model(LARGE))
    return results


@torch.inference_mode()
def model_log_probability(model: Transformer, prompts: list[Tokens]) -> np.ndarray:
    """log P(all the tokens after <bos>), for prompts of one length."""
    losses = []
    for ids in model.encode(prompts).split(100):
        losses += model.losses(ids).sum(dim=1).tolist()
    return -np.array(losses)


def bayes_log_probability(bayes: Bayes, prompts: list[Tokens]) -> np.ndarray:
    """A document must go on past k demonstrations, and draw these marks, nouns and labels."""
    k = len(demonstrations_in(prompts[0]))
    p_long_enough = np.mean([length > k for length in DOCUMENT_LENGTHS])
    p_marks = np.array([bayes.format_share(prompt) for prompt in prompts])
    p_nouns = (1 / len(bayes.world.nouns)) ** (k + 1)  # the query is one more
    p_labels = np.array([bayes.evidence(demonstrations_in(prompt)) for prompt in prompts])
    return log(p_long_enough * p_marks * p_nouns * p_labels)


@table("2.4", "01 §3", rows="format", lessons=about_formats)
def formats(lab: Lab) -> Results:
    """Does an unfamiliar format hurt?

    Accuracy (%) and the prompt's perplexity at k=4, on cat, color, size and price.
    """
    tasks = lab.rng.choices(["cat", "color", "size", "price"], k=lab.trials)
    questions = [lab.question(lab.concept(task), k=4) for task in tasks]
    shares = dict.fromkeys(UNSEEN_FORMATS, 0.0) | normalised(lab.world.formats)
    cells = {}
    for format in sorted(shares, key=lambda format: -shares[format]):
        cells[format] = [replace(question, format=format) for question in questions]
    results = lab.accuracy(cells)

    for format, rewritten in cells.items():
        prompts = [question.prompt for question in rewritten]
        log_probabilities = {
            "small": model_log_probability(lab.model(SMALL), prompts),
            "large": model_log_probability(lab.model(LARGE), prompts),
            "bayes": bayes_log_probability(lab.bayes, prompts),
        }
        for name, log_probability in log_probabilities.items():
            nats_a_token = mean(-log_probability / (len(prompts[0]) - 1))
            results.add(format, name, perplexity=nats_a_token.transformed(np.exp))
    listed = ", ".join(f"'{format}' {shares[format]:.0%}" for format in cells)
    results.notes.append(say("Shares of the corpus: {}.", listed))
    return results


ACCURACY = Figure(y_label="accuracy")


@table(
    "2.3",
    rows="k",
    columns="task",
    counts="questions or documents",
    lessons=about_training_length,
    figure=ACCURACY,
)
def training_length(lab: Lab) -> Results:
    """Which ideal learner does each model follow?

    Accuracy (%), and the distance (kl, in nats a label) from Bayes and from labels_only, the Bayes
    that reads the labels but not their nouns. small_long has small's size and large's recipe.
    """
    predictors: dict[str, Predictor] = {}
    for recipe in SMALL, SMALL_LONG, LARGE:
        predictors[recipe.name] = lab.model(recipe)
    ideals = {"bayes": lab.bayes, "labels_only": lab.labels_only}
    predictors |= ideals

    cells = lab.by_task_and_k(["animal", "symbol", "size_flip"], shots=[4, 8, 16])
    results = lab.accuracy(cells, predictors)
    documents = [lab.world.sample_document(lab.rng) for _ in range(lab.trials)]
    kl = distances(ideals, predictors, documents)
    for name in predictors:
        results.add((), name, kl=kl["bayes", name], kl_labels_only=kl["labels_only", name])
    return results


if __name__ == "__main__":
    main(globals())
