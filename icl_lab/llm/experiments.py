"""The experiments of notes 3 to 5.1, on a real model and labelled rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations
from random import Random

from icl_lab.estimates import Estimate, exact, over_orders, pooled, rate
from icl_lab.llm.data import Row, folded
from icl_lab.llm.study import Outcome, Study
from icl_lab.tables import Figure, Key, Results, table

K = 4  # demonstrations, as in Zhao et al.; only llm_calibration and llm_labels follow --shots


@table(
    "llm part 1 (notes 4.4)",
    keys=["shots", "set"],
    caption="Accuracy (%) before and after calibration; the baseline always guesses the commonest "
    "class. Below: the mean over the sets of demonstrations, and best minus worst.",
    counts="predictions",
    figure=Figure(
        "lines",
        x="shots",
        y_label="accuracy",
        series="metric",
        where={"metric": ["mean", "calibrated_mean", "subtracted_mean", "baseline_mean"]},
    ),
)
def llm_calibration(study: Study) -> Results:
    """Does contextual calibration help?"""
    results = Results()
    for shots in study.shots:
        by_set = []
        for number in study.set_numbers if shots else [1]:
            outcome = study.classify(study.draw(shots, number))
            metrics = outcome.accuracies()
            if len(study.words) > 2:  # with two classes, subtracting predicts as dividing does
                metrics["subtracted_accuracy"] = outcome.accuracy(outcome.subtracted)
            commonest = Counter(outcome.truth).most_common(1)[0][0]
            metrics["baseline_accuracy"] = rate(true == commonest for true in outcome.truth)
            results.add((shots, number), study.model_name, **metrics)
            by_set.append(metrics)
        for metric in by_set[0]:
            values = [metrics[metric].value for metrics in by_set]
            summary = {metric.replace("accuracy", "mean"): pooled(m[metric] for m in by_set)}
            if metric != "baseline_accuracy":
                spread = max(values) - min(values)
                summary[metric.replace("accuracy", "spread")] = exact(spread, is_rate=True)
            results.add(shots, study.model_name, **summary)
    return results


@table(
    "llm part 2 (notes 4.2)",
    keys=["set", "calibration"],
    caption=f"Accuracy (%): the worst, mean and best of the 24 orders of {K} demonstrations.",
    counts="rows",
    figure=Figure(
        "boxes",
        x="set",
        y_label="accuracy over 24 orders",
        series="calibration",
        where={"metric": ["mean"]},
    ),
)
def llm_order(study: Study) -> Results:
    """Does the order of the demonstrations matter?"""
    results = Results()
    for number in study.set_numbers:
        orders = [study.classify(list(order)) for order in permutations(study.draw(K, number))]
        raw = over_orders([outcome.accuracy(outcome.raw) for outcome in orders])
        divided = over_orders([outcome.accuracy(outcome.divided) for outcome in orders])
        results.add((number, "none"), study.model_name, **raw)
        results.add((number, "divide"), study.model_name, **divided)
    return results


def lopsided(study: Study, count: int, number: int) -> list[Row]:
    """`count` demonstrations of the commonest class, and then the rest from the other classes."""
    favoured = study.draw(count, number, keep=lambda label: label == study.commonest_class)
    others = study.draw(K - count, number, keep=lambda label: label != study.commonest_class)
    return favoured + others


def leaning(study: Study, outcomes: dict[Key, list[Outcome]]) -> Results:
    """How often the commonest class is predicted."""
    label = study.commonest_class
    results = Results(notes=[f"The label is {study.words[label][0]!r}."])
    for key, sets in outcomes.items():
        raw = rate(guess == label for outcome in sets for guess in outcome.raw)
        divided = rate(guess == label for outcome in sets for guess in outcome.divided)
        results.add(key, study.model_name, label_rate=raw, calibrated_label_rate=divided)
    return results


@table(
    "llm part 3 (notes 4.3)",
    keys=["label_count"],
    caption=f"Share (%) of predictions of one label that label_count of {K} demonstrations have.",
    counts="predictions",
    figure=Figure("lines", x="label_count", series="metric"),
)
def llm_majority(study: Study) -> Results:
    """Does the commoner label win?"""
    outcomes: dict[Key, list[Outcome]] = {count: [] for count in range(K + 1)}
    for count, sets in outcomes.items():
        for number in study.set_numbers:
            shown = lopsided(study, count, number)
            sets.append(study.classify(Random(f"{study.seed} {number} {count}").sample(shown, K)))
    return leaning(study, outcomes)


@table(
    "llm part 4 (notes 4.1)",
    keys=["label_comes"],
    caption="Share (%) of predictions of a label whose 2 demonstrations come first or last.",
    counts="predictions",
    figure=Figure("bars", x="label_comes", series="metric"),
)
def llm_recency(study: Study) -> Results:
    """Does the latest label win?"""
    sets = [lopsided(study, K // 2, number) for number in study.set_numbers]
    first = [study.classify(shown) for shown in sets]
    last = [study.classify(shown[K // 2 :] + shown[: K // 2]) for shown in sets]
    return leaning(study, {"first": first, "last": last})


def over_sets(outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
    by_set = [outcome.accuracies() for outcome in outcomes]
    return {metric: pooled(metrics[metric] for metrics in by_set) for metric in by_set[0]}


@table(
    "llm part 5 (notes 2.4, 4.1)",
    keys=["template"],
    caption=f"Accuracy (%) with the same sets of {K} demonstrations in each template.",
    counts="predictions",
    figure=Figure("bars", x="template", series="metric"),
)
def llm_templates(study: Study) -> Results:
    """Does the wording around the text matter?"""
    results = Results()
    for template in study.templates:
        sets = [study.classify(study.draw(K, number), template) for number in study.set_numbers]
        results.add(template.name, study.model_name, **over_sets(sets))
    return results


@table(
    "llm part 6 (notes 3.1, 5.1)",
    keys=["labels"],
    caption="Accuracy (%) against the true labels, when the demonstrations' labels are correct, "
    "random or flipped (rotated). follows_flip is accuracy against the flipped labels.",
    counts="predictions",
    figure=Figure("bars", x="labels", series="metric"),
)
def llm_labels(study: Study) -> Results:
    """Do the labels have to be right?"""
    classes, rng, shots = list(study.words), Random(study.seed), max(study.shots) or K
    following = dict(zip(classes, classes[1:] + classes[:1], strict=True))
    relabelled: dict[str, Callable[[str], str]] = {
        "correct": lambda label: label,
        "random": lambda _: rng.choice(classes),
        "flipped": lambda label: following[label],
    }
    results = Results(notes=[f"Each prompt has {shots} demonstrations."])
    for name, relabel in relabelled.items():
        sets = []
        for number in study.set_numbers:
            drawn = study.draw(shots, number)
            shown = [replace(row, label=relabel(folded(row.label))) for row in drawn]
            sets.append(study.classify(shown))
        pairs = [pair for outcome in sets for pair in zip(outcome.raw, outcome.truth, strict=True)]
        follows = rate(guess == following[true] for guess, true in pairs)
        results.add(name, study.model_name, **over_sets(sets), follows_flip=follows)
    return results


TABLES = [llm_calibration, llm_order, llm_majority, llm_recency, llm_templates, llm_labels]
