"""Recency bias, common-token bias, and the bias that calibration does cure (notes 4.1, 4.4).

    python exercises/biases.py

Script 03 has the third of Zhao et al.'s biases, the majority label.
Try BIAS = 5: how strong must a bias be before it changes any answer?
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.calibration import content_free, divide, normalise, subtract
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_lab.claims.readings import span
from icl_lab.display.sentences import called
from icl_lab.estimates import Estimate, exact
from icl_lab.lab import says, share
from icl_lab.scripts import script
from icl_world import (
    LARGE,
    NULL,
    SMALL,
    Question,
    Tokens,
    Transformer,
    demonstrations_in,
    is_right,
    say,
)

YES_NO = ("yes", "no")
BIAS = 100  # the first label's probability is multiplied by this


def about_recency(sheet: Sheet) -> Claims:
    for name in "small", "large", "bayes":
        yes_rate = sheet.of(name, "yes_rate")
        first, last = yes_rate["first"], yes_rate["last"]
        yield Conclusion(
            say("{} has no recency bias", called(name)),
            [(last - first).about(0, within=0.05)],
            say(
                "it says yes to {} with the yes labels first, and to {} with them last", first, last
            ),
        )


@table("4.1", rows="yes_labels", lessons=about_recency)
def recency(lab: Lab) -> Results:
    """Does the latest label win?

    Share of yes answers and accuracy (%) on animal: the same 4 yes and 4 no, with the yes labels
    first or last. Half of the queries are animals.
    """
    questions = script("03").lopsided_questions(lab, yes_count=4)

    def ending_in(label: str, question: Question) -> Question:
        shown = sorted(question.demonstrations, key=lambda pair: pair[1] == label)
        return replace(question, demonstrations=tuple(shown))

    cells = {"first": [ending_in("no", question) for question in questions]}
    cells["last"] = [ending_in("yes", question) for question in questions]
    return lab.score(cells, among=YES_NO, yes_rate=says("yes"), accuracy=is_right)


def about_common_token(sheet: Sheet) -> Claims:
    label, in_corpus = next(iter(sheet.of("bayes", "corpus_share").items()))
    small, large, bayes = (p[label] for p in sheet.small_large_bayes("predicted_rate"))
    yield Conclusion(
        say("all three say the commonest label, {}, beyond its share", label),
        [(said - in_corpus).above(0) for said in (small, large, bayes)],
        say(
            "its share is {}; small says it to {}, large to {}, Bayes to {}",
            in_corpus,
            small,
            large,
            bayes,
        ),
    )


@table("4.1", rows="label", lessons=about_common_token)
def common_token(lab: Lab) -> Results:
    """Does the commonest label of the corpus win?

    A label's share (%) of all labels in the corpus, and how often it is the answer to a noun with
    no demonstrations.
    """
    questions = lab.questions("cat", k=0)  # at k=0, any task
    corpus = LARGE.documents(lab.world, lab.rng)
    counts = Counter(label for document in corpus for _, label in demonstrations_in(document))
    results = Results()
    for label, count in counts.most_common():
        results += lab.score({label: questions}, predicted_rate=says(label))
        results.add(label, "bayes", corpus_share=exact(count / counts.total(), is_rate=True))
    return results


def three_methods(
    lab: Lab, model: Transformer, questions: list[Question], labels: Tokens, bias: float
) -> dict[str, dict[str, Estimate]]:
    """Accuracy with no calibration, by dividing and by subtracting, for each probe."""

    def biased(asked: list[Question]) -> np.ndarray:
        p = lab.probabilities(model, [question.prompt for question in asked], labels)
        p[:, 0] *= bias
        return normalise(p)

    p = biased(questions)
    by_probe = {}
    for probe, queries in ("null", [NULL]), ("all_nouns", list(lab.world.nouns)):
        probes = biased([replace(question, query=x) for question in questions for x in queries])
        p_cf = content_free(probes.reshape(len(questions), len(queries), len(labels)))
        scores = {
            "accuracy": p,
            "calibrated_accuracy": divide(p, p_cf),
            "subtracted_accuracy": subtract(p, p_cf),
        }
        by_probe[probe] = {
            metric: share(is_right, [labels[best] for best in score.argmax(axis=1)], questions)
            for metric, score in scores.items()
        }
    return by_probe


def about_methods(sheet: Sheet) -> Claims:
    before = sheet.of("large")["planted_bias", "all_nouns"]
    for method, metric, probe in [
        (say("dividing by the mean over all nouns"), "calibrated_accuracy", "all_nouns"),
        (say("subtracting that mean"), "subtracted_accuracy", "all_nouns"),
        (say("dividing by the answer to <null>"), "calibrated_accuracy", "null"),
    ]:
        after = sheet.of("large", metric)["planted_bias", probe]
        checks = [before.at_most(0.6), after.at_least(0.9)]
        evidence = say("large has {} before and {} after", before, after)
        yield Conclusion(say("{} cures the planted bias", method), checks, evidence)
    small = sheet.of("small", "calibrated_accuracy")
    calibrated = [small["lecture", probe] for probe in ("null", "all_nouns")]
    checks = [reading.at_most(0.9) for reading in calibrated]
    evidence = say("it scores {} after dividing", span(calibrated))
    yield Conclusion("neither probe cures small in the lecture's case", checks, evidence)


@table("4.4", rows=("case", "probe"), lessons=about_methods, figure=Figure(series="metric"))
def calibration_methods(lab: Lab) -> Results:
    """Which bias does calibration cure, and with which probe?

    Accuracy (%) with no calibration, by dividing and by subtracting. planted_bias is color at k=2
    with one label made {BIAS} times likelier; lecture is animal after 7 yes. The probe is the query
    {NULL}, or the mean over all nouns as queries.
    """
    colours = lab.questions("color", k=2)
    labels = lab.concept("color").label_space
    cases = {
        "planted_bias": (colours, labels, BIAS),
        "lecture": (script("03").lopsided_questions(lab, yes_count=7), YES_NO, 1),
    }
    results = Results()
    for case, (questions, words, bias) in cases.items():
        for recipe in SMALL, LARGE:
            by_probe = three_methods(lab, lab.model(recipe), questions, words, bias)
            for probe, metrics in by_probe.items():
                results.add((case, probe), recipe.name, **metrics)
    return results


if __name__ == "__main__":
    main(globals())
