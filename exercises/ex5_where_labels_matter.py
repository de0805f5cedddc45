"""Exercise 5 (notes 9.3): on which tasks do random labels hurt?

Min et al. found that they hardly do. Look for tasks where that cannot be so, and then think of real
tasks of the same kind.

Predict: rank cat, price, size, animal and symbol by what random labels cost.
"""

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_lab.scripts import script

TASKS = ("cat", "color", "price", "size", "animal", "flower", "symbol")


def conclusions(sheet: Sheet) -> Claims:
    correct, random = sheet.of("bayes", "correct"), sheet.of("bayes", "random_labels")
    checks = []
    costs = []
    for task, rivals in correct:
        cost = correct[task, rivals] - random[task, rivals]
        checks.append(cost.at_least(0.1) if rivals else cost.at_most(0.05))
        costs.append(f"{task} {cost}")
    text = "random labels cost Bayes accuracy exactly where a task has rivals"
    yield Conclusion(text, checks, f"it loses on {', '.join(costs)}")


@table(
    "3.3", rows=("task", "rivals"), lessons=conclusions, figure=Figure("task", ignore=("rivals",))
)
def label_cost(lab: Lab) -> Results:
    """When do the labels have to be right?

    Accuracy (%) with 8 correct and 8 random labels. rivals counts the other concepts that have the
    same label space.
    """
    results = Results()
    for task in TASKS:
        concept = lab.concept(task)
        rivals = sum(
            other is not concept and set(other.label_space) == set(concept.label_space)
            for other in lab.world.concept_priors
        )
        asked = script("02").questions_by_condition(lab, task)
        cells = {condition: asked[condition] for condition in ("correct", "random_labels")}
        for (condition, predictor, _), accuracy in lab.accuracy(cells).cells.items():
            results.add((task, rivals), predictor, **{condition: accuracy})
        results.add_baseline((task, rivals), [question.answer for question in asked["correct"]])
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
