"""What the page says about one prompt: the posterior, the answers and the attention."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from icl_lab.commands.ask import Prediction
from icl_lab.page.learners import original_lab, tasks
from icl_world import NULL, Bayes, Question, Tokens, Transformer, World, demonstrations_in

STEPS_A_TABLE = 5  # these fit on a phone
DRAWN_SHOTS = 4


@dataclass(frozen=True)
class Step:
    """The posterior after `number` demonstrations. It is empty if no concept is left."""

    number: int
    noun: str
    label: str
    posterior: dict[str, float]


def posterior_tables(bayes: Bayes, prompt: Tokens) -> list[list[Step]]:
    """The steps, a few to a table. The last table is full, because it is the one on show."""
    shown = demonstrations_in(prompt)
    steps = []
    for number, (noun, label) in enumerate([("", "prior"), *shown]):
        steps.append(Step(number, noun, label, bayes.task_posterior(shown[:number])))
    ends = reversed(range(len(steps), 0, -STEPS_A_TABLE))
    return [steps[max(0, end - STEPS_A_TABLE) : end] for end in ends]


def probability(p: float) -> str:
    """Only what is ruled out shows 0."""
    if p == 0:
        return "0"
    return f"{p:.3f}" if round(p, 3) else "<0.001"


def attention(model: Transformer, prompt: Tokens, layer: int, head: int) -> list[tuple[str, float]]:
    """Each token, with its share of the last token's attention; nothing if it lacks that head."""
    if layer > model.shape.layers or head > model.shape.heads:
        return []
    weights = model.attention(prompt)[layer - 1, head - 1, -1]
    return list(zip(prompt, weights.tolist(), strict=True))


def new_seed(task: str) -> str:
    return f"{task} {Random().getrandbits(32)}"


def drawn_question(seed: str) -> Question | None:
    """The same seed gives the same question, so the server need not remember what it drew."""
    task, _, _ = seed.rpartition(" ")
    if task not in tasks():
        return None
    return original_lab().world.sample_question(task, DRAWN_SHOTS, Random(seed))


def verdict(words: Prediction, drawn: Question | None) -> str:
    """Only a drawn question has a right answer, but any answer can be a refusal."""
    highest = max((words or {}).values(), default=0)
    best = [word for word, p in (words or {}).items() if math.isclose(p, highest)]
    if best == [NULL]:
        return "refuses"
    if not (drawn and best):
        return ""
    if drawn.answer not in best:
        return "wrong"
    return "right" if len(best) == 1 else "a tie"


def other_answers(world: World, question: Question) -> Mapping[str, list[str]]:
    """By task: the other answers of concepts that have a prior and fit every demonstration."""
    found: dict[str, set[str]] = {}
    for theta, prior in world.concept_priors.items():
        fits = all(theta.label_of[x] == y for x, y in question.demonstrations)
        answer = theta.label_of[question.query]
        if prior and fits and answer != question.answer:
            found.setdefault(theta.task, set()).add(answer)
    return {task: sorted(answers) for task, answers in found.items()}
