"""Why does it help to say the middle step? (notes 6; Prystawski et al. 2023)

    python 05_chain_of_thought.py

The task has two steps, noun -> category -> verb: fig is a fruit, and fruit is to eat.
Try chains=0 in LOCAL: can the model join two steps that it has never seen joined?
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.claims.section6 import about_chain_of_thought
from icl_lab.display.sentences import say
from icl_lab.estimates import rate
from icl_world import (
    BOS,
    COLUMNS,
    EOS,
    SMALL,
    VERBS,
    Recipe,
    Tokens,
    Transformer,
    World,
    distinct,
    world_seen,
)

K = 4


def halves(world: World) -> dict[str, list[str]]:
    """Only every second noun of a category is ever seen in a document with its verb."""
    seen = []
    for category in COLUMNS["category"]:
        seen += world.nouns_in(category)[::2]
    unseen = [noun for noun in world.nouns if noun not in seen]
    return {"seen": seen, "unseen": unseen}


def reply(world: World, word: str, style: str) -> Tokens:
    """What follows "word :" in each kind of document."""
    if style == "second_step":
        return (VERBS[word],)
    category = world.nouns[word]["category"]
    if style == "first_step":
        return (category,)
    if style == "direct":
        return (VERBS[category],)
    return (category, "=>", VERBS[category])  # cot


def worked_examples(world: World, words: Sequence[str], style: str) -> Tokens:
    """<bos> fig : fruit => eat ; goat : animal => feed ;"""
    text = [BOS]
    for word in words:
        text += [word, ":", *reply(world, word, style), ";"]
    return tuple(text)


@dataclass(frozen=True)
class TwoSteps(Recipe):
    """corpus_size of the usual documents, and this many more documents of each kind."""

    first_steps: int = 2000  # fig : fruit ;          every noun
    second_steps: int = 2000  # fruit : eat ;
    chains: int = 2000  # fig : fruit => eat ;   seen nouns only
    direct: int = 0  # fig : eat ;            seen nouns only
    most_examples: int = 12

    def documents(self, world: World, rng: Random) -> list[Tokens]:
        documents = super().documents(world, rng)
        for style, count, words in [
            ("first_step", self.first_steps, list(world.nouns)),
            ("second_step", self.second_steps, list(COLUMNS["category"])),
            ("cot", self.chains, halves(world)["seen"]),
            ("direct", self.direct, halves(world)["seen"]),
        ]:
            for _ in range(count):
                chosen = rng.choices(words, k=rng.randint(2, self.most_examples))
                documents.append((*worked_examples(world, chosen, style), EOS))
        return documents


SHAPE = replace(SMALL.shape, heads=8)
# Every token counts alike in the loss, because a chain's words stand at no fixed positions.
LOCAL = TwoSteps("cot_local", SHAPE, steps=350, corpus_size=2000, batch_tokens=512, even_loss=True)
LOCAL_DIRECT = replace(LOCAL, name="cot_local_direct", direct=2000)


def generate(lab: Lab, model: Transformer, prompts: Sequence[Tokens], length: int) -> list[Tokens]:
    """Greedy decoding: the model reads its own words, right or wrong."""
    texts = list(prompts)
    for _ in range(length):
        words = lab.answers(model, texts)
        texts = [(*text, str(word)) for text, word in zip(texts, words, strict=True)]
    return [text[-length:] for text in texts]


@dataclass(frozen=True)
class Puzzle:
    examples: list[str]  # nouns of the seen half
    query: str

    def prompt(self, world: World, style: str) -> Tokens:
        return (*worked_examples(world, self.examples, style), self.query, ":")


def puzzles_for(lab: Lab, model: Transformer, half: str) -> list[Puzzle]:
    lab.reseed(f"puzzles {half}")  # every model gets the same ones
    nouns = halves(world_seen(model.origin["world"], lab.world))  # as they were in training
    puzzles = []
    for query in lab.rng.choices(nouns[half], k=lab.trials):
        others = [noun for noun in nouns["seen"] if noun != query]
        puzzles.append(Puzzle(distinct(others, K, lab.rng), query))
    return puzzles


def direct_against_chain(lab: Lab, corpus: str, recipe: TwoSteps, half: str) -> Results:
    model = lab.model(recipe)
    puzzles = puzzles_for(lab, model, half)
    categories = [lab.world.nouns[puzzle.query]["category"] for puzzle in puzzles]
    results = Results()
    samples = []
    for style, length in ("direct", 1), ("cot", 3):
        prompts = [puzzle.prompt(lab.world, style) for puzzle in puzzles]
        written = generate(lab, model, prompts, length)
        pairs = list(zip(written, categories, strict=True))
        accuracy = rate(words[-1] == VERBS[category] for words, category in pairs)
        says_category = rate(words[0] == category for words, category in pairs)
        results.add((style, corpus, half), "small", accuracy=accuracy, says_category=says_category)
        samples.append(" ".join(written[0]))
    text = "{}, about {} ({}): direct wrote '{}', and cot wrote '{}'."
    results.notes.append(say(text, corpus, puzzles[0].query, half, *samples))
    return results


BARS = Figure(series="prompt", where={"metric": ["accuracy"]})


@table(
    "6.2",
    "05",
    rows=("corpus", "nouns"),
    columns="prompt",
    lessons=about_chain_of_thought,
    figure=BARS,
)
def chain_of_thought(lab: Lab) -> Results:
    """When does a chain of thought beat a direct answer?

    accuracy is the share (%) of answers that end in the right verb, after {K} examples that answer
    directly or with a chain (cot). says_category is the share that begin with the category. In the
    corpus local, a verb never follows its noun directly. In local_direct it does, for the seen
    nouns.
    """
    results = Results()
    for corpus, recipe in ("local", LOCAL), ("local_direct", LOCAL_DIRECT):
        for half in "seen", "unseen":
            results += direct_against_chain(lab, corpus, recipe, half)
    return results


if __name__ == "__main__":
    main(globals())
