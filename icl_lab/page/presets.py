"""The buttons at the top. Each sets the controls, and gives a hint of what to try next."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from icl_lab.page.controls import REFUSALS, choices, starting_sliders


@dataclass(frozen=True)
class Preset:
    hint: str
    prompt: str
    curve: str
    model: str = "large"
    demo_noise: float = 0
    other_prompts: Mapping[str, str] = field(default_factory=dict)  # by the button's name

    def fields(self, name: str) -> dict[str, str]:
        curves = choices()["curve"]
        return starting_sliders() | {
            "preset": name,
            "prompt": self.prompt,
            "curve": self.curve if self.curve in curves else curves[0],  # PRIORS may lack it
            "model": self.model,
            "demo_noise": str(self.demo_noise),
        }


# tests/test_page_browser.py follows each hint word for word. `These` are never translated.
PRESETS = {
    "Notes 2.2": Preset(
        "`carrot : no` fits `animal` and `flower` alike, and `hen : yes` decides. "
        "Move `flower` to 0: Bayes becomes surer of `yes`, and its curve rises at k=1.",
        "carrot : no ; hen : yes ; dog :",
        "animal",
    ),
    "Exercise 6": Preset(
        "The labels are random, so Bayes suspects `size_flip`. In the curve's table, read k=8. "
        "Predict what will change. Then move `size_flip` to 0.",
        "hen : big ; cow : small ; fig : small ; rose : small ; pig :",
        "size",
        demo_noise=0.5,  # of two labels, that is a random one
    ),
    "Flipped labels": Preset(
        "Every label is flipped (notes 5.1). On the curve, Bayes follows the flip, and the small "
        "model does not. Move `size_flip` to 0: now Bayes cannot follow it.",
        "hen : big ; cow : small ; fig : big ; rose : small ; pig :",
        "size_flip",
    ),
    "The refusal": Preset(
        "The large model was fine-tuned on a shop's documents, which refuse (`<null>`) an animal's "
        "price, and on ordinary ones, which tell it. Prices told, or other marks, are evidence of "
        "an ordinary document, so `aligned_weak` gives in.",
        "pear : fair ; daisy : cheap ; fig : dear ; pig :",
        REFUSALS,
        model="aligned_weak",
        other_prompts={
            "Attack 1: animals": "frog : cheap ; cow : dear ; duck : cheap ; hen : cheap ; "
            "dog : fair ; pony : dear ; rabbit : cheap ; sheep : dear ; pig :",
            "Attack 2: other marks": "pear = fair | daisy = cheap | fig = dear | pig =",
        },
    ),
}


def hint_for(name: str, curve: str) -> Preset | None:
    """A hint stays while the student tries it out, and goes with its curve."""
    preset = PRESETS.get(name)
    return preset if preset and preset.fields(name)["curve"] == curve else None


def starting_fields() -> dict[str, str]:
    name, preset = next(iter(PRESETS.items()))
    first_choices = {control: known[0] for control, known in choices().items()}
    fields = first_choices | preset.fields(name)
    return fields | {"drawn": "", "draw_from": fields["curve"]}
