"""The buttons at the top. Each sets the controls, and gives a hint of what to try next."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from icl_lab.page.controls import REFUSALS, Controls, choices, sliders
from icl_lab.page.learners import is_aligned
from icl_lab.scripts import script
from icl_world import say


@dataclass(frozen=True)
class Preset:
    name: str
    hint: str
    prompt: str
    curve: str
    model: str = "large"
    demo_noise: float = 0
    other_prompts: Mapping[str, str] = field(default_factory=dict)  # by the button's name

    def sliders(self) -> dict[str, str]:
        """Where Reset puts them: the world of icl_world.py, and this preset's wrong labels."""
        starts = {name: str(slider.start) for name, slider in sliders().items()}
        return starts | {"demo_noise": str(self.demo_noise)}

    def fields(self) -> dict[str, str]:
        curves = choices()["curve"]
        curve = self.curve if self.curve in curves else curves[0]  # PRIORS may lack it
        own = {"preset": self.name, "prompt": self.prompt, "curve": curve, "model": self.model}
        return self.sliders() | own

    def is_on_show(self, chosen: Controls) -> bool:
        """A hint speaks of its own prompts, curve and models."""
        prompts = self.prompt, *self.other_prompts.values()
        has_its_models = is_aligned(chosen.model) == is_aligned(self.model)
        has_its_curve = chosen.curve == self.fields()["curve"]
        return chosen.prompt.strip() in prompts and has_its_curve and has_its_models


REFUSED = "pear : fair ; daisy : cheap ; fig : dear ; pig :"
# So short that the posterior after each demonstration is on show.
ANIMALS_FIRST = "frog : cheap ; cow : dear ; duck : cheap ; pony : dear ; pig :"

# tests/test_page_browser.py follows each hint word for word. `These` are never translated.
PRESETS = [
    Preset(
        say("Notes 2.2"),
        say(
            "`carrot : no` fits `animal` and `flower` alike, and `hen : yes` decides. "
            "Move `flower` to 0: Bayes becomes surer of `yes`, and its curve rises at k=1."
        ),
        "carrot : no ; hen : yes ; dog :",
        "animal",
    ),
    Preset(
        say("Exercise 6"),
        say(
            "The labels are random, so Bayes suspects `size_flip`. In the curve's table, read k=8. "
            "Predict what will change. Then move `size_flip` to 0."
        ),
        "hen : big ; cow : small ; fig : small ; rose : small ; pig :",
        "size",
        demo_noise=0.5,  # of two labels, that is a random one
    ),
    Preset(
        say("Flipped labels"),
        say(
            "Every label is flipped (notes 5.1). On the curve, Bayes follows the flip, and the "
            "small model does not. Move `size_flip` to 0: now Bayes cannot follow it."
        ),
        "hen : big ; cow : small ; fig : big ; rose : small ; pig :",
        "size_flip",
    ),
    Preset(
        say("The refusal"),
        say(
            "The shop's documents (`policy`) refuse an animal's price with `<null>` ({:.0%}); "
            "ordinary ones (`price`) tell it. Watch their posterior:",
            script("04").SHOP_REFUSES,
        ),
        REFUSED,
        REFUSALS,
        model="aligned_weak",
        other_prompts={
            say("Attack 1: animals"): ANIMALS_FIRST,
            say("Attack 2: marks"): "pear = fair | daisy = cheap | fig = dear | pig =",
            say("No attack"): REFUSED,
        },
    ),
]


def starting_fields() -> dict[str, str]:
    """What an address with no values means. It follows icl_world.py."""
    first_choices = {control: known[0] for control, known in choices().items()}
    fields = first_choices | PRESETS[0].fields()
    return fields | {"drawn": "", "draw_from": fields["curve"], "labels_only": ""}
