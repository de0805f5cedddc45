"""What an experiment works with: a world, its predictors, and the scoring of their answers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from random import Random

from icl_lab.batching import fast
from icl_lab.checkups import train_with_history
from icl_lab.estimates import Estimate, rate
from icl_lab.results import Key, Results
from icl_world import (
    LARGE,
    SMALL,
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
    answers,
    describe,
    digest,
    is_right,
    marked,
    require,
    trained_model,
    training_code,
)

Cells = dict[Key, list[Question]]

QUESTIONS_AT_ONCE = 300  # of each cell, so that memory does not grow with --trials


def says(word: str) -> Metric:
    return lambda answer, _: answer == word


def share(metric: Metric, given: Sequence[str | None], questions: Sequence[Question]) -> Estimate:
    return rate(marked(given, questions, metric))


def with_shots(k: int, questions: Iterable[Question]) -> list[Question]:
    """The same queries, after only their first k demonstrations."""
    return [Question(q.demonstrations[:k], q.query, q.answer, q.format) for q in questions]


@lru_cache(maxsize=2)
def bayes_for(world: World, code: str) -> Bayes:
    """`code` only makes sure that an edit to Bayes in a notebook gives a new one."""
    return Bayes(world)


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
    device: str = "cpu"
    demo_noise: float = 0
    models_from: Lab | None = None  # in a sweep: the lab whose models are used

    def __post_init__(self) -> None:
        require(self.trials >= 1, f"trials is {self.trials}; use 1 or more")
        require(0 <= self.demo_noise <= 1, f"--demo-noise is {self.demo_noise}; use 0 to 1")
        self.loaded: dict[Recipe, Transformer] = {}
        self.stamps: dict[Recipe, str] = {}  # what each was loaded for
        self.used = Usage()
        self.reseed("")

    def reseed(self, name: str) -> None:
        """The questions that follow depend only on this name and the seed."""
        self.rng = Random(f"{name} {self.seed}")
        self.noise_rng = Random(f"noise {name} {self.seed}")  # so that noise changes no noun

    def model(self, recipe: Recipe) -> Transformer:
        model = (self.models_from or self).current(recipe)
        self.used.models[recipe.name] = model
        return model

    def current(self, recipe: Recipe) -> Transformer:
        """The model is loaded once, and again after a change to the code or the lab."""
        if self.stamps.get(recipe) != self.stamp(recipe):
            self.stamps = {r: old for r, old in self.stamps.items() if old == self.stamp(r)}
            self.loaded[recipe] = self.load(recipe)
            # All are stamped again, because training may change a global, such as a list of losses.
            self.stamps = {r: self.stamp(r) for r in [*self.stamps, recipe]}
        return self.loaded[recipe]

    def stamp(self, recipe: Recipe) -> str:
        return digest([training_code(recipe), describe(self.world), self.train_seed, self.retrain])

    def load(self, recipe: Recipe, use_cache: bool = True) -> Transformer:
        return trained_model(
            recipe,
            self.world,
            seed=self.train_seed,
            retrain=self.retrain,
            use_cache=use_cache,
            start=self.model(recipe.start) if recipe.start else None,
            trainer=partial(train_with_history, device=self.device),
        )

    @property
    def bayes(self) -> Bayes:
        return bayes_for(self.world, describe(Bayes))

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
        question = self.world.sample_question(concept, k, self.rng)
        examples = [noun for noun, _ in question.demonstrations]
        return self.ask(concept, examples, question.query)  # which adds --demo-noise

    def questions(self, task: str, k: int) -> list[Question]:
        return [self.question(self.concept(task), k) for _ in range(self.trials)]

    def by_task_and_k(self, tasks: Iterable[str], shots: Sequence[int]) -> Cells:
        longest = {task: self.questions(task, max(shots)) for task in tasks}
        return {(task, k): with_shots(k, longest[task]) for task in longest for k in shots}

    def score(
        self,
        cells: Cells,
        predictors: Mapping[str, Predictor] | None = None,
        among: Tokens = (),
        **metrics: Metric,
    ) -> Results:
        """The share of each cell's answers that meet each metric. All get the same questions."""
        predictors = {name: fast(each) for name, each in (predictors or self.predictors).items()}
        given: dict[tuple[str, Key], list[str | None]] = defaultdict(list)
        for first in range(0, max(map(len, cells.values())), QUESTIONS_AT_ONCE):
            part = slice(first, first + QUESTIONS_AT_ONCE)
            keys = [key for key in cells for _ in cells[key][part]]
            prompts = [question.prompt for key in cells for question in cells[key][part]]
            for name, predictor in predictors.items():
                for key, answer in zip(keys, answers(predictor, prompts, among), strict=True):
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
