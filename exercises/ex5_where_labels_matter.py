"""Exercise 5 (notes 9.3): on which tasks do random labels hurt?

Min et al. found that they hardly do. Look for tasks where that cannot be so, and then think of real
tasks of the same kind.

Predict: rank cat, price, size, animal and symbol by what random labels cost.
"""

from icl_lab.estimates import Claim
from icl_lab.flags import main
from icl_lab.lab import Lab
from icl_lab.scripts import script
from icl_lab.tables import Figure, Results, table

TASKS = ("cat", "color", "price", "size", "animal", "flower", "symbol")


@table(
    "Exercise 5 (notes 3.3)",
    keys=["task", "rivals"],
    caption="Accuracy (%) with 8 correct and 8 random labels. rivals counts the other concepts "
    "that have the same label space.",
    figure=Figure("bars", x="task", panels="metric"),
)
def label_cost(lab: Lab) -> Results:
    """When do the labels have to be right?"""
    results = Results()
    for task in TASKS:
        concept = lab.concept(task)
        rivals = sum(
            other is not concept and set(other.label_space) == set(concept.label_space)
            for other in lab.world.concept_priors
        )
        variants = [script("02").six_conditions(lab, task) for _ in range(lab.trials)]
        cells = {name: [each[name] for each in variants] for name in ("correct", "random_labels")}
        for (condition, predictor, _), accuracy in lab.accuracy(cells).cells.items():
            results.add((task, rivals), predictor, **{condition: accuracy})
    return results


@label_cost.claims
def label_cost_claims(results: Results) -> list[Claim]:
    correct, random = results.of("bayes", "correct"), results.of("bayes", "random_labels")
    return [
        Claim(
            "random labels cost Bayes accuracy exactly where a task has rivals",
            "-",
            [
                correct[task, rivals] - random[task, rivals] >= 0.1
                if rivals
                else correct[task, rivals] - random[task, rivals] <= 0.05
                for task, rivals in correct
            ],
        )
    ]


if __name__ == "__main__":
    main([label_cost], __doc__, exercise=True)
