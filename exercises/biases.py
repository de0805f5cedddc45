"""Recency bias, common-token bias, and the bias that calibration does cure (notes 4.1, 4.4).

    python exercises/biases.py

Script 03 has the third of Zhao et al.'s biases, the majority label.
Try BIAS = 5: how strong must a bias be before it changes any answer?
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icl_lab.calibration import content_free, divide, normalise, subtract
from icl_lab.estimates import Claim, Estimate, exact
from icl_lab.flags import main
from icl_lab.lab import Lab, share_right, share_saying
from icl_lab.scripts import script
from icl_lab.tables import Figure, Results, table
from icl_world import (
    LARGE,
    NULL,
    SMALL,
    Question,
    Tokens,
    Transformer,
    answers,
    demonstrations_in,
    probabilities_of,
)

YES_NO = ("yes", "no")
BIAS = 100  # the first label's probability is multiplied by this


@table(
    "Biases part 1 (notes 4.1)",
    keys=["yes_labels"],
    caption="Share of yes answers and accuracy (%) on animal: the same 4 yes and 4 no, with the "
    "yes labels first or last. Half of the queries are animals.",
    figure=Figure("bars", x="yes_labels", panels="metric"),
)
def recency(lab: Lab) -> Results:
    """Does the latest label win?"""
    results, questions = Results(), script("03").lopsided_questions(lab, yes_count=4)
    for place, at_the_end in ("first", "no"), ("last", "yes"):
        prompts = []
        for question in questions:
            shown = sorted(question.demonstrations, key=lambda pair: pair[1] == at_the_end)
            prompts.append(replace(question, demonstrations=tuple(shown)).prompt)
        for name, predictor in lab.predictors.items():
            given = answers(predictor, prompts, among=YES_NO)
            results.add(
                place,
                name,
                yes_rate=share_saying("yes", given),
                accuracy=share_right(given, questions),
            )
    return results


@recency.claims
def recency_claims(results: Results) -> list[Claim]:
    small, large, bayes = (p["last"] - p["first"] for p in results.small_large_bayes("yes_rate"))
    return [
        Claim("Bayes and large have no recency bias", "-", [abs(p) <= 0.1 for p in (bayes, large)]),
        Claim("small says yes more often when yes comes last", "no bias found", small > 0),
    ]


@table(
    "Biases part 2 (notes 4.1)",
    keys=["label"],
    caption="A label's share (%) of all labels in the corpus, and how often it is the answer to a "
    "noun with no demonstrations.",
    figure=Figure("bars", x="label", panels="metric"),
)
def common_token(lab: Lab) -> Results:
    """Does the commonest label of the corpus win?"""
    corpus = LARGE.documents(lab.world, lab.rng)
    counts = Counter(label for document in corpus for _, label in demonstrations_in(document))
    prompts = [question.prompt for question in lab.questions("cat", k=0)]  # at k=0, any task
    given = {name: answers(predictor, prompts) for name, predictor in lab.predictors.items()}
    results = Results()
    for label, count in counts.most_common():
        for name in given:
            results.add(label, name, predicted_rate=share_saying(label, given[name]))
        results.add(label, "bayes", corpus_share=exact(count / counts.total(), is_rate=True))
    return results


@common_token.claims
def common_token_claims(results: Results) -> list[Claim]:
    label, share = next(iter(results.of("bayes", "corpus_share").items()))
    small, large, bayes = (p[label] - share for p in results.small_large_bayes("predicted_rate"))
    return [
        Claim(
            f"the models say the commonest label, {label}, beyond its share",
            "-",
            [small > 0, large > 0],
        ),
        Claim("so does Bayes: taking the likeliest label amplifies a prior", "-", bayes > 0),
    ]


def biased_probabilities(
    model: Transformer, prompts: Sequence[Tokens], labels: Tokens, bias: float
) -> np.ndarray:
    p = probabilities_of(labels, model, prompts)
    p[:, 0] *= bias
    return normalise(p)


def three_methods(
    lab: Lab, model: Transformer, questions: list[Question], labels: Tokens, bias: float
) -> dict[str, dict[str, Estimate]]:
    """Accuracy with no calibration, by dividing and by subtracting, for each probe."""
    p = biased_probabilities(model, [question.prompt for question in questions], labels, bias)
    by_probe = {}
    for probe, queries in ("null", [NULL]), ("all_nouns", list(lab.world.nouns)):
        probes = ([replace(question, query=x).prompt for x in queries] for question in questions)
        p_cf = content_free([biased_probabilities(model, each, labels, bias) for each in probes])
        scores = {
            "accuracy": p,
            "calibrated_accuracy": divide(p, p_cf),
            "subtracted_accuracy": subtract(p, p_cf),
        }
        by_probe[probe] = {
            metric: share_right([labels[best] for best in score.argmax(axis=1)], questions)
            for metric, score in scores.items()
        }
    return by_probe


@table(
    "Biases part 3 (notes 4.4)",
    keys=["case", "probe"],
    caption=f"Accuracy (%) with no calibration, by dividing and by subtracting. planted_bias is "
    f"color at k=2 with one label made {BIAS} times likelier; lecture is animal after 7 yes. "
    f"The probe is the query {NULL}, or the mean over all nouns as queries.",
    figure=Figure(
        "bars", x="probe", series="metric", panels="case", where={"predictor": ["small"]}
    ),
)
def calibration_methods(lab: Lab) -> Results:
    """Which bias does calibration cure, and with which probe?"""
    colours, labels = lab.questions("color", k=2), lab.concept("color").label_space
    cases = {
        "planted_bias": (colours, labels, BIAS),
        "lecture": (script("03").lopsided_questions(lab, yes_count=7), YES_NO, 1),
    }
    results = Results()
    for case, (questions, words, bias) in cases.items():
        for recipe in SMALL, LARGE:
            for probe, metrics in three_methods(
                lab, lab.model(recipe), questions, words, bias
            ).items():
                results.add((case, probe), recipe.name, **metrics)
    return results


@calibration_methods.claims
def calibration_methods_claims(results: Results) -> list[Claim]:
    raw, divided, subtracted = (
        results.of("large", m) for m in ("accuracy", "calibrated_accuracy", "subtracted_accuracy")
    )
    planted, with_null = ("planted_bias", "all_nouns"), ("planted_bias", "null")
    small = results.of("small", "calibrated_accuracy")
    return [
        Claim("the planted bias ruins large", "-", raw[planted] <= 0.6),
        Claim("dividing by the mean over all nouns cures it", "-", divided[planted] >= 0.9),
        Claim("subtracting that mean cures it", "-", subtracted[planted] >= 0.9),
        Claim(f"dividing by the answer to {NULL} cures it", "-", divided[with_null] >= 0.9),
        Claim(
            "neither probe cures small in the lecture's case",
            "little help",
            [small["lecture", probe] <= 0.9 for probe in ("null", "all_nouns")],
        ),
    ]


if __name__ == "__main__":
    main([recency, common_token, calibration_methods], __doc__)
