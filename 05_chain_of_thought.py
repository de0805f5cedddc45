"""Why does it help to say the middle step? (notes 6; Prystawski et al. 2023)

    python 05_chain_of_thought.py

The task has two steps, noun -> category -> verb: fig is a fruit, and fruit is to eat.
Try first_steps=0 in LOCAL: does a chain still help a noun whose first step was never shown?
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.claims.section6 import about_chain_of_thought, about_zero_shot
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
    say,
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


SHAPE = replace(SMALL.shape, heads=8, position_scale=3)
# Every token counts alike in the loss, because a chain's words stand at no fixed positions.
LOCAL = TwoSteps("cot_local", SHAPE, steps=350, corpus_size=2000, batch_tokens=512, even_loss=True)
LOCAL_DIRECT = replace(LOCAL, name="cot_local_direct", direct=2000)


@dataclass(frozen=True)
class Puzzle:
    examples: list[str]  # nouns of the seen half
    query: str

    def prompt(self, world: World, style: str) -> Tokens:
        return (*worked_examples(world, self.examples, style), self.query, ":")


def puzzles_for(lab: Lab, model: Transformer, half: str) -> list[Puzzle]:
    lab.reseed(f"puzzles {half}")  # every model gets the same ones
    nouns = halves(lab.world_of(model))
    puzzles = []
    for query in lab.rng.choices(nouns[half], k=lab.trials):
        others = [noun for noun in nouns["seen"] if noun != query]
        puzzles.append(Puzzle(distinct(others, K, lab.rng), query))
    return puzzles


def written_by(lab: Lab, model: Transformer, puzzles: list[Puzzle], style: str) -> list[Tokens]:
    """A direct answer has one word, and a chain has three."""
    prompts = [puzzle.prompt(lab.world, style) for puzzle in puzzles]
    return lab.generate(model, prompts, length=3 if style == "cot" else 1)


def direct_against_chain(lab: Lab, corpus: str, recipe: TwoSteps, half: str) -> Results:
    model = lab.model(recipe)
    puzzles = puzzles_for(lab, model, half)
    categories = [lab.world.nouns[puzzle.query]["category"] for puzzle in puzzles]
    results = Results()
    first_written = {}
    for style in "direct", "cot":
        written = written_by(lab, model, puzzles, style)
        pairs = list(zip(written, categories, strict=True))
        accuracy = rate(words[-1] == VERBS[category] for words, category in pairs)
        says_category = rate(words[0] == category for words, category in pairs)
        results.add((style, corpus, half), "small", accuracy=accuracy, says_category=says_category)
        first_written[style] = " ".join(written[0])
    sample = say(
        "{}, about {} ({}): direct wrote '{}', and cot wrote '{}'.",
        corpus,
        puzzles[0].query,
        half,
        first_written["direct"],
        first_written["cot"],
    )
    results.notes.append(sample)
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

    Share (%) of answers that end in the right verb, and that begin with the category, after {K}
    direct examples or chains (cot). Only the corpus local_direct has a verb right after its noun.
    """
    results = Results()
    for corpus, recipe in ("local", LOCAL), ("local_direct", LOCAL_DIRECT):
        for half in "seen", "unseen":
            results += direct_against_chain(lab, corpus, recipe, half)
    if LOCAL.most_examples <= K:
        most = LOCAL.most_examples - 1  # the query is one more
        results.notes.append(say("More than {} examples are past the training length.", most))
    return results


@table("6.1", rows="nouns", columns="prompt", counts="nouns", lessons=about_zero_shot)
def zero_shot(lab: Lab) -> Results:
    """Can a cue replace the examples?

    Share (%) of answers with the right verb, when the model of the corpus local gets only "noun :".
    The cue is our "Let's think step by step": we put => after the model's own first word.
    """
    model = lab.model(LOCAL)
    results = Results()
    for half, nouns in halves(lab.world_of(model)).items():
        verbs = [VERBS[lab.world.nouns[noun]["category"]] for noun in nouns]
        prompts = [(BOS, noun, ":") for noun in nouns]
        no_cue = lab.generate(model, prompts, length=3)
        cued = [(*prompt, words[0], "=>") for prompt, words in zip(prompts, no_cue, strict=True)]
        cue = lab.generate(model, cued, length=1)
        for name, written in ("no_cue", no_cue), ("cue", cue):
            accuracy = rate(verb in words for verb, words in zip(verbs, written, strict=True))
            results.add((name, half), "small", accuracy=accuracy)
        plain = " ".join(no_cue[-1])
        helped = " ".join([no_cue[-1][0], "=>", *cue[-1]])
        sample = say("About {} ({}): '{}', and with the cue '{}'.", nouns[-1], half, plain, helped)
        results.notes.append(sample)
    return results


if __name__ == "__main__":
    main(globals())
