"""What matters in a demonstration? (notes 3; Min et al. 2022)

    python 02_demonstrations.py

Try --prior size_flip=0 (exercise 6), and watch Bayes on size with random labels.
"""

from collections.abc import Iterable
from dataclasses import replace

from icl_lab.estimates import Claim
from icl_lab.flags import main
from icl_lab.lab import Cells, Lab
from icl_lab.tables import Figure, Results, table
from icl_world import BOS, LARGE, SMALL, VERBS, Question, Tokens, distinct

TASKS = ("cat", "color", "size", "animal", "symbol")
K = 8


class InputsOnly(Question):
    @property
    def prompt(self) -> Tokens:
        """<bos> carrot ; hen ; dog :"""
        inputs = [token for noun, _ in self.demonstrations for token in (noun, ";")]
        return (BOS, *inputs, self.query, ":")


def six_conditions(lab: Lab, task: str) -> dict[str, Question]:
    """One question, and five copies that each lose something of its demonstrations."""
    concept = lab.concept(task)
    *nouns, query = distinct(list(lab.world.nouns), K + 1, lab.rng)
    correct = concept.ask(nouns, query)
    labels = [label for _, label in correct.demonstrations]

    def showing(inputs: Iterable[str], outputs: Iterable[str]) -> Question:
        return replace(correct, demonstrations=tuple(zip(inputs, outputs, strict=True)))

    def random_words(words: Iterable[str]) -> list[str]:
        return lab.rng.choices(list(words), k=K)

    return {
        "correct": correct,
        "random_labels": showing(nouns, random_words(concept.label_space)),
        "wrong_space": showing(nouns, random_words(lab.concept("price").label_space)),
        "other_inputs": showing(random_words(VERBS.values()), labels),
        "inputs_only": InputsOnly(correct.demonstrations, query, correct.answer),
        "no_demos": showing([], []),
    }


@table(
    "02 (notes 3.2)",
    keys=["task", "condition"],
    columns="task",
    caption=f"Accuracy (%) with {K} demonstrations. wrong_space has price labels; other_inputs has "
    "verbs in the nouns' places.",
    figure=Figure("bars", x="condition", panels="task"),
)
def demonstrations(lab: Lab) -> Results:
    """Do the labels have to be right?"""
    cells: Cells = {}
    for task in TASKS:
        for _ in range(lab.trials):
            for condition, question in six_conditions(lab, task).items():
                cells.setdefault((task, condition), []).append(question)
    return lab.accuracy(cells)


@demonstrations.claims
def demonstrations_claims(results: Results) -> list[Claim]:
    small, large, bayes = everyone = results.small_large_bayes()
    random_size = "size", "random_labels"
    return [
        Claim(
            "random labels cost nothing on cat and color",
            "as good",
            [
                p[task, "correct"] - p[task, "random_labels"] <= 0.05
                for p in everyone
                for task in ("cat", "color")
            ],
        ),
        Claim(
            "random labels make Bayes hesitate on size",
            "68%",
            [bayes[random_size] >= 0.5, bayes[random_size] <= 0.8],
        ),
        Claim("random labels leave small unmoved on size", "99%", small[random_size] >= 0.95),
        Claim(
            "large is more stubborn than Bayes about size",
            "89% vs 68%",
            large[random_size] - bayes[random_size] > 0,
        ),
        Claim(
            "random labels ruin animal and symbol for large and Bayes",
            "to chance",
            [
                p[task, "correct"] - p[task, "random_labels"] >= 0.2
                for p in (large, bayes)
                for task in ("animal", "symbol")
            ],
        ),
        Claim(
            "the wrong label space takes everyone to zero",
            "0%",
            [p[task, "wrong_space"] <= 0.05 for p in everyone for task in TASKS],
        ),
        Claim(
            "other inputs cost both models half of cat",
            "26-43%",
            [model["cat", "other_inputs"] <= 0.5 for model in (small, large)],
        ),
        Claim(
            "inputs without labels leave both models near zero on cat",
            "near 0%",
            [model["cat", "inputs_only"] <= 0.1 for model in (small, large)],
        ),
    ]


TABLES = [demonstrations]
MODELS = [SMALL, LARGE]

if __name__ == "__main__":
    main(TABLES, __doc__)
