"""Why does it help to say the middle step? (notes 6; Prystawski et al. 2023)

    python 05_chain_of_thought.py

The task has two steps, noun -> category -> verb: fig is a fruit, and fruit is to eat.
Try chains=0 in LOCAL: can the model join two steps that it has never seen joined?
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from torch import Tensor

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.estimates import rate
from icl_lab.lab import distinct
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
    world_seen,
)

K = 4


def halves(world: World) -> dict[str, list[str]]:
    """Only every second noun of a category is ever seen in a document with its verb."""
    seen = [noun for category in COLUMNS["category"] for noun in world.nouns_in(category)[::2]]
    return {"seen": seen, "unseen": [noun for noun in world.nouns if noun not in seen]}


def reply(world: World, word: str, style: str) -> Tokens:
    """What follows "word :" in each kind of document."""
    if style == "second_step":
        return (VERBS[word],)
    category = world.nouns[word]["category"]
    verb = VERBS[category]
    return {"first_step": (category,), "cot": (category, "=>", verb), "direct": (verb,)}[style]


def worked_examples(world: World, words: Sequence[str], style: str) -> Tokens:
    """<bos> fig : fruit => eat ; goat : animal => feed ;"""
    return (BOS, *(token for x in words for token in (x, ":", *reply(world, x, style), ";")))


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

    def loss(self, model: Transformer, ids: Tensor) -> Tensor:
        """Every token counts alike, because a chain's words stand at no fixed positions."""
        return model.losses(ids).mean()


LOCAL = TwoSteps("cot_local", SMALL.shape, 350, corpus_size=2000, batch_tokens=512, primed_heads=0)
LOCAL_DIRECT = replace(LOCAL, name="cot_local_direct", direct=2000)


def generate(lab: Lab, model: Transformer, prompts: Sequence[Tokens], length: int) -> list[Tokens]:
    """Greedy decoding: the model reads its own words, right or wrong."""
    texts = list(prompts)
    for _ in range(length):
        words = lab.answers(model, texts)
        texts = [(*text, str(word)) for text, word in zip(texts, words, strict=True)]
    return [text[-length:] for text in texts]


def direct_against_chain(lab: Lab, corpora: dict[str, TwoSteps]) -> Results:
    results, world, model = Results(), lab.world, lab.model(next(iter(corpora.values())))
    nouns = halves(world_seen(model.origin["world"], world))  # as in training, even after an edit
    for half, queries in nouns.items():
        asked = lab.rng.choices(queries, k=lab.trials)
        shown = [distinct([n for n in nouns["seen"] if n != query], K, lab.rng) for query in asked]
        chains = [reply(world, query, "cot") for query in asked]  # fruit => eat
        for corpus, recipe in corpora.items():
            samples = []
            for style, length in ("direct", 1), ("cot", 3):
                examples = [worked_examples(world, words, style) for words in shown]
                prompts = [(*text, x, ":") for text, x in zip(examples, asked, strict=True)]
                written = generate(lab, lab.model(recipe), prompts, length)
                pairs = list(zip(written, chains, strict=True))
                verb = rate(words[-1] == chain[-1] for words, chain in pairs)
                category = rate(words[0] == chain[0] for words, chain in pairs)
                results.add((style, corpus, half), "small", accuracy=verb, says_category=category)
                samples.append(f"{style} wrote '{' '.join(written[0])}'")
            results.notes.append(
                f"{corpus}, asked about {asked[0]} ({half}): {', '.join(samples)}."
            )
    return results


ACCURACY_BARS = Figure(series="prompt", where={"metric": ["accuracy"]})


@table("6.2", rows=("corpus", "nouns"), columns="prompt", figure=ACCURACY_BARS)
def chain_of_thought(lab: Lab) -> Results:
    """When does a chain of thought beat a direct answer?

    Share (%) of generations, after {K} examples, that end in the right verb (accuracy) and that
    begin with the noun's category. In local, a verb never follows its noun directly; in
    local_direct it does, for the seen nouns.
    """
    return direct_against_chain(lab, {"local": LOCAL, "local_direct": LOCAL_DIRECT})


if __name__ == "__main__":
    main(globals())
