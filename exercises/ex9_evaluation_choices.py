"""Exercise 9 (notes 9.3): which choices of an evaluation change the ranking of models?

Score three models on one set of questions, and vary only the format, the number of demonstrations
and the scoring rule: the likeliest word of all, the likeliest of the task's labels, or the
probability of the right label.

Predict: can a small model ever beat the large one?
"""

from collections import Counter
from dataclasses import replace
from itertools import product

from icl_lab import Lab, Results, main, table
from icl_lab.batching import fast
from icl_lab.estimates import mean
from icl_lab.lab import with_shots
from icl_world import LARGE, SMALL, SMALL_LONG, is_right, probabilities

TASK = "size"
FORMATS = ("x : y ;", "x => y water")
SHOTS = (0, 4, 32)


@table("7.2", rows=("format", "k"))
def rankings(lab: Lab) -> Results:
    """Does the way of scoring choose the winner?

    Scores (%) on {TASK} under three scoring rules.
    """
    results = Results()
    labels = lab.concept(TASK).label_space
    models = {recipe.name: lab.model(recipe) for recipe in (SMALL, SMALL_LONG, LARGE)}
    longest = lab.questions(TASK, max(SHOTS))
    for format, k in product(FORMATS, SHOTS):
        questions = [replace(question, format=format) for question in with_shots(k, longest)]
        results += lab.score({(format, k): questions}, models, any_word=is_right)
        results += lab.score({(format, k): questions}, models, labels, among_labels=is_right)
        for name, model in models.items():
            p = probabilities(fast(model), [question.prompt for question in questions], labels)
            p_right = [row[labels.index(q.answer)] for row, q in zip(p, questions, strict=True)]
            results.add((format, k), name, probability=mean(p_right, is_rate=True))

    winners = Counter[str]()
    for format, k, rule in product(FORMATS, SHOTS, ("any_word", "among_labels", "probability")):
        score = {name: results.of(name, rule)[format, k] for name in models}
        first, second, _ = sorted(score, key=lambda name: -score[name].value)
        winners[first if (score[first] - score[second]).low >= 0.02 else "nobody"] += 1
    results.notes += [
        f"{name} is clearly first, by 2 points or more, in {count} of the ways to score."
        for name, count in winners.most_common()
    ]
    by_chance = max(Counter(question.answer for question in longest).values()) / lab.trials
    results.notes.append(
        f"A constant answer scores about {by_chance:.0%}, so a win near that is only luck."
    )
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
