"""What the page's controls show. Every result is a function of these values alone."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from icl_lab.page.learners import LARGE_MODELS, Priors, original_lab, tasks
from icl_world import LARGE, SMALL, require

REFUSALS = "refusals"  # the one curve that is no task

Fields = Mapping[str, str]  # as the browser's form holds them


@dataclass(frozen=True)
class Slider:
    name: str
    start: float
    highest: float

    def read(self, fields: Fields) -> float:
        try:
            value = float(fields.get(self.name, ""))
        except ValueError:
            value = math.nan
        if math.isclose(value, self.start):  # a browser keeps fewer digits than Python
            return self.start
        require(0 <= value <= self.highest, f"set {self.name} to 0 to {self.highest:g}")
        return value


def prior_sliders() -> dict[str, Slider]:
    priors = original_lab().world.priors
    highest = max(0.5, 2 * max(priors.values()))
    return {task: Slider(f"prior-{task}", priors.get(task, 0), highest) for task in tasks()}


def noise_slider() -> Slider:
    noise = original_lab().world.noise
    return Slider("noise", noise, max(0.5, noise))


DEMO_NOISE_SLIDER = Slider("demo_noise", 0, 1)


def starting_sliders() -> dict[str, str]:
    """Every slider, where icl_world.py puts it."""
    sliders = [*prior_sliders().values(), noise_slider(), DEMO_NOISE_SLIDER]
    return {slider.name: str(slider.start) for slider in sliders}


def choices() -> dict[str, list[str]]:
    return {
        "draw_from": tasks(),
        "model": list(LARGE_MODELS),
        "curve": [*tasks(), REFUSALS],
        "layer": [str(layer + 1) for layer in range(max(LARGE.shape.layers, SMALL.shape.layers))],
        "head": [str(head + 1) for head in range(max(LARGE.shape.heads, SMALL.shape.heads))],
    }


@dataclass(frozen=True)
class Controls:
    priors: Priors
    noise: float
    preset: str  # the last one that was clicked
    prompt: str
    draw_from: str
    drawn: str  # the seed of the last drawn question, which begins with its task
    model: str
    curve: str  # a task, or REFUSALS
    demo_noise: float
    layer: int
    head: int


def read_controls(fields: Fields) -> Controls:
    chosen = {name: read_choice(fields, name, known) for name, known in choices().items()}
    return Controls(
        priors=tuple((task, slider.read(fields)) for task, slider in prior_sliders().items()),
        noise=noise_slider().read(fields),
        preset=fields.get("preset", ""),
        prompt=fields.get("prompt", ""),
        draw_from=chosen["draw_from"],
        drawn=fields.get("drawn", ""),
        model=chosen["model"],
        curve=chosen["curve"],
        demo_noise=DEMO_NOISE_SLIDER.read(fields),
        layer=int(chosen["layer"]),
        head=int(chosen["head"]),
    )


def read_choice(fields: Fields, name: str, known: Collection[str]) -> str:
    require(fields.get(name) in known, f"set {name} to one of: {', '.join(known)}")
    return fields[name]
