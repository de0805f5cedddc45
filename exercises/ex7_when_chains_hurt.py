"""Exercise 7 (notes 9.3): build a corpus on which a chain of thought does worse than no chain.

Here there are many direct answers, and they are right. There are many chains too, but they are
careless: most of them call a vegetable a fruit, and go on correctly from there.

The first run trains one model, which takes under 10 seconds on two cores.

Predict: the model knows that a carrot is to grow. Does it still say so after naming a category?
"""

from collections import defaultdict
from dataclasses import dataclass
from random import Random

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_lab.claims.readings import span
from icl_lab.estimates import rate
from icl_lab.scripts import script
from icl_world import VERBS, Tokens, World, say

TwoSteps = script("05").TwoSteps
LOCAL = script("05").LOCAL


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


CARELESS = CarelessChains(**vars(LOCAL) | {"name": "cot_careless", "direct": 2000})


def conclusions(sheet: Sheet) -> Claims:
    right = sheet.of("small")
    direct, chain = right["direct", "veg"], right["cot", "veg"]
    others = [right["cot", category] for category in ("animal", "fruit", "flower")]
    yield Conclusion(
        "a direct answer beats the chain where the chains in training were careless",
        [(direct - chain).at_least(0.2)],
        say(
            "on vegetables it scores {} and the chain {}; on the others the chain scores {}",
            direct,
            chain,
            span(others),
        ),
    )


@table(
    "6.2", rows="category", columns="prompt", lessons=conclusions, figure=Figure(series="prompt")
)
def careless_chains(lab: Lab) -> Results:
    """Can saying the middle step do harm?

    Share (%) of answers that end in the right verb, directly or with a chain (cot), by the query's
    category. All queries are nouns that training has shown in both ways.
    """
    chains = script("05")
    model = lab.model(CARELESS)
    puzzles = chains.puzzles_for(lab, model, "seen")
    results = Results()
    for style in "direct", "cot":
        written = chains.written_by(lab, model, puzzles, style)
        replies = defaultdict(list)
        for puzzle, words in zip(puzzles, written, strict=True):
            replies[lab.world.nouns[puzzle.query]["category"]].append(words[-1])
        for category, verbs in sorted(replies.items()):
            accuracy = rate(verb == VERBS[category] for verb in verbs)
            results.add((style, category), "small", accuracy=accuracy)

        if "carrot" in lab.world.nouns:
            examples = [noun for noun in puzzles[0].examples if noun != "carrot"]
            (words,) = chains.written_by(lab, model, [chains.Puzzle(examples, "carrot")], style)
            results.notes.append(say("{}, about carrot: '{}'.", style, " ".join(words)))
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
