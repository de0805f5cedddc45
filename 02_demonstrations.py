"""What matters in a demonstration? (notes 3; Min et al. 2022)

    python 02_demonstrations.py

Try --prior size_flip=0 (exercise 6), and watch Bayes on size with random labels.
"""

from collections.abc import Iterable
from dataclasses import replace
from random import Random

from icl_lab import Lab, Results, main, table
from icl_lab.claims.section3 import about_demonstrations
from icl_world import BOS, COLUMNS, VERBS, Question, Tokens

TASKS = ("cat", "color", "size", "animal", "symbol")
K = 8


class InputsOnly(Question):
    @property
    def prompt(self) -> Tokens:
        """<bos> carrot ; hen ; dog :"""
        inputs = [token for noun, _ in self.demonstrations for token in (noun, ";")]
        return (BOS, *inputs, self.query, ":")


def conditions(lab: Lab, task: str, label_words: set[str]) -> dict[str, Question]:
    """One question, and copies of it that each lose something of its demonstrations."""
    concept = lab.concept(task)
    correct = lab.question(concept, K)
    nouns = [x for x, _ in correct.demonstrations]
    labels = [y for _, y in correct.demonstrations]

    def showing(inputs: Iterable[str], outputs: Iterable[str]) -> Question:
        return replace(correct, demonstrations=tuple(zip(inputs, outputs, strict=True)))

    def random_words(words: Iterable[str], rng: Random = lab.rng) -> list[str]:
        return rng.choices(list(words), k=K)

    has_prices_labels = correct.answer in COLUMNS["price"]
    other_task = "size" if has_prices_labels else "price"  # one with other labels
    other_words = sorted(label_words - set(concept.label_space))
    own_rng = Random(str(correct))  # so that this row leaves the other rows' questions as they are
    return {
        "correct": correct,
        "random_labels": showing(nouns, random_words(concept.label_space)),
        "wrong_space": showing(nouns, random_words(lab.concept(other_task).label_space)),
        "other_inputs": showing(random_words(VERBS.values()), labels),
        "any_inputs": showing(random_words(other_words, own_rng), labels),
        "inputs_only": InputsOnly(correct.demonstrations, correct.query, correct.answer),
        "no_demos": showing([], []),
    }


def questions_by_condition(lab: Lab, task: str) -> dict[str, list[Question]]:
    lab.reseed(f"conditions {task}")  # the exercises get these very questions
    label_words = lab.world.label_words()
    trials = [conditions(lab, task, label_words) for _ in range(lab.trials)]
    return {condition: [trial[condition] for trial in trials] for condition in trials[0]}


@table("3.2", "02", rows="condition", columns="task", lessons=about_demonstrations)
def demonstrations(lab: Lab) -> Results:
    """Do the labels have to be right?

    Accuracy (%) with {K} demonstrations. In place of the nouns, other_inputs has verbs, and
    any_inputs has any other words, such as other tasks' labels.
    """
    cells = {}
    for task in TASKS:
        for condition, questions in questions_by_condition(lab, task).items():
            cells[task, condition] = questions
    return lab.accuracy(cells)


if __name__ == "__main__":
    main(globals())
