"""A toy world in which the best possible in-context learner can be computed exactly.

Read it from the top, beside the lecture notes: 1 the settings that you edit, 2 the world (notes
0.3), 3 Bayes (notes 2.1), 4 the Transformer, 5 its training. The rest is only machinery.
"""

from __future__ import annotations

import ast
import difflib
import hashlib
import inspect
import json
import math
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, is_dataclass, replace
from enum import Enum
from functools import cache, cached_property, lru_cache
from itertools import groupby, permutations, product
from pathlib import Path
from random import Random
from threading import Lock
from types import MappingProxyType
from typing import Any, Protocol
from uuid import uuid4

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import trange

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
# A task of your own: a function from a noun's facts to its label. Give it a prior above, too.
RULES: dict[str, Callable[[Mapping[str, str]], str]] = {
    # "bargain": lambda noun: "yes" if noun["size"] == "big" and noun["price"] == "cheap" else "no",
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


@dataclass(frozen=True, eq=False)
class Concept:
    """The lecture's theta: one way to label every noun."""

    task: str
    label_space: Tokens
    label_of: Mapping[str, str] = field(repr=False)

    def demonstrate(self, nouns: Iterable[str], noise: float, rng: Random) -> list[Demonstration]:
        """With chance `noise`, a noun gets another label than its own."""
        pairs = []
        for x in nouns:
            y = self.label_of[x]
            if rng.random() < noise:
                y = rng.choice([other for other in self.label_space if other != y])
            pairs.append((x, y))
        return pairs

    def ask(self, examples: Iterable[str], query: str) -> Question:
        demonstrations = tuple((x, self.label_of[x]) for x in examples)
        return Question(demonstrations, query, self.label_of[query])

    def flipped(self) -> Concept:
        """Each label is replaced by the next one in the label space."""
        space = self.label_space
        next_label = dict(zip(space, space[1:] + space[:1], strict=True))
        label_of = {x: next_label[y] for x, y in self.label_of.items()}
        return Concept(f"{self.task}_flip", space, label_of)


@dataclass(frozen=True, slots=True)
class Question:
    demonstrations: Sequence[Demonstration]
    query: str
    answer: str
    format: str = USUAL_FORMAT

    @property
    def prompt(self) -> Tokens:
        """<bos> carrot : no ; hen : yes ; dog :"""
        text = write([*self.demonstrations, (self.query, self.answer)], self.format)
        return text[:-2]  # without the answer and its end mark


def write(demonstrations: Iterable[Demonstration], format: str = USUAL_FORMAT) -> Tokens:
    separator, end = marks_of(format)
    text = [BOS]
    for x, y in demonstrations:
        text += (x, separator, y, end)
    return tuple(text)


def marks_of(format: str) -> tuple[str, str]:
    _, separator, _, end = format.split()  # x : y ;
    return separator, end


def has_marks_of(format: str, prompt: Tokens) -> bool:
    separator, end = marks_of(format)
    return set(prompt[2::4]) == {separator} and set(prompt[4::4]) <= {end}  # <bos> x : y ; x :


def demonstrations_in(text: Tokens) -> list[Demonstration]:
    return list(zip(text[1::4], text[3::4], strict=False))  # <bos> x : y ; x : y ; ...


@dataclass(frozen=True, eq=False)
class World:
    """World() has the settings above; World(noise=0) is another that can stand beside it."""

    # Each lambda reads its setting when a world is made, so an edit in a notebook counts too.
    priors: Mapping[str, float] = field(default_factory=lambda: PRIORS)
    noise: float = field(default_factory=lambda: NOISE)
    formats: Mapping[str, float] = field(default_factory=lambda: FORMATS)
    catalogue: str = field(default_factory=lambda: CATALOGUE, repr=False)
    rules: Mapping[str, Callable[[Mapping[str, str]], str]] = field(default_factory=lambda: RULES)

    def __post_init__(self) -> None:
        """Python calls this when a world has been made."""
        make_read_only(self)
        check_settings(self)

    def with_priors(self, **weights: float) -> World:
        return replace(self, priors={**self.priors, **weights})

    @cached_property
    def nouns(self) -> dict[str, dict[str, str]]:
        """nouns["goat"]["size"] is "big"."""
        facts = {}
        for noun, *values in rows(self.catalogue):
            facts[noun] = dict(zip(COLUMNS, values, strict=True))
        return facts

    def nouns_in(self, category: str) -> list[str]:
        return [noun for noun, facts in self.nouns.items() if facts["category"] == category]

    def concept(self, task: str, column: str, label_for: Mapping[str, str]) -> Concept:
        """The concept that labels a noun by its value in one column."""
        label_of = {noun: label_for[facts[column]] for noun, facts in self.nouns.items()}
        label_space = tuple(dict.fromkeys(label_for.values()))  # each label once, in order
        return Concept(task, label_space, label_of)

    def named_concepts(self) -> Iterator[Concept]:
        yield self.concept("cat", "category", ADJECTIVES)
        for column, values in COLUMNS.items():
            if column != "category":  # color, size, price
                yield self.concept(column, column, {value: value for value in values})
            for wanted in values:  # animal, flower, red, ...
                yes_or_no = {value: "yes" if value == wanted else "no" for value in values}
                yield self.concept(wanted, column, yes_or_no)
        for task, rule in self.rules.items():
            label_of = {noun: rule({"name": noun, **facts}) for noun, facts in self.nouns.items()}
            yield Concept(task, tuple(sorted(set(label_of.values()))), label_of)

    @cached_property
    def concepts_by_task(self) -> dict[str, list[Concept]]:
        """Every task that can be named, whether or not it has a prior."""
        tasks = {}
        for theta in self.named_concepts():
            flipped = theta.flipped()
            tasks[theta.task] = [theta]
            tasks[flipped.task] = [flipped]
        tasks["symbol"] = []
        categories = COLUMNS["category"]
        for symbols in permutations(SYMBOLS, len(categories)):  # 8 * 7 * 6 * 5 = 1680
            symbol_for = dict(zip(categories, symbols, strict=True))
            tasks["symbol"].append(self.concept("symbol", "category", symbol_for))
        return tasks

    def concepts_of(self, task: str) -> list[Concept]:
        if task not in self.concepts_by_task:
            raise unknown("task", task, self.concepts_by_task)
        return self.concepts_by_task[task]

    @cached_property
    def concept_priors(self) -> dict[Concept, float]:
        """P(theta). A task's weight is spread evenly over its concepts."""
        priors = {}
        for task, weight in normalised(self.priors).items():
            concepts = self.concepts_of(task)
            for theta in concepts:
                priors[theta] = weight / len(concepts)
        return priors

    @cached_property
    def vocabulary(self) -> Tokens:
        """It does not depend on the priors, so the same models can be asked under any priors."""
        marks = set(MARKS)
        for format in self.formats:
            marks.update(marks_of(format))
        return tuple(sorted({PAD, BOS, EOS, NULL, *marks, *self.label_words(), *self.nouns}))

    def label_words(self) -> set[str]:
        labels = [label for theta in self.named_concepts() for label in theta.label_space]
        return {*labels, *SYMBOLS, *COLUMNS["category"], *VERBS.values()}

    def sample_document(self, rng: Random, about: Sequence[str] = ()) -> Tokens:
        """A hidden concept labels some nouns, with noise. small and large see nothing else."""
        task = draw(self.priors, rng)
        concept = rng.choice(self.concepts_of(task))
        demonstrations = self.sample_demonstrations(concept, rng, about)
        format = draw(self.formats, rng)
        return (*write(demonstrations, format), EOS)

    def sample_demonstrations(
        self, concept: Concept, rng: Random, about: Sequence[str] = ()
    ) -> list[Demonstration]:
        """As many as one document has. They are about any nouns, unless some are given."""
        length = rng.choice(DOCUMENT_LENGTHS)
        nouns = rng.choices(about or list(self.nouns), k=length)
        return concept.demonstrate(nouns, self.noise, rng)

    def sample_question(self, task: str | Concept, k: int, rng: Random) -> Question:
        """k correct demonstrations and a query, all on different nouns."""
        concept = task if isinstance(task, Concept) else rng.choice(self.concepts_of(task))
        *examples, query = distinct(list(self.nouns), k + 1, rng)
        return concept.ask(examples, query)


def normalised(weights: Mapping[str, float]) -> dict[str, float]:
    total = math.fsum(weights.values())
    return {name: weight / total for name, weight in weights.items()}


def draw(weights: Mapping[str, float], rng: Random) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]


def distinct(words: Sequence[str], count: int, rng: Random) -> list[str]:
    require(
        count <= len(words),
        f"a question needs {count} different words like {words[0]!r}, and there are {len(words)}; "
        "lower its k (K or SHOTS), or add to CATALOGUE",
    )
    return rng.sample(words, count)


def rows(catalogue: str) -> list[list[str]]:
    lines = [line.partition("#")[0].split() for line in catalogue.lower().splitlines()]
    return [words for words in lines if words]


# ---- 3. Bayes ------------------------------------------------------------------------------------


def likelihood(y: str, right_label: str, label_space: Collection[str], noise: float) -> float:
    """Notes 0.3: P(y | x, theta). `right_label` is the label that theta gives to x."""
    if y == right_label:
        return 1 - noise
    if y in label_space:
        return noise / (len(label_space) - 1)
    return 0


class Bayes:
    """The ideal learner. The last axis of its arrays runs over the concepts, theta."""

    def __init__(self, world: World, priors: Mapping[Concept, float] | None = None) -> None:
        priors = priors or world.concept_priors
        self.world = world
        self.vocabulary = world.vocabulary
        self.concepts = list(priors)
        self.log_prior = log(list(priors.values()))
        self.labels = sorted({y for theta in self.concepts for y in theta.label_space})
        tables = np.stack([self.likelihood_table(theta) for theta in self.concepts], axis=-1)
        self.likelihoods = dict(zip(world.nouns, tables, strict=True))  # for each x: (y, theta)
        self.log_likelihoods = {x: log(table) for x, table in self.likelihoods.items()}

    def likelihood_table(self, theta: Concept) -> np.ndarray:
        """P(y | x, theta) for one concept, (x, y). Nouns with the same right label share a row."""
        row_for = {}
        for right in theta.label_space:
            row = [likelihood(y, right, theta.label_space, self.world.noise) for y in self.labels]
            row_for[right] = np.array(row, dtype=float)
        return np.array([row_for[theta.label_of[x]] for x in self.world.nouns])

    def predictive(self, demonstrations: Iterable[Demonstration], x: str) -> np.ndarray:
        """Notes 2.1: P(y | demos, x) = the sum over theta of P(y | x, theta) P(theta | demos)."""
        return self.likelihoods[x] @ self.concept_posterior(demonstrations)

    def concept_posterior(self, demonstrations: Iterable[Demonstration]) -> np.ndarray:
        """Bayes' rule: P(theta | demos) is prior x likelihoods, normalised. Order cannot matter."""
        log_joint = self.log_joint(demonstrations)
        highest = log_joint.max()
        if highest == -np.inf:
            return np.zeros_like(log_joint)  # no concept can have written these
        joint = np.exp(log_joint - highest)
        return joint / joint.sum()

    def log_joint(self, demonstrations: Iterable[Demonstration]) -> np.ndarray:
        total = self.log_prior.copy()  # logs, because a long product would underflow
        for x, y in demonstrations:
            total += self.log_likelihood(x, y)
        return total

    def log_likelihood(self, x: str, y: str) -> np.ndarray:
        if x in self.world.nouns and y in self.labels:
            return self.log_likelihoods[x][self.labels.index(y)]
        return np.full(len(self.concepts), -np.inf)  # no concept writes this word

    def evidence(self, demonstrations: Iterable[Demonstration]) -> float:
        """P(the labels | their nouns): the joint, summed over theta."""
        return float(np.exp(self.log_joint(demonstrations)).sum())

    def posterior(self, batch: Sequence[Iterable[Demonstration]]) -> np.ndarray:
        """concept_posterior for each of several prompts: (prompt, theta)."""
        return np.stack([self.concept_posterior(demonstrations) for demonstrations in batch])

    def task_posterior(self, demonstrations: Iterable[Demonstration]) -> dict[str, float]:
        """The posterior of each task that is still possible; symbol's maps are summed."""
        posterior = self.concept_posterior(demonstrations)
        totals: dict[str, float] = {}
        for theta, p in zip(self.concepts, posterior.tolist(), strict=True):
            if p > 0:
                totals[theta.task] = totals.get(theta.task, 0) + p
        return totals

    def predict(self, prompts: Sequence[Tokens]) -> np.ndarray:
        """P(next token | prompt), (prompt, vocabulary). A row of zeros means "undefined"."""
        check_prompts(prompts, self.vocabulary)
        p = np.zeros((len(prompts), len(self.vocabulary)))
        label_columns = np.array([self.vocabulary.index(y) for y in self.labels])
        for row, prompt in enumerate(prompts):
            if self.format_share(prompt) > 0:
                p[row, label_columns] = self.predictive(demonstrations_in(prompt), x=prompt[-2])
        return p

    def format_share(self, prompt: Tokens) -> float:
        """The share of documents with this prompt's marks; 0 unless it ends with a query."""
        ends_with_query = len(prompt) % 4 == 3  # <bos> x : y ; x :
        if not ends_with_query or prompt[-2] not in self.world.nouns:
            return 0
        shares = normalised(self.world.formats)
        return sum(share for format, share in shares.items() if has_marks_of(format, prompt))


class LabelsOnly(Bayes):
    """The ideal learner that uses "only the most obvious cue" (notes 9.1).

    It reads the demonstrations' labels and not their nouns. It still knows the query's facts.
    """

    def __init__(self, world: World, priors: Mapping[Concept, float] | None = None) -> None:
        super().__init__(world, priors)
        # P(y | theta) is the mean over x of P(y | x, theta), since all nouns are equally likely.
        label_likelihoods = np.mean(list(self.likelihoods.values()), axis=0)  # (y, theta)
        self.log_likelihoods = dict.fromkeys(world.nouns, log(label_likelihoods))  # alike for all x


@np.errstate(divide="ignore")
def log(probabilities: Any) -> np.ndarray:
    """log 0 is -inf, with no warning. It rules a concept out."""
    return np.log(probabilities)


# ---- 4. Transformer ------------------------------------------------------------------------------
# Axes: B texts in a batch, T tokens, D width, H heads.


@dataclass(frozen=True)
class Shape:
    width: int
    layers: int
    heads: int = 8
    position_scale: float = 3  # of the position code; a loud one helps a label to find its noun


class Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query = nn.Linear(shape.width, shape.width)
        self.key = nn.Linear(shape.width, shape.width)
        self.value = nn.Linear(shape.width, shape.width)
        self.output = nn.Linear(shape.width, shape.width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        values = self.by_head(self.value(x))  # (B, H, T, D/H)
        mixed = self.weights(x, mask) @ values  # (B, H, T, D/H)
        return self.output(mixed.transpose(1, 2).flatten(2))  # (B, T, D)

    def weights(self, x: Tensor, mask: Tensor) -> Tensor:
        """How much each token attends to each token: (B, H, T, T)."""
        query = self.by_head(self.query(x))
        key = self.by_head(self.key(x))
        scores = (query / math.sqrt(query.shape[-1])) @ key.mT
        return (scores + mask).softmax(dim=-1)

    def by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)  # (B, T, D) -> (B, H, T, D/H)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(shape.width)
        self.attention = Attention(shape)
        self.mlp_norm = nn.LayerNorm(shape.width)
        self.expand = nn.Linear(shape.width, 4 * shape.width)
        self.contract = nn.Linear(4 * shape.width, shape.width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x), mask)
        return x + self.mlp(self.mlp_norm(x))

    def mlp(self, x: Tensor) -> Tensor:
        hidden = self.expand(x).relu()  # (B, T, 4D)
        return self.contract(hidden * hidden)  # squared, it learns the flips sooner


class Transformer(nn.Module):
    def __init__(self, vocabulary: Tokens, shape: Shape) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.shape = shape
        self.token_ids = {token: index for index, token in enumerate(vocabulary)}
        self.embedding = nn.Embedding(len(vocabulary), shape.width)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.final_norm = nn.LayerNorm(shape.width)
        self.origin: dict[str, Any] = {}  # how the weights were made; saved with them

    def forward(self, ids: Tensor) -> Tensor:
        """Logits of the token that follows each position: (B, T) -> (B, T, vocabulary)."""
        length = ids.shape[1]
        x = self.embedding(ids) * math.sqrt(self.shape.width)  # (B, T, D)
        x = x + self.position_code(torch.arange(length)).to(x.device)
        mask = self.attention_mask(length).to(x.device)
        for block in self.blocks:
            x = block(x, mask)
        return self.final_norm(x) @ self.embedding.weight.T

    def position_code(self, positions: Tensor) -> Tensor:
        """A sine and a cosine for each frequency, the fastest first: (T,) -> (T, D)."""
        frequencies = 10_000 ** (-torch.arange(0, self.shape.width, 2) / self.shape.width)
        angles = positions[..., None] * frequencies  # (T, D/2)
        waves = torch.stack([angles.sin(), angles.cos()], dim=-1)  # (T, D/2, 2)
        return self.shape.position_scale * waves.flatten(-2)

    def attention_mask(self, length: int) -> Tensor:
        """Added to the scores, (T, T): -inf hides the future."""
        return torch.full((length, length), -math.inf).triu(diagonal=1)

    def losses(self, ids: Tensor) -> Tensor:
        """-log P(token | those before it), for all but the first: (B, T) -> (B, T - 1)."""
        logits = self(ids[:, :-1])  # (B, T - 1, vocabulary)
        next_ids = ids[:, 1:]
        losses = nn.functional.cross_entropy(
            logits.flatten(0, 1), next_ids.flatten(), reduction="none"
        )
        return losses.view_as(next_ids)

    def encode(self, texts: Sequence[Tokens]) -> Tensor:
        """Texts of one length as ids, (B, T)."""
        check_prompts(texts, self.vocabulary)
        ids = np.array([[self.token_ids[token] for token in text] for text in texts])
        return torch.as_tensor(ids, device=self.embedding.weight.device)

    @torch.inference_mode()
    def predict(self, prompts: Sequence[Tokens]) -> np.ndarray:
        """P(next token | prompt), (prompt, vocabulary)."""
        p = np.zeros((len(prompts), len(self.vocabulary)))
        for batch in batches(prompts, tokens=1024):
            ids = self.encode([prompts[row] for row in batch])
            logits = self(ids)[:, -1]
            p[batch] = logits.cpu().double().softmax(dim=-1).numpy()
        return p

    @torch.inference_mode()
    def attention(self, prompt: Tokens) -> np.ndarray:
        """Where each token looks: (layer, head, token, token)."""
        weights = []

        def note_weights(layer: Attention, inputs: Any) -> None:
            weights.append(layer.weights(*inputs))

        with ExitStack() as hooks:
            for module in self.modules():
                if isinstance(module, Attention):
                    hooks.enter_context(module.register_forward_pre_hook(note_weights))
            self(self.encode([prompt]))
        return torch.cat(weights).cpu().numpy()


def batches(texts: Sequence[Tokens], tokens: int) -> Iterator[list[int]]:
    """The rows of texts of equal length, about `tokens` at a time, so that none needs padding."""
    by_length = sorted(range(len(texts)), key=lambda row: len(texts[row]))
    for length, group in groupby(by_length, key=lambda row: len(texts[row])):
        same_length = list(group)
        most_texts = max(1, tokens // length)
        batch_count = math.ceil(len(same_length) / most_texts)
        for first in range(batch_count):
            yield same_length[first::batch_count]  # dealt like cards, so that no batch is tiny


class Predictor(Protocol):
    """Bayes and the Transformer both have these two, so one evaluation serves them."""

    vocabulary: Tokens

    def predict(self, prompts: Sequence[Tokens]) -> np.ndarray: ...


def probabilities(predictor: Predictor, prompts: Sequence[Tokens], words: Tokens) -> np.ndarray:
    """P(word | prompt), (prompt, word)."""
    columns = [predictor.vocabulary.index(word) for word in words]
    return predictor.predict(prompts)[:, columns]


def answers(
    predictor: Predictor, prompts: Sequence[Tokens], among: Tokens = ()
) -> list[str | None]:
    words = among or predictor.vocabulary
    return likeliest(words, probabilities(predictor, prompts, words))


def likeliest(words: Tokens, p: np.ndarray) -> list[str | None]:
    """One word for each row, or None where it is undefined. A tie goes to the first word."""
    highest = p.max(axis=1, keepdims=True)
    tied = p > highest * (1 - 1e-9)  # rounding must not break a tie
    firsts = zip(tied.argmax(axis=1), tied.any(axis=1), strict=True)
    return [words[first] if defined else None for first, defined in firsts]


Metric = Callable[[str, Question], bool]  # judges an answer to a question


def is_right(answer: str, question: Question) -> bool:
    return answer == question.answer


def marked(
    given: Sequence[str | None], questions: Sequence[Question], metric: Metric = is_right
) -> np.ndarray:
    """1 or 0 for each answer, and NaN for one that is undefined."""
    marks = []
    for answer, question in zip(given, questions, strict=True):
        marks.append(math.nan if answer is None else bool(metric(answer, question)))
    return np.array(marks, dtype=float)


def accuracy(predictor: Predictor, questions: Sequence[Question]) -> float:
    """NaN if any answer is undefined."""
    given = answers(predictor, [question.prompt for question in questions])
    return float(marked(given, questions).mean())


# ---- 5. Training ---------------------------------------------------------------------------------


@dataclass(frozen=True)
class Recipe:
    """All that decides a model's weights, besides the world and the seed. Scripts subclass it."""

    name: str
    shape: Shape
    steps: int = 1000
    corpus_size: int = 20_000  # documents
    batch_tokens: int = 1280
    matrix_rate: float = 0.014  # the learning rate of the blocks' matrices
    vector_rate: float = 0.002  # the learning rate of all else: embeddings, biases, norms
    weight_decay: float = 0.1  # of the matrices
    warmup_steps: int = 20
    start: Recipe | None = None  # fine-tune this model instead of starting from random weights
    _: KW_ONLY  # the fields below are given by name
    even_loss: bool = False  # every token counts alike
    version: str = ""  # to cache a recipe with code of its own; change it with that code

    def documents(self, world: World, rng: Random) -> list[Tokens]:
        return [world.sample_document(rng) for _ in range(self.corpus_size)]

    def architecture(self) -> type[Transformer]:
        return Transformer

    def loss(self, model: Transformer, ids: Tensor) -> Tensor:
        """Next-token loss, mostly on the labels: the nouns are random, so they teach only noise."""
        losses = model.losses(ids)  # <bos> is not predicted, so the columns go x : y ; x : y ; ...
        if self.even_loss:
            return losses.mean()
        nouns = losses[:, 0::4]  # columns 0, 4, 8, ...
        marks = losses[:, 1::2]  # 1, 3, 5, ...
        labels = losses[:, 2::4]  # 2, 6, 10, ...
        return labels.mean() + 0.03 * marks.mean() + 0.005 * nouns.mean()

    def schedule(self, steps_done: int) -> float:
        """The factor on the learning rates: it rises to 1, stays there, and then falls to 0."""
        rising = (steps_done + 1) / max(1, self.warmup_steps)
        # 1.25 is 1 / 0.8, so the fall takes the last 80% of the steps.
        falling = 1.25 * (1 - steps_done / max(1, self.steps))
        return min(rising, 1, falling)


LARGE = Recipe("large", Shape(width=128, layers=4, heads=4, position_scale=6), steps=1200)
SMALL_LONG = replace(LARGE, name="small_long", shape=replace(LARGE.shape, width=64, layers=2))
# The lecture's small model knows the catalogue but does not yet weigh evidence. Ours is held back
# in that stage on purpose: it stops early, and has many narrow heads and a softer position code.
SMALL = Recipe("small", Shape(width=64, layers=2, heads=32, position_scale=2), steps=580)
DEFAULT_SEED = 1


@torch.random.fork_rng(devices=[])  # the caller's random numbers stay as they were
@torch.inference_mode(False)  # gradients, even if the caller has turned them off
def train(
    recipe: Recipe,
    world: World,
    seed: int = DEFAULT_SEED,
    device: str = "cpu",
    start: Transformer | None = None,
    watch: Callable[[Transformer, int], None] | None = None,
) -> Transformer:
    check_recipe(recipe)
    model = starting_model(recipe, world, seed, start).to(device)
    documents = corpus(recipe, world, seed)
    stream = shuffled_batches(documents, recipe.batch_tokens, Random(seed))
    optimizer = optimizer_for(model, recipe)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, recipe.schedule)

    with trange(1, recipe.steps + 1, desc=recipe.name, disable=recipe.steps < 10) as progress:
        for step in progress:
            model.train()
            ids = model.encode(next(stream))
            loss = recipe.loss(model, ids)
            optimizer.zero_grad()
            loss.backward()
            grad_norm = nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
            require(grad_norm.isfinite(), f"training {recipe.name} diverged; lower its rates")
            optimizer.step()
            scheduler.step()
            progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
            if watch:
                watch(model.eval(), step)
    return finished(model, recipe, world, seed, documents)


@torch.no_grad()
def starting_model(
    recipe: Recipe, world: World, seed: int, start: Transformer | None
) -> Transformer:
    """Random weights, some of them set to 0; or, for a fine-tune, a copy of those of `start`."""
    require(start or not recipe.start, f"{recipe.name} is a fine-tune; use trained_model for it")
    torch.default_generator.manual_seed(seed)
    model = recipe.architecture()(world.vocabulary, recipe.shape)
    model.embedding.weight.normal_(std=0.7 / math.sqrt(recipe.shape.width))
    for name, parameter in model.named_parameters():
        # So attention starts by looking at all tokens evenly, and an MLP by adding nothing.
        if name.endswith(("bias", "query.weight", "contract.weight")):
            parameter.zero_()
    for block in model.blocks[1:]:  # a head start for the first layer (docs/training.md)
        block.get_parameter("attention.output.weight").zero_()
    if start:
        model.load_state_dict(start.state_dict())
        model.origin["longest_text"] = start.origin.get("longest_text", 0)
    return model


def corpus(recipe: Recipe, world: World, seed: int) -> list[Tokens]:
    documents = recipe.documents(world, Random(f"training {seed}"))
    require(documents, f"{recipe.name} has no documents to learn from; raise its corpus_size")
    return documents


def shuffled_batches(texts: Sequence[Tokens], tokens: int, rng: Random) -> Iterator[list[Tokens]]:
    """One pass through the corpus after another, each in a new order."""
    one_pass = list(batches(texts, tokens))
    while True:
        rng.shuffle(one_pass)
        for batch in one_pass:
            yield [texts[row] for row in batch]


def optimizer_for(model: Transformer, recipe: Recipe) -> torch.optim.Optimizer:
    """Adam, and for the blocks' matrices a variant of it that finds rare tasks sooner."""
    matrices = []
    others = []
    for name, parameter in model.named_parameters():
        if name.startswith("blocks") and parameter.ndim == 2:
            matrices.append(parameter)
        else:
            others.append(parameter)
    matrix_group = {
        "params": matrices,
        "lr": recipe.matrix_rate,
        "weight_decay": recipe.weight_decay,
        "rotate": True,
    }
    return Soap([matrix_group, {"params": others}], lr=recipe.vector_rate)


# ==== The lecture ends here. The rest makes the code fast and safe; you need not read it. =========

# ---- 6. The optimiser ----------------------------------------------------------------------------


class Soap(torch.optim.Optimizer):
    """Adam. With `rotate`, it works in the eigenbasis of the gradients' covariance (SOAP; Vyas et
    al. 2024). There a faint, rare signal such as size_flip counts as much as a strong one."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float,
        betas: tuple[float, float] = (0.8, 0.99),
        weight_decay: float = 0,
        rotate: bool = False,
        covariance_beta: float = 0.95,
        basis_steps: int = 10,  # between two computations of the eigenbasis
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "weight_decay": weight_decay, "rotate": rotate}
        super().__init__(params, defaults)
        self.covariance_beta = covariance_beta
        self.basis_steps = basis_steps

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            by_shape = defaultdict(list)  # weights of one shape are faster as one stack
            for weight in group["params"]:
                by_shape[weight.shape, weight.dtype].append(weight)
            for weights in by_shape.values():
                gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
                updates = self.update(torch.stack(gradients), self.state[weights[0]], group)
                for weight, update in zip(weights, updates, strict=True):
                    if weight.grad is not None:
                        weight.mul_(1 - group["lr"] * group["weight_decay"])
                        weight.sub_(update, alpha=group["lr"])
        return loss

    def update(self, gradient: Tensor, state: dict[str, Any], group: dict[str, Any]) -> Tensor:
        """Adam's mean / sqrt(mean square), taken in the rotated axes. Axis 0 is the stack's."""
        if not state:
            state.update(steps=0, covariances={}, bases={})
            state.update(mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        if group["rotate"]:
            self.follow_covariance(gradient, state)
        state["steps"] += 1
        bases = state["bases"]
        beta1, beta2 = group["betas"]
        mean = running_mean(state["mean"], gradient, beta1, state["steps"])
        rotated_square = rotated(gradient, bases).square()
        square = running_mean(state["square"], rotated_square, beta2, state["steps"])
        update = rotated(mean, bases) / square.sqrt().add_(1e-8)
        if group["rotate"]:  # a row of a matrix moves by about lr
            update *= math.sqrt(update.shape[1]) / (update.norm(dim=(1, 2), keepdim=True) + 1e-8)
        return rotated(update, {axis: basis.mT for axis, basis in bases.items()})  # and back

    def follow_covariance(self, gradient: Tensor, state: dict[str, Any]) -> None:
        for axis, vectors in (1, gradient), (2, gradient.mT):
            count, size, other_size = vectors.shape
            if size > other_size:  # the longer side would cost too much time
                continue
            if state["steps"] == 0:
                state["covariances"][axis] = gradient.new_zeros(count, size, size)
            covariance = state["covariances"][axis]
            covariance.baddbmm_(vectors, vectors.mT, beta=self.covariance_beta)
            if state["steps"] % self.basis_steps == 0:
                _, eigenvectors = torch.linalg.eigh(covariance.cpu().double())
                state["bases"][axis] = eigenvectors.to(gradient)


def running_mean(mean: Tensor, new: Tensor, beta: float, count: int) -> Tensor:
    """Updates `mean` in place. The divisor is Adam's correction for starting at 0."""
    return mean.lerp_(new, (1 - beta) / (1 - beta**count))


def rotated(matrix: Tensor, bases: Mapping[int, Tensor]) -> Tensor:
    if 1 in bases:
        matrix = bases[1].mT @ matrix
    if 2 in bases:
        matrix = matrix @ bases[2]
    return matrix


# ---- 7. Checkpoints ------------------------------------------------------------------------------

CHECKPOINT_FORMAT = 2
SHIPPED = Path(__file__).resolve().parent / "checkpoints"
BUILDING = Lock()  # torch has one random generator for all threads


def trained_model(
    recipe: Recipe,
    world: World,
    *,
    seed: int | None = None,
    retrain: bool = False,
    shipped: bool = False,
    use_cache: bool = True,
    start: Transformer | None = None,
    trainer: Callable[..., Transformer] | None = None,
    tell: Callable[[str], None] | None = None,
) -> Transformer:
    """Shipped or cached weights if today's code would have made them, else new ones."""
    check_recipe(recipe)
    tell = tell or notice
    if recipe.start and not start:
        start = trained_model(
            recipe.start,
            world,
            seed=seed,
            retrain=retrain,
            shipped=shipped,
            use_cache=use_cache,
            trainer=trainer,
            tell=tell,
        )
    why_not_cached = why_no_fingerprint(recipe)

    # First choice: the shipped weights.
    path = SHIPPED / f"{recipe.name}.npz"
    changed = ""
    if path.exists() and not retrain:
        origin, weights = read(path)
        if shipped:
            same_words = tuple(origin["vocabulary"]) == world.vocabulary
            require(same_words, f"the shipped {recipe.name} has other words; leave out --shipped")
            return built(origin, weights, recipe.architecture())
        if seed in (None, origin["seed"]) and not why_not_cached:
            changed = changes_since(origin, recipe, world, start)
            if not changed:
                return built(origin, weights, recipe.architecture(), recipe.shape)

    seed = DEFAULT_SEED if seed is None else seed

    def newly_trained() -> Transformer:
        unpatched = TRAINING_NAMES - patched(TRAINING_NAMES).keys()
        model = (trainer or train)(recipe, world, seed, start=start)
        AS_IMPORTED.update(patched(unpatched))  # a list of losses that training fills is no patch
        return model

    def trained_without_the_cache(cause: str) -> Transformer:
        tell(say("{}: training anew, without the cache, because {}", recipe.name, cause))
        return newly_trained()

    if why_not_cached:
        return trained_without_the_cache(why_not_cached)

    # Second choice: the cache.
    made_from = fingerprint(recipe, world, seed, start)
    key = digest([made_from, torch.get_default_dtype()])
    cached = cache_folder() / f"{recipe.name}-{seed}-{key}.npz"
    if use_cache and cached.exists():
        tell(about_cached(recipe.name, changed, cached))
        return load(cached, recipe.architecture(), recipe.shape)

    # Last: new weights. A cache is of use only if a second draw gives the same corpus.
    if made_from["documents"] != corpus_digest(recipe, world, seed):
        cause = say("its documents differ each time; draw them with rng, not with random")
        return trained_without_the_cache(cause)
    require_writable(cached.parent, "set ICL_WORLD_CACHE to another folder")
    tell(about_new(recipe.name, changed, cached))
    model = newly_trained()
    model.origin |= {"made_from": made_from, "fingerprint": digest(made_from)}
    if problem := put_in_cache(model, recipe, cached):
        tell(say("{}: not cached: {}", recipe.name, problem))
    return model


def changes_since(
    origin: Mapping[str, Any], recipe: Recipe, world: World, start: Transformer | None
) -> str:
    """The first few edits that these stored weights predate."""
    seen = world_seen(origin["world"], world)  # another prior is no reason to train
    now = fingerprint(recipe, seen, origin["seed"], start)
    edited = differences(origin.get("made_from", {}), now)
    if edited == ["documents"]:
        return say("the documents, by a setting or by the code that writes them")
    return ", ".join(edited[:5])


def about_cached(name: str, changed: str, path: Path) -> str:
    if not changed:
        return say("{}: using {}", name, path)
    return say("{}: the shipped weights predate a change to {}; using {}", name, changed, path)


def about_new(name: str, changed: str, path: Path) -> str:
    if not changed:
        return say("{}: training into {}", name, path)
    ways_out = say("undo it, add --shipped if it changes no learning, or wait")
    cause = say("the shipped weights predate a change to {}", changed)
    return say("{}: {}; {}: training into {}", name, cause, ways_out, path)


def put_in_cache(model: Transformer, recipe: Recipe, path: Path) -> str:
    """Returns what went wrong, if anything. A finished training must not end in an error."""
    try:
        save(model, path)
    except OSError:  # as on Windows, while another program has the old file open
        return say("cannot write {}; the disk is full, or another program has it open", path)
    if not predict_alike(model, load(path, recipe.architecture(), recipe.shape)):
        path.unlink(missing_ok=True)
        return say("it has state outside its weights; register a buffer")
    return ""


def predict_alike(model: Transformer, other: Transformer) -> bool:
    prompts = [model.vocabulary[:length] for length in (3, 7, 19)]
    return np.allclose(model.predict(prompts), other.predict(prompts), atol=1e-6)


@torch.no_grad()
def finished(
    model: Transformer, recipe: Recipe, world: World, seed: int, documents: Sequence[Tokens]
) -> Transformer:
    """The model as its checkpoint will hold it: rounded to float16, and with its origin."""
    model.zero_grad()
    for parameter in model.cpu().parameters():
        if parameter.is_floating_point():
            parameter.copy_(parameter.half())
    model.origin["recipe"] = asdict(recipe)
    model.origin["seed"] = seed
    model.origin["steps_trained"] = recipe.steps
    model.origin["longest_text"] = max(model.origin.get("longest_text", 0), *map(len, documents))
    model.origin["world"] = settings_of(world)
    return model.eval()


def settings_of(world: World) -> dict[str, Any]:
    """The settings that a model may differ in, and still be used."""
    priors = dict(world.priors)
    formats = dict(world.formats)
    return {"priors": priors, "noise": world.noise, "formats": formats, "nouns": world.nouns}


def world_seen(seen: Mapping[str, Any], world: World) -> World:
    """`world` with the priors, noise, shares and attributes that a model saw, if they still fit."""
    if digest(seen) == digest(settings_of(world)):
        return world
    with suppress(InputError, KeyError):
        lines = []
        for noun in world.nouns:
            facts = [seen["nouns"][noun][column] for column in COLUMNS]
            lines.append(" ".join([noun, *facts]))
        settings = {name: seen[name] for name in ("priors", "noise", "formats")}
        then = replace(world, **settings, catalogue="\n".join(lines))
        if then.vocabulary == world.vocabulary:
            return then
    return world


def cache_folder() -> Path:
    usual = os.getenv("LOCALAPPDATA") or os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.getenv("ICL_WORLD_CACHE") or Path(usual) / "icl-world")


def save(model: Transformer, path: str | Path) -> None:
    arrays: dict[str, Any] = {}
    for name, weight in model.state_dict().items():
        fits_float16 = weight.is_floating_point() and bool((weight.half() == weight).all())
        arrays[name] = (weight.half() if fits_float16 else weight).numpy(force=True)
    origin = model.origin | {"format": CHECKPOINT_FORMAT, "vocabulary": model.vocabulary}
    arrays["origin"] = json.dumps(origin, default=repr).encode()
    aside = Path(path).with_name(f"{uuid4().hex}.npz")  # so that the file is whole or absent
    try:
        aside.parent.mkdir(parents=True, exist_ok=True)
        np.savez(aside, **arrays)
        aside.replace(path)
    except OSError as error:
        raise OSError(f"cannot save {path} ({error.strerror}); check that folder") from error
    finally:
        with suppress(OSError):
            aside.unlink()


def load(
    path: str | Path, architecture: type[Transformer] = Transformer, shape: Shape | None = None
) -> Transformer:
    """`architecture` and `shape` are needed only if they were subclasses."""
    return built(*read(path), architecture, shape)


def built(
    origin: dict[str, Any],
    weights: Mapping[str, Tensor],
    architecture: type[Transformer],
    shape: Shape | None = None,
) -> Transformer:
    name = origin["recipe"]["name"]
    stored_shape = origin["recipe"]["shape"]
    is_plain = stored_shape.keys() <= {each.name for each in fields(Shape)}
    require(shape or is_plain, f"{name} has a subclass of Shape; give it to load as shape=")
    with BUILDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(origin["seed"])  # it draws what it drew in training
        model = architecture(tuple(origin["vocabulary"]), shape or Shape(**stored_shape))
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        problem = f"the stored {name} has other parameters than today's Transformer"
        raise InputError(f"{problem}; undo that edit, or train it without --shipped") from None
    model.origin = origin
    return model.eval()


def read(path: str | Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    with Path(path).open("rb") as file:
        try:
            arrays = dict(np.load(file, allow_pickle=False))
            origin = json.loads(arrays.pop("origin").item())
            if origin["format"] == 1:  # its position code had no scale
                origin["recipe"]["shape"]["position_scale"] = 1
            if origin["format"] <= CHECKPOINT_FORMAT:
                return origin, {name: torch.tensor(weight) for name, weight in arrays.items()}
        except Exception as error:  # zip, numpy and json each have their own complaints
            raise InputError(f"{path} is damaged; delete it, and it is trained again") from error
    raise InputError(f"{path} has checkpoint format {origin['format']}; upgrade icl-world")


# ---- 8. What made the weights? -------------------------------------------------------------------
# Stored weights are used only if their fingerprint is today's. It has a digest of the recipe, of
# the corpus, and of each definition in this file. Every definition counts unless it is set aside
# here, and one that is set aside counts again as soon as training uses it. So a gap in these lists
# costs a training, and gives no old weights.
#
# The last lines of this file fill these names, for the functions below:
#   DEFINITIONS, IMPORTS   for each name in this file, its statements or its source
#   TRAINING_NAMES         the names that count
#   TRAINING_CODE          their digests
#   AS_IMPORTED            what each name stood for at the import

# The world turns these into the corpus and the vocabulary, which count in their place.
WORLD_SETTINGS = {"PRIORS", "RULES", "NOISE", "FORMATS", "CATALOGUE"}
WORLD_SETTINGS |= {"COLUMNS", "ADJECTIVES", "VERBS", "SYMBOLS", "DOCUMENT_LENGTHS"}
# These ask questions, or read a trained model.
AFTER_TRAINING = {"Question", "Concept.ask", "World.sample_question", "distinct"}
AFTER_TRAINING |= {"Transformer.predict", "Predictor", "probabilities", "answers", "likeliest"}
AFTER_TRAINING |= {"Metric", "is_right", "marked", "accuracy"}
# The settings, Bayes and the machinery. What these parts only define is set aside too.
PARTS_SET_ASIDE = {1, 3, 7, 8, 9}
# These only stop a run or show something, so they never count.
CHECKS = {"require", "unknown", "check_prompts", "check_recipe", "check_settings", "print"}

LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy", "tqdm"}  # we trust these not to change


def training_names() -> set[str]:
    """The definitions that are not set aside, and all that they use."""
    found: set[str] = set()
    new = {name for name in DEFINITIONS if not is_set_aside(name)}
    while new:
        found |= new
        words = {word for name in new for word in words_in(name)}
        new = {name for name in DEFINITIONS | IMPORTS if is_named_by(words, name)} - found
    return found


def is_set_aside(name: str) -> bool:
    owner, _, _ = name.partition(".")
    is_listed = bool({name, owner} & (WORLD_SETTINGS | AFTER_TRAINING | CHECKS))
    is_recipe = isinstance(globals().get(name), Recipe)  # each counts for its own model only
    statements = DEFINITIONS[name]
    in_parts_set_aside = all(part_of(statement) in PARTS_SET_ASIDE for statement in statements)
    return is_listed or is_recipe or (in_parts_set_aside and all(map(only_defines, statements)))


def words_in(name: str) -> set[str]:
    """The names and the .attributes that a definition uses."""
    statements = DEFINITIONS.get(name, [])
    words: set[str] = set()
    syntax(statements, words)
    if all(part_of(statement) == 2 for statement in statements):  # the world may read its settings
        words -= WORLD_SETTINGS
    return words - CHECKS


def is_named_by(words: set[str], name: str) -> bool:
    """To use a class is to use its methods. Only a listed method must itself be named."""
    owner, _, method = name.partition(".")
    if method and name in AFTER_TRAINING:
        return f".{method}" in words
    return owner in words


def fingerprint(
    recipe: Recipe, world: World, seed: int, start: Transformer | None
) -> dict[str, str]:
    """All that decides the weights. None of it is a floating-point result, so machines agree."""
    parts = dict(TRAINING_CODE)
    for name, value in counted_fields(recipe).items():
        parts[f"recipe.{name}"] = digest(value)
    parts["recipe.start"] = weights_digest(start) if start else ""
    parts["vocabulary"] = digest(world.vocabulary)
    if type(recipe) is Recipe and type(world) is World:
        edits = repr(patched(WORLD_SETTINGS))
        parts["documents"] = usual_corpus_digest(recipe.corpus_size, world, seed, edits)
    else:
        parts["documents"] = corpus_digest(recipe, world, seed)
    return parts


def corpus_digest(recipe: Recipe, world: World, seed: int) -> str:
    return digest([" ".join(document) for document in corpus(recipe, world, seed)])


@lru_cache(maxsize=1)
def usual_corpus_digest(size: int, world: World, seed: int, edits: str) -> str:
    """Plain recipes share one corpus, which is slow to draw. `edits` only keys the cache."""
    return corpus_digest(Recipe("the recipe", LARGE.shape, corpus_size=size), world, seed)


def counted_fields(recipe: Recipe) -> dict[str, object]:
    """With no version, a subclass's own fields can act only through its documents."""
    version = recipe.version or type(recipe).version  # a subclass may say: version = "1"
    names = vars(recipe) if version else [each.name for each in fields(Recipe)]
    return {name: getattr(recipe, name) for name in names if name != "start"} | {"version": version}


def differences(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The parts that were edited. What an edit has only brought into use is left out."""
    edited = [part for part in then if now.get(part) != then[part]]
    return edited or [part for part in now if part not in then]


def why_no_fingerprint(recipe: Recipe) -> str:
    """Why nothing can stand for this recipe's training; or "" if a fingerprint can."""
    if names := sorted(patched(TRAINING_NAMES)):
        remedy = say("restart Python, with the change saved in icl_world.py above its last lines")
        return say("{} changed after the import; to cache it, {}", ", ".join(names), remedy)
    counted = counted_fields(recipe)
    for name, value in counted.items():
        if not plain_digest(value):
            return say("we cannot compare its {}; to cache it, use a number, text or tensor", name)

    unread = [*replaced_members(recipe), *other_modules()]
    if unread and not counted["version"]:
        listed = ", ".join(unread)
        return say("we cannot read its {}; to cache it, give its recipe a version", listed)
    return ""


def replaced_members(recipe: Recipe) -> Iterator[str]:
    """What a subclass has put in place of Recipe's own. Its fields and its documents count."""
    counted = ["documents", *(each.name for each in fields(Recipe))]
    for name, member in vars(Recipe).items():
        is_replaced = inspect.getattr_static(recipe, name) is not member
        if is_replaced and name not in counted and not name.startswith("__"):
            yield name


def other_modules() -> list[str]:
    """Those that training uses, besides the libraries."""
    used = IMPORTS.keys() & {*TRAINING_NAMES, "*"}
    modules = {source.partition(".")[0] for name in used for source in IMPORTS[name]}
    return sorted(modules - LIBRARIES)


def with_methods(names: Collection[str]) -> set[str]:
    return {name for name in DEFINITIONS if name in names or name.partition(".")[0] in names}


def code_digests(names: Iterable[str]) -> dict[str, str]:
    """For each definition: its code, and the plain values that it has now."""
    digests = {}
    for name in sorted(DEFINITIONS.keys() & names):
        digests[name] = digest([syntax(DEFINITIONS[name], set()), plain_values(look_up(name))])
    return digests


# Reading the source


def is_main_block(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


@cache
def part_of(statement: ast.stmt) -> int:
    """The number of the heading above it."""
    lines_above = reversed(SOURCE_LINES[: statement.lineno])
    headings = (re.match(rb"# ---- (\d)\. ", line) for line in lines_above)
    return next((int(heading[1]) for heading in headings if heading), 0)


def only_defines(statement: ast.stmt) -> bool:
    """Unlike a call, or Block.mlp = ..., this changes nothing until its name is used."""
    match statement:
        case ast.Assign(targets=[target]) | ast.AnnAssign(target) | ast.AugAssign(target):
            return isinstance(target, ast.Name)
    return isinstance(statement, ast.FunctionDef | ast.ClassDef)


def definitions_in(statements: list[ast.stmt]) -> dict[str, list[ast.stmt]]:
    """The statements that make or fill each name. A method is called Class.method."""
    found: dict[str, list[ast.stmt]] = defaultdict(list)
    for statement in statements:
        match statement:
            case ast.Import() | ast.ImportFrom() | ast.Expr(value=ast.Constant()):
                continue
            case ast.ClassDef(name=name, body=body):
                for method in [each for each in body if isinstance(each, ast.FunctionDef)]:
                    found[f"{name}.{method.name}"].append(method)
                    body.remove(method)
        for name in subjects_of(statement):
            found[name].append(statement)
    return dict(found)


def subjects_of(tree: ast.AST) -> list[str]:
    """RULES["long"] = ... is about RULES, and PRIORS.update(...) is about PRIORS."""
    match tree:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name):
            return [name]
        case ast.Assign(targets=[part]) | ast.AnnAssign(target=part) | ast.AugAssign(target=part):
            return subjects_of(part)
        case ast.Expr(value=inner) | ast.Subscript(value=inner) | ast.Attribute(value=inner):
            return subjects_of(inner)
        case ast.Call(func=inner) | ast.Delete(targets=[inner]):
            return subjects_of(inner)
        case ast.For(body=body, orelse=[]) | ast.If(body=body, orelse=[]):
            return [name for statement in body for name in subjects_of(statement)]
        case ast.Tuple(elts=targets):
            return [name for target in targets for name in subjects_of(target)]
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    assigned = [name.id for name in names if isinstance(name.ctx, ast.Store)]
    return ["<module>", *assigned]


def imports_in(statements: list[ast.stmt]) -> dict[str, set[str]]:
    """{"nn": {"torch.nn"}, ...}, also from inside functions."""
    found = defaultdict(set)
    for node in ast.walk(ast.Module(statements, [])):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                source = f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".")
                found[alias.asname or alias.name.partition(".")[0]].add(source)
    return dict(found)


def syntax(tree: object, used: set[str]) -> object:
    """Code without its docstrings, annotations and messages. Its words are added to `used`.

    This is not ast.dump, which differs between versions of Python.
    """
    match tree:
        case ast.Expr(value=ast.Constant()):  # a docstring
            return None
        case ast.AnnAssign(target=target, value=ast.expr() as value):
            return syntax(ast.Assign([target], value), used)
        case ast.Call(func=ast.Name(id="require"), args=[condition, _]):
            return syntax(condition, used)
        case ast.Attribute(attr=attribute):
            used.add(f".{attribute}")
        case ast.Name(id=name):
            used.add(name)
            return sorted(IMPORTS.get(name, [name]))
        case ast.Constant(value=constant):
            return repr(constant)
        case ast.JoinedStr(values=pieces):  # Python 3.12 adds empty pieces to some f-strings
            return [part for piece in pieces if (part := syntax(piece, used)) != "''"]
        case list():
            return [part for each in tree if (part := syntax(each, used))]
    if not isinstance(tree, ast.AST):
        return tree
    wanted = [key for key in tree._fields if key not in ("annotation", "returns")]
    parts = {key: syntax(getattr(tree, key, None), used) for key in wanted}
    return type(tree).__name__, {key: part for key, part in parts.items() if part}


# Reading the running module


def look_up(name: str) -> Any:
    owner, _, method = name.partition(".")
    thing = getattr(globals().get(owner), method, None) if method else globals().get(owner)
    is_hooked = getattr(thing, "hooked", False)  # torch wraps an optimiser's step on its first use
    return getattr(thing, "__wrapped__", None) if is_hooked else thing


def is_our_class(thing: object) -> bool:
    return isinstance(thing, type) and thing.__module__ == __name__


def plain_values(thing: Any) -> object:
    """A setting's value, a class's attributes or a function's defaults, wherever they came from."""
    if is_our_class(thing):
        values = {name: value for name, value in vars(thing).items() if not name.startswith("__")}
        return {name: found for name, value in values.items() if (found := plain_digest(value))}
    is_function = inspect.isfunction(thing) or inspect.isbuiltin(thing)
    if is_function and thing.__module__ != __name__:  # as in ACTIVATION = torch.relu
        return thing.__module__, thing.__name__
    if inspect.isfunction(thing):
        return list(map(plain_digest, inspect.unwrap(thing).__defaults__ or ()))
    return plain_digest(thing)


def state_of_name(name: str) -> object:
    """What a name of this module stands for now, in a form that shows a later change."""
    thing = look_up(name)
    if is_our_class(thing):
        methods = [key for key, member in vars(thing).items() if callable(member)]
        return thing, methods, plain_values(thing)
    if callable(thing):
        return thing, getattr(thing, "__code__", None), plain_values(thing)
    return repr(thing), plain_values(thing)


def patched(names: Iterable[str]) -> dict[str, object]:
    """Those of the names that no longer stand for what this file says."""
    now = {name: state_of_name(name) for name in sorted(names)}
    return {name: state for name, state in now.items() if state != AS_IMPORTED[name]}


# Digests


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=as_json).encode()).hexdigest()[:16]


def plain_digest(value: object) -> str:
    """Empty for what has no exact description, such as a function."""
    try:
        return digest(value)
    except (TypeError, ValueError):
        return ""


def as_json(value: Any) -> object:
    match value:
        case Tensor() | np.ndarray() | np.generic():
            return value.tolist()  # repr leaves the middle out
        case set() | frozenset():
            return sorted(map(digest, value))
        case type() if value.__module__.partition(".")[0] in LIBRARIES:  # others may be edited
            return repr(value)
        case range() | complex() | Path() | Enum() | torch.dtype():
            return repr(value)
    if isinstance(value, type) or not is_dataclass(value):
        raise TypeError(f"{value!r} has no plain value")
    return type(value).__name__, {each.name: getattr(value, each.name) for each in fields(value)}


def weights_digest(model: Transformer) -> str:
    """The same whatever torch's default dtype is."""
    found = hashlib.sha256()
    for weight in model.state_dict().values():
        widest = torch.promote_types(weight.dtype, torch.float64)
        found.update(weight.cpu().to(widest).numpy().tobytes())
    return found.hexdigest()


# ---- 9. Checks -----------------------------------------------------------------------------------

MAX_CONCEPTS = 20_000  # Bayes holds a table of nouns x labels x concepts


class InputError(ValueError):
    """A mistake that the user can put right. The message says how."""


class Sentence(str):
    """English text that remembers its template and its values, so that it can be translated."""

    template: str
    values: tuple[object, ...]


def say(template: str, *values: object) -> Sentence:
    """As template.format(*values)."""
    sentence = Sentence(template.format(*values))
    sentence.template = template
    sentence.values = values
    return sentence


def notice(message: str) -> None:
    print(message, file=sys.stderr)


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_chance(name: str, value: object) -> None:
    fits = isinstance(value, int | float) and 0 <= value <= 1
    require(fits, f"{name} is {value!r}; use a number from 0 to 1")


def require_writable(folder: Path, remedy: str) -> None:
    """Find out before the long work, not after it."""
    trial = folder / uuid4().hex  # not tempfile, which on Windows tries again almost for ever
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            trial.touch()
        finally:
            trial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder} ({error.strerror}); {remedy}") from None


def unknown(kind: str, name: str, known: Collection[str]) -> InputError:
    nearest = difflib.get_close_matches(str(name), known, n=1)
    hint = say("use one of: {}", " ".join(known))
    if nearest:
        hint = say("did you mean '{}'?", nearest[0])
    return InputError(say("unknown {} {!r}; {}", kind, name, hint))


def check_prompts(prompts: Sequence[Tokens], vocabulary: Tokens) -> None:
    require(str not in map(type, prompts), "give prompts as tokens, like [('<bos>', 'dog', ':')]")
    strangers = set().union(*prompts).difference(vocabulary)
    if strangers:
        raise unknown("word", min(strangers), vocabulary)


def check_recipe(recipe: Recipe) -> None:
    examples = 'icl_world.LARGE or icl_lab.scripts.script("05").LOCAL'
    # Not isinstance: after a reload in a notebook, a recipe may be of the earlier class.
    require(hasattr(recipe, "shape"), f"{recipe!r} is no Recipe; give one, such as {examples}")
    for name, least in ("steps", 0), ("corpus_size", 0), ("batch_tokens", 1):
        count = getattr(recipe, name)
        fits = isinstance(count, int) and count >= least
        require(fits, f"{recipe.name} has {name}={count!r}; use a whole number, {least} or more")
    shape = recipe.shape
    fits = min(shape.layers, shape.heads) > 0 and shape.width % math.lcm(2, shape.heads) == 0
    require(fits, f"{shape} needs a layer, and an even width that its heads divide")


def make_read_only(world: World) -> None:
    """Gives a world its own copies, which later edits to the settings cannot reach."""
    for setting in "priors", "formats", "rules":
        object.__setattr__(world, setting, MappingProxyType(dict(getattr(world, setting))))


def check_settings(world: World) -> None:
    check_weights(world)
    check_catalogue(world)
    check_tasks(world)


def check_weights(world: World) -> None:
    def below(limit: float, value: object) -> bool:
        return isinstance(value, int | float) and 0 <= value < limit

    require(below(1, world.noise), f"NOISE or --noise is {world.noise!r}; use 0 to below 1")
    for kind, weights in ("prior", world.priors), ("share in FORMATS", world.formats):
        for name, weight in weights.items():
            require(below(1e100, weight), f"{name!r} has {weight!r} as its {kind}; use 0 or more")
    require(any(world.priors.values()), say("every prior is 0; make at least one positive"))
    require(any(world.formats.values()), "every share in FORMATS is 0; make at least one positive")
    for format in world.formats:
        parts = str(format).split()
        require(len(parts) == 4 and parts[::2] == ["x", "y"], f"write {format!r} like 'x : y ;'")
    lengths_fit = isinstance(DOCUMENT_LENGTHS, Sequence) and min(DOCUMENT_LENGTHS, default=0) >= 1
    require(lengths_fit, "write DOCUMENT_LENGTHS like range(2, 25), from 1 up")


def check_catalogue(world: World) -> None:
    for noun, *values in rows(world.catalogue):
        entry = f"CATALOGUE, {noun!r}:"
        fits = noun.isalpha() and len(values) == len(COLUMNS)
        require(fits, f"{entry} write a noun of letters only, then {' '.join(COLUMNS)}")
        for (column, known), value in zip(COLUMNS.items(), values, strict=True):
            require(value in known, f"{entry} {value!r} is no {column} in COLUMNS; use {known}")
    for category in COLUMNS["category"]:
        require(category in ADJECTIVES.keys() & VERBS, f"add {category!r} to ADJECTIVES and VERBS")
        require(world.nouns_in(category), f"CATALOGUE has no {category}; add one")
    are_words = all(isinstance(symbol, str) and len(symbol.split()) == 1 for symbol in SYMBOLS)
    require(are_words, 'write each of SYMBOLS as one word in quotes, like ("A", "B", "1", "2")')
    enough = len(set(SYMBOLS)) == len(SYMBOLS) >= len(COLUMNS["category"])
    require(enough, "SYMBOLS must all differ, and be at least as many as the categories")
    maps = math.perm(len(SYMBOLS), len(COLUMNS["category"]))
    too_many = f"SYMBOLS give {maps:,} concepts, and the limit is {MAX_CONCEPTS:,}"
    require(maps <= MAX_CONCEPTS, f"{too_many}; use fewer symbols or categories")


def check_tasks(world: World) -> None:
    for (task, rule), (noun, facts) in product(world.rules.items(), world.nouns.items()):
        try:
            label = rule({"name": noun, **facts})
        except Exception as error:
            raise InputError(f"the rule {task!r} fails on {noun!r}: {error!r}") from None
        is_word = isinstance(label, str) and label.isidentifier()
        require(is_word, f"the rule {task!r} gives {label!r}; make it give one word, such as 'yes'")
    tasks = ["symbol"]
    for theta in world.named_concepts():
        require(len(theta.label_space) > 1, f"the task {theta.task!r} has one label; give it two")
        tasks += [theta.task, f"{theta.task}_flip"]
    words = [*world.label_words(), *(row[0] for row in rows(world.catalogue))]
    for names in tasks, words:
        ((name, count),) = Counter(name.lower() for name in names).most_common(1)
        require(count == 1, f"the name {name!r} is in use twice; rename one")
    _ = world.concept_priors  # names a task that does not exist


# These lines stay last, but for a __main__ block: they note the module as it was imported.
SOURCE = Path(__file__).read_bytes()
SOURCE_LINES = SOURCE.splitlines()
STATEMENTS = [each for each in ast.parse(SOURCE).body if not is_main_block(each)]
IMPORTS = imports_in(STATEMENTS)
DEFINITIONS = definitions_in(STATEMENTS)
TRAINING_NAMES = training_names()
TRAINING_CODE = code_digests(TRAINING_NAMES)
AS_IMPORTED = {name: state_of_name(name) for name in DEFINITIONS | IMPORTS}
