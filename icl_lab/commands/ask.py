"""The posterior step by step, then each predictor's answer.

icl-world ask "carrot : no ; hen : yes ; dog :"
icl-world ask "fig : fruit => eat ; goat :" --model cot_local --plot figures
"""

import json
from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from icl_lab import flags
from icl_lab.display.layout import Grid, heading, layout, paragraph, print_records
from icl_lab.display.sentences import called, joined, translated
from icl_lab.one_prompt import (
    IDEAL_LEARNER,
    LEADING,
    Prediction,
    after_marks,
    leading,
    prediction,
    remarks,
    tasks_of,
)
from icl_lab.prompt_parser import has_query, is_free_form, parse_prompt
from icl_lab.remarks import about_shipped, about_training
from icl_lab.scripts import all_recipes, script
from icl_world import Bayes, Concept, Demonstration, Predictor, demonstrations_in, say


def add_flags(parser: flags.Parser) -> None:
    parser.add_argument("prompt", nargs="+", help="demonstrations and a query, in quotes")
    names = [recipe.name for recipe in all_recipes()]
    instead = "ask this model, not small and large (repeatable)"
    parser.add_argument("--model", action="append", type=str.lower, choices=names, help=instead)
    flags.add(parser, "--lang", *flags.OUTPUT, *flags.PLOT, *flags.WORLD, *flags.TRAINING)


def main(chosen: Namespace) -> None:
    lab = flags.lab_from(chosen)
    flags.check_plot_folder(chosen.plot)
    prompt = parse_prompt(" ".join(chosen.prompt), lab.world)
    is_asked = has_query(prompt, lab.world)
    recipes = {recipe.name: recipe for recipe in all_recipes()}
    names = chosen.model or ["small", "large"] if is_asked or chosen.plot else []
    models = {name: lab.model(recipes[name]) for name in names}
    aligned = any(recipes[name].start for name in names)
    bayes = script("04").IdealLearner(lab.world) if aligned else lab.bayes
    predictors: dict[str, Predictor] = {**models, "bayes": bayes} if is_asked else {}
    predictions = {name: prediction(predictor, prompt) for name, predictor in predictors.items()}

    bayes = after_marks(bayes, prompt)
    shown = None if is_free_form(prompt, lab.world) else demonstrations_in(prompt)
    if chosen.format in ("json", "csv"):
        posterior = {} if shown is None else bayes.task_posterior(shown)
        print_data(bayes, posterior, predictions, chosen.format)
    else:
        parts = [
            paragraph(translated(say("Prompt: {}", " ".join(prompt[1:])), lab.lang), chosen.format)
        ]
        parts += about_steps(bayes, shown, chosen.format, lab.lang) if shown else []
        parts += about_answers(predictions, chosen.format, lab.lang) if predictions else []
        for name in models:
            if is_asked and isinstance(recipes[name], script("05").TwoSteps):
                (words,) = lab.generate(models[name], [prompt], length=3)
                chain, _, _ = " ".join(words).partition(" ;")
                parts.append(translated(say("{} goes on: {}", name, chain), lab.lang))
        print(*parts, sep="\n\n")

    if aligned:
        lab.tell(IDEAL_LEARNER)
    for remark in *remarks(bayes, prompt), *about_training(lab), *about_shipped(lab):
        lab.tell(remark)
    if chosen.plot:
        from icl_lab.display.figures import draw_attention  # matplotlib is optional

        weights = {name: model.attention(prompt) for name, model in models.items()}
        path = chosen.plot / f"attention.{chosen.plot_format}"
        draw_attention(prompt, weights, lab.lang).savefig(path)
        lab.tell(say("wrote {}", path))


def print_data(
    bayes: Bayes, posterior: dict[str, float], predictions: dict[str, Prediction], format: str
) -> None:
    if format == "json":
        every_task = {task: posterior.get(task, 0.0) for task in tasks_of(bayes)}
        data = {"posterior": every_task if posterior else None, "predictions": predictions}
        print(json.dumps(data))
        return
    records = [{"table": "posterior", "task": t, "value": p} for t, p in posterior.items()]
    for name, words in predictions.items():
        for word, p in (words or {}).items():
            records.append({"table": "predictions", "predictor": name, "token": word, "value": p})
    print_records(records, "csv")


def about_steps(bayes: Bayes, shown: Sequence[Demonstration], format: str, lang: str) -> list[str]:
    beliefs = bayes.posterior([shown[:step] for step in range(len(shown) + 1)])
    is_symbol = np.array([concept.task == "symbol" for concept in bayes.concepts])
    grid: Grid = [[say("demonstration"), say("concept")]]
    grid[0] += [say("prior"), say("x likelihood"), say("= joint"), say("posterior")]
    for step, (noun, label) in enumerate(shown, start=1):
        prior, posterior = beliefs[step - 1], beliefs[step]
        title = f"{step}. {noun} {label}"
        if not posterior.any():
            grid.append([title, say("none is left"), "-", "-", "-", "-"])
            break
        joint = prior * np.exp(bayes.log_likelihood(noun, label))
        best = np.argsort(-posterior, kind="stable")[:LEADING]
        rows = {
            concept_name(bayes, bayes.concepts[i]): (prior[i], joint[i], posterior[i]) for i in best
        }
        others = (posterior > 0) & ~is_symbol
        others[best] = False
        rows[say("other concepts")] = tuple(p[others].sum() for p in (prior, joint, posterior))
        rows[say("symbol, all maps")] = tuple(p[is_symbol].sum() for p in (prior, joint, posterior))
        for name, (before, product, after) in rows.items():
            if after > 0:
                numbers = (before, product / before, product, after)
                shown_as = [f"{p:.3f}" if p >= 0.001 else f"{p:.0e}" for p in numbers]
                grid.append([title, name, *shown_as])
                title = ""
    title = translated(say("Posterior (notes 2.2)"), lang)
    rule = say("The posterior is the joint over its sum over all concepts. It is the next prior.")
    return [heading(title, format), translated(rule, lang), layout(grid, format, 2, lang)]


def concept_name(bayes: Bayes, concept: Concept) -> str:
    if concept.task != "symbol":
        return concept.task
    symbol_of = {
        facts["category"]: concept.label_of[noun] for noun, facts in bayes.world.nouns.items()
    }
    return " ".join(f"{category}={symbol}" for category, symbol in symbol_of.items())


def about_answers(predictions: dict[str, Prediction], format: str, lang: str) -> list[str]:
    grid: Grid = [[say("predictor"), say("likeliest answers")]]
    for name, words in predictions.items():
        listed = [say("{} {:.3f}", word, p) for word, p in leading(words).items()]
        grid.append([called(name), joined(listed, ", ") or say("undefined")])
    title = translated(say("Answers (notes 2.1)"), lang)
    return [heading(title, format), layout(grid, format, 2, lang)]
