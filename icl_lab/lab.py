"""What an experiment works with: a world, its predictors, and the scoring of their answers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from random import Random

import numpy as np

import icl_world
from icl_lab.batching import Memory, fast
from icl_lab.checkups import train_with_checkups
from icl_lab.display.sentences import LANGUAGES, translated
from icl_lab.estimates import Estimate, rate
from icl_lab.results import Key, Results
from icl_world import (
    Bayes,
    Concept,
    Demonstration,
    Metric,
    Predictor,
    Question,
    Recipe,
    Tokens,
    Transformer,
    World,
    check_recipe,
    is_right,
    likeliest,
    marked,
    notice,
    plain_digest,
    probabilities,
    require,
    trained_model,
    world_seen,
)

Cells = dict[Key, list[Question]]

QUESTIONS_AT_ONCE = 300  # of each cell, so that memory does not grow with --trials
MAKING_MODELS = icl_world.TRAINING_NAMES | icl_world.WORLD_SETTINGS
MAKING_BAYES = icl_world.with_methods(["likelihood", "Bayes", "LabelsOnly", "log"])


def says(word: str) -> Metric:
    return lambda answer, _: answer == word


def share(metric: Metric, given: Sequence[str | None], questions: Sequence[Question]) -> Estimate:
    return rate(marked(given, questions, metric))


def with_shots(k: int, questions: Iterable[Question]) -> list[Question]:
    """The same queries, after only their first k demonstrations."""
    return [Question(q.demonstrations[:k], q.query, q.answer, q.format) for q in questions]


@lru_cache(maxsize=2)
def ideal_for(learner: type[Bayes], world: World, code: str) -> Bayes:
    """`code` only makes sure that an edit to Bayes in a notebook gives a new one."""
    return learner(world)


def code_now(names: Iterable[str]) -> str:
    """It changes if one of these is patched, or if icl_world is reloaded from an edited file."""
    return repr([hash(icl_world.SOURCE), icl_world.patched(names & icl_world.AS_IMPORTED.keys())])


def identity(recipe: Recipe) -> object:
    """Plain values count as values. Of anything else, we only know if it is the same object."""
    values = {name: plain_digest(value) or id(value) for name, value in vars(recipe).items()}
    return type(recipe), type(recipe).version, values


@dataclass
class Usage:
    """What one table asked of its lab, for the remarks below it."""

    tasks: set[str] = field(default_factory=set)
    models: list[Transformer] = field(default_factory=list)
    demo_noise: bool = False
    too_long: Tokens = ()  # the longest prompt that is past a model's training length
    longest_text: int = 0  # the tokens of that model's longest document

    @property
    def trained_k(self) -> int | None:
        """A document is <bos>, 4 tokens for each demonstration and for the query, and <eos>."""
        separators = set(self.too_long[2::4])  # a chain has other words there too
        return (self.longest_text - 2) // 4 - 1 if len(separators) == 1 else None


@dataclass(eq=False)
class Lab:
    world: World = field(default_factory=World)
    trials: int = 300
    seed: int = 0  # of the questions
    train_seed: int | None = None
    retrain: bool = False
    device: str = "cpu"
    demo_noise: float = 0
    models_from: Lab | None = None  # in a sweep: the lab whose models are used
    shipped: bool = False
    lang: str = "en"
    memory: Memory | None = field(default=None, repr=False)  # in a sweep: the models' answers

    def __post_init__(self) -> None:
        require(self.trials >= 1, f"trials is {self.trials}; use 1 or more")
        require(0 <= self.demo_noise <= 1, f"--demo-noise is {self.demo_noise}; use 0 to 1")
        require(self.lang in LANGUAGES, f"lang is {self.lang!r}; use en or zh")
        trains = self.retrain or self.train_seed is not None
        require(not (self.shipped and trains), "--shipped asks for no training; use it alone")
        self.loaded: list[tuple[object, Recipe, Transformer]] = []
        self.used = Usage()
        self.reseed("")

    def reseed(self, name: str) -> None:
        """The questions that follow depend only on this name and the seed."""
        self.rng = Random(f"{name} {self.seed}")
        self.noise_rng = Random(f"noise {name} {self.seed}")  # so that noise changes no noun

    def tell(self, message: str) -> None:
        notice(translated(message, self.lang))

    def model(self, recipe: Recipe) -> Transformer:
        """Loaded once, and again after a change to the recipe, the lab or icl_world's code."""
        check_recipe(recipe)
        lab = self.models_from or self
        start = lab.model(recipe.start) if recipe.start else None
        wanted = lab.state(recipe, start)
        model = next((model for state, _, model in lab.loaded if state == wanted), None)
        if model is None:
            model = lab.load(recipe, start)
            state = lab.state(recipe, start)  # again, because training may fill a list of losses
            lab.loaded.append((state, recipe, model))  # holding the recipe keeps its ids taken
        if model not in self.used.models:
            self.used.models.append(model)
        return model

    def world_of(self, model: Transformer) -> World:
        """The world as this model saw it in training, which may be before an edit."""
        return world_seen(model.origin["world"], self.world)

    def state(self, recipe: Recipe, start: Transformer | None) -> object:
        choices = self.world, self.train_seed, self.retrain, self.shipped
        return identity(recipe), start, choices, code_now(MAKING_MODELS)

    def load(
        self, recipe: Recipe, start: Transformer | None, use_cache: bool = True
    ) -> Transformer:
        return trained_model(
            recipe,
            self.world,
            seed=self.train_seed,
            retrain=self.retrain,
            shipped=self.shipped,
            use_cache=use_cache,
            start=start,
            trainer=partial(train_with_checkups, device=self.device, tell=self.tell),
            tell=self.tell,
        )

    @property
    def bayes(self) -> Bayes:
        return ideal_for(icl_world.Bayes, self.world, code_now(MAKING_BAYES))

    @property
    def labels_only(self) -> Bayes:
        return ideal_for(icl_world.LabelsOnly, self.world, code_now(MAKING_BAYES))

    @property
    def predictors(self) -> dict[str, Predictor]:
        small, large = self.model(icl_world.SMALL), self.model(icl_world.LARGE)
        return {"small": small, "large": large, "bayes": self.bayes}

    def concept(self, task: str) -> Concept:
        """The task's concept; for symbol, one of its maps at random."""
        self.used.tasks.add(task)
        return self.rng.choice(self.world.concepts_of(task))

    def demonstrate(self, concept: Concept, nouns: Iterable[str]) -> tuple[Demonstration, ...]:
        """The labels are right, but for --demo-noise."""
        self.used.demo_noise = True
        return tuple(concept.demonstrate(nouns, self.demo_noise, self.noise_rng))

    def ask(self, concept: Concept, examples: Iterable[str], query: str) -> Question:
        return Question(self.demonstrate(concept, examples), query, concept.label_of[query])

    def question(self, concept: Concept, k: int) -> Question:
        question = self.world.sample_question(concept, k, self.rng)
        examples = [noun for noun, _ in question.demonstrations]
        return self.ask(concept, examples, question.query)  # which adds --demo-noise

    def questions(self, task: str, k: int) -> list[Question]:
        return [self.question(self.concept(task), k) for _ in range(self.trials)]

    def by_task_and_k(self, tasks: Iterable[str], shots: Sequence[int]) -> Cells:
        longest = {task: self.questions(task, max(shots)) for task in tasks}
        return {(task, k): with_shots(k, longest[task]) for task in longest for k in shots}

    def probabilities(
        self, predictor: Predictor, prompts: Sequence[Tokens], words: Tokens = ()
    ) -> np.ndarray:
        """P(word | prompt), (prompt, word): what predict says, but sooner."""
        if isinstance(predictor, Transformer):
            longest = max(prompts, key=len, default=())
            longest_text = predictor.origin.get("longest_text", len(longest) + 1)
            if len(longest) >= max(longest_text, len(self.used.too_long)):
                self.used.too_long = longest
                self.used.longest_text = longest_text
        return probabilities(fast(predictor, self.memory), prompts, words or predictor.vocabulary)

    def answers(
        self, predictor: Predictor, prompts: Sequence[Tokens], among: Tokens = ()
    ) -> list[str | None]:
        words = among or predictor.vocabulary
        return likeliest(words, self.probabilities(predictor, prompts, words))

    def generate(self, model: Transformer, prompts: Sequence[Tokens], length: int) -> list[Tokens]:
        """The next `length` words. The model reads its own likeliest word, right or wrong."""
        texts = list(prompts)
        for _ in range(length):
            words = self.answers(model, texts)
            texts = [(*text, str(word)) for text, word in zip(texts, words, strict=True)]
        return [text[len(prompt) :] for text, prompt in zip(texts, prompts, strict=True)]

    def score(
        self,
        cells: Cells,
        predictors: Mapping[str, Predictor] | None = None,
        among: Tokens = (),
        **metrics: Metric,
    ) -> Results:
        """The share of each cell's answers that meet each metric. All get the same questions."""
        predictors = predictors or self.predictors
        given: dict[tuple[str, Key], list[str | None]] = defaultdict(list)
        for first in range(0, max(map(len, cells.values()), default=0), QUESTIONS_AT_ONCE):
            part = slice(first, first + QUESTIONS_AT_ONCE)
            keys = [key for key in cells for _ in cells[key][part]]
            prompts = [question.prompt for key in cells for question in cells[key][part]]
            for name, predictor in predictors.items():
                for key, answer in zip(keys, self.answers(predictor, prompts, among), strict=True):
                    given[name, key].append(answer)
        results = Results()
        for (name, key), words in given.items():
            shares = {what: share(metric, words, cells[key]) for what, metric in metrics.items()}
            results.add(key, name, **shares)
        if metrics.get("accuracy") is is_right:
            for key, questions in cells.items():
                results.add_baseline(key, [question.answer for question in questions])
        return results

    def accuracy(
        self, cells: Cells, predictors: Mapping[str, Predictor] | None = None, among: Tokens = ()
    ) -> Results:
        return self.score(cells, predictors, among, accuracy=is_right)
