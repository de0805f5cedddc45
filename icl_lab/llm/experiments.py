"""The experiments of notes 3 to 5.1 on a real model. Each lists its trials and then scores them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise, permutations
from random import Random

import numpy as np

from icl_lab import Figure, Results, table
from icl_lab.estimates import Estimate, exact, over_orders, pooled, rate
from icl_lab.llm.data import Row, folded
from icl_lab.llm.study import Design, Study, Trial

K = 4  # demonstrations, as in Zhao et al.; only llm_calibration and llm_labels follow --shots
MEANS = ["mean", "calibrated_mean", "subtracted_mean", "baseline_mean"]


def accuracy(outcome: np.ndarray, prediction: str) -> Estimate:
    return rate(outcome[prediction] == outcome["truth"])


def accuracies(outcome: np.ndarray) -> dict[str, Estimate]:
    raw = accuracy(outcome, "raw")
    return {"accuracy": raw, "calibrated_accuracy": accuracy(outcome, "divided")}


@table(
    "4.4",
    rows=("shots", "set"),
    counts="predictions",
    figure=Figure("shots", "metric", y_label="accuracy", where={"metric": MEANS}),
)
def llm_calibration(study: Study) -> Results:
    """Does contextual calibration help?

    Accuracy (%) before and after calibration. The baseline always answers with the most common
    class. The mean is over the sets of demonstrations. The spread is the best set minus the worst.
    """
    design = {k: [study.trial(shown) for shown in study.sets_of(k)] for k in study.shots}
    results = Results()
    for shots, outcomes in study.run(design).items():
        by_set = []
        for number, outcome in enumerate(outcomes, 1):
            metrics = accuracies(outcome)
            if len(study.words) > 2:  # with two classes, subtracting predicts as dividing does
                metrics["subtracted_accuracy"] = accuracy(outcome, "subtracted")
            commonest = Counter(outcome["truth"]).most_common(1)[0][0]
            metrics["baseline_accuracy"] = rate(outcome["truth"] == commonest)
            results.add((shots, number), study.name, **metrics)
            by_set.append(metrics)
        for metric in by_set[0]:
            summary = {metric.replace("accuracy", "mean"): pooled(m[metric] for m in by_set)}
            if metric != "baseline_accuracy":
                spread = np.ptp([m[metric].value for m in by_set])
                summary[metric.replace("accuracy", "spread")] = exact(spread, is_rate=True)
            results.add(shots, study.name, **summary)
    return results


@table(
    "4.2",
    rows=("set", "calibration"),
    counts="rows",
    figure=Figure("set", "calibration", "boxes", where={"metric": ["mean"]}),
)
def llm_order(study: Study) -> Results:
    """Does the order of the demonstrations matter?

    Accuracy (%): the worst, mean and best of the 24 orders of {K} demonstrations.
    """
    design = {n: list(map(study.trial, permutations(study.draw(K, n)))) for n in study.set_numbers}
    results = Results()
    for number, orders in study.run(design).items():
        for calibration, prediction in ("none", "raw"), ("divide", "divided"):
            by_order = [accuracy(outcome, prediction) for outcome in orders]
            results.add((number, calibration), study.name, **over_orders(by_order))
    return results


def lopsided(study: Study, count: int, number: int) -> list[Row]:
    """`count` demonstrations of the most common class, and then the rest from other classes."""
    favoured = study.draw(count, number, keep=lambda label: label == study.commonest_class)
    others = study.draw(K - count, number, keep=lambda label: label != study.commonest_class)
    return favoured + others


def label_rates(study: Study, design: Design) -> Results:
    """How often the most common class is predicted."""
    label = list(study.words).index(study.commonest_class)
    results = Results(notes=[f"The label is {study.words[study.commonest_class][0]!r}."])
    for key, sets in study.run(design).items():
        outcome = np.concatenate(sets)
        results.add(key, study.name, label_rate=rate(outcome["raw"] == label))
        results.add(key, study.name, calibrated_label_rate=rate(outcome["divided"] == label))
    return results


@table("4.3", rows="label_count", counts="predictions", figure=Figure(series="metric"))
def llm_majority(study: Study) -> Results:
    """Does the model prefer the most common label?

    How often (%) the model predicts one label, when label_count of the {K} demonstrations have it.
    """

    def trial(count: int, number: int) -> Trial:
        rng = Random(f"{study.seed} {number} {count}")
        return study.trial(rng.sample(lopsided(study, count, number), K))

    return label_rates(study, {c: [trial(c, n) for n in study.set_numbers] for c in range(K + 1)})


@table("4.1", rows="label_comes", counts="predictions", figure=Figure(series="metric"))
def llm_recency(study: Study) -> Results:
    """Does the model prefer the last label?

    How often (%) the model predicts one label, when its 2 demonstrations come first or last.
    """
    sets = [lopsided(study, K // 2, number) for number in study.set_numbers]
    first = [study.trial(shown) for shown in sets]
    last = [study.trial(shown[K // 2 :] + shown[: K // 2]) for shown in sets]
    return label_rates(study, {"first": first, "last": last})


@table("2.4, 4.1", rows="template", counts="predictions", figure=Figure(series="metric"))
def llm_templates(study: Study) -> Results:
    """Does the wording around the text matter?

    Accuracy (%) with the same sets of {K} demonstrations in each template.
    """
    design = {t.name: [study.trial(s, t) for s in study.sets_of(K)] for t in study.templates}
    results = Results()
    for name, sets in study.run(design).items():
        results.add(name, study.name, **accuracies(np.concatenate(sets)))
    return results


@table("3.1, 5.1", rows="labels", counts="predictions", figure=Figure(series="metric"))
def llm_labels(study: Study) -> Results:
    """Do the labels have to be right?

    Accuracy (%) when the demonstrations' labels are correct, random or flipped. To flip, each class
    gets the next class's label. follows_flip is how often the model answers with the flipped label.
    """
    shots = max(study.shots) or K
    classes = list(study.words)
    flipped = dict(pairwise([*classes, classes[0]]))
    rng = Random(study.seed)

    def trials(new: Callable[[str], str]) -> list[Trial]:
        sets = study.sets_of(shots)
        return [study.trial([replace(r, label=new(folded(r.label))) for r in s]) for s in sets]

    design = {
        "correct": trials(lambda label: label),
        "random": trials(lambda _: rng.choice(classes)),
        "flipped": trials(lambda label: flipped[label]),
    }
    results = Results(notes=[f"Each prompt has {shots} demonstrations."])
    for name, sets in study.run(design).items():
        outcome = np.concatenate(sets)
        follows = rate(outcome["raw"] == (outcome["truth"] + 1) % len(classes))
        results.add(name, study.name, **accuracies(outcome), follows_flip=follows)
    return results
