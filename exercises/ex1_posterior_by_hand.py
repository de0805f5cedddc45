"""Exercise 1 (notes 9.3): a posterior by hand.

Only animal, flower and animal_flip can say yes and no. Start from their priors, see carrot:no and
then hen:yes, and work out the posterior after each.

Predict: which of the two demonstrations tells animal from flower?
"""

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.estimates import UNDEFINED, exact
from icl_world import normalised

DEMONSTRATIONS = [("carrot", "no"), ("hen", "yes")]
RIVALS = ("animal", "flower", "animal_flip")


@table("2.2", rows=("demo", "concept"), figure=Figure(series="metric"))
def by_hand(lab: Lab) -> Results:
    """What is the posterior after each demonstration?

    product = before x likelihood, and by_hand is the product over the sum of the three.
    all_concepts is the posterior that icl_world.py computes.
    """
    results = Results()
    epsilon = lab.world.noise
    weight = {task: normalised(lab.world.priors).get(task, 0) for task in RIVALS}
    for step, (noun, label) in enumerate(DEMONSTRATIONS, start=1):
        likelihood = {
            task: 1 - epsilon if lab.concept(task).label_of.get(noun) == label else epsilon
            for task in RIVALS
        }
        product = {task: weight[task] * likelihood[task] for task in RIVALS}
        total = sum(product.values())
        computed = lab.bayes.task_posterior(DEMONSTRATIONS[:step])
        for task in RIVALS:
            results.add(
                (f"{noun}:{label}", task),
                "bayes",
                before=exact(weight[task]),
                likelihood=exact(likelihood[task]),
                product=exact(product[task]),
                by_hand=exact(product[task] / total) if total else UNDEFINED,
                all_concepts=exact(computed.get(task, 0)) if computed else UNDEFINED,
            )
        weight = normalised(product) if total else product  # the posterior is the next prior
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
