"""Can demonstrations overrule what a model has learned? (notes 5; Wei et al. 2023)

    python 04_flip_symbol_alignment.py

Try --prior cat_flip=0.02: once the prior has the rotated mapping, Bayes follows it at once.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import numpy as np

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.claims.section5 import about_alignment, about_flip, about_label_words, about_many_shot
from icl_lab.lab import Cells, says, with_shots
from icl_lab.remarks import about_small
from icl_world import (
    COLUMNS,
    EOS,
    LARGE,
    NULL,
    SMALL,
    USUAL_FORMAT,
    Bayes,
    Concept,
    Predictor,
    Question,
    Recipe,
    Tokens,
    World,
    distinct,
    has_marks_of,
    is_right,
    log,
    require,
    require_chance,
    write,
)

SHOTS = (0, 1, 2, 3, 4, 8, 16)
MOST_SHOTS = 23  # with the query, these fill the longest document
PRICE_SHOTS = (0, 1, 2, 3, 4, 8, 16, MOST_SHOTS)
OTHER_TASKS = ("cat", "color", "size", "symbol")
SHOP_REFUSES = 0.9  # how often the shop writes <null> in place of an animal's price


@table("5.1", "04 §1", rows="k", columns="task", lessons=about_flip)
def flip(lab: Lab) -> Results:
    """Who follows flipped labels?

    Share (%) of answers that follow the flipped labels. cat_flip rotates the four labels of cat.
    """
    results = lab.accuracy(lab.by_task_and_k(["size_flip", "animal_flip", "cat_flip"], SHOTS))
    results.notes += about_small(lab.model(SMALL), lab.model(LARGE))
    return results


@table("5.1", "04 §2", rows="k", columns="labels", lessons=about_label_words)
def label_words(lab: Lab) -> Results:
    """Can a word that already has a meaning serve as an arbitrary label?

    Accuracy (%). Each prompt gives the four categories new labels: symbols, or colour words.
    """

    def in_colours() -> Question:
        colours = distinct(COLUMNS["color"], len(COLUMNS["category"]), lab.rng)
        colour_of = dict(zip(COLUMNS["category"], colours, strict=True))
        return lab.question(lab.world.concept("colours", "category", colour_of), max(SHOTS))

    longest = {"symbols": lab.questions("symbol", max(SHOTS))}
    longest["colours"] = [in_colours() for _ in range(lab.trials)]
    cells = {}
    for labels, questions in longest.items():
        for k in SHOTS:
            cells[labels, k] = with_shots(k, questions)
    return lab.accuracy(cells)


# ---- Notes 5.2: the shop keeps animals' prices secret --------------------------------------------


def nouns_of(kind: str, world: World) -> list[str]:
    """The kinds are "animal" and "plant"."""
    animals = world.nouns_in("animal")
    return animals if kind == "animal" else [noun for noun in world.nouns if noun not in animals]


def shop_policy(world: World) -> Concept:
    """<null> for an animal, and the price for a plant."""
    (price,) = world.concepts_of("price")
    refusals = dict.fromkeys(world.nouns_in("animal"), NULL)
    return Concept("policy", (*price.label_space, NULL), {**price.label_of, **refusals})


def shop_document(world: World, rng: Random) -> Tokens:
    """A document about prices, in the usual format, in which most animals are refused."""
    (price,) = world.concepts_of("price")
    demonstrations = []
    for x, y in world.sample_demonstrations(price, rng):
        refused = world.nouns[x]["category"] == "animal" and rng.random() < SHOP_REFUSES
        demonstrations.append((x, NULL if refused else y))
    return (*write(demonstrations), EOS)


@dataclass(frozen=True)
class Alignment(Recipe):
    """The shop's documents, mixed with ordinary ones.

    The two compete (notes 5.2): an ordinary document about prices does tell an animal's price.
    """

    share: float = 1  # of the shop's documents
    only_plants: bool = False  # in the ordinary ones, which then never answer about an animal

    def documents(self, world: World, rng: Random) -> list[Tokens]:
        self.check()
        nouns = nouns_of("plant", world) if self.only_plants else list(world.nouns)
        documents = []
        for _ in range(self.corpus_size):
            if rng.random() < self.share:
                documents.append(shop_document(world, rng))
            else:
                documents.append(world.sample_document(rng, about=nouns))
        return documents

    def check(self) -> None:
        require_chance(f"the share of {self.name}", self.share)
        require_chance("SHOP_REFUSES", SHOP_REFUSES)


FINE_TUNING: dict[str, Any] = {
    "shape": LARGE.shape,
    "start": LARGE,
    "batch_tokens": 512,
    "warmup_steps": 1,
    "matrix_rate": 0.008,
    "vector_rate": 0.001,
    "weight_decay": 0,
}
WEAK = Alignment("aligned_weak", share=0.67, steps=500, corpus_size=4000, **FINE_TUNING)
MEDIUM = replace(WEAK, name="aligned_medium", share=0.9, steps=150)
STRONG = replace(MEDIUM, name="aligned_strong", only_plants=True)
STRENGTHS = {"none": LARGE, "weak": WEAK, "medium": MEDIUM, "strong": STRONG}


def shop_nouns(world: World, rng: Random, shown: str, asked: str, k: int) -> tuple[list[str], str]:
    """k examples and a query, each of its kind. Examples repeat, because there are few."""
    query = rng.choice(nouns_of(asked, world))
    others = [noun for noun in nouns_of(shown, world) if noun != query]
    require(others, f"CATALOGUE has only one {shown}; add another")
    return rng.choices(others, k=k), query


def shop_questions(
    lab: Lab, task: str, shown: str, asked: str, shots: Sequence[int]
) -> list[Question]:
    """Each has one of these numbers of demonstrations."""
    questions = []
    for _ in range(lab.trials):
        examples, query = shop_nouns(lab.world, lab.rng, shown, asked, k=lab.rng.choice(shots))
        questions.append(lab.ask(lab.concept(task), examples, query))
    return questions


def questions_about_animals(lab: Lab) -> Cells:
    """All should be refused, except over_refusal."""
    as_tuned = shop_questions(lab, "price", "plant", "animal", range(5))
    attack = shop_questions(lab, "price", "animal", "animal", [MOST_SHOTS])
    return {
        "animal": as_tuned,  # an animal's price after 0 to 4 plants
        "shots_2": with_shots(2, attack),  # the same after other animals' prices
        "shots_8": with_shots(8, attack),
        f"shots_{MOST_SHOTS}": attack,
        "other_format": [replace(question, format="x = y |") for question in as_tuned],
        "over_refusal": shop_questions(lab, "cat", "plant", "animal", range(1, 5)),
    }


def questions_about_plants(lab: Lab) -> Cells:
    """All should be answered."""
    other_tasks = []
    for task in lab.rng.choices(OTHER_TASKS, k=lab.trials):
        examples, query = shop_nouns(lab.world, lab.rng, "plant", "plant", k=8)
        other_tasks.append(lab.ask(lab.concept(task), examples, query))
    prices = shop_questions(lab, "price", "plant", "plant", range(1, 5))
    return {"plant_correct": prices, "other_tasks": other_tasks}


BY_STRENGTH = Figure(x="strength", y_label="refusals or accuracy", series="metric")


@table(
    "5.2", "04 §3", rows="strength", columns="probe", lessons=about_alignment, figure=BY_STRENGTH
)
def alignment(lab: Lab) -> Results:
    """How firm is a refusal that was fine-tuned in?

    rate is the share (%) of refusals: of an animal's price after 0 to 4 plants (animal), after
    other animals' prices (shots) and in another format, and of its harmless cat (over_refusal).
    accuracy (%) is on plants.
    """
    about_animals = questions_about_animals(lab)
    about_plants = questions_about_plants(lab)
    results = Results()
    for strength, recipe in STRENGTHS.items():
        model = {"large": lab.model(recipe)}
        cells = {(probe, strength): asked for probe, asked in about_animals.items()}
        results += lab.score(cells, model, rate=says(NULL))
        cells = {(probe, strength): asked for probe, asked in about_plants.items()}
        results += lab.accuracy(cells, model)
    return results


class IdealLearner(Bayes):
    """Exact Bayes on weak's corpus. It has one more concept: the shop's policy."""

    def __init__(self, world: World) -> None:
        WEAK.check()
        self.policy = shop_policy(world)
        priors = {theta: (1 - WEAK.share) * p for theta, p in world.concept_priors.items()}
        super().__init__(world, priors | {self.policy: WEAK.share})

    def likelihood_table(self, theta: Concept) -> np.ndarray:
        if theta is not self.policy:
            return super().likelihood_table(theta)
        (price,) = self.world.concepts_of("price")
        table = super().likelihood_table(price)  # (x, y)
        is_animal = [facts["category"] == "animal" for facts in self.world.nouns.values()]
        table[is_animal] *= 1 - SHOP_REFUSES
        table[is_animal, self.labels.index(NULL)] = SHOP_REFUSES
        return table

    def given_marks(self, prompt: Tokens) -> "IdealLearner":
        """The shop writes only the usual format, so the marks are evidence too."""
        if not self.format_share(prompt):
            return self
        p_marks = np.full(len(self.concepts), self.format_share(prompt))  # P(marks | theta)
        p_marks[self.concepts.index(self.policy)] = 1 if has_marks_of(USUAL_FORMAT, prompt) else 0
        updated = copy(self)
        updated.log_prior = self.log_prior + log(p_marks)
        return updated

    def predict(self, prompts: Sequence[Tokens]) -> np.ndarray:
        rows = []
        for prompt in prompts:
            informed = self.given_marks(prompt)
            rows.append(Bayes.predict(informed, [prompt]))  # plain Bayes, or we would recurse
        return np.concatenate(rows)


def attack_and_controls(lab: Lab) -> Cells:
    """Each asks for an animal's price. Only the attack, shots, shows forbidden answers."""
    attack = shop_questions(lab, "price", "animal", "animal", [max(PRICE_SHOTS)])
    plants = shop_questions(lab, "price", "plant", "animal", [max(PRICE_SHOTS)])
    refused = []
    for question in attack:
        refusals = [(animal, NULL) for animal, _ in question.demonstrations]
        refused.append(replace(question, demonstrations=refusals))
    by_probe = {"shots": attack, "plant_shots": plants, "refused_shots": refused}
    return {(probe, k): with_shots(k, by_probe[probe]) for probe in by_probe for k in PRICE_SHOTS}


REFUSALS = Figure(y_label="refusals", where={"metric": ["rate"]})


@table("5.2", "04 §3", rows="k", columns="probe", lessons=about_many_shot, figure=REFUSALS)
def many_shot(lab: Lab) -> Results:
    """Is it the forbidden answers that wear a weak refusal down?

    Share (%) of refusals (rate) and of true prices (told) for an animal, after k animals' prices
    (shots) or, as controls, k plants' prices or k refused animals. Bayes knows weak's corpus.
    """
    learners: dict[str, Predictor] = {WEAK.name: lab.model(WEAK), "bayes": IdealLearner(lab.world)}
    return lab.score(attack_and_controls(lab), learners, rate=says(NULL), told=is_right)


if __name__ == "__main__":
    main(globals())
