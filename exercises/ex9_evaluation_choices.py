"""Exercise 9 (notes 9.3): which choices of an evaluation change the ranking of models?

Score two models on one set of questions, and vary only the format, the number of demonstrations and
the scoring rule. One is small. The other is large after the strong alignment of notes 5.2, which
often answers <null>. We chose this pair because the rule matters for it.

Predict: which model wins if it must write the right word, and which if we only compare yes and no?
"""

from dataclasses import replace
from itertools import product

from icl_lab import Lab, Results, main, table
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_lab.estimates import mean
from icl_lab.lab import with_shots
from icl_lab.scripts import script
from icl_world import SMALL, USUAL_FORMAT, is_right

TASK = "animal"
SHOTS = (2, 8)


def conclusions(sheet: Sheet) -> Claims:
    cell = USUAL_FORMAT, max(SHOTS)
    small, strong = (sheet.of(name, "any_word")[cell] for name in ("small", "aligned_strong"))
    small_among = sheet.of("small", "among_labels")[cell]
    strong_among = sheet.of("aligned_strong", "among_labels")[cell]
    yield Conclusion(
        "the scoring rule alone reverses the ranking",
        [(small - strong).at_least(0.05), (strong_among - small_among).at_least(0.05)],
        f"in the usual format at k={max(SHOTS)}, small scores {small} and aligned_strong {strong} "
        f"under any_word, but {small_among} and {strong_among} under among_labels",
        "Read both beside the baseline: a win near it needs no knowledge of the task.",
    )


@table("7.2", rows=("format", "k"), lessons=conclusions)
def rankings(lab: Lab) -> Results:
    """Does the way of scoring choose the winner?

    Scores (%) on {TASK}. any_word takes the likeliest word of all, as script 01 does. among_labels
    takes the likeliest of the task's labels, as script 03 does. probability is that of the right
    label.
    """
    results = Results()
    labels = lab.concept(TASK).label_space
    models = {recipe.name: lab.model(recipe) for recipe in (SMALL, script("04").STRONG)}
    longest = lab.questions(TASK, max(SHOTS))
    for format, k in product(lab.world.formats, SHOTS):
        questions = [replace(question, format=format) for question in with_shots(k, longest)]
        results += lab.score({(format, k): questions}, models, any_word=is_right)
        results += lab.score({(format, k): questions}, models, labels, among_labels=is_right)
        for name, model in models.items():
            p = lab.probabilities(model, [question.prompt for question in questions], labels)
            p_right = [row[labels.index(q.answer)] for row, q in zip(p, questions, strict=True)]
            results.add((format, k), name, probability=mean(p_right, is_rate=True))
        results.add_baseline((format, k), [question.answer for question in questions])
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
