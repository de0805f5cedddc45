"""A toy world in which the best possible in-context learner can be computed exactly.

Read it from the top, beside the lecture notes: 1 the settings that you edit, 2 the world (notes
0.3), 3 Bayes (notes 2.1), 4 the Transformer, 5 its training. Parts 6 and 7 are only machinery.
"""

from __future__ import annotations

import difflib
import hashlib
import json
import math
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import groupby, permutations, product
from pathlib import Path
from random import Random
from types import MappingProxyType
from typing import Any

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
        return Question(tuple((x, self.label_of[x]) for x in examples), query, self.label_of[query])

    def flipped(self) -> Concept:
        """Each label gives way to the next in the label space."""
        space = self.label_space
        label_of = {x: space[(space.index(y) + 1) % len(space)] for x, y in self.label_of.items()}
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
        return write([*self.demonstrations, (self.query, self.answer)], self.format)[:-2]  # no y ;


def write(demonstrations: Iterable[Demonstration], format: str = USUAL_FORMAT) -> Tokens:
    _, separator, _, end = format.split()
    return (BOS, *[token for x, y in demonstrations for token in (x, separator, y, end)])


def demonstrations_in(text: Tokens) -> list[Demonstration]:
    return list(zip(text[1::4], text[3::4], strict=False))  # <bos> x : y ; x : y ; ...


@dataclass(frozen=True, eq=False)
class World:
    """World() has the settings above; World(noise=0) is another that can stand beside it."""

    priors: Mapping[str, float] = field(default_factory=lambda: PRIORS)
    noise: float = field(default_factory=lambda: NOISE)
    formats: Mapping[str, float] = field(default_factory=lambda: FORMATS)
    catalogue: str = field(default_factory=lambda: CATALOGUE, repr=False)
    rules: Mapping[str, Callable[[Mapping[str, str]], str]] = field(default_factory=lambda: RULES)

    def __post_init__(self) -> None:
        for setting in "priors", "formats", "rules":  # copies, which later edits cannot reach
            object.__setattr__(self, setting, MappingProxyType(dict(getattr(self, setting))))
        check_settings(self)

    def with_priors(self, **weights: float) -> World:
        return replace(self, priors={**self.priors, **weights})

    @cached_property
    def nouns(self) -> dict[str, dict[str, str]]:
        """nouns["goat"]["size"] is "big"."""
        return {row[0]: dict(zip(COLUMNS, row[1:], strict=True)) for row in rows(self.catalogue)}

    def nouns_in(self, category: str) -> list[str]:
        return [noun for noun, facts in self.nouns.items() if facts["category"] == category]

    def concept(self, task: str, column: str, label_for: Mapping[str, str]) -> Concept:
        """The concept that labels a noun by its value in one column."""
        label_of = {noun: label_for[facts[column]] for noun, facts in self.nouns.items()}
        return Concept(task, tuple(dict.fromkeys(label_for.values())), label_of)

    def named_concepts(self) -> Iterator[Concept]:
        yield self.concept("cat", "category", ADJECTIVES)
        for column, values in COLUMNS.items():
            if column != "category":  # color, size, price
                yield self.concept(column, column, {value: value for value in values})
            for it in values:  # animal, flower, red, ...
                yield self.concept(it, column, {v: "yes" if v == it else "no" for v in values})
        for task, rule in self.rules.items():
            label_of = {noun: rule({"name": noun, **facts}) for noun, facts in self.nouns.items()}
            yield Concept(task, tuple(sorted(set(label_of.values()))), label_of)

    @cached_property
    def concepts_by_task(self) -> dict[str, list[Concept]]:
        """Every task that can be named, whether or not it has a prior."""
        named, categories = list(self.named_concepts()), COLUMNS["category"]
        tasks = {theta.task: [theta] for theta in [*named, *map(Concept.flipped, named)]}
        tasks["symbol"] = [
            self.concept("symbol", "category", dict(zip(categories, symbols, strict=True)))
            for symbols in permutations(SYMBOLS, len(categories))  # 8 * 7 * 6 * 5 = 1680
        ]
        return tasks

    def concepts_of(self, task: str) -> list[Concept]:
        if task not in self.concepts_by_task:
            raise unknown("task", task, self.concepts_by_task)
        return self.concepts_by_task[task]

    @cached_property
    def concept_priors(self) -> dict[Concept, float]:
        """P(theta). A task's weight is spread evenly over its concepts."""
        tasks = [(self.concepts_of(task), p) for task, p in normalised(self.priors).items()]
        return {theta: p / len(concepts) for concepts, p in tasks for theta in concepts}

    @cached_property
    def vocabulary(self) -> Tokens:
        """Blind to the priors, so that the same models can be asked under any."""
        marks = {*MARKS, *(mark for format in self.formats for mark in format.split()[1::2])}
        return tuple(sorted({PAD, BOS, EOS, NULL, *marks, *self.label_words(), *self.nouns}))

    def label_words(self) -> set[str]:
        labels = [label for theta in self.named_concepts() for label in theta.label_space]
        return {*labels, *SYMBOLS, *COLUMNS["category"], *VERBS.values()}

    def sample_document(self, rng: Random) -> Tokens:
        """A hidden concept labels some nouns, with noise. This is all that the models ever see."""
        concept = rng.choice(self.concepts_of(draw(self.priors, rng)))
        nouns = rng.choices(list(self.nouns), k=rng.choice(DOCUMENT_LENGTHS))
        return (*write(concept.demonstrate(nouns, self.noise, rng), draw(self.formats, rng)), EOS)

    def sample_question(self, task: str, k: int, rng: Random) -> Question:
        """k correct demonstrations and a query, all on different nouns."""
        require(k < len(self.nouns), f"a question needs {k + 1} nouns; add some to CATALOGUE")
        *examples, query = rng.sample(list(self.nouns), k + 1)
        return rng.choice(self.concepts_of(task)).ask(examples, query)


def normalised(weights: Mapping[str, float]) -> dict[str, float]:
    total = math.fsum(weights.values())
    return {name: weight / total for name, weight in weights.items()}


def draw(weights: Mapping[str, float], rng: Random) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]


def rows(catalogue: str) -> list[list[str]]:
    lines = [line.partition("#")[0].split() for line in catalogue.lower().splitlines()]
    return [words for words in lines if words]


# ---- 3. Bayes ------------------------------------------------------------------------------------


class Bayes:
    """The ideal learner. The last axis of its arrays runs over the concepts, theta."""

    def __init__(self, world: World) -> None:
        self.world, self.vocabulary = world, world.vocabulary
        self.concepts = list(world.concept_priors)
        self.labels = sorted({y for theta in self.concepts for y in theta.label_space})
        # P(y | x, theta), as in notes 0.3: 1 - epsilon for x's own label, an even share of epsilon
        # for the rest of theta's label space, and 0 outside it.
        in_space = np.array([[y in t.label_space for t in self.concepts] for y in self.labels])
        wrong = in_space * world.noise / (in_space.sum(axis=0) - 1)
        self.likelihood, self.log_likelihood = {}, dict[Demonstration, np.ndarray]()
        with np.errstate(divide="ignore"):  # log 0 = -inf rules a concept out, as it should
            self.log_prior = np.log(list(world.concept_priors.values()))
            for x in world.nouns:
                own = np.array(self.labels)[:, None] == [t.label_of[x] for t in self.concepts]
                self.likelihood[x] = p = np.where(own, 1 - world.noise, wrong)  # (y, theta)
                self.log_likelihood |= {(x, y): np.log(p[i]) for i, y in enumerate(self.labels)}

    def predictive(self, demonstrations: Iterable[Demonstration], x: str) -> np.ndarray:
        """Notes 2.1: P(y | demos, x) = the sum over theta of P(y | x, theta) P(theta | demos)."""
        return self.likelihood[x] @ self.belief(demonstrations)

    def belief(self, demonstrations: Iterable[Demonstration]) -> np.ndarray:
        """Bayes' rule: P(theta | demos) is prior x likelihoods, normalised. Order cannot matter."""
        log_joint = self.log_joint(demonstrations)
        if (highest := log_joint.max()) == -np.inf:
            return np.zeros_like(log_joint)  # no concept can have written these
        joint = np.exp(log_joint - highest)
        return joint / joint.sum()

    def log_joint(self, demonstrations: Iterable[Demonstration]) -> np.ndarray:
        total = self.log_prior.copy()  # logs, because a long product would underflow
        for x, y in demonstrations:
            total += self.log_likelihood.get((x, y), -np.inf)
        return total

    def posterior(self, batch: Sequence[Iterable[Demonstration]]) -> np.ndarray:
        return np.stack([self.belief(demonstrations) for demonstrations in batch])

    def task_posterior(self, demonstrations: Iterable[Demonstration]) -> dict[str, float]:
        """The posterior of each task that is still possible; symbol's maps are summed."""
        totals: dict[str, float] = {}
        for theta, p in zip(self.concepts, self.belief(demonstrations).tolist(), strict=True):
            totals[theta.task] = totals.get(theta.task, 0) + p
        return {task: p for task, p in totals.items() if p > 0}

    def predict(self, prompts: Sequence[Tokens]) -> np.ndarray:
        """P(next token | prompt), (prompt, vocabulary). A row of zeros means "undefined"."""
        check_prompts(prompts, self.vocabulary)
        p = np.zeros((len(prompts), len(self.vocabulary)))
        labels = np.array([self.vocabulary.index(y) for y in self.labels])
        for row, prompt in zip(p, prompts, strict=True):
            if self.format_share(prompt) > 0:
                row[labels] = self.predictive(demonstrations_in(prompt), prompt[-2])
        return p

    def format_share(self, prompt: Tokens) -> float:
        """The share of documents with this prompt's marks; 0 unless it ends with a query."""
        if len(prompt) % 4 != 3 or prompt[-2] not in self.world.nouns:
            return 0
        separators, ends = set(prompt[2::4]), set(prompt[4::4])  # every : and every ;
        formats = [(f.split()[1::2], p) for f, p in normalised(self.world.formats).items()]
        return sum(p for (mark, end), p in formats if separators == {mark} and ends <= {end})


# ---- 4. Transformer ------------------------------------------------------------------------------
# Axes: B texts in a batch, T tokens, D width, H heads.


@dataclass(frozen=True)
class Shape:
    width: int
    layers: int
    heads: int = 8


class Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads, width = shape.heads, shape.width
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        mixed = self.weights(x, mask) @ self.by_head(self.value(x))  # (B, H, T, D/H)
        return self.output(mixed.transpose(1, 2).flatten(2))  # (B, T, D)

    def weights(self, x: Tensor, mask: Tensor) -> Tensor:
        """How much each token attends to each token: (B, H, T, T)."""
        query, key = self.by_head(self.query(x)), self.by_head(self.key(x))
        return ((query / math.sqrt(query.shape[-1])) @ key.mT + mask).softmax(dim=-1)

    def by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)  # (B, T, D) -> (B, H, T, D/H)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.attention = Attention(shape)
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
        self.vocabulary, self.shape = vocabulary, shape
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
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)

    def attention_mask(self, length: int) -> Tensor:
        """Added to the scores, (T, T): -inf hides the future."""
        return torch.full((length, length), -math.inf).triu(diagonal=1)

    def losses(self, ids: Tensor) -> Tensor:
        """-log P(token | those before it), for all but the first: (B, T) -> (B, T - 1)."""
        return -self(ids[:, :-1]).log_softmax(dim=-1).gather(2, ids[:, 1:, None])[:, :, 0]

    def encode(self, texts: Sequence[Tokens]) -> Tensor:
        """Texts of one length as ids, (B, T)."""
        check_prompts(texts, self.vocabulary)
        ids = np.array([[self.token_ids[token] for token in text] for text in texts])
        return torch.as_tensor(ids, device=self.embedding.weight.device)

    @torch.inference_mode()
    def predict(self, prompts: Sequence[Tokens]) -> np.ndarray:
        p = np.zeros((len(prompts), len(self.vocabulary)))
        for batch in batches(prompts, tokens=1024):
            logits = self(self.encode([prompts[row] for row in batch]))[:, -1]
            p[batch] = logits.cpu().double().softmax(dim=-1).numpy()
        return p

    def attention(self, prompt: Tokens) -> np.ndarray:
        """Where each token looks: (layer, head, token, token)."""
        layers, found = [m for m in self.modules() if isinstance(m, Attention)], []
        with ExitStack() as hooks, torch.inference_mode():
            for layer in layers:  # each notes itself and its inputs when it is called
                hooks.enter_context(layer.register_forward_pre_hook(lambda *x: found.append(x)))
            self(self.encode([prompt]))
            return torch.cat([layer.weights(*inputs) for layer, inputs in found]).cpu().numpy()


def batches(texts: Sequence[Tokens], tokens: int) -> Iterator[list[int]]:
    """The rows of texts of equal length, about `tokens` at a time, so that none needs padding."""
    by_length = sorted(range(len(texts)), key=lambda row: len(texts[row]))
    for length, group in groupby(by_length, key=lambda row: len(texts[row])):
        same_length = list(group)
        count = math.ceil(len(same_length) / max(1, tokens // length))
        yield from (same_length[first::count] for first in range(count))


Predictor = Bayes | Transformer  # both answer .predict(prompts), so one evaluation serves them


def answers(
    predictor: Predictor, prompts: Sequence[Tokens], among: Tokens = ()
) -> list[str | None]:
    words = among or predictor.vocabulary
    columns = [predictor.vocabulary.index(word) for word in words]
    return likeliest(words, predictor.predict(prompts)[:, columns])


def likeliest(words: Tokens, probabilities: np.ndarray) -> list[str | None]:
    """One word for each row, or None where it is undefined. A tie goes to the first word."""
    tied = probabilities > probabilities.max(axis=1, keepdims=True) * (1 - 1e-9)  # but for rounding
    return [words[row.argmax()] if row.any() else None for row in tied]


def accuracy(predictor: Predictor, questions: Sequence[Question]) -> float:
    """NaN if any answer is undefined."""
    pairs = zip(answers(predictor, [q.prompt for q in questions]), questions, strict=True)
    return float(np.mean([given == q.answer if given else math.nan for given, q in pairs]))


# ---- 5. Training ---------------------------------------------------------------------------------


@dataclass(frozen=True)
class Recipe:
    """All that decides a model's weights, besides the world and the seed. Scripts subclass it."""

    name: str
    shape: Shape
    steps: int = 1150
    corpus_size: int = 20_000
    batch_tokens: int = 1024
    matrix_rate: float = 0.014  # for the blocks' matrices
    vector_rate: float = 0.002  # for all else: embeddings, biases, norms
    weight_decay: float = 0.1  # of the matrices
    warmup_steps: int = 10
    start: Recipe | None = None  # fine-tune this model instead of starting from scratch
    primed_heads: int = 2  # in each of the first two layers; see initialise
    shallow_share: float = 0  # of the steps use only the first two layers, which is faster
    basis_steps: int = 10  # see Soap

    def documents(self, world: World, rng: Random) -> list[Tokens]:
        return [world.sample_document(rng) for _ in range(self.corpus_size)]

    def architecture(self) -> type[Transformer]:
        return Transformer

    def loss(self, model: Transformer, ids: Tensor) -> Tensor:
        """Next-token loss, mostly on the labels: the nouns are random, so they teach only noise."""
        losses = model.losses(ids)  # the columns go x : y ; x : y ; ...
        nouns, marks, labels = losses[:, 0::4], losses[:, 1::2], losses[:, 2::4]
        return labels.mean() + 0.03 * marks.mean() + 0.005 * nouns.mean()

    def readiness(self, model: Transformer, world: World) -> float:
        return 0  # training stops early once this reaches 1


LARGE = Recipe("large", Shape(width=128, layers=4), shallow_share=0.7)
SMALL_LONG = Recipe("small_long", Shape(width=64, layers=2, heads=4))
# The lecture's small model knows the catalogue but does not yet weigh evidence: stop it there.
SMALL = replace(SMALL_LONG, name="small", steps=550, matrix_rate=0.006, primed_heads=0)
DEFAULT_SEED = 1


def train(
    recipe: Recipe,
    world: World,
    seed: int = DEFAULT_SEED,
    device: str = "cpu",
    start: Transformer | None = None,
    watch: Callable[[Transformer, int], None] = lambda model, step: None,
) -> Transformer:
    check_recipe(recipe)
    torch.manual_seed(seed)
    documents = recipe.documents(world, rng := Random(f"training {seed}"))
    require(documents, f"{recipe.name} has no documents to learn from; raise its corpus_size")
    model = recipe.architecture()(world.vocabulary, recipe.shape)
    initialise(model, recipe.primed_heads)
    if start:
        model.load_state_dict(start.state_dict())
    model.to(device)
    optimisers = [Soap(name, weight, recipe) for name, weight in model.named_parameters()]
    blocks, step, waiting = model.blocks, 0, list[list[int]]()
    for step in trange(1, recipe.steps + 1, desc=recipe.name, disable=recipe.steps < 10):
        if not waiting:  # another pass through the corpus
            rng.shuffle(waiting := list(batches(documents, recipe.batch_tokens)))
        model.blocks = blocks[:2] if step < recipe.shallow_share * recipe.steps else blocks
        model.train().zero_grad()
        recipe.loss(model, model.encode([documents[row] for row in waiting.pop()])).backward()
        size = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        require(size.isfinite(), f"training {recipe.name} diverged; lower its rates")
        # The rates rise, stay until a fifth of the way, and fall to 0.
        pace = min(step / max(1, recipe.warmup_steps), 1, 1.25 * (1 - (step - 1) / recipe.steps))
        for optimiser in optimisers:
            optimiser.step(pace)
        watch(model.eval(), step)
        if recipe.readiness(model, world) >= 1:
            break
    model.blocks = blocks
    model.cpu().half().to(torch.get_default_dtype()).eval()  # as precise as a checkpoint
    seen = {name: dict(getattr(world, name)) for name in ("priors", "formats", "nouns")}
    corpus, readiness = digest([*map(" ".join, documents)]), recipe.readiness(model, world)
    model.origin |= {"recipe": asdict(recipe), "world": seen | {"noise": world.noise}, "seed": seed}
    model.origin |= {"steps_trained": step, "corpus": corpus, "readiness": readiness}
    return model


@torch.no_grad()
def initialise(model: Transformer, primed_heads: int) -> None:
    """Reading symbol's mapping takes two steps, and neither pays without the other. So the primed
    heads start as a sketch of them, with no word, task or label in it: layer 1 gathers the nearby
    words, and layer 2 copies from the tokens that gathered alike. The factors are from trial."""
    width, silent = model.shape.width, ("output.weight",) if primed_heads else ()
    model.embedding.weight.normal_(std=0.7 / math.sqrt(width))
    for name, parameter in model.named_parameters():
        if name.endswith(("bias", "contract.weight", *silent)):
            parameter.zero_()  # so that a block starts by passing its input on
    if primed := min(width, primed_heads * width // model.shape.heads):  # dimensions
        dim, band = torch.arange(width), width * 3 // 8
        position, gathered = dim < width - 2 * band, dim >= width - band  # two bands of the width
        word = ~position & ~gathered  # and a third between them
        model.embedding.weight.mul_(1.4 * word)
        layers = [module for module in model.modules() if isinstance(module, Attention)]
        for layer, compared, shift in zip(layers, [3 * position, 2.5 * gathered], [band, 0]):  # noqa: B905
            likeness = torch.randn(primed, width) * compared / math.sqrt(width)
            layer.query.weight[:primed] = layer.key.weight[:primed] = likeness
            copying = nn.init.orthogonal_(torch.empty(width, width))[:primed] * word
            layer.value.weight[:primed] = copying
            # Layer 1 writes what it reads into the next band; layer 2 writes it back in place.
            layer.output.weight[:, :primed] = 1.2 * copying.T.roll(shift, dims=0)


class Soap:
    """Adam for one parameter. For a block's matrix it works in the eigenbasis of the gradients'
    covariance (SOAP; Vyas et al. 2024), where a faint, rare signal counts like a strong one."""

    def __init__(self, name: str, weight: Tensor, recipe: Recipe) -> None:
        self.weight, self.recipe, self.steps, self.bases = weight, recipe, 0, dict[int, Tensor]()
        self.mean, self.square = torch.zeros_like(weight), torch.zeros_like(weight)
        sides = weight.shape if name.startswith("blocks") and weight.ndim == 2 else ()
        short = {axis: size for axis, size in enumerate(sides) if size == min(sides)}
        self.covariances = {axis: weight.new_zeros(size, size) for axis, size in short.items()}

    def rotated(self, x: Tensor, back: bool = False) -> Tensor:
        for axis, basis in self.bases.items():
            turn = basis.T if back else basis
            x = x @ turn if axis == 1 else turn.T @ x
        return x

    @torch.no_grad()
    def step(self, pace: float) -> None:
        if (gradient := self.weight.grad) is None:
            return
        for axis, covariance in self.covariances.items():
            covariance.addmm_(gradient.movedim(axis, 0), gradient.movedim(axis, 1), beta=0.95)
            if self.steps % self.recipe.basis_steps == 0:
                self.bases[axis] = torch.linalg.eigh(covariance.cpu().double())[1].to(gradient)
        self.steps += 1
        self.mean.lerp_(gradient, 0.2 / (1 - 0.8**self.steps))  # running means with no bias to 0
        self.square.lerp_(self.rotated(gradient).square(), 0.01 / (1 - 0.99**self.steps))
        update = self.rotated(self.rotated(self.mean) / (self.square.sqrt() + 1e-8), back=True)
        rate = pace * (self.recipe.matrix_rate if self.bases else self.recipe.vector_rate)
        if self.bases:  # a matrix shrinks a little, and its rows move by about `rate`
            self.weight.mul_(1 - rate * self.recipe.weight_decay)
            rate *= math.sqrt(len(update)) / (update.norm().item() + 1e-8)
        self.weight.sub_(update, alpha=rate)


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
    start: Transformer | None = None,
    train: Callable[..., Transformer] = train,
) -> Transformer:
    """Shipped or cached weights if today's code would have made them, else new ones."""
    if recipe.start and not start:
        start = trained_model(recipe.start, world, seed=seed, retrain=retrain)

    def if_ready(path: Path, world: World) -> Transformer | None:
        model = load(path, recipe.architecture())  # no rehearsal reaches the stopping rule
        return model if recipe.readiness(model, world) == model.origin["readiness"] else None

    shipped, why = SHIPPED / f"{recipe.name}.npz", ""
    if shipped.exists() and not retrain and seed in (None, (origin := read(shipped)[0])["seed"]):
        seen = world_seen(origin["world"], world)  # another prior is no reason to train
        same = origin.get("fingerprint") == fingerprint(recipe, seen, start)
        if same and (model := if_ready(shipped, seen)):
            return model
        why = " the shipped weights were made with other words, documents or code;"
    seed, wanted = DEFAULT_SEED if seed is None else seed, fingerprint(recipe, world, start)
    cached = cache_folder() / f"{recipe.name}-{seed}-{wanted}.npz"
    model = if_ready(cached, world) if use_cache and cached.exists() else None
    print(f"{recipe.name}:{why} {'using' if model else 'training into'} {cached}", file=sys.stderr)
    if not model:
        model = train(recipe, world, seed, start=start)
        model.origin["fingerprint"] = wanted
        save(model, cached)
    return model


def fingerprint(recipe: Recipe, world: World, start: Transformer | None) -> str:
    """What today's code does: it writes the whole corpus, and rehearses 3 steps on a thin model."""
    check_recipe(recipe)
    thin = replace(recipe.shape, width=4 * recipe.shape.heads)
    brief = replace(recipe, shape=thin, steps=3, warmup_steps=2, batch_tokens=200, basis_steps=1)
    with torch.random.fork_rng(devices=[]), ExitStack() as afterwards:
        afterwards.callback(torch.set_default_dtype, torch.get_default_dtype())
        afterwards.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)  # on tensors this small, threads only wait for each other
        torch.set_default_dtype(torch.float64)  # so that every machine agrees on 5 decimals
        model = train(brief, world)
        logits = model(torch.arange(132)[None] % len(world.vocabulary))  # as long as k=32
    behaviour = [model.origin["corpus"], logits[0].mean(dim=0)[:3].round(decimals=5).tolist()]
    started = start and [weight.flatten()[:64].tolist() for weight in start.parameters()]
    return digest([world.vocabulary, asdict(recipe), list(model.state_dict()), behaviour, started])


def world_seen(seen: Mapping[str, Any], world: World) -> World:
    """`world` with the priors, noise, shares and attributes that a model saw, if they still fit."""
    with suppress(InputError, KeyError):
        lines = [" ".join([x, *(seen["nouns"][x][c] for c in COLUMNS)]) for x in world.nouns]
        then = World(seen["priors"], seen["noise"], seen["formats"], "\n".join(lines), world.rules)
        return then if then.vocabulary == world.vocabulary else world
    return world


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=repr).encode()).hexdigest()[:16]


def cache_folder() -> Path:
    usual = os.getenv("LOCALAPPDATA") or os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.getenv("ICL_WORLD_CACHE") or Path(usual) / "icl-world")


def save(model: Transformer, path: str | Path) -> None:
    arrays: dict[str, Any] = {name: w.half().numpy() for name, w in model.state_dict().items()}
    origin = model.origin | {"format": CHECKPOINT_FORMAT, "vocabulary": model.vocabulary}
    arrays["origin"] = json.dumps(origin, default=repr).encode()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as aside:  # so it is whole or absent
        np.savez(Path(aside, "new.npz"), **arrays)
        Path(aside, "new.npz").replace(path)


def load(path: str | Path, architecture: type[Transformer] = Transformer) -> Transformer:
    origin, weights = read(path)
    model = architecture(tuple(origin["vocabulary"]), Shape(**origin["recipe"]["shape"]))
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        raise InputError(f"{path} is damaged, or is for another Transformer than this") from None
    model.origin = origin
    return model.eval()


def read(path: str | Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    with Path(path).open("rb") as file:
        try:
            arrays = dict(np.load(file, allow_pickle=False))
            origin = json.loads(arrays.pop("origin").item())
            if origin["format"] == CHECKPOINT_FORMAT:
                return origin, {name: torch.tensor(weight) for name, weight in arrays.items()}
        except Exception as error:  # zip, numpy and json each have their own complaints
            raise InputError(f"{path} is damaged; delete it, and it is trained again") from error
    raise InputError(f"{path} has checkpoint format {origin['format']}; upgrade icl-world")


# ---- 7. Checks -----------------------------------------------------------------------------------


class InputError(ValueError):
    """A mistake that the user can put right. The message says how."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def unknown(kind: str, name: str, known: Collection[str]) -> InputError:
    nearest = difflib.get_close_matches(str(name), known, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"use one of: {' '.join(known)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def check_prompts(prompts: Sequence[Tokens], vocabulary: Tokens) -> None:
    require(str not in map(type, prompts), "give prompts as tokens, like [('<bos>', 'dog', ':')]")
    if strangers := set().union(*prompts).difference(vocabulary):
        raise unknown("word", min(strangers), vocabulary)


def check_recipe(recipe: Recipe) -> None:
    for name, least in ("steps", 0), ("corpus_size", 0), ("batch_tokens", 1), ("basis_steps", 1):
        fits = isinstance(count := getattr(recipe, name), int) and count >= least
        require(fits, f"{recipe.name} has {name}={count!r}; use a whole number, {least} or more")
    shape = recipe.shape
    fits = min(shape.layers, shape.heads) > 0 and shape.width % math.lcm(2, shape.heads) == 0
    require(fits, f"{shape} needs a layer, and an even width that its heads divide")


def check_settings(world: World) -> None:
    def below(limit: float, value: object) -> bool:
        return isinstance(value, int | float) and 0 <= value < limit

    require(below(1, world.noise), f"NOISE or --noise is {world.noise!r}; use 0 to below 1")
    for kind, weights in ("prior", world.priors), ("share in FORMATS", world.formats):
        for name, weight in weights.items():
            require(below(1e100, weight), f"{name!r} has {weight!r} as its {kind}; use 0 or more")
        require(any(weights.values()), f"every {kind} is 0; make at least one positive")
    for format in world.formats:
        parts = str(format).split()
        require(len(parts) == 4 and parts[::2] == ["x", "y"], f"write {format!r} like 'x : y ;'")
    lengths_fit = isinstance(DOCUMENT_LENGTHS, Sequence) and min(DOCUMENT_LENGTHS, default=0) >= 1
    require(lengths_fit, "write DOCUMENT_LENGTHS like range(2, 25), from 1 up")
    for noun, *values in rows(world.catalogue):
        entry = f"CATALOGUE, {noun!r}:"
        fits = noun.isalpha() and len(values) == len(COLUMNS)
        require(fits, f"{entry} write a noun of letters only, then {' '.join(COLUMNS)}")
        for (column, known), value in zip(COLUMNS.items(), values, strict=True):
            require(value in known, f"{entry} {value!r} is no {column} in COLUMNS; use {known}")
    for category in COLUMNS["category"]:
        require(category in ADJECTIVES.keys() & VERBS, f"add {category!r} to ADJECTIVES and VERBS")
        require(world.nouns_in(category), f"CATALOGUE has no {category}; add one")
    enough = len(set(SYMBOLS)) == len(SYMBOLS) >= len(COLUMNS["category"])
    require(enough, "SYMBOLS must all differ, and be at least as many as the categories")
    for (task, rule), (noun, facts) in product(world.rules.items(), world.nouns.items()):
        try:
            label = rule({"name": noun, **facts})
        except Exception as error:
            raise InputError(f"the rule {task!r} fails on {noun!r}: {error!r}") from None
        is_word = isinstance(label, str) and label.isidentifier()
        require(is_word, f"the rule {task!r} gives {label!r}; make it give one word, such as 'yes'")
    for theta in world.named_concepts():
        require(len(theta.label_space) > 1, f"the task {theta.task!r} has one label; give it two")
    tasks = ["symbol", *(t.task + flip for t in world.named_concepts() for flip in ("", "_flip"))]
    words = [*world.label_words(), *(row[0] for row in rows(world.catalogue))]
    for names in tasks, [word.lower() for word in words]:
        name = max(sorted(names), key=names.count)
        require(names.count(name) == 1, f"the name {name!r} is in use twice; rename one")
    _ = world.concept_priors  # names a task that does not exist
