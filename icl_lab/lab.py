"""What an experiment works with: a world, its predictors, and questions to put to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any

import numpy as np

from icl_lab.estimates import Estimate, mean, rate
from icl_lab.output import notice
from icl_lab.tables import Key, Report, Results, Table
from icl_world import (
    LARGE,
    SMALL,
    Bayes,
    Concept,
    Predictor,
    Question,
    Recipe,
    Transformer,
    World,
    answers,
    describe_world,
    distinct,
    label_positions,
    trained_model,
)

Cells = dict[Key, list[Question]]

QUESTIONS_AT_ONCE = 300  # of each cell, so that memory does not grow with --trials


@dataclass
class Lab:
    world: World = field(default_factory=World)
    trials: int = 300
    seed: int = 0  # of the questions
    train_seed: int | None = None
    retrain: bool = False
    device: str = "cpu"

    def __post_init__(self) -> None:
        self.rng = Random(self.seed)
        self._models: dict[Recipe, Transformer] = {}
        self._tasks_asked: set[str] = set()
        self._announced: set[str] = set()

    def run(self, table: Table) -> Report:
        self.rng = Random(f"{table.name} {self.seed}")  # the same questions with and without --only
        self._tasks_asked.clear()
        loaded_before = len(self._models)
        report = table.run(self)
        for task in sorted(self._tasks_asked):
            if not self.world.priors.get(task):
                report.results.notes.append(f"{task} has prior 0, so Bayes never considers it.")
        report.results.notes += map(describe_model, list(self._models.values())[loaded_before:])
        if self._announced and report.claims:
            report.results.notes.append(
                "The claims are the notes', and your world differs from theirs."
            )
        if self.trials < Lab.trials and any(claim.verdict is None for claim in report.claims):
            report.results.notes.append("Some verdicts need more questions; raise --trials.")
        return report

    def model(self, recipe: Recipe) -> Transformer:
        if recipe not in self._models:
            model = self._models[recipe] = trained_model(
                recipe, self.world, seed=self.train_seed, retrain=self.retrain, device=self.device
            )
            edits = ", ".join(differences(model.origin["world"], describe_world(self.world)))
            if edits and edits not in self._announced:
                self._announced.add(edits)
                notice(
                    f"This world differs from the one the models saw: {edits}.\n"
                    "Shares are normalised. Bayes follows the change. Nothing was retrained; "
                    "--retrain trains on it."
                )
        return self._models[recipe]

    @cached_property
    def bayes(self) -> Bayes:
        return Bayes(self.world)

    @property
    def predictors(self) -> dict[str, Predictor]:
        return {"small": self.model(SMALL), "large": self.model(LARGE), "bayes": self.bayes}

    def concept(self, task: str) -> Concept:
        """The task's concept; for symbol, one of its maps at random."""
        self._tasks_asked.add(task)
        return self.rng.choice(self.world.concepts_of(task))

    def questions(self, task: str, k: int) -> list[Question]:
        self._tasks_asked.add(task)
        return [self.world.sample_question(task, k, self.rng) for _ in range(self.trials)]

    def by_task_and_k(self, tasks: Sequence[str], shots: Sequence[int]) -> Cells:
        cells: Cells = {}
        for task in tasks:
            cells |= by_k(task, self.questions(task, max(shots)), shots)
        return cells

    def animals_and_others(
        self, yes_count: int, k: int, queries: int
    ) -> tuple[list[str], list[str]]:
        """k nouns, yes_count of them animals; and queries, every second one an animal."""
        animals, others = self.world.nouns_in("animal"), self.world.nouns_outside("animal")
        shown = distinct(animals, yes_count + 1, self.rng)[1:]  # one must be left to ask about
        shown += distinct(others, k - yes_count + 1, self.rng)[1:]
        self.rng.shuffle(shown)
        left = [[noun for noun in group if noun not in shown] for group in (animals, others)]
        return shown, [self.rng.choice(left[index % 2]) for index in range(queries)]

    def accuracy(
        self,
        cells: Mapping[Key, Sequence[Question]],
        predictors: Mapping[str, Predictor] | None = None,
    ) -> Results:
        """Every predictor answers the same questions."""
        results = Results()
        for name, predictor in (predictors or self.predictors).items():
            given: dict[Key, list[str | None]] = {key: [] for key in cells}
            for first in range(0, max(map(len, cells.values())), QUESTIONS_AT_ONCE):
                part = slice(first, first + QUESTIONS_AT_ONCE)
                asked = [(key, question.prompt) for key in cells for question in cells[key][part]]
                replies = answers(predictor, [prompt for _, prompt in asked])
                for (key, _), reply in zip(asked, replies, strict=True):
                    given[key].append(reply)
            for key, questions in cells.items():
                results.add(key, name, accuracy=share_right(given[key], questions))
        return results

    def distance_from_bayes(self, predictors: Mapping[str, Predictor]) -> dict[str, Estimate]:
        """KL(Bayes || predictor) in nats a label, on `trials` documents that no model has seen."""
        documents = [self.world.sample_document(self.rng) for _ in range(self.trials)]
        labels_a_document = np.mean([len(label_positions(document)) for document in documents])
        totals: dict[str, list[float]] = {name: [] for name in predictors}
        for first in range(0, len(documents), QUESTIONS_AT_ONCE):
            part = documents[first : first + QUESTIONS_AT_ONCE]
            prompts = [document[:end] for document in part for end in label_positions(document)]
            owners = [index for index, d in enumerate(part) for _ in label_positions(d)]
            ideal = self.bayes.predict(prompts)
            for name, predictor in predictors.items():
                predicted = ideal if predictor is self.bayes else predictor.predict(prompts)
                ratio = np.divide(ideal, predicted, out=np.ones_like(ideal), where=ideal > 0)
                totals[name] += list(np.bincount(owners, (ideal * np.log(ratio)).sum(axis=1)))
        # The interval is over documents, because one document's labels are not independent.
        return {name: mean(np.array(total) / labels_a_document) for name, total in totals.items()}


def by_k(name: str, longest: Sequence[Question], shots: Sequence[int]) -> Cells:
    """Cells keyed (name, k), cut from the start of long questions: one pass answers them all."""
    pairs = [(*question.demonstrations, (question.query, question.answer)) for question in longest]
    return {(name, k): [Question(all_[:k], *all_[k]) for all_ in pairs] for k in shots}


def share_right(given: Sequence[str | None], questions: Sequence[Question]) -> Estimate:
    return rate(reply and reply == q.answer for reply, q in zip(given, questions, strict=True))


def share_saying(word: str, given: Sequence[str | None]) -> Estimate:
    return rate(reply and reply == word for reply in given)


def describe_model(model: Transformer) -> str:
    recipe, parameters = model.origin["recipe"], sum(p.numel() for p in model.parameters())
    how = f"{recipe['start']['name']} fine-tuned" if recipe["start"] else "trained"
    return (
        f"Model {recipe['name']}: {parameters:,} parameters, {how} for "
        f"{model.origin['steps_trained']} steps, seed {model.origin['seed']}."
    )


def differences(seen: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """What changed between two descriptions of a world, e.g. "prior of size_flip 0.02 -> 0"."""
    before, after = flattened(seen), flattened(now)
    changes = []
    for kind in "priors", "formats":  # normalising moves every share: name only those edited
        shares = {
            name: (seen[kind].get(name, 0), now[kind].get(name, 0))
            for name in seen[kind] | now[kind]
        }
        scales = [round(new / old, 9) for old, new in shares.values() if old and new]
        common = max(scales, key=scales.count, default=1)
        changes += [
            f"{kind}[{name}] {old:.3g} -> {new:.3g}"
            for name, (old, new) in shares.items()
            if abs(new - old * common) > 1e-8
        ]
    return changes + [
        f"{name} {before.get(name)} -> {value}"
        for name, value in after.items()
        if before.get(name) != value and not name.startswith(("priors", "formats"))
    ]


def flattened(settings: Mapping[str, Any], path: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        inner = f"{path}[{name}]" if path else name
        flat |= flattened(value, inner) if isinstance(value, Mapping) else {inner: value}
    return flat
