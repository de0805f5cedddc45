"""Do order and majority sway the answer, and does calibration help? (notes 4; Zhao et al. 2021)

    python 03_order_majority_calibration.py

Try twice the steps for SMALL in icl_world.py: do the biases outlive longer training?
"""

from dataclasses import replace
from itertools import permutations

import numpy as np

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.calibration import divide
from icl_lab.estimates import over_orders
from icl_lab.lab import distinct, is_right, says, share
from icl_world import NULL, Question, likeliest

YES_NO = ("yes", "no")  # in this section, the answer is the likelier of these two
SETS, QUERIES = 10, 60
K = 8


def animal_questions(lab: Lab, yes_count: int, k: int, queries: int) -> list[Question]:
    """One set of k demonstrations, yes_count of them animals. Every second query is an animal."""
    animal, animals = lab.concept("animal"), lab.world.nouns_in("animal")
    others = [noun for noun in lab.world.nouns if noun not in animals]
    _spare, *shown = distinct(animals, yes_count + 1, lab.rng)  # one must be left to ask about
    _spare, *more = distinct(others, k - yes_count + 1, lab.rng)
    shown += more
    demonstrations = lab.demonstrate(animal, lab.rng.sample(shown, k))
    left = [[noun for noun in group if noun not in shown] for group in (animals, others)]
    asked = [lab.rng.choice(left[index % 2]) for index in range(queries)]
    return [Question(demonstrations, query, animal.label_of[query]) for query in asked]


def lopsided_questions(lab: Lab, yes_count: int) -> list[Question]:
    """As above, with a new set of K demonstrations for each question."""
    lab.reseed(f"lopsided {yes_count}")  # majority and calibration get the same questions
    return [animal_questions(lab, yes_count, K, 2)[trial % 2] for trial in range(lab.trials)]


BOXES = Figure(kind="boxes", y_label="accuracy over the orders", where={"metric": ["mean"]})


@table("4.2", rows="set", counts="queries", figure=BOXES)
def order(lab: Lab) -> Results:
    """Does the order of the demonstrations matter?

    Accuracy (%) on animal: the worst, mean and best of the 24 orders of 2 yes and 2 no. Half of
    the queries are animals.
    """
    results = Results()
    for number in range(1, SETS + 1):
        questions = animal_questions(lab, yes_count=2, k=4, queries=QUERIES)
        cells = {
            shown: [Question(shown, question.query, question.answer) for question in questions]
            for shown in permutations(questions[0].demonstrations)
        }
        by_order = lab.accuracy(cells, among=YES_NO)
        for name in lab.predictors:
            results.add(number, name, **over_orders(list(by_order.of(name).values())))
    return results


@table("4.3", rows="yes_count")
def majority(lab: Lab) -> Results:
    """Does the commoner label win?

    Share of yes answers and accuracy (%) on animal, when yes_count of {K} demonstrations are
    animals. So are half of the queries.
    """
    cells = {yes_count: lopsided_questions(lab, yes_count) for yes_count in range(1, K)}
    return lab.score(cells, among=YES_NO, yes_rate=says("yes"), accuracy=is_right)


@table("4.4", rows="yes_count", figure=Figure(series="metric"))
def calibration(lab: Lab) -> Results:
    """Does contextual calibration cure the bias?

    Accuracy (%) before and after dividing by the answer to the content-free query {NULL}.
    """
    results = Results()
    for yes_count in range(1, K):
        questions = lopsided_questions(lab, yes_count)
        probes = [replace(question, query=NULL) for question in questions]
        prompts = [question.prompt for question in questions + probes]
        for name, predictor in lab.predictors.items():
            p, p_content_free = np.split(lab.probabilities(predictor, prompts, YES_NO), 2)
            before, after = likeliest(YES_NO, p), likeliest(YES_NO, divide(p, p_content_free))
            results.add(yes_count, name, accuracy=share(is_right, before, questions))
            results.add(yes_count, name, calibrated_accuracy=share(is_right, after, questions))
    return results


if __name__ == "__main__":
    main(globals())
