"""Exercise 7 (notes 9.3): build a corpus on which a chain of thought does worse than no chain.

Here there are many direct answers, and they are right. There are many chains too, but they are
careless: most of them call a vegetable a fruit, and go on correctly from there.

The first run trains one model, which takes under 10 seconds on two cores.

Predict: the model knows that a carrot is to grow. Does it still say so after naming a category?
"""

from dataclasses import dataclass
from random import Random

from icl_lab import Lab, Results, main, table
from icl_lab.scripts import script
from icl_world import VERBS, Tokens, World

TwoSteps = script("05").TwoSteps
LOCAL = script("05").LOCAL
BARS = script("05").BARS
side_by_side = script("05").side_by_side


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


CHANGES = {"name": "cot_careless", "first_steps": 0, "direct": 2000}
CARELESS = CarelessChains(**vars(LOCAL) | CHANGES)


@table("6.2", rows=("corpus", "nouns"), columns="prompt", figure=BARS, arrange=side_by_side)
def careless_chains(lab: Lab) -> Results:
    """Can saying the middle step do harm?

    Share (%) of answers that end in the right verb, directly or with a chain (cot). The last column
    is the share of direct answers that give the category instead.
    """
    results = Results()
    for half in "seen", "unseen":
        results += script("05").direct_against_chain(lab, "careless", CARELESS, half)
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
