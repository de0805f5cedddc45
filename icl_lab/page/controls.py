"""What the page's controls show. Every result is a function of these values alone."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from icl_lab.display.sentences import LANGUAGES
from icl_lab.page.learners import LARGE_MODELS, Priors, original_lab, tasks
from icl_world import LARGE, SMALL, InputError, require, say

REFUSALS = "refusals"  # the one curve that is no task
TEXTS = ("preset", "prompt", "drawn", "labels_only")  # the controls that take any value

Fields = Mapping[str, str]  # as the browser's form holds them
Head = tuple[int, int]  # (layer, head), counted from 1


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
        require(
            0 <= value <= self.highest, say("{} must be from 0 to {:g}", self.name, self.highest)
        )
        return value


def prior_sliders() -> dict[str, Slider]:
    priors = original_lab().world.priors
    highest = max(0.5, 2 * max(priors.values()))
    return {task: Slider(f"prior-{task}", priors.get(task, 0), highest) for task in tasks()}


def noise_slider() -> Slider:
    noise = original_lab().world.noise
    return Slider("noise", noise, max(0.5, noise))


DEMO_NOISE_SLIDER = Slider("demo_noise", 0, 1)


def sliders() -> dict[str, Slider]:
    every = [*prior_sliders().values(), noise_slider(), DEMO_NOISE_SLIDER]
    return {slider.name: slider for slider in every}


def choices() -> dict[str, list[str]]:
    def up_to(count: int) -> list[str]:
        return [str(number) for number in range(1, count + 1)]

    return {
        "lang": list(LANGUAGES),
        "draw_from": tasks(),
        "model": list(LARGE_MODELS),
        "curve": [*tasks(), REFUSALS],
        "layer": up_to(LARGE.shape.layers),
        "head": up_to(LARGE.shape.heads),
        "small_layer": up_to(SMALL.shape.layers),
        "small_head": up_to(SMALL.shape.heads),
    }


@dataclass(frozen=True)
class Controls:
    lang: str
    priors: Priors
    noise: float
    preset: str  # the last one that was clicked
    prompt: str
    draw_from: str
    drawn: str  # the seed of the last drawn question, which begins with its task
    model: str
    labels_only: bool
    curve: str  # a task, or REFUSALS
    demo_noise: float
    head: Head
    small_head: Head


def read_controls(fields: Fields) -> Controls:
    chosen = {name: read_choice(fields, name, known) for name, known in choices().items()}
    return Controls(
        lang=chosen["lang"],
        priors=tuple((task, slider.read(fields)) for task, slider in prior_sliders().items()),
        noise=noise_slider().read(fields),
        preset=fields.get("preset", ""),
        prompt=fields.get("prompt", ""),
        draw_from=chosen["draw_from"],
        drawn=fields.get("drawn", ""),
        model=chosen["model"],
        labels_only=fields.get("labels_only") == "on",
        curve=chosen["curve"],
        demo_noise=DEMO_NOISE_SLIDER.read(fields),
        head=(int(chosen["layer"]), int(chosen["head"])),
        small_head=(int(chosen["small_layer"]), int(chosen["small_head"])),
    )


def read_choice(fields: Fields, name: str, known: Collection[str]) -> str:
    require(fields.get(name) in known, say("{} must be one of: {}", name, ", ".join(known)))
    return fields[name]


def usable(link: Fields) -> tuple[dict[str, str], list[str]]:
    """The values of a link that the controls can take, and why each other is left out."""
    kept = {}
    problems: list[str] = []
    for name, value in link.items():
        try:
            if name in sliders():
                sliders()[name].read(link)
            elif name in choices():
                read_choice(link, name, choices()[name])
            else:
                require(name in TEXTS, say("the page has no such control"))
            kept[name] = value
        except InputError as error:
            problems.append(say("The link's {} was left out: {}.", name, error.args[0]))
    return kept, problems
