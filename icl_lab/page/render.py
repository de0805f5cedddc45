"""The page as HTML: its controls once, and its results for any values of the controls."""

from typing import Any

import jinja2

import icl_world
from icl_lab.commands import ask
from icl_lab.commands.prompt_parser import has_query, is_chain, parse_prompt
from icl_lab.commands.world import labels_of
from icl_lab.display.layout import shown
from icl_lab.display.remarks import about_shipped, about_training, is_the_lectures
from icl_lab.page import controls, learners, presets, prompt, words
from icl_lab.page.controls import Controls
from icl_lab.page.curve import curve_for
from icl_world import Bayes, InputError, Predictor, Tokens

WHERE_WORDS_ARE = "open the catalogue below to see the nouns and the labels"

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
    "leading": ask.leading,
    "verdict": prompt.verdict,
    "title_of": learners.title_of,
    "phrase": words.phrase_for,
    "labels": labels_of,
    "untranslated": words.untranslated,
}


def page_html(fields: controls.Fields, problem: str = "") -> str:
    lab = learners.original_lab()
    return TEMPLATES.get_template("page.html").render(
        fields=fields,
        problem=problem,
        who=words.about_models(**learners.models_for(icl_world.LARGE.name)),
        notices=about_training(lab) + about_shipped(lab),
        adjectives=icl_world.ADJECTIVES,
        world=lab.world,
        columns=icl_world.COLUMNS,
        presets=presets.PRESETS,
        prior_sliders=controls.prior_sliders(),
        noise_slider=controls.noise_slider(),
        demo_noise_slider=controls.DEMO_NOISE_SLIDER,
        starting_sliders=controls.starting_sliders(),
        choices=controls.choices(),
    )


def results_html(chosen: Controls) -> str:
    """A mistake in the sliders or in the prompt takes away only the results that need them."""
    aligned = learners.is_aligned(chosen.model)
    original = learners.original_lab().world
    values: dict[str, Any] = {"drawn": None}
    bayes = None
    try:
        bayes = learners.bayes_for(chosen.priors, chosen.noise, knows_policy=aligned)
        values["shares"] = icl_world.normalised(bayes.world.priors)
        values["command"] = words.retraining_command(bayes.world, original)
    except InputError as error:
        values["world_problem"] = str(error)
    try:
        tokens = parse_prompt(chosen.prompt, original, WHERE_WORDS_ARE)
        values |= about_prompt(tokens, chosen, bayes)
    except InputError as error:
        values["prompt_problem"] = str(error)
    return TEMPLATES.get_template("results.html").render(
        values,
        chosen=chosen,
        aligned=aligned,
        ideal_learner=ask.IDEAL_LEARNER,
        preset=presets.hint_for(chosen.preset, chosen.curve),
        world_is_edited=not is_the_lectures(original),
        curve=curve_for(chosen.curve, chosen.demo_noise, chosen.model, bayes),
        trials=learners.TRIALS,
    )


def about_prompt(tokens: Tokens, chosen: Controls, bayes: Bayes | None) -> dict[str, Any]:
    models = learners.models_for(chosen.model)
    predictors: dict[str, Predictor] = {**models}
    values: dict[str, Any] = {}
    head = chosen.layer, chosen.head
    values["attention"] = {n: prompt.attention(model, tokens, *head) for n, model in models.items()}
    if bayes:
        predictors["bayes"] = bayes
        bayes = bayes.given_marks(tokens)
        values["remarks"] = ask.remarks(bayes, tokens)
    if bayes and not is_chain(tokens):
        values["tasks"] = ask.tasks_of(bayes)
        values["posterior_tables"] = prompt.posterior_tables(bayes, tokens)
    if has_query(tokens):
        values["answers"] = {name: ask.prediction(one, tokens) for name, one in predictors.items()}

    question = prompt.drawn_question(chosen.drawn)
    if question and question.prompt == tokens:
        values["drawn"] = question
        values["other_answers"] = prompt.other_answers(bayes.world, question) if bayes else {}
    return values
