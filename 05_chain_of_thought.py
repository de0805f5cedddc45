"""Why does it help to say the middle step? (notes 6; Prystawski et al. 2023)

    python 05_chain_of_thought.py

The task has two steps, noun -> category -> verb: fig is a fruit, and fruit is to eat.
Try chains=0 in LOCAL: can the model join two steps that it has never seen joined?
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from torch import Tensor

from icl_lab.estimates import Claim, rate
from icl_lab.flags import main
from icl_lab.lab import Lab
from icl_lab.tables import Figure, Results, table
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
    answers,
    distinct,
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
    return (
        BOS,
        *(token for word in words for token in (word, ":", *reply(world, word, style), ";")),
    )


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


LOCAL = TwoSteps("cot_local", SMALL.shape, steps=700, batch_tokens=512, corpus_size=12_000)
LOCAL_DIRECT = replace(LOCAL, name="cot_local_direct", direct=2000)


def generate(model: Transformer, prompts: Sequence[Tokens], length: int) -> list[Tokens]:
    """Greedy decoding: the model reads its own words, right or wrong."""
    texts = list(prompts)
    for _ in range(length):
        texts = [
            (*text, str(word)) for text, word in zip(texts, answers(model, texts), strict=True)
        ]
    return [text[-length:] for text in texts]


def direct_against_chain(lab: Lab, corpora: dict[str, TwoSteps]) -> Results:
    results, world = Results(), lab.world
    nouns = halves(world)
    for half, queries in nouns.items():
        asked = lab.rng.choices(queries, k=lab.trials)
        shown = [distinct([n for n in nouns["seen"] if n != query], K, lab.rng) for query in asked]
        verbs = [reply(world, query, "direct")[0] for query in asked]
        for corpus, recipe in corpora.items():
            samples = []
            for style, length in ("direct", 1), ("cot", 3):
                prompts = [
                    (*worked_examples(world, examples, style), query, ":")
                    for examples, query in zip(shown, asked, strict=True)
                ]
                written = generate(lab.model(recipe), prompts, length)
                right = rate(words[-1] == verb for words, verb in zip(written, verbs, strict=True))
                results.add((corpus, half, style), "small", accuracy=right)
                samples.append(f"{style} wrote '{' '.join(written[0])}'")
            results.notes.append(f"{corpus}, {half} {asked[0]} ({verbs[0]}): {', '.join(samples)}")
    return results


@table(
    "05 (notes 6.2)",
    keys=["corpus", "nouns", "prompt"],
    columns="prompt",
    caption=f"Share (%) of generations that end in the right verb, after {K} examples. In local, "
    "a verb never follows its noun directly; in local_direct it does, for the seen nouns.",
    figure=Figure("bars", x="nouns", series="prompt", panels="corpus"),
)
def chain_of_thought(lab: Lab) -> Results:
    """When does a chain of thought beat a direct answer?"""
    return direct_against_chain(lab, {"local": LOCAL, "local_direct": LOCAL_DIRECT})


@chain_of_thought.claims
def chain_of_thought_claims(results: Results) -> list[Claim]:
    small, both = results.of("small"), ("seen", "unseen")
    return [
        Claim(
            "on local data a direct answer fails",
            "0%",
            [small["local", n, "direct"] <= 0.05 for n in both],
        ),
        Claim(
            "on local data a chain succeeds, on unseen nouns too",
            "100%",
            [small["local", n, "cot"] >= 0.95 for n in both],
        ),
        Claim(
            "direct examples make the chain needless",
            "100%",
            [small["local_direct", nouns, "direct"] >= 0.9 for nouns in both],
        ),
        Claim(
            "with direct examples the chain fails on many unseen nouns",
            "53.5%",
            small["local_direct", "unseen", "cot"] <= 0.75,
        ),
    ]


TABLES = [chain_of_thought]
MODELS = [LOCAL, LOCAL_DIRECT]

if __name__ == "__main__":
    main(TABLES, __doc__)
