"""What the page says about one prompt: the posterior, the answers and the attention."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from icl_lab.one_prompt import Prediction, after_marks
from icl_lab.page.learners import original_lab, tasks
from icl_world import NULL, Bayes, Question, Tokens, Transformer, World, demonstrations_in, say

STEPS_A_TABLE = 5  # these fit on a phone
DRAWN_SHOTS = 4


@dataclass(frozen=True)
class Step:
    """The posterior after one more piece of evidence. It is empty if no concept is left."""

    above: str
    below: str
    posterior: dict[str, float]


def posterior_tables(bayes: Bayes, prompt: Tokens) -> list[list[Step]]:
    """The steps, a few to a table. The last table is full, because it is the one on show."""
    steps = [Step("", say("prior"), bayes.task_posterior([]))]
    informed = after_marks(bayes, prompt)
    if informed is not bayes:
        marks = " ".join(dict.fromkeys(prompt[2::2]))
        steps.append(Step(say("marks"), marks, informed.task_posterior([])))
    shown = demonstrations_in(prompt)
    for number, (noun, label) in enumerate(shown, start=1):
        steps.append(Step(f"{number}. {noun}", label, informed.task_posterior(shown[:number])))
    ends = reversed(range(len(steps), 0, -STEPS_A_TABLE))
    return [steps[max(0, end - STEPS_A_TABLE) : end] for end in ends]


def probability(p: float) -> str:
    """Only what is ruled out shows 0."""
    if p == 0:
        return "0"
    return f"{p:.3f}" if round(p, 3) else "<0.001"


def attention(model: Transformer, prompt: Tokens, layer: int, head: int) -> list[tuple[str, float]]:
    """Each token, with its share of the last token's attention. --shipped may lack the head."""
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
    if not words:
        return ""
    as_shown = {word: round(p, 3) for word, p in words.items()}
    highest = max(as_shown.values())
    best = [word for word, p in as_shown.items() if p == highest]
    if best == [NULL]:
        return say("refuses")
    if not drawn:
        return ""
    if drawn.answer not in best:
        return say("wrong")
    return say("right") if len(best) == 1 else say("a tie")


def other_answers(world: World, question: Question) -> Mapping[str, list[str]]:
    """By task: the other answers of concepts that have a prior and fit every demonstration."""
    found: dict[str, set[str]] = {}
    for theta, prior in world.concept_priors.items():
        fits = all(theta.label_of[x] == y for x, y in question.demonstrations)
        answer = theta.label_of[question.query]
        if prior and fits and answer != question.answer:
            found.setdefault(theta.task, set()).add(answer)
    return {task: sorted(answers) for task, answers in found.items()}
