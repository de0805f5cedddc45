"""The experiments of notes 3 to 5.1 on a real model: for each, its trials and then its table."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise, permutations
from random import Random

from icl_lab import Figure, Results, table
from icl_lab.estimates import Estimate, exact, over_orders, pooled, rate
from icl_lab.llm.data import Row, folded
from icl_lab.llm.study import Design, Outcome, Study, Trial

K = 4  # demonstrations, as in Zhao et al.; only llm_calibration and llm_labels follow --shots
MEANS = ["mean", "calibrated_mean", "subtracted_mean", "baseline_mean"]


def by_shots(study: Study) -> Design:
    return {k: [study.trial(shown) for shown in study.sets_of(k)] for k in study.shots}


@table(
    "4.4",
    rows=("shots", "set"),
    counts="predictions",
    figure=Figure("shots", "metric", y_label="accuracy", where={"metric": MEANS}),
)
def llm_calibration(study: Study) -> Results:
    """Does contextual calibration help?

    Accuracy (%) before and after calibration; the baseline always guesses the commonest class.
    Below: the mean over the sets of demonstrations, and best minus worst.
    """
    results = Results()
    for shots, outcomes in study.run(by_shots(study)).items():
        by_set = []
        for number, outcome in enumerate(outcomes, 1):
            metrics = outcome.accuracies()
            if len(study.words) > 2:  # with two classes, subtracting predicts as dividing does
                metrics["subtracted_accuracy"] = outcome.accuracy(outcome.subtracted)
            commonest = Counter(outcome.truth).most_common(1)[0][0]
            metrics["baseline_accuracy"] = rate(true == commonest for true in outcome.truth)
            results.add((shots, number), study.scorer.name, **metrics)
            by_set.append(metrics)
        for metric in by_set[0]:
            summary = {metric.replace("accuracy", "mean"): pooled(m[metric] for m in by_set)}
            if metric != "baseline_accuracy":
                spread = max(m[metric].value for m in by_set) - min(m[metric].value for m in by_set)
                summary[metric.replace("accuracy", "spread")] = exact(spread, is_rate=True)
            results.add(shots, study.scorer.name, **summary)
    return results


def by_order(study: Study) -> Design:
    return {n: list(map(study.trial, permutations(study.draw(K, n)))) for n in study.set_numbers}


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
    results = Results()
    for number, orders in study.run(by_order(study)).items():
        raw = over_orders([outcome.accuracy(outcome.raw) for outcome in orders])
        divided = over_orders([outcome.accuracy(outcome.divided) for outcome in orders])
        results.add((number, "none"), study.scorer.name, **raw)
        results.add((number, "divide"), study.scorer.name, **divided)
    return results


def lopsided(study: Study, count: int, number: int) -> list[Row]:
    """`count` demonstrations of the commonest class, and then the rest from the other classes."""
    favoured = study.draw(count, number, keep=lambda label: label == study.commonest_class)
    others = study.draw(K - count, number, keep=lambda label: label != study.commonest_class)
    return favoured + others


def by_label_count(study: Study) -> Design:
    def shuffled(count: int, number: int) -> list[Row]:
        return Random(f"{study.seed} {number} {count}").sample(lopsided(study, count, number), K)

    return {c: [study.trial(shuffled(c, n)) for n in study.set_numbers] for c in range(K + 1)}


def leaning(study: Study, design: Design) -> Results:
    """How often the commonest class is predicted."""
    label = study.commonest_class
    results = Results(notes=[f"The label is {study.words[label][0]!r}."])
    for key, sets in study.run(design).items():
        raw = rate(guess == label for outcome in sets for guess in outcome.raw)
        divided = rate(guess == label for outcome in sets for guess in outcome.divided)
        results.add(key, study.scorer.name, label_rate=raw, calibrated_label_rate=divided)
    return results


@table("4.3", rows="label_count", counts="predictions", figure=Figure(series="metric"))
def llm_majority(study: Study) -> Results:
    """Does the commoner label win?

    Share (%) of predictions of one label that label_count of {K} demonstrations have.
    """
    return leaning(study, by_label_count(study))


def by_position(study: Study) -> Design:
    first = [lopsided(study, K // 2, number) for number in study.set_numbers]
    last = [shown[K // 2 :] + shown[: K // 2] for shown in first]
    return {"first": list(map(study.trial, first)), "last": list(map(study.trial, last))}


@table("4.1", rows="label_comes", counts="predictions", figure=Figure(series="metric"))
def llm_recency(study: Study) -> Results:
    """Does the latest label win?

    Share (%) of predictions of a label whose 2 demonstrations come first or last.
    """
    return leaning(study, by_position(study))


def by_template(study: Study) -> Design:
    return {t.name: [study.trial(shown, t) for shown in study.sets_of(K)] for t in study.templates}


def over_sets(outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
    by_set = [outcome.accuracies() for outcome in outcomes]
    return {metric: pooled(metrics[metric] for metrics in by_set) for metric in by_set[0]}


@table("2.4, 4.1", rows="template", counts="predictions", figure=Figure(series="metric"))
def llm_templates(study: Study) -> Results:
    """Does the wording around the text matter?

    Accuracy (%) with the same sets of {K} demonstrations in each template.
    """
    results = Results()
    for name, sets in study.run(by_template(study)).items():
        results.add(name, study.scorer.name, **over_sets(sets))
    return results


def flipped(study: Study) -> dict[str, str]:
    return dict(pairwise([*study.words, *study.words]))  # each class becomes the next


def by_labels(study: Study) -> Design:
    sets, rng = study.sets_of(max(study.shots) or K), Random(study.seed)

    def relabelled(new: Callable[[str], str]) -> list[Trial]:
        return [study.trial([replace(r, label=new(folded(r.label))) for r in s]) for s in sets]

    return {
        "correct": relabelled(lambda label: label),
        "random": relabelled(lambda _: rng.choice(list(study.words))),
        "flipped": relabelled(lambda label: flipped(study)[label]),
    }


@table("3.1, 5.1", rows="labels", counts="predictions", figure=Figure(series="metric"))
def llm_labels(study: Study) -> Results:
    """Do the labels have to be right?

    Accuracy (%) against the true labels, when the demonstrations' labels are correct, random or
    flipped (rotated). follows_flip is accuracy against the flipped labels.
    """
    results = Results(notes=[f"Each prompt has {max(study.shots) or K} demonstrations."])
    for name, sets in study.run(by_labels(study)).items():
        pairs = [pair for outcome in sets for pair in zip(outcome.raw, outcome.truth, strict=True)]
        follows = rate(guess == flipped(study)[true] for guess, true in pairs)
        results.add(name, study.scorer.name, **over_sets(sets), follows_flip=follows)
    return results


DESIGNS = {  # each table's trials, which are checked before any is scored
    "llm_calibration": by_shots,
    "llm_order": by_order,
    "llm_majority": by_label_count,
    "llm_recency": by_position,
    "llm_templates": by_template,
    "llm_labels": by_labels,
}
