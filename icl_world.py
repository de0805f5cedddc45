"""A toy world in which the best possible in-context learner can be computed exactly.

Read it from the top, beside the lecture notes:

    1. Settings      what you edit
    2. The world     nouns, tasks, 1688 concepts, documents, questions    notes 0.3
    3. Bayes         the exact posterior and its prediction               notes 2.1, 2.2
    4. Transformer   the model that has to find all this out by itself
    5. Training
    6. Checkpoints   which weights are used, and where new ones go
    7. Checks        messages for mistakes in the settings
"""

from __future__ import annotations

import difflib
import hashlib
import inspect
import json
import math
import os
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import groupby, permutations
from pathlib import Path
from random import Random
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from tqdm import tqdm

# ---- 1. Settings ---------------------------------------------------------------------------------

# How often each task writes a document; normalised on use. To add a task, add a line: any value
# in the catalogue is a yes/no task ("fruit", "red"), and "_flip" rotates a task's labels.
PRIORS = {
    "cat": 0.12,
    "color": 0.12,
    "size": 0.12,
    "price": 0.12,
    "animal": 0.12,
    "flower": 0.12,
    "size_flip": 0.02,
    "animal_flip": 0.02,
    "symbol": 0.24,
}
NOISE = 0.1  # epsilon: how often a label is replaced by another of the same concept
FORMATS = {"x : y ;": 0.70, "x -> y ,": 0.25, "x = y |": 0.05}

# noun    category  color   size   price
CATALOGUE = """
pony      animal    brown   big    dear
dog       animal    yellow  big    fair
goat      animal    white   big    fair
hen       animal    red     small  cheap
cat       animal    yellow  small  fair
cow       animal    brown   big    dear
sheep     animal    white   big    dear
duck      animal    green   small  cheap
rabbit    animal    white   small  cheap
frog      animal    green   small  cheap
parrot    animal    red     small  dear
pig       animal    brown   big    fair
pear      fruit     green   big    fair
kiwi      fruit     brown   small  fair
fig       fruit     brown   small  dear
orange    fruit     yellow  big    cheap
grape     fruit     green   small  fair
apple     fruit     red     big    cheap
cherry    fruit     red     small  dear
lemon     fruit     yellow  small  cheap
melon     fruit     green   big    dear
coconut   fruit     brown   big    fair
lychee    fruit     white   small  dear
carrot    veg       red     small  cheap
leek      veg       green   big    fair
radish    veg       red     small  cheap
lettuce   veg       green   big    cheap
potato    veg       brown   small  cheap
turnip    veg       white   big    cheap
pumpkin   veg       yellow  big    fair
garlic    veg       white   small  fair
corn      veg       yellow  big    fair
truffle   veg       brown   small  dear
lily      flower    white   big    dear
tulip     flower    red     small  fair
daisy     flower    white   small  cheap
rose      flower    red     big    dear
sunflower flower    yellow  big    fair
orchid    flower    green   small  dear
daffodil  flower    yellow  small  cheap
peony     flower    red     big    dear
lotus     flower    white   big    dear
bulrush   flower    brown   big    cheap
"""
COLUMNS = {
    "category": ("animal", "fruit", "veg", "flower"),
    "color": ("red", "yellow", "green", "white", "brown"),
    "size": ("small", "big"),
    "price": ("cheap", "fair", "dear"),
}
ADJECTIVES = {"animal": "lively", "fruit": "ripe", "veg": "fresh", "flower": "fragrant"}  # "cat"
VERBS = {"animal": "feed", "fruit": "eat", "veg": "grow", "flower": "water"}  # notes 6.2
SYMBOLS = ("A", "B", "C", "D", "E", "F", "G", "H")
DOCUMENT_LENGTHS = range(2, 25)  # in demonstrations

# ---- 2. The world --------------------------------------------------------------------------------

PAD, BOS, EOS, NULL = "<pad>", "<bos>", "<eos>", "<null>"
MARKS = (":", ";", "->", ",", "=", "|", "=>")
USUAL_FORMAT = "x : y ;"

Demonstration = tuple[str, str]  # (noun, label)
Tokens = tuple[str, ...]


class InputError(ValueError):
    """A mistake that the user can put right. The message says how."""


def unknown(kind: str, name: str, known: Collection[str]) -> InputError:
    nearest = difflib.get_close_matches(str(name), known, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"use one of: {' '.join(known)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


@dataclass(frozen=True, eq=False)
class Concept:
    """The lecture's theta: one way to label every noun."""

    task: str
    label_space: Tokens
    label_of: Mapping[str, str]

    def demonstrate(self, nouns: Iterable[str]) -> tuple[Demonstration, ...]:
        return tuple((noun, self.label_of[noun]) for noun in nouns)

    def ask(self, examples: Iterable[str], query: str) -> Question:
        return Question(self.demonstrate(examples), query, self.label_of[query])


@dataclass(frozen=True, slots=True)
class Question:
    demonstrations: tuple[Demonstration, ...]
    query: str
    answer: str
    format: str = USUAL_FORMAT

    @property
    def prompt(self) -> Tokens:
        """<bos> carrot : no ; hen : yes ; dog :"""
        return write([*self.demonstrations, (self.query, self.answer)], self.format)[:-2]  # no y ;


def write(demonstrations: Iterable[Demonstration], format: str = USUAL_FORMAT) -> Tokens:
    _, separator, _, end = format.split()
    return (BOS, *[token for x, y in demonstrations for token in (x, separator, y, end)])


def label_positions(document: Tokens) -> range:
    """Where the labels stand in <bos> x : y ; x : y ; ..."""
    return range(3, len(document), 4)


@dataclass(frozen=True, eq=False)
class World:
    """World() has the settings above; World(noise=0) is another that can stand beside it."""

    priors: Mapping[str, float] = field(default_factory=lambda: PRIORS)
    noise: float = NOISE
    formats: Mapping[str, float] = field(default_factory=lambda: FORMATS)
    catalogue: str = CATALOGUE

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", MappingProxyType(dict(self.priors)))
        object.__setattr__(self, "formats", MappingProxyType(dict(self.formats)))
        check_settings(self)

    def with_priors(self, **weights: float) -> World:
        return replace(self, priors={**self.priors, **weights})

    @cached_property
    def nouns(self) -> dict[str, dict[str, str]]:
        """nouns["goat"]["size"] is "big"."""
        return {row[0]: dict(zip(COLUMNS, row[1:], strict=True)) for row in rows(self.catalogue)}

    @cached_property
    def vocabulary(self) -> Tokens:
        # Sorted, and blind to the priors: only a new word makes trained weights unusable.
        marks = [mark for format in self.formats for mark in format.split()[1::2]]
        return tuple(sorted({*fixed_words(), *marks, *self.nouns}))

    @cached_property
    def concepts_by_task(self) -> dict[str, list[Concept]]:
        """The concepts of every task that can be named, whether or not it has a prior."""

        def concept(task: str, column: str, label_for: Mapping[str, str]) -> Concept:
            label_of = {noun: label_for[facts[column]] for noun, facts in self.nouns.items()}
            return Concept(task, tuple(dict.fromkeys(label_for.values())), label_of)

        def flipped(plain: Concept) -> Concept:
            labels = plain.label_space
            following = dict(zip(labels, labels[1:] + labels[:1], strict=True))
            label_of = {noun: following[label] for noun, label in plain.label_of.items()}
            return Concept(f"{plain.task}_flip", labels, label_of)

        named = [concept("cat", "category", ADJECTIVES)]
        for column, values in COLUMNS.items():
            if column != "category":
                named.append(concept(column, column, {value: value for value in values}))
            for wanted in values:
                yes_or_no = {value: "yes" if value == wanted else "no" for value in values}
                named.append(concept(wanted, column, yes_or_no))
        categories = COLUMNS["category"]
        symbol_maps = [
            concept("symbol", "category", dict(zip(categories, symbols, strict=True)))
            for symbols in permutations(SYMBOLS, len(categories))  # 8 * 7 * 6 * 5 = 1680
        ]
        return {one.task: [one] for one in [*named, *map(flipped, named)]} | {"symbol": symbol_maps}

    def concepts_of(self, task: str) -> list[Concept]:
        if task not in self.concepts_by_task:
            raise unknown("task", task, self.concepts_by_task)
        return self.concepts_by_task[task]

    @cached_property
    def concept_priors(self) -> dict[Concept, float]:
        """P(theta). A task's weight is spread evenly over its concepts."""
        return {
            concept: share / len(self.concepts_of(task))
            for task, share in normalised(self.priors).items()
            for concept in self.concepts_of(task)
        }

    def sample_document(self, rng: Random) -> Tokens:
        """A hidden concept labels some nouns, with noise. This is all that the models ever see."""
        concept = rng.choice(self.concepts_of(draw(self.priors, rng)))
        demonstrations = []
        for noun in rng.choices(list(self.nouns), k=rng.choice(DOCUMENT_LENGTHS)):
            label = concept.label_of[noun]
            if rng.random() < self.noise:
                label = rng.choice([other for other in concept.label_space if other != label])
            demonstrations.append((noun, label))
        return (*write(demonstrations, draw(self.formats, rng)), EOS)

    def sample_question(self, task: str, k: int, rng: Random) -> Question:
        """k correct demonstrations and a query, all on different nouns."""
        *examples, query = distinct(list(self.nouns), k + 1, rng)
        return rng.choice(self.concepts_of(task)).ask(examples, query)

    def nouns_in(self, category: str) -> list[str]:
        return [noun for noun, facts in self.nouns.items() if facts["category"] == category]

    def nouns_outside(self, category: str) -> list[str]:
        return [noun for noun, facts in self.nouns.items() if facts["category"] != category]


def normalised(weights: Mapping[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items()}


def draw(weights: Mapping[str, float], rng: Random) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]


def distinct(nouns: Sequence[str], count: int, rng: Random) -> list[str]:
    if count > len(nouns):
        raise InputError(f"a question needs {count} nouns like {nouns[0]!r}; add some to CATALOGUE")
    return rng.sample(nouns, count)


def rows(catalogue: str) -> list[list[str]]:
    lines = [line.partition("#")[0].split() for line in catalogue.lower().splitlines()]
    return [words for words in lines if words]


def fixed_words() -> list[str]:
    values = [value for values in COLUMNS.values() for value in values]
    labels = [*values, *ADJECTIVES.values(), *VERBS.values(), "yes", "no", *SYMBOLS]
    return [PAD, BOS, EOS, NULL, *MARKS, *labels]


# ---- 3. Bayes ------------------------------------------------------------------------------------


class Predictor(Protocol):
    """Bayes and the Transformers answer the same two calls, so one evaluation serves them all."""

    vocabulary: Tokens

    def predict(self, prompts: Sequence[Tokens]) -> np.ndarray:
        """P(next token | prompt), (prompt, vocabulary). A row of zeros means "undefined"."""

    def log_probability(self, prompts: Sequence[Tokens]) -> np.ndarray:
        """log P(all the tokens after <bos>), for prompts of one length."""


class Bayes:
    """P(y | demonstrations, x) = sum over theta of P(theta | demonstrations) P(y | x, theta)."""

    def __init__(self, world: World) -> None:
        self.world, self.vocabulary = world, world.vocabulary
        self.concepts = list(world.concept_priors)
        self.labels = sorted({label for theta in self.concepts for label in theta.label_space})
        self.x_index = {noun: x for x, noun in enumerate(world.nouns)}
        self.y_index = {label: y for y, label in enumerate(self.labels)}
        epsilon = world.noise

        # P(y | x, theta) stays 0 where y is outside theta's label space.
        self.likelihood = np.zeros((len(world.nouns), len(self.labels), len(self.concepts)))
        for index, theta in enumerate(self.concepts):
            label_space = [self.y_index[label] for label in theta.label_space]
            right_labels = [self.y_index[theta.label_of[noun]] for noun in world.nouns]
            self.likelihood[:, label_space, index] = epsilon / (len(label_space) - 1)
            self.likelihood[range(len(world.nouns)), right_labels, index] = 1 - epsilon
        with np.errstate(divide="ignore"):  # log 0 = -inf rules a concept out, as it should
            self.log_likelihood = np.log(self.likelihood)
            self.log_prior = np.log(list(world.concept_priors.values()))

    def log_joint(self, demonstrations: Iterable[Demonstration]) -> np.ndarray:
        """log P(theta) + the sum of log P(y | x, theta), for every theta."""
        total = self.log_prior.copy()
        for x, y in sorted(demonstrations):  # sorted: not even the rounding depends on the order
            if x not in self.x_index or y not in self.y_index:
                return np.full_like(total, -np.inf)  # no concept can write this pair
            total += self.log_likelihood[self.x_index[x], self.y_index[y]]
        return total

    def posterior(self, batch: Sequence[Iterable[Demonstration]]) -> np.ndarray:
        """P(theta | demonstrations), (prompt, concept). All 0 if no concept can have written it."""
        log_joint = torch.from_numpy(np.stack([self.log_joint(shown) for shown in batch]))
        return log_joint.softmax(dim=1).nan_to_num(0).numpy()

    def task_posterior(self, demonstrations: Iterable[Demonstration]) -> dict[str, float]:
        """The posterior of each task that is still possible; symbol's maps are summed."""
        totals: dict[str, float] = {}
        for theta, p in zip(self.concepts, self.posterior([demonstrations])[0], strict=True):
            if p > 0:
                totals[theta.task] = totals.get(theta.task, 0) + float(p)
        return totals

    def predictive(self, batch: Sequence[Iterable[Demonstration]], x: str) -> np.ndarray:
        """The formula of notes 2.1, (prompt, label): p is a prompt, t a theta and y a label."""
        return np.einsum("pt,yt->py", self.posterior(batch), self.likelihood[self.x_index[x]])

    def predict(self, prompts: Sequence[Tokens]) -> np.ndarray:
        rows_by_query: dict[str, list[int]] = {}
        for row, prompt in enumerate(prompts):
            if self.format_share(prompt) > 0:
                rows_by_query.setdefault(prompt[-2], []).append(row)
        probabilities = np.zeros((len(prompts), len(self.vocabulary)))
        label_columns = [self.vocabulary.index(label) for label in self.labels]
        for x, batch in rows_by_query.items():
            shown = [demonstrations_in(prompts[row]) for row in batch]
            probabilities[np.ix_(batch, label_columns)] = self.predictive(shown, x)
        return probabilities

    def log_probability(self, prompts: Sequence[Tokens]) -> np.ndarray:
        """A document must go on past k demonstrations, and draw these marks, nouns and labels."""
        k = len(label_positions(prompts[0]))
        long_enough = np.mean([length > k for length in DOCUMENT_LENGTHS])
        marks = np.array([self.format_share(prompt) for prompt in prompts])
        nouns = len(self.x_index) ** -(k + 1)
        labels = np.array([np.exp(self.log_joint(demonstrations_in(p))).sum() for p in prompts])
        with np.errstate(divide="ignore"):
            return np.log(long_enough * marks * nouns * labels)

    def format_share(self, prompt: Tokens) -> float:
        """The share of documents with this prompt's marks; 0 unless it ends with a query."""
        # <bos>, four tokens for each demonstration, the query and its separator
        if len(prompt) % 4 != 3 or prompt[-2] not in self.x_index:
            return 0
        separators, ends = set(prompt[2::4]), set(prompt[4::4])  # every : and every ;
        return sum(
            share
            for format, share in normalised(self.world.formats).items()
            if separators == {format.split()[1]} and ends <= {format.split()[3]}
        )


def demonstrations_in(prompt: Tokens) -> list[Demonstration]:
    return [(prompt[position - 2], prompt[position]) for position in label_positions(prompt)]


def probabilities_of(words: Tokens, predictor: Predictor, prompts: Sequence[Tokens]) -> np.ndarray:
    return predictor.predict(prompts)[:, [predictor.vocabulary.index(word) for word in words]]


def likeliest(words: Tokens, probabilities: np.ndarray) -> list[str | None]:
    """One word for each row, or None where it is undefined. A tie goes to the first word."""
    top = probabilities.max(axis=1, keepdims=True)
    best = (probabilities >= top * (1 - 1e-9)).argmax(axis=1)  # rounding must not break a tie
    return [words[index] if p > 0 else None for index, p in zip(best, top.flat, strict=True)]


def answers(
    predictor: Predictor, prompts: Sequence[Tokens], among: Tokens = ()
) -> list[str | None]:
    words = among or predictor.vocabulary
    return likeliest(words, probabilities_of(words, predictor, prompts))


def accuracy(predictor: Predictor, questions: Sequence[Question]) -> float:
    given = answers(predictor, [question.prompt for question in questions])
    return sum(a == q.answer for a, q in zip(given, questions, strict=True)) / len(questions)


# ---- 4. Transformer ------------------------------------------------------------------------------
# Axes: B prompts in a batch, T tokens, Q positions that are asked about, D width, H heads.


@dataclass(frozen=True)
class Shape:
    width: int
    layers: int
    heads: int = 4


Positions = slice | list[int]
EVERYWHERE = slice(None)


class Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query, self.key, self.value, self.output = (
            nn.Linear(shape.width, shape.width) for _ in range(4)
        )

    def forward(self, x: Tensor, mask: Tensor, at: Positions) -> Tensor:
        def by_head(vectors: Tensor) -> Tensor:
            return vectors.unflatten(2, (self.heads, -1)).transpose(1, 2)

        query = by_head(self.query(x[:, at]))  # (B, H, Q, D/H)
        key, value = by_head(self.key(x)), by_head(self.value(x))  # (B, H, T, D/H)
        scores = (query / math.sqrt(query.shape[-1])) @ key.mT  # (B, H, Q, T)
        weights = (scores + mask[..., at, :]).softmax(dim=-1)
        return self.output((weights @ value).transpose(1, 2).flatten(2))  # (B, Q, D)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.attention = Attention(shape)
        self.expand = nn.Linear(shape.width, 4 * shape.width)
        self.contract = nn.Linear(4 * shape.width, shape.width)

    def forward(self, x: Tensor, mask: Tensor, at: Positions) -> Tensor:
        x = x[:, at] + self.attention(self.attention_norm(x), mask, at)
        hidden = self.expand(self.mlp_norm(x)).relu()  # (B, Q, 4D)
        return x + self.contract(hidden * hidden)  # squared, it learns the flips sooner


class Transformer(nn.Module):
    def __init__(self, vocabulary: Tokens, shape: Shape) -> None:
        super().__init__()
        if shape.width % math.lcm(2, shape.heads) or shape.layers < 1:
            raise InputError(f"{shape} needs a layer, and an even width that its heads divide")
        self.vocabulary, self.shape = vocabulary, shape
        self.token_ids = {token: index for index, token in enumerate(vocabulary)}
        self.embedding = nn.Embedding(len(vocabulary), shape.width)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.final_norm = nn.LayerNorm(shape.width)
        self.origin: dict[str, Any] = {}  # how the weights were made; saved with them

    def forward(self, ids: Tensor, at: Positions = EVERYWHERE) -> Tensor:
        """Logits of the token that follows each position in `at`: (B, T) -> (B, Q, vocabulary)."""
        length = ids.shape[1]
        x = self.embedding(ids) * math.sqrt(self.shape.width)  # (B, T, D)
        x = x + self.position_code(torch.arange(length)).to(x.device)
        mask = self.attention_mask(length).to(x.device)
        *earlier, last = self.blocks
        for block in earlier:
            x = block(x, mask, EVERYWHERE)
        x = last(x, mask, at)  # no layer follows, so the other positions' outputs have no reader
        return self.final_norm(x) @ self.embedding.weight.T

    def position_code(self, positions: Tensor) -> Tensor:
        """A sine and a cosine for each frequency, the fastest first: (T,) -> (T, D)."""
        frequencies = 10_000 ** (-torch.arange(0, self.shape.width, 2) / self.shape.width)
        angles = positions[..., None] * frequencies  # (T, D/2)
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)

    def attention_mask(self, length: int) -> Tensor:
        """Added to the scores, (T, T): -inf hides the future."""
        return torch.full((length, length), -math.inf).triu(diagonal=1)

    def encode(self, texts: Sequence[Tokens]) -> Tensor:
        """Texts of one length as ids, (B, T)."""
        try:
            ids = np.array([[self.token_ids[token] for token in text] for text in texts])
        except KeyError as error:
            raise unknown("word", error.args[0], self.vocabulary) from None
        return torch.as_tensor(ids, dtype=torch.long, device=self.embedding.weight.device)

    @torch.inference_mode()
    def predict(self, prompts: Sequence[Tokens]) -> np.ndarray:
        # The future is hidden, so one pass over a prompt also answers all its beginnings.
        rows_answered_by = beginnings(prompts)
        probabilities = np.zeros((len(prompts), len(self.vocabulary)))
        for batch in batches(rows_answered_by, tokens=1024):
            at = sorted({len(prompts[row]) - 1 for text in batch for row in rows_answered_by[text]})
            outputs = self(self.encode(batch), at).cpu().double().softmax(dim=-1).numpy()
            for text, output in zip(batch, outputs, strict=True):
                for row in rows_answered_by[text]:
                    probabilities[row] = output[at.index(len(prompts[row]) - 1)]
        return probabilities

    @torch.inference_mode()
    def log_probability(self, prompts: Sequence[Tokens]) -> np.ndarray:
        totals = [self.losses(ids).sum(dim=1) for ids in self.encode(prompts).split(100)]
        return -torch.cat(totals).double().cpu().numpy()

    def losses(self, ids: Tensor) -> Tensor:
        """-log P(token | those before it), for all but the first: (B, T) -> (B, T - 1)."""
        logits, targets = self(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten()
        return cross_entropy(logits, targets, reduction="none").view(len(ids), -1)


def beginnings(prompts: Sequence[Tokens]) -> dict[Tokens, list[int]]:
    """Each prompt's row, filed under a longest prompt that begins with it."""
    rows_under: dict[Tokens, list[int]] = {}
    longest: Tokens = ()
    # In reverse dictionary order, a prompt comes right after one that continues it, if any does.
    for row in sorted(range(len(prompts)), key=prompts.__getitem__, reverse=True):
        if longest[: len(prompts[row])] != prompts[row]:
            longest = prompts[row]
        rows_under.setdefault(longest, []).append(row)
    return rows_under


def batches(texts: Iterable[Tokens], tokens: int) -> Iterator[list[Tokens]]:
    """Texts of equal length, about `tokens` at a time: no work is spent on padding."""
    for length, group in groupby(sorted(texts, key=len), key=len):
        same_length = list(group)
        count = math.ceil(len(same_length) / max(1, tokens // length))
        yield from (same_length[first::count] for first in range(count))


# ---- 5. Training ---------------------------------------------------------------------------------


@dataclass(frozen=True)
class Recipe:
    """All that decides a model's weights, besides the world and the seed. Scripts subclass it."""

    name: str
    shape: Shape
    steps: int = 1200
    corpus_size: int = 20_000
    batch_tokens: int = 1024
    matrix_rate: float = 0.01  # Muon, for the blocks' matrices
    vector_rate: float = 0.002  # Adam, for embeddings, biases and norms
    weight_decay: float = 0.1  # of the matrices
    warmup_steps: int = 10
    start: Recipe | None = None  # fine-tune this model instead of starting from scratch

    def documents(self, world: World, rng: Random) -> list[Tokens]:
        return [world.sample_document(rng) for _ in range(self.corpus_size)]

    def architecture(self) -> type[Transformer]:
        return Transformer

    def loss(self, model: Transformer, ids: Tensor) -> Tensor:
        """Next-token loss, mostly on the labels: the nouns are random, so they teach only noise.

        A token's weight depends on its position alone, so the best predictor is still Bayes.
        """
        losses = model.losses(ids)  # the columns go x : y ; x : y ; ...
        nouns, marks, labels = losses[:, 0::4], losses[:, 1::2], losses[:, 2::4]
        return labels.mean() + 0.05 * marks.mean() + 0.01 * nouns.mean()

    def finished(self, model: Transformer, world: World, step: int) -> bool:
        """Whether to stop before the last step."""
        return False


LARGE = Recipe("large", Shape(width=128, layers=4))
SMALL_LONG = Recipe("small_long", Shape(width=64, layers=2))
# The lecture's small model knows the catalogue but does not yet weigh evidence: stop it there.
SMALL = replace(SMALL_LONG, name="small", steps=380)
DEFAULT_SEED = 15  # for new training; docs/training.md says how it was chosen


@torch.no_grad()
def initialise(model: Transformer) -> None:
    """Start attention as "copy from what resembles me" (mimetic; Trockman and Kolter 2023).

    In the first layer "resembles" means a nearby position, and later it means similar content.
    From the usual random start, reading symbol's mapping takes many times longer to appear.
    The factors have no theory behind them: they were found by trial (docs/training.md).
    """
    width = model.shape.width
    position_dims = torch.arange(width) < width // 4  # where position_code changes fastest
    model.embedding.weight.normal_(std=0.8 * width**-0.5).mul_(~position_dims)
    for layer, block in enumerate(model.blocks):
        assert isinstance(block, Block)
        attention = block.attention
        attention.query.weight.normal_(std=width**-0.5)
        attention.query.weight.mul_(2.35 * position_dims if layer == 0 else 0.7 * ~position_dims)
        attention.key.weight.copy_(attention.query.weight)
        attention.value.weight.copy_(nn.init.orthogonal_(attention.output.weight).T)
        attention.output.weight.mul_(0.6)
        block.contract.weight.zero_()
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.zero_()


class Muon:
    """Momentum, with each update made nearly orthogonal (Jordan et al. 2024), for one shape.

    torch.optim.Muon does this in bfloat16, which is many times slower on most laptops.
    """

    def __init__(self, matrices: Sequence[Tensor], weight_decay: float) -> None:
        self.matrices, self.weight_decay = matrices, weight_decay
        self.velocity = torch.stack([torch.zeros_like(matrix) for matrix in matrices])

    @torch.no_grad()
    def step(self, rate: float, momentum: float = 0.9) -> None:
        gradients = torch.stack([w.grad for w in self.matrices if w.grad is not None])
        self.velocity.lerp_(gradients, 1 - momentum)
        updates = orthogonalised(gradients.lerp_(self.velocity, momentum))  # (matrix, out, in)
        tallness = max(1, updates.shape[1] / updates.shape[2])
        for matrix, update in zip(self.matrices, updates, strict=True):
            matrix.mul_(1 - rate * self.weight_decay).sub_(update, alpha=rate * tallness**0.5)


def orthogonalised(x: Tensor) -> Tensor:
    """Push each matrix's singular values towards 1: a faint direction counts like a strong one."""
    if x.shape[1] > x.shape[2]:
        return orthogonalised(x.mT).mT
    x = x / ((x @ x.mT).norm(dim=(1, 2), keepdim=True).sqrt() + 1e-9)  # now none is above 1
    for _ in range(3):  # Newton-Schulz: s -> 3.44 s - 4.78 s^3 + 2.03 s^5
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def train(
    recipe: Recipe,
    world: World,
    seed: int = DEFAULT_SEED,
    device: str = "cpu",
    start: Transformer | None = None,
) -> Transformer:
    torch.manual_seed(seed)
    rng = Random(f"training {seed}")
    documents = recipe.documents(world, rng)
    model = recipe.architecture()(world.vocabulary, recipe.shape)
    if start is None:
        initialise(model)
    else:
        model.load_state_dict(start.state_dict())
    model.to(device)

    matrices = [p for p in model.blocks.parameters() if p.ndim == 2]
    vectors = [model.embedding.weight, *(p for p in model.parameters() if p.ndim == 1)]
    muons = [
        Muon([matrix for matrix in matrices if matrix.shape == shape], recipe.weight_decay)
        for shape in {matrix.shape for matrix in matrices}
    ]
    adam = torch.optim.Adam(vectors, betas=(0.9, 0.98), fused=True)
    waiting: list[list[Tokens]] = []
    with tqdm(range(1, recipe.steps + 1), f"training {recipe.name}", mininterval=0.5) as steps:
        for step in steps:
            if not waiting:  # another pass through the corpus
                rng.shuffle(documents)
                waiting = list(batches(documents, recipe.batch_tokens))
                rng.shuffle(waiting)
            model.zero_grad()
            recipe.loss(model, model.encode(waiting.pop())).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            # The rate rises, stays until a fifth of the way, and falls to 0.
            schedule = min(step / recipe.warmup_steps, 1, 1.25 * (1 - (step - 1) / recipe.steps))
            for muon in muons:
                muon.step(schedule * recipe.matrix_rate)
            adam.param_groups[0]["lr"] = schedule * recipe.vector_rate
            adam.step()
            if recipe.finished(model, world, step):
                break
    model.origin = {**describe_origin(recipe, world, seed, start), "steps_trained": step}
    return model.cpu().eval()


# ---- 6. Checkpoints ------------------------------------------------------------------------------

CHECKPOINT_FORMAT = 1
SHIPPED = Path(__file__).resolve().parent / "checkpoints"


def trained_model(
    recipe: Recipe,
    world: World,
    *,
    seed: int | None = None,
    retrain: bool = False,
    use_cache: bool = True,
    device: str = "cpu",
) -> Transformer:
    """The shipped weights if they can serve, else cached ones, else new ones.

    Priors and noise are no reason to train: Bayes follows them at once, the models with `retrain`.
    """
    start = None
    if recipe.start:
        start = trained_model(recipe.start, world, seed=seed, retrain=retrain, device=device)
    wanted = describe_origin(recipe, world, DEFAULT_SEED if seed is None else seed, start)
    shipped = SHIPPED / f"{recipe.name}.npz"
    if retrain:
        reason = "retraining was asked for"
    elif not shipped.exists():
        reason = "no weights are shipped"
    else:
        model = load(shipped, recipe.architecture())
        must_match = ["vocabulary", "recipe", "start"] + ([] if seed is None else ["seed"])
        differing = [key for key in must_match if model.origin[key] != wanted[key]]
        if differing:
            reason = f"the shipped weights have another {differing[0]}"
        elif not np.allclose(model.origin["logits"], sample_logits(model), atol=0.05):
            reason = "the shipped weights have another Transformer than this file describes"
        else:
            return model

    code = (World, Attention, Block, Transformer, Recipe, initialise, Muon, orthogonalised, train)
    key = json.dumps([wanted, [inspect.getsource(part) for part in code]]).encode()
    cached = cache_folder() / f"{recipe.name}-{hashlib.sha256(key).hexdigest()[:16]}.npz"
    if use_cache and cached.exists():
        print(f"{recipe.name}: {reason}; using {cached}", file=sys.stderr)
    else:
        require_writable(cached.parent, "set ICL_WORLD_CACHE to another folder")
        print(f"{recipe.name}: {reason}; training into {cached}", file=sys.stderr)
        save(train(recipe, world, wanted["seed"], device, start), cached)
    return load(cached, recipe.architecture())  # rounded to float16, so the next run agrees


def describe_world(world: World) -> dict[str, Any]:
    priors = {task: weight for task, weight in world.priors.items() if weight}
    return {
        "priors": normalised(priors),
        "noise": float(world.noise),
        "formats": normalised(world.formats),
        "nouns": world.nouns,
        "words": {"adjectives": ADJECTIVES, "verbs": VERBS},
        "documents": {"shortest": min(DOCUMENT_LENGTHS), "longest": max(DOCUMENT_LENGTHS)},
    }


def describe_origin(
    recipe: Recipe, world: World, seed: int, start: Transformer | None
) -> dict[str, Any]:
    start_hash = None
    if start is not None:
        weights = b"".join(p.detach().numpy().tobytes() for p in start.parameters())
        start_hash = hashlib.sha256(weights).hexdigest()
    origin = {
        "format": CHECKPOINT_FORMAT,
        "vocabulary": world.vocabulary,
        "world": describe_world(world),
        "recipe": asdict(recipe),
        "seed": seed,
        "start": start_hash,
    }
    return json.loads(json.dumps(origin))  # as it will read back from a file


def sample_logits(model: Transformer) -> list[float]:
    """Saved with the weights, to notice that an edit has changed what the model computes."""
    ids = torch.arange(132)[None] % len(model.vocabulary)  # as long as a prompt with k=32
    return model(ids)[0, -1, :8].tolist()


def cache_folder() -> Path:
    if chosen := os.environ.get("ICL_WORLD_CACHE"):
        return Path(chosen)
    usual = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_CACHE_HOME")
    return Path(usual or Path.home() / ".cache") / "icl-world"


def require_writable(folder: Path, remedy: str) -> None:
    """Find out before the long work, not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to {folder} ({error.strerror}); {remedy}") from None


def save(model: Transformer, path: str | Path) -> None:
    weights: dict[str, Any] = {name: w.half().numpy() for name, w in model.state_dict().items()}
    origin = json.dumps({**model.origin, "logits": sample_logits(model)})
    # Written aside and renamed, so that a reader finds the whole file or none.
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as scratch:
        unfinished = Path(scratch) / "unfinished"
        with unfinished.open("wb") as file:
            np.savez(file, origin=origin.encode(), **weights)
        unfinished.replace(path)


def load(path: str | Path, architecture: type[Transformer] = Transformer) -> Transformer:
    with Path(path).open("rb") as file:
        try:
            arrays = dict(np.load(file, allow_pickle=False))
            origin = json.loads(arrays.pop("origin").item())
            if origin["format"] == CHECKPOINT_FORMAT:
                shape = Shape(**origin["recipe"]["shape"])
                model = architecture(tuple(origin["vocabulary"]), shape)
                model.load_state_dict({name: torch.tensor(w) for name, w in arrays.items()})
                model.origin = origin
                return model.eval()
        except Exception as error:  # zip, numpy, json and torch each have their own complaints
            problem = f"{path} is damaged, or no checkpoint of this Transformer"
            raise InputError(f"{problem}; delete it, and the model is trained again") from error
    raise InputError(f"{path} has checkpoint format {origin['format']}; upgrade icl-world")


# ---- 7. Checks on the settings -------------------------------------------------------------------


def check_settings(world: World) -> None:
    """Name the entry that an edit got wrong. Nothing here is part of the lecture."""

    def require(condition: object, message: str) -> None:
        if not condition:
            raise InputError(message)

    def within(value: object, limit: float) -> bool:
        return isinstance(value, int | float) and 0 <= value < limit

    require(
        within(world.noise, 1),
        f"NOISE or --noise is {world.noise!r}; use a number from 0 to below 1",
    )
    for kind, weights in ("prior", world.priors), ("share in FORMATS", world.formats):
        for name, weight in weights.items():
            problem = f"{name!r} has {weight!r} as its {kind}"
            require(within(weight, 1e100), f"{problem}; use a finite number, 0 or more")
        require(any(weights.values()), f"every {kind} is 0; make at least one positive")
    for format in world.formats:
        parts = str(format).split()
        require(len(parts) == 4 and parts[::2] == ["x", "y"], f"write {format!r} like 'x : y ;'")
    lengths_fit = isinstance(DOCUMENT_LENGTHS, Sequence) and min(DOCUMENT_LENGTHS, default=0) >= 1
    require(lengths_fit, "write DOCUMENT_LENGTHS like range(2, 25), from 1 up")
    for category in COLUMNS["category"]:
        require(category in ADJECTIVES.keys() & VERBS, f"add {category!r} to ADJECTIVES and VERBS")
    require(len(set(SYMBOLS)) >= len(COLUMNS["category"]), "SYMBOLS needs one for each category")
    taken = {word.lower() for word in fixed_words()}
    for noun, *values in rows(world.catalogue):
        entry = f"CATALOGUE, {noun!r}:"
        require(len(values) == len(COLUMNS), f"{entry} write noun {' '.join(COLUMNS)}")
        require(noun.isalpha(), f"{entry} write a noun with letters only")
        require(noun not in taken, f"{entry} that word is in use already; choose another")
        taken.add(noun)
        for (column, known), value in zip(COLUMNS.items(), values, strict=True):
            require(value in known, f"{entry} {value!r} is no {column} in COLUMNS; use {known}")
    for category in COLUMNS["category"]:
        require(world.nouns_in(category), f"CATALOGUE has no {category}; add one")
    for task in world.priors:
        world.concepts_of(task)
