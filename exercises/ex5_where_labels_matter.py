"""Exercise 5 (notes 9.3): on which tasks do random labels hurt?

Min et al. found that they hardly do. Look for tasks where that cannot be so, and then think of real
tasks of the same kind.

Predict: rank cat, price, size, animal and symbol by what random labels cost.
"""

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_lab.display.layout import in_cell
from icl_lab.scripts import script
from icl_world import say

TASKS = ("cat", "color", "price", "size", "animal", "flower", "symbol")
K = script("02").K  # for the caption; the questions come from script 02


def conclusions(sheet: Sheet) -> Claims:
    correct, random = sheet.of("bayes", "correct"), sheet.of("bayes", "random_labels")
    checks = []
    costs = []
    for task, rivals in correct:
        cost = correct[task, rivals] - random[task, rivals]
        checks.append(cost.at_least(0.1) if rivals else cost.at_most(0.05))
        costs.append(f"{task} {in_cell(cost.estimate)}")
    yield Conclusion(
        "random labels cost Bayes accuracy exactly where a task has rivals",
        checks,
        say("its losses in points are {}", ", ".join(costs)),
    )


@table(
    "3.3", rows=("task", "rivals"), lessons=conclusions, figure=Figure("task", ignore=("rivals",))
)
def label_cost(lab: Lab) -> Results:
    """When do the labels have to be right?

    Accuracy (%) with {K} correct and {K} random labels. rivals counts the other concepts that have
    a prior and the same label space; for symbol, the other orders of its letters.
    """
    results = Results()
    for task in TASKS:
        concept = lab.concept(task)
        rivals = 0
        for other, prior in lab.world.concept_priors.items():
            if prior and other is not concept:
                rivals += set(other.label_space) == set(concept.label_space)
        asked = script("02").questions_by_condition(lab, task)
        cells = {condition: asked[condition] for condition in ("correct", "random_labels")}
        for (condition, predictor, _), accuracy in lab.accuracy(cells).cells.items():
            results.put((task, rivals), predictor, condition, accuracy)
        results.add_baseline((task, rivals), [question.answer for question in asked["correct"]])
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
