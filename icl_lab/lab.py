"""What an experiment works with: a world, its predictors, and the scoring of their answers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from random import Random

import numpy as np

from icl_lab import batching
from icl_lab.checkups import train_with_history
from icl_lab.estimates import Estimate, rate
from icl_lab.results import Key, Results
from icl_world import (
    LARGE,
    SMALL,
    Bayes,
    Concept,
    Demonstration,
    Predictor,
    Question,
    Recipe,
    Tokens,
    Transformer,
    World,
    likeliest,
    require,
    trained_model,
)

Cells = dict[Key, list[Question]]
Metric = Callable[[str, Question], bool]  # judges an answer to a question

QUESTIONS_AT_ONCE = 300  # of each cell, so that memory does not grow with --trials


def is_right(answer: str, question: Question) -> bool:
    return answer == question.answer


def says(word: str) -> Metric:
    return lambda answer, _: answer == word


def share(metric: Metric, answers: Sequence[str | None], asked: Sequence[Question]) -> Estimate:
    return rate(answer and metric(answer, q) for answer, q in zip(answers, asked, strict=True))


def distinct(words: Sequence[str], count: int, rng: Random) -> list[str]:
    require(count <= len(words), f"a question needs {count} words like {words[0]!r}; add some")
    return rng.sample(words, count)


def with_shots(k: int, questions: Iterable[Question]) -> list[Question]:
    """The same queries, after only their first k demonstrations."""
    return [Question(q.demonstrations[:k], q.query, q.answer, q.format) for q in questions]


@dataclass
class Usage:
    """What one table asked of its lab, for the remarks below it."""

    tasks: set[str] = field(default_factory=set)
    models: dict[str, Transformer] = field(default_factory=dict)
    demo_noise: bool = False


@dataclass(eq=False)
class Lab:
    world: World = field(default_factory=World)
    trials: int = 300
    seed: int = 0  # of the questions
    train_seed: int | None = None
    retrain: bool = False
    use_cache: bool = True
    device: str = "cpu"
    demo_noise: float = 0
    models_from: Lab | None = None  # in a sweep: the lab whose models and answers are reused

    def __post_init__(self) -> None:
        require(self.trials >= 1, f"trials is {self.trials}; use 1 or more")
        require(0 <= self.demo_noise <= 1, f"--demo-noise is {self.demo_noise}; use 0 to 1")
        self.loaded: dict[Recipe, Transformer] = {}
        self.remembered: dict[tuple[Transformer, int], np.ndarray] = {}
        self.used = Usage()
        self.reseed("")

    def reseed(self, name: str) -> None:
        """The questions that follow depend only on this name and the seed."""
        self.rng = Random(f"{name} {self.seed}")
        self.noise_rng = Random(f"noise {name} {self.seed}")  # so that noise changes no noun

    def model(self, recipe: Recipe) -> Transformer:
        owner = self.models_from or self
        if recipe not in owner.loaded:
            owner.loaded[recipe] = owner.load(recipe)
        self.used.models[recipe.name] = owner.loaded[recipe]
        return owner.loaded[recipe]

    def load(self, recipe: Recipe) -> Transformer:
        return trained_model(
            recipe,
            self.world,
            seed=self.train_seed,
            retrain=self.retrain,
            use_cache=self.use_cache,
            start=self.model(recipe.start) if recipe.start else None,
            train=partial(train_with_history, device=self.device),
        )

    @cached_property
    def bayes(self) -> Bayes:
        return Bayes(self.world)

    @property
    def predictors(self) -> dict[str, Predictor]:
        return {"small": self.model(SMALL), "large": self.model(LARGE), "bayes": self.bayes}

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
        *examples, query = distinct(list(self.world.nouns), k + 1, self.rng)
        return self.ask(concept, examples, query)

    def questions(self, task: str, k: int) -> list[Question]:
        return [self.question(self.concept(task), k) for _ in range(self.trials)]

    def by_task_and_k(self, tasks: Iterable[str], shots: Sequence[int]) -> Cells:
        longest = {task: self.questions(task, max(shots)) for task in tasks}
        return {(task, k): with_shots(k, longest[task]) for task in longest for k in shots}

    def probabilities(
        self, predictor: Predictor, prompts: Sequence[Tokens], words: Tokens = ()
    ) -> np.ndarray:
        """P(word | prompt), (prompt, word), for these words or else the whole vocabulary."""
        if not isinstance(predictor, Transformer):
            p = predictor.predict(prompts)
        else:
            remembered = self.models_from.remembered if self.models_from else {}
            if (key := (predictor, hash(tuple(prompts)))) not in remembered:
                remembered[key] = batching.predict(predictor, prompts)
            p = remembered[key]
        return p[:, [predictor.vocabulary.index(word) for word in words or predictor.vocabulary]]

    def answers(
        self, predictor: Predictor, prompts: Sequence[Tokens], among: Tokens = ()
    ) -> list[str | None]:
        p = self.probabilities(predictor, prompts, among)
        return likeliest(among or predictor.vocabulary, p)

    def score(
        self,
        cells: Cells,
        predictors: Mapping[str, Predictor] | None = None,
        among: Tokens = (),
        **metrics: Metric,
    ) -> Results:
        """The share of each cell's answers that meet each metric. All get the same questions."""
        predictors, results = predictors or self.predictors, Results()
        given: dict[tuple[str, Key], list[str | None]] = {}
        for first in range(0, max(map(len, cells.values())), QUESTIONS_AT_ONCE):
            part = slice(first, first + QUESTIONS_AT_ONCE)
            keys = [key for key in cells for _ in cells[key][part]]
            prompts = [question.prompt for key in cells for question in cells[key][part]]
            for name, predictor in predictors.items():
                for key, answer in zip(keys, self.answers(predictor, prompts, among), strict=True):
                    given.setdefault((name, key), []).append(answer)
        for (name, key), answers in given.items():
            shares = {what: share(metric, answers, cells[key]) for what, metric in metrics.items()}
            results.add(key, name, **shares)
        return results

    def accuracy(
        self, cells: Cells, predictors: Mapping[str, Predictor] | None = None, among: Tokens = ()
    ) -> Results:
        return self.score(cells, predictors, among, accuracy=is_right)
