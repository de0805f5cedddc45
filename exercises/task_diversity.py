"""Does a model only recognise tasks, or can it learn a new one? (notes 5.1; Raventós et al. 2023)

Notes 5.1 says that ICL only picks among the tasks seen in training. Train on documents from only
some of symbol's 1680 maps, and then ask about maps that training has never shown.

The first run trains four models, which takes about a minute on two cores.

Predict: how many maps must a model see before it reads unseen ones?
"""

from dataclasses import dataclass
from random import Random

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_lab.claims.readings import span
from icl_lab.estimates import rate
from icl_world import (
    EOS,
    Bayes,
    Concept,
    Predictor,
    Recipe,
    Shape,
    Tokens,
    World,
    require,
    say,
    write,
)

MAPS = (4, 16, 32, 64)  # with 256, some seeds do not learn even the seen maps in 3000 steps
SHAPE = Shape(width=64, layers=2, heads=4)
STEPS = 1600
K = 16


def shuffled_maps(world: World) -> list[Concept]:
    """A model sees the first few of these."""
    maps = world.concepts_of("symbol")
    return Random("maps").sample(maps, len(maps))


def even_prior(world: World, maps: list[Concept]) -> Bayes:
    return Bayes(world, dict.fromkeys(maps, 1 / len(maps)))


@dataclass(frozen=True)
class FewMaps(Recipe):
    maps: int = 4

    def documents(self, world: World, rng: Random) -> list[Tokens]:
        seen = shuffled_maps(world)[: self.maps]
        documents = []
        for concept in rng.choices(seen, k=self.corpus_size):
            documents.append((*write(world.sample_demonstrations(concept, rng)), EOS))
        return documents


def conclusions(sheet: Sheet) -> Claims:
    model, memoriser = sheet.of("model"), sheet.of("bayes_seen")
    seen = [model["seen", count] for count in MAPS]
    yield Conclusion(
        "every model has trained long enough to read the maps that it saw",
        [reading.at_least(0.95) for reading in seen],
        say("they score {} on those", span(seen)),
    )
    few, many = ("unseen", min(MAPS)), ("unseen", max(MAPS))
    yield Conclusion(
        "a model that saw few maps only recognises them, as notes 5.1 says",
        [model[few].at_most(0.5)],
        say("after {} maps it scores {} on unseen ones", min(MAPS), model[few]),
    )
    yield Conclusion(
        "a model that saw many maps reads new ones, which recognising cannot explain",
        [model[many].at_least(0.9), (model[many] - memoriser[many]).at_least(0.1)],
        say(
            "after {} maps it scores {} on unseen ones, and bayes_seen {}",
            max(MAPS),
            model[many],
            memoriser[many],
        ),
    )


@table("5.1", rows="maps", columns="asked", lessons=conclusions, figure=Figure(kind="lines"))
def task_diversity(lab: Lab) -> Results:
    """How many maps must training show before a model reads unseen ones?

    Accuracy (%) on symbol at k={K}, for maps that training did and did not show. bayes_all knows
    every map, and bayes_seen only the seen ones; where none of those fits, it counts as wrong.
    """
    maps = shuffled_maps(lab.world)
    require(max(MAPS) < len(maps), f"symbol has {len(maps)} maps; keep MAPS below that")
    unseen = [lab.question(lab.rng.choice(maps[max(MAPS) :]), K) for _ in range(lab.trials)]
    knows_all = even_prior(lab.world, maps)
    results = Results()
    for count in MAPS:
        recipe = FewMaps(f"maps_{count}", SHAPE, STEPS, batch_tokens=1024, maps=count)
        learners: dict[str, Predictor] = {"model": lab.model(recipe)}
        learners["bayes_seen"] = even_prior(lab.world, maps[:count])
        learners["bayes_all"] = knows_all
        seen = [lab.question(lab.rng.choice(maps[:count]), K) for _ in range(lab.trials)]
        for asked, questions in ("unseen", unseen), ("seen", seen):
            for name, learner in learners.items():
                given = lab.answers(learner, [question.prompt for question in questions])
                right = [word == q.answer for word, q in zip(given, questions, strict=True)]
                results.add((asked, count), name, accuracy=rate(right))
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
