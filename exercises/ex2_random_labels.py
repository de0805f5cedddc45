"""Exercise 2 (notes 9.3): why random labels make Bayes hesitate on size.

The demonstrations get small or big by the toss of a coin, and m of them happen to agree with
size. Find the odds of size against size_flip, the least m at which Bayes answers as size does, and
how often that happens.

Predict: is Bayes's accuracy nearer to 50% or to 100%? Then try --prior size_flip=0.
"""

from fractions import Fraction
from math import comb, isclose

from icl_lab import Lab, Results, main, table
from icl_lab.estimates import UNDEFINED, exact
from icl_lab.scripts import script
from icl_world import say

K = script("02").K  # the simulation has its questions


@table("3.3", rows="m", figure=None)
def odds(lab: Lab) -> Results:
    """How often does Bayes side with size?

    odds = (prior of size / prior of size_flip) x ((1 - noise) / noise)^(2m - {K}). Below, in %: the
    exact chance, and a simulation.
    """
    priors = lab.world.priors
    epsilon = lab.world.noise
    sizes = list(lab.concept("size").label_of.values())
    results = Results()
    chance = Fraction(0)
    possible = True
    for m in range(K + 1):
        chance_of_m = Fraction(comb(K, m), 2**K)
        size = priors.get("size", 0) * (1 - epsilon) ** m * epsilon ** (K - m)
        size_flip = priors.get("size_flip", 0) * epsilon**m * (1 - epsilon) ** (K - m)
        ratio = size / size_flip if size_flip else float("inf" if size else "nan")
        results.add(m, "bayes", odds=exact(ratio), chance_of_m=exact(float(chance_of_m)))

        # Bayes gives the likelier label. With noise above 0.5, that is not its concept's own label.
        true_size = size * (1 - epsilon) + size_flip * epsilon
        other_size = size * epsilon + size_flip * (1 - epsilon)
        if not size + size_flip:  # neither can have written these labels
            possible = False
        elif isclose(true_size, other_size):  # a tie goes to the first word, "big"
            chance += chance_of_m * Fraction(sizes.count(min(sizes)), len(sizes))
        elif true_size > other_size:
            chance += chance_of_m

    if possible:
        both = str(chance), float(chance)
        results.notes.append(say("Bayes answers as size does with chance {} = {:.1%}.", *both))
    by_hand = exact(float(chance), is_rate=True) if possible else UNDEFINED
    questions = script("02").questions_by_condition(lab, "size")["random_labels"]
    simulated = lab.accuracy({(): questions}, {"bayes": lab.bayes}).of("bayes")[()]
    results.add((), "bayes", exact_chance=by_hand, accuracy=simulated)
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
