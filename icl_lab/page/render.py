"""The page as HTML: its controls once, and its results for any values of the controls."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jinja2

import icl_world
from icl_lab import one_prompt
from icl_lab.display.layout import shown
from icl_lab.display.sentences import gloss, translated
from icl_lab.page import controls, learners, presets, prompt, words
from icl_lab.page.controls import Controls
from icl_lab.page.curve import curve_for
from icl_lab.prompt_parser import has_query, is_free_form, parse_prompt
from icl_lab.remarks import about_shipped, about_training, is_the_lectures
from icl_lab.world_words import labels_of, phrase_for
from icl_world import Bayes, InputError, Predictor, Tokens, say

WHERE_WORDS_ARE = say("open the catalogue below to see the nouns and the labels")

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("icl_lab.page", "files"),
    autoescape=True,  # so what a user types stays text
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "probability": prompt.probability,
    "shown": shown,
    "colour": learners.colour_of,
    "leading": one_prompt.leading,
    "verdict": prompt.verdict,
    "title_of": learners.title_of,
    "phrase": phrase_for,
    "labels": labels_of,
}


def rendered(template: str, lang: str, **values: Any) -> str:
    """In a template, say(...) is one of its own sentences, and html(...) one that it is given."""
    return TEMPLATES.get_template(template).render(
        values,
        say=lambda *parts: words.as_html(say(*parts), lang),
        html=partial(words.as_html, lang=lang),
        plain=partial(translated, lang=lang),
        gloss=partial(gloss, lang=lang),
    )


def page_html(fields: controls.Fields, unsaid: controls.Fields, problems: Sequence[str]) -> str:
    """`unsaid` has the values that the address leaves out."""
    lab = learners.original_lab()
    return rendered(
        "page.html",
        fields["lang"],
        fields=fields,
        unsaid=unsaid,
        problems=problems,
        who=words.about_models(**learners.models_for(icl_world.LARGE.name)),
        notices=about_training(lab) + about_shipped(lab),
        adjectives=icl_world.ADJECTIVES,
        world=lab.world,
        world_is_edited=not is_the_lectures(lab.world),
        columns=icl_world.COLUMNS,
        presets=presets.PRESETS,
        prior_sliders=controls.prior_sliders(),
        noise_slider=controls.noise_slider(),
        demo_noise_slider=controls.DEMO_NOISE_SLIDER,
        choices=controls.choices(),
    )


def results_html(chosen: Controls) -> str:
    """A mistake in the sliders or in the prompt takes away only the results that need them."""
    original = learners.original_lab().world
    values: dict[str, Any] = {"drawn": None}
    ideals = {}
    try:
        ideals = learners.ideals_for(chosen.priors, chosen.noise, chosen.model, chosen.labels_only)
        world = ideals["bayes"].world
        values["shares"] = icl_world.normalised(world.priors)
        values["command"] = words.retraining_command(world, original, chosen.lang)
    except InputError as error:
        values["world_problem"] = error.args[0]
    try:
        tokens = parse_prompt(chosen.prompt, original, WHERE_WORDS_ARE)
        values |= about_prompt(tokens, chosen, ideals)
    except InputError as error:
        values["prompt_problem"] = error.args[0]
    if learners.is_aligned(chosen.model):
        values["about_model"] = words.about_aligned(chosen.model)
        values["about_ideal"] = one_prompt.IDEAL_LEARNER
    curve = chosen.curve, chosen.demo_noise, chosen.model, tuple(ideals.items()), chosen.lang
    return rendered(
        "results.html",
        chosen.lang,
        chosen=chosen,
        hints=[preset.name for preset in presets.PRESETS if preset.is_on_show(chosen)],
        curve=curve_for(*curve),
        trials=learners.TRIALS,
        **values,
    )


def about_prompt(tokens: Tokens, chosen: Controls, ideals: dict[str, Bayes]) -> dict[str, Any]:
    world = learners.original_lab().world
    models = learners.models_for(chosen.model)
    values: dict[str, Any] = {"attention": {}}
    for name, model in models.items():
        head = chosen.small_head if name == "small" else chosen.head
        values["attention"][name] = prompt.attention(model, tokens, *head)
    if bayes := ideals.get("bayes"):
        values["remarks"] = one_prompt.remarks(one_prompt.after_marks(bayes, tokens), tokens)
    if bayes and not is_free_form(tokens, world):
        values["tasks"] = one_prompt.tasks_of(bayes)
        values["posterior_tables"] = prompt.posterior_tables(bayes, tokens)
    if has_query(tokens, world):
        predictors: dict[str, Predictor] = {**models, **ideals}
        values["answers"] = {n: one_prompt.prediction(p, tokens) for n, p in predictors.items()}

    question = prompt.drawn_question(chosen.drawn)
    if question and question.prompt == tokens:
        values["drawn"] = question
        values["other_answers"] = prompt.other_answers(bayes.world, question) if bayes else {}
    return values
