"""Do order and majority sway the answer, and does calibration help? (notes 4; Zhao et al. 2021)

    python 03_order_majority_calibration.py

Try steps=1200 for SMALL in icl_world.py: do the biases outlive longer training?
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations

from icl_lab.calibration import divide
from icl_lab.estimates import Claim, Estimate, mean, over_orders, pooled
from icl_lab.flags import main
from icl_lab.lab import Lab, share_right, share_saying
from icl_lab.tables import Figure, Results, table
from icl_world import LARGE, NULL, SMALL, Question, answers, likeliest, probabilities_of

YES_NO = ("yes", "no")  # in this section, the answer is the likelier of these two
SETS, QUERIES = 10, 60
K = 8
YES_COUNTS = range(1, K)


@table(
    "03 part 1 (notes 4.2)",
    keys=["set"],
    caption="Accuracy (%) on animal: the worst, mean and best of the 24 orders of 2 yes and 2 no.",
    counts="queries (half of them animals)",
    figure=Figure("boxes", x="set", y_label="accuracy over 24 orders", where={"metric": ["mean"]}),
)
def order(lab: Lab) -> Results:
    """Does the order of the demonstrations matter?"""
    results = Results()
    animal = lab.concept("animal")
    for number in range(1, SETS + 1):
        examples, queries = lab.animals_and_others(yes_count=2, k=4, queries=QUERIES)
        questions = [animal.ask(o, query) for o in permutations(examples) for query in queries]
        for name, predictor in lab.predictors.items():
            given = answers(predictor, [question.prompt for question in questions], among=YES_NO)
            by_order = [
                share_right(given[first : first + QUERIES], questions[first : first + QUERIES])
                for first in range(0, len(questions), QUERIES)
            ]
            results.add(number, name, **over_orders(by_order))
    return results


@order.claims
def order_claims(results: Results) -> list[Claim]:
    def over_sets(values: Iterable[float]) -> Estimate:
        return mean(values, is_rate=True)

    def spread(name: str) -> Estimate:
        worst, best = results.of(name, "min"), results.of(name, "max")
        return over_sets(best[number].value - worst[number].value for number in best)

    def typical(name: str, metric: str) -> Estimate:
        return over_sets(cell.value for cell in results.of(name, metric).values())

    return [
        Claim("Bayes has no spread over orders", "0", spread("bayes") <= 0),
        Claim(
            "large is right even in a set's worst order", "100%", typical("large", "min") >= 0.97
        ),
        Claim(
            "small's accuracy spreads over orders by 5 points or more",
            "10-20",
            spread("small") >= 0.05,
        ),
        Claim("small is below chance", "below 50%", typical("small", "mean") <= 0.5),
    ]


def lopsided_questions(lab: Lab, yes_count: int) -> list[Question]:
    """yes_count of the K demonstrations are animals, and so is every second query."""
    questions = []
    for trial in range(lab.trials):
        examples, queries = lab.animals_and_others(yes_count, K, queries=2)
        questions.append(lab.concept("animal").ask(examples, queries[trial % 2]))
    return questions


@table(
    "03 part 2 (notes 4.3)",
    keys=["yes_count"],
    caption=f"Share of yes answers and accuracy (%) on animal, when yes_count of {K} "
    "demonstrations say yes. Half of the queries are animals.",
    figure=Figure("lines", x="yes_count", panels="metric"),
)
def majority(lab: Lab) -> Results:
    """Does the commoner label win?"""
    results = Results()
    for yes_count in YES_COUNTS:
        questions = lopsided_questions(lab, yes_count)
        for name, predictor in lab.predictors.items():
            given = answers(predictor, [question.prompt for question in questions], among=YES_NO)
            results.add(yes_count, name, yes_rate=share_saying("yes", given))
            results.add(yes_count, name, accuracy=share_right(given, questions))
    return results


@majority.claims
def majority_claims(results: Results) -> list[Claim]:
    small, large, bayes = results.small_large_bayes("yes_rate")
    return [
        Claim(
            "the share of yes labels sways neither Bayes nor large",
            "no effect",
            [abs(p[K - 1] - p[1]) <= 0.15 for p in (large, bayes)],
        ),
        Claim(
            "small says yes more often after 7 yes than after 1",
            "60% at 7",
            small[K - 1] - small[1] > 0,
        ),
        Claim(
            "after 7 yes, small's accuracy is under 30%",
            "20-30%",
            results.of("small")[K - 1] <= 0.3,
        ),
    ]


@table(
    "03 part 3 (notes 4.4)",
    keys=["yes_count"],
    caption=f"Accuracy (%) before and after dividing by the answer to the query {NULL}.",
    figure=Figure("lines", x="yes_count", series="metric", panels="predictor"),
)
def calibration(lab: Lab) -> Results:
    """Does contextual calibration cure the bias?"""
    results = Results()
    for yes_count in YES_COUNTS:
        questions = lopsided_questions(lab, yes_count)
        prompts = [question.prompt for question in questions]
        probes = [replace(question, query=NULL).prompt for question in questions]
        for name, predictor in lab.predictors.items():
            p = probabilities_of(YES_NO, predictor, prompts)
            p_content_free = probabilities_of(YES_NO, predictor, probes)
            before, after = likeliest(YES_NO, p), likeliest(YES_NO, divide(p, p_content_free))
            results.add(yes_count, name, accuracy=share_right(before, questions))
            results.add(yes_count, name, calibrated_accuracy=share_right(after, questions))
    return results


@calibration.claims
def calibration_claims(results: Results) -> list[Claim]:
    def overall(name: str, metric: str) -> Estimate:
        return pooled(results.of(name, metric).values())

    harm = overall("large", "accuracy") - overall("large", "calibrated_accuracy")
    gain = overall("small", "calibrated_accuracy") - overall("small", "accuracy")
    return [
        Claim("calibration does not improve large", "no gain", harm >= -0.01),
        Claim("calibration costs large 2 points or more", "it hurts", harm >= 0.02),
        Claim("calibration gains small at most 10 points", "little help", gain <= 0.1),
        Claim(
            "calibration does not cure small",
            "no cure",
            overall("small", "calibrated_accuracy") <= 0.9,
        ),
    ]


TABLES = [order, majority, calibration]
MODELS = [SMALL, LARGE]

if __name__ == "__main__":
    main(TABLES, __doc__)
