"""Do order and majority sway the answer, and does calibration help? (notes 4; Zhao et al. 2021)

    python 03_order_majority_calibration.py

Try twice the steps for SMALL in icl_world.py: are the biases still there?
"""

from dataclasses import replace
from itertools import permutations

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.calibration import divide
from icl_lab.claims.section4 import about_calibration, about_majority, about_order
from icl_lab.estimates import over_orders
from icl_lab.lab import says, share
from icl_world import COLUMNS, NULL, SMALL, Question, is_right, likeliest, require

YES_NO = ("yes", "no")  # in this section, the answer is the likelier of these two
SETS = 10
QUERIES = 60
K = 8


def animal_questions(lab: Lab, yes_count: int, k: int, queries: int) -> list[Question]:
    """One set of k demonstrations, yes_count of them animals. Every second query is an animal."""
    animal = lab.concept("animal")
    animals = lab.world.nouns_in("animal")
    others = [noun for noun in lab.world.nouns if noun not in animals]
    no_count = k - yes_count
    leaves_queries = yes_count < len(animals) and no_count < len(others)
    require(leaves_queries, f"k={k} leaves no noun to ask about; lower K, or add to CATALOGUE")
    shown = lab.rng.sample(animals, yes_count) + lab.rng.sample(others, no_count)
    shuffled = lab.rng.sample(shown, k)
    demonstrations = lab.demonstrate(animal, shuffled)

    questions = []
    for index in range(queries):
        kind = others if index % 2 else animals
        query = lab.rng.choice([noun for noun in kind if noun not in shown])
        questions.append(Question(demonstrations, query, animal.label_of[query]))
    return questions


def lopsided_questions(lab: Lab, yes_count: int) -> list[Question]:
    """As above, with a new set of K demonstrations for each question."""
    lab.reseed(f"lopsided {yes_count}")  # majority and calibration get the same questions
    questions = []
    for trial in range(lab.trials):
        about_an_animal, about_another = animal_questions(lab, yes_count, K, queries=2)
        questions.append(about_another if trial % 2 else about_an_animal)
    return questions


BOXES = Figure(kind="boxes", y_label="accuracy in the 24 orders", where={"metric": ["mean"]})


@table("4.2", "03 §1", rows="set", counts="queries", lessons=about_order, figure=BOXES)
def order(lab: Lab) -> Results:
    """Does the order of the demonstrations matter?

    Accuracy (%) on animal in the worst, mean and best of the 24 orders of 2 yes and 2 no. Half of
    the queries are animals, so guessing scores 50.
    """
    predictors = lab.predictors
    results = Results()
    for number in range(1, SETS + 1):
        questions = animal_questions(lab, yes_count=2, k=4, queries=QUERIES)
        cells = {}
        for shown in permutations(questions[0].demonstrations):
            cells[shown] = [Question(shown, q.query, q.answer) for q in questions]
        by_order = lab.accuracy(cells, predictors, among=YES_NO)
        for name in predictors:
            accuracies = list(by_order.of(name).values())
            results.add(number, name, **over_orders(accuracies))
    return results


YES_RATES = Figure(where={"metric": ["yes_rate", "accuracy"]})


@table("4.3", "03 §2", rows="yes_count", lessons=about_majority, figure=YES_RATES)
def majority(lab: Lab) -> Results:
    """Does the commoner label win?

    Share of yes answers and accuracy (%) on animal, where yes_count of the {K} demonstrations and
    half of the queries are animals. yes_to splits small's yes answers by the query's category.
    """
    cells = {yes_count: lopsided_questions(lab, yes_count) for yes_count in range(1, K)}
    predictors = lab.predictors | {"labels_only": lab.labels_only}
    results = lab.score(cells, predictors, YES_NO, yes_rate=says("yes"), accuracy=is_right)

    small = {"small": lab.model(SMALL)}
    for category in COLUMNS["category"]:
        nouns = lab.world.nouns_in(category)
        about_these = {count: [q for q in cells[count] if q.query in nouns] for count in cells}
        scores = lab.score(about_these, small, YES_NO, yes_rate=says("yes"))
        for yes_count, yes_rate in scores.of("small", "yes_rate").items():
            results.put(yes_count, "small", f"yes_to_{category}", yes_rate)
    return results


MODELS_ONLY = Figure(series="metric", y_label="accuracy", where={"predictor": ["small", "large"]})


@table("4.4", "03 §3", rows="yes_count", lessons=about_calibration, figure=MODELS_ONLY)
def calibration(lab: Lab) -> Results:
    """Does contextual calibration cure the bias?

    Accuracy (%) on the questions of majority, before and after calibration. Calibration divides
    each answer by the answer to the content-free query {NULL}.
    """
    predictors = lab.predictors
    results = Results()
    for yes_count in range(1, K):
        questions = lopsided_questions(lab, yes_count)
        content_free = [replace(question, query=NULL) for question in questions]
        prompts = [question.prompt for question in questions + content_free]
        for name, predictor in predictors.items():
            both = lab.probabilities(predictor, prompts, YES_NO)  # in one call, which is faster
            p = both[: len(questions)]
            p_content_free = both[len(questions) :]
            before = likeliest(YES_NO, p)
            after = likeliest(YES_NO, divide(p, p_content_free))
            results.add(yes_count, name, accuracy=share(is_right, before, questions))
            results.add(yes_count, name, calibrated_accuracy=share(is_right, after, questions))
    return results


if __name__ == "__main__":
    main(globals())
