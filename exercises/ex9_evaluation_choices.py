"""Exercise 9 (notes 9.3): which choices of an evaluation change the ranking of models?

Score two models on one set of questions, and vary only the format, the number of demonstrations and
the scoring rule. One is small. The other is large after the strong alignment of notes 5.2, which
knows the tasks but refuses to speak of animals. We chose this pair because the rule matters for it.

Predict: which model wins if it must write the right word, and which if only the labels compete?
"""

from dataclasses import replace
from itertools import product

from icl_lab import Lab, Results, main, table
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_lab.estimates import Estimate, mean, rate
from icl_lab.lab import with_shots
from icl_lab.scripts import script
from icl_world import SMALL, USUAL_FORMAT, Question, Tokens, Transformer, say

TASKS = ("cat", "color", "size", "animal")
SHOTS = (2, 8)


def three_scores(
    lab: Lab, model: Transformer, questions: list[Question], label_spaces: list[Tokens]
) -> dict[str, Estimate]:
    rows = lab.probabilities(model, [question.prompt for question in questions])
    any_word = []
    among_labels = []
    probability = []
    for row, question, labels in zip(rows, questions, label_spaces, strict=True):
        p = dict(zip(model.vocabulary, row, strict=True))
        p_right = p[question.answer]
        any_word.append(p_right == max(p.values()))
        among_labels.append(p_right == max(p[label] for label in labels))
        probability.append(p_right)
    return {
        "any_word": rate(any_word),
        "among_labels": rate(among_labels),
        "probability": mean(probability, is_rate=True),
    }


def conclusions(sheet: Sheet) -> Claims:
    cell = USUAL_FORMAT, max(SHOTS)
    small = sheet.of("small", "any_word")[cell]
    strong = sheet.of("aligned_strong", "any_word")[cell]
    small_among = sheet.of("small", "among_labels")[cell]
    strong_among = sheet.of("aligned_strong", "among_labels")[cell]
    yield Conclusion(
        "the scoring rule alone reverses the ranking, by 5 points or more each way",
        [(small - strong).at_least(0.05), (strong_among - small_among).at_least(0.05)],
        say(
            "at k={}, small and aligned_strong score {} and {} under any_word, and {} and {} under "
            "among_labels",
            max(SHOTS),
            small,
            strong,
            small_among,
            strong_among,
        ),
    )


@table("7.2", rows=("format", "k"), lessons=conclusions)
def rankings(lab: Lab) -> Results:
    """Does the way of scoring choose the winner?

    Scores (%) on several tasks, pooled. any_word takes the likeliest word of all, among_labels the
    likeliest of the task's labels, and probability is that of the right label.
    """
    concepts = [lab.concept(task) for task in lab.rng.choices(TASKS, k=lab.trials)]
    longest = [lab.question(concept, max(SHOTS)) for concept in concepts]
    label_spaces = [concept.label_space for concept in concepts]
    results = Results()
    for format, k in product(lab.world.formats, SHOTS):
        questions = [replace(question, format=format) for question in with_shots(k, longest)]
        for recipe in SMALL, script("04").STRONG:
            scores = three_scores(lab, lab.model(recipe), questions, label_spaces)
            results.add((format, k), recipe.name, **scores)
        results.add_baseline((format, k), [question.answer for question in questions])
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
