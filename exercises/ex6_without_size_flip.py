"""Exercise 6 (notes 9.3): take size_flip out of the prior, and retrain nothing.

This script compares two worlds. To do it yourself, run script 02 with --prior size_flip=0, or set
that line of PRIORS in icl_world.py to 0.

Predict: what happens to Bayes on size with random labels? And to the two models?
"""

from icl_lab.flags import main
from icl_lab.lab import Lab
from icl_lab.scripts import script
from icl_lab.tables import Results, table
from icl_world import Bayes


@table(
    "Exercise 6 (notes 3.3)",
    keys=["world"],
    caption="Accuracy (%) on size with 8 random labels: the same questions and models twice.",
)
def without_size_flip(lab: Lab) -> Results:
    """Whose answers depend on the prior that we write down?"""
    questions = [
        script("02").six_conditions(lab, "size")["random_labels"] for _ in range(lab.trials)
    ]
    worlds = {"as it is": lab.world, "size_flip at 0": lab.world.with_priors(size_flip=0)}
    results = Results()
    if not lab.world.priors.get("size_flip"):
        results.notes.append("Your world has no size_flip already, so the two rows are the same.")
    for name, world in worlds.items():
        results.cells |= lab.accuracy(
            {name: questions}, lab.predictors | {"bayes": Bayes(world)}
        ).cells
    return results


if __name__ == "__main__":
    main([without_size_flip], __doc__, exercise=True)
