"""Exercise 4 (notes 9.3): why do the models fail at k=32?

Either the position codes past a document's end are unfamiliar, or the model has learned that
documents are short. Train the small shape four ways: as usual, with ALiBi, with no positions, and
with each document shifted to a random start. The shifted model meets every position and still
never sees more than 24 demonstrations, so it alone separates the two explanations.

The first run trains four models, which takes about a minute on two cores.

Predict: which variants survive k=32?
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.estimates import Check, Claim
from icl_lab.flags import main
from icl_lab.lab import Lab, by_k
from icl_lab.tables import Figure, Results, table
from icl_world import SMALL, Recipe, Transformer


class NoPositions(Transformer):
    """The causal mask is then the only sign of order."""

    def position_code(self, positions: Tensor) -> Tensor:
        return torch.zeros(len(positions), self.shape.width)


class Alibi(NoPositions):
    """Each head prefers near tokens, at its own rate (Press et al. 2022)."""

    def attention_mask(self, length: int) -> Tensor:
        slopes = 2 ** (-8 * torch.arange(self.shape.heads) / self.shape.heads)  # (H,)
        distance = torch.arange(length)[:, None] - torch.arange(length)  # (T, T)
        return super().attention_mask(length) - slopes[:, None, None] * distance  # (H, T, T)


class Shifted(Transformer):
    """In training a batch starts anywhere from position 0 to 128; a prompt at k=32 ends at 130."""

    def position_code(self, positions: Tensor) -> Tensor:
        shift = torch.randint(129, ()) if self.training else 0
        return super().position_code(positions + shift)


VARIANTS = {"sinusoidal": Transformer, "alibi": Alibi, "none": NoPositions, "shifted": Shifted}


@dataclass(frozen=True)
class Variant(Recipe):
    positions: str = "sinusoidal"

    def architecture(self) -> type[Transformer]:
        return VARIANTS[self.positions]


@table(
    "Exercise 4 (notes 2.3)",
    keys=["positions", "k"],
    columns="k",
    caption="Accuracy (%) on cat. The longest prompt in training has k=23.",
    figure=Figure("lines", x="k", series="positions"),
)
def positions(lab: Lab) -> Results:
    """Is it the positions or the length?"""
    results, questions = Results(), lab.questions("cat", 32)
    for name in VARIANTS:
        model = lab.model(Variant(f"positions_{name}", SMALL.shape, steps=700, positions=name))
        cells = by_k(name, questions, (4, 16, 23, 28, 32))
        results.cells |= lab.accuracy(cells, {"small": model}).cells
    return results


@positions.claims
def positions_claims(results: Results) -> list[Claim]:
    small = results.of("small")

    def survives(name: str) -> list[Check]:
        return [small[name, 16] >= 0.8, small[name, 16] - small[name, 32] <= 0.1]

    return [
        Claim(
            "the usual model collapses at k=32",
            "collapse",
            small["sinusoidal", 16] - small["sinusoidal", 32] >= 0.2,
        ),
        Claim("ALiBi learns the task and survives k=32", "-", survives("alibi")),
        Claim("a model without positions learns the task and survives k=32", "-", survives("none")),
        Claim("unfamiliar positions are the cause: shifted survives", "-", survives("shifted")),
        Claim(
            "unfamiliar length is the cause: shifted collapses too",
            "-",
            small["shifted", 16] - small["shifted", 32] >= 0.2,
        ),
    ]


if __name__ == "__main__":
    main([positions], __doc__, exercise=True)
