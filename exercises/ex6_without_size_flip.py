"""Exercise 6 (notes 9.3): take size_flip out of the prior, and retrain nothing.

This script compares two worlds. To do it yourself, run script 02 with --prior size_flip=0, and then
add --retrain to train the models on that world too.

Predict: what happens to Bayes on size with random labels? And to the two models?
"""

from icl_lab import Lab, Results, main, table
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_lab.scripts import script
from icl_world import Bayes, say

K = script("02").K  # for the caption; the questions come from script 02
BEFORE = say("as it is")
AFTER = say("size_flip at 0")


def conclusions(sheet: Sheet) -> Claims:
    bayes = sheet.of("bayes")
    yield Conclusion(
        "without its rival, Bayes no longer hesitates",
        [(bayes[AFTER] - bayes[BEFORE]).above(0), bayes[AFTER].at_least(0.95)],
        say("it goes from {} to {}", bayes[BEFORE], bayes[AFTER]),
        say("The models cannot follow: their prior is in their weights."),
    )


@table("3.3", rows="world", lessons=conclusions)
def without_size_flip(lab: Lab) -> Results:
    """Whose answers depend on the prior that we write down?

    Accuracy (%) on size with {K} random labels: script 02's questions, and the same models twice.
    """
    questions = script("02").questions_by_condition(lab, "size")["random_labels"]
    worlds = {BEFORE: lab.world, AFTER: lab.world.with_priors(size_flip=0)}
    results = Results()
    if not lab.world.priors.get("size_flip"):
        results.notes.append(say("Your world has no size_flip, so the two rows are the same."))
    for name, world in worlds.items():
        results += lab.accuracy({name: questions}, lab.predictors | {"bayes": Bayes(world)})
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
