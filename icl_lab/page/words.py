"""The page's sentences about its models, and any sentence as HTML."""

import re

from markupsafe import Markup, escape

from icl_lab.display.sentences import joined, template_in
from icl_lab.page.learners import LARGE_MODELS
from icl_lab.remarks import is_held_back
from icl_world import Sentence, Transformer, World, say

KEPT = Markup('<span translate="no">{}</span>')
QUOTED = re.compile("`([^`]+)`")


def as_html(text: object, lang: str) -> Markup:
    """A browser's translator may change only a sentence's own words: no value, nothing `quoted`."""
    if not isinstance(text, Sentence):
        return KEPT.format(text)
    template = escape(template_in(text, lang) or text.template)
    marked = Markup(QUOTED.sub(str(KEPT).format(r"\1"), str(template)))
    values = [as_html(value, lang) if isinstance(value, str) else value for value in text.values]
    return marked.format(*values)


def about_models(small: Transformer, large: Transformer) -> str:
    parameters = [sum(p.numel() for p in model.parameters()) for model in (small, large)]
    sentences: list[str] = [
        say(
            "The small model ({:,} parameters) and the large model ({:,}) are Transformers trained "
            "on this world; Bayes is the exact ideal for its mix of tasks.",
            *parameters,
        )
    ]
    if is_held_back(small, large):
        sentences.append(say("The small one is held back on purpose."))
    return joined(sentences)


def about_aligned(model: str) -> str:
    """What it was tuned on. What it then does is for the answers to show."""
    recipe = LARGE_MODELS[model]
    if not hasattr(recipe, "share"):
        return say("`{}` is the large model, tuned on 0 to 4 plants and on ordinary text.", model)
    rest = say("ordinary ones")
    if getattr(recipe, "only_plants", False):
        rest = say("ordinary ones that never name an animal")
    return say(
        "`{}` is the large model, tuned on the shop's documents ({:.0%}) and on {}.",
        model,
        recipe.share,
        rest,
    )


def retraining_command(world: World, original: World, lang: str) -> list[str]:
    """In parts, each of which should stay on one line."""
    parts = ["icl-world all", "--retrain"]
    for task, weight in world.priors.items():
        if weight != original.priors.get(task, 0):
            parts.append(f"--prior {task}={weight:g}")
    if world.noise != original.noise:
        parts.append(f"--noise {world.noise:g}")
    if lang != "en":
        parts.append(f"--lang {lang}")
    return parts
