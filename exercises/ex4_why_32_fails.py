"""Exercise 4 (notes 9.3): why do the models fail at k=32?

Either the position codes past a document's end are unfamiliar, or the model has learned that
documents are short. Train a small model four ways: as usual, with ALiBi, with no positions, and
with each document shifted to a random start. The shifted model meets every position and still
never sees more than 24 demonstrations, so it alone separates the two explanations.

The first run trains four models, which takes about half a minute on two cores.

Predict: which variants survive k=32?
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_lab.lab import with_shots
from icl_world import Recipe, Shape, Transformer, digest, say

# The position code has its plain strength. At 3 times that, shifted needs many more steps.
SHAPE = Shape(width=64, layers=2, heads=4, position_scale=1)
# These models have code of their own. With this file's text as the version, any edit retrains them.
# A notebook's cell has no file, so there they train on every run.
VERSION = digest(Path(__file__).read_text(encoding="utf-8")) if "__file__" in globals() else ""


class NoPositions(Transformer):
    """The causal mask is then the only sign of order."""

    def position_code(self, positions: Tensor) -> Tensor:
        return torch.zeros(len(positions), self.shape.width)


class Alibi(NoPositions):
    """Each head prefers near tokens, at its own rate (Press et al. 2022)."""

    def attention_mask(self, length: int) -> Tensor:
        heads = self.shape.heads
        slopes = 2 ** (-8 * torch.arange(1, heads + 1) / heads)  # (H,)
        distance = torch.arange(length)[:, None] - torch.arange(length)  # (T, T)
        return super().attention_mask(length) - slopes[:, None, None] * distance  # (H, T, T)


class Shifted(Transformer):
    """In training a batch starts anywhere from position 0 to 128; a prompt at k=32 ends at 130.

    One batch in five starts at 0, as every prompt does. Otherwise the first positions are rare.
    """

    def position_code(self, positions: Tensor) -> Tensor:
        shift = torch.randint(-32, 129, ()).clamp(min=0) if self.training else 0
        return super().position_code(positions + shift)


VARIANTS = {"sinusoidal": Transformer, "alibi": Alibi, "none": NoPositions, "shifted": Shifted}


@dataclass(frozen=True)
class Variant(Recipe):
    positions: str = "sinusoidal"

    def architecture(self) -> type[Transformer]:
        return VARIANTS[self.positions]


def conclusions(sheet: Sheet) -> Claims:
    small = sheet.of("small")
    expected = {
        "sinusoidal": say("the usual model collapses at k=32"),
        "alibi": say("ALiBi survives k=32"),
        "none": say("a model without positions survives k=32"),
        "shifted": say("shifted survives k=32, so unfamiliar positions are the cause, not length"),
    }
    for name, text in expected.items():
        short, long = small[16, name], small[32, name]
        at_32 = long.at_most(0.6) if name == "sinusoidal" else long.at_least(0.8)
        evidence = say("it scores {} at k=16 and {} at k=32", short, long)
        at_16 = short.at_least(0.8)
        remark = ""
        if not at_16.as_measured:
            remark = say(
                "It is weak within the training length too, so it tells nothing about k=32."
            )
        yield Conclusion(text, [at_16, at_32], evidence, remark)


@table("2.3", rows="positions", columns="k", lessons=conclusions, figure=Figure("k", "positions"))
def positions(lab: Lab) -> Results:
    """Is it the positions or the length?

    Accuracy (%) on cat.
    """
    results = Results()
    questions = lab.questions("cat", 32)
    for name in VARIANTS:
        recipe = Variant(
            f"positions_{name}",
            SHAPE,
            steps=700,
            batch_tokens=512,
            positions=name,
            version=VERSION,
        )
        cells = {(k, name): with_shots(k, questions) for k in (4, 16, 23, 28, 32)}
        results += lab.accuracy(cells, {"small": lab.model(recipe)})
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
