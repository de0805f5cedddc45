"""Exercise 7 (notes 9.3): build a corpus on which a chain of thought does worse than no chain.

Here direct answers are plentiful and right. Chains are plentiful too, but their authors are
careless: most of the time they call a vegetable a fruit, and go on correctly from there.

The first run trains one model, which takes about 5 seconds on two cores.

Predict: the model knows that a carrot is to grow. Does it still say so after naming a category?
"""

from dataclasses import dataclass
from random import Random

from icl_lab import Lab, Results, main, table
from icl_lab.scripts import script
from icl_world import VERBS, Tokens, World

TwoSteps, LOCAL = script("05").TwoSteps, script("05").LOCAL


@dataclass(frozen=True)
class CarelessChains(TwoSteps):  # type: ignore[misc, valid-type]
    slip_rate: float = 0.7

    def documents(self, world: World, rng: Random) -> list[Tokens]:
        documents = [list(document) for document in super().documents(world, rng)]
        for words in documents:
            for at in range(len(words)):
                if words[at : at + 2] == ["veg", "=>"] and rng.random() < self.slip_rate:
                    words[at : at + 3] = ["fruit", "=>", VERBS["fruit"]]
        return [tuple(words) for words in documents]


CARELESS = CarelessChains(
    **vars(LOCAL) | {"name": "cot_careless", "first_steps": 0, "direct": 2000}
)


@table("6.2", rows=("corpus", "nouns"), columns="prompt", figure=script("05").ACCURACY_BARS)
def careless_chains(lab: Lab) -> Results:
    """Can saying the middle step do harm?

    Share (%) of generations that end in the right verb (accuracy), and that begin with the right
    category.
    """
    return script("05").direct_against_chain(lab, {"careless": CARELESS})


if __name__ == "__main__":
    main(globals(), exercise=True)
