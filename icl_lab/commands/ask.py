"""The posterior step by step, then each predictor's answer.

icl-world ask "carrot : no ; hen : yes ; dog :"
icl-world ask "fig : fruit => eat ; goat :" --model cot_local --plot figures
"""

import json
import math
from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from icl_lab import flags
from icl_lab.commands.prompt_parser import has_query, is_chain, parse_prompt
from icl_lab.display.layout import heading, layout, paragraph, print_records, proper_name
from icl_lab.display.remarks import about_shipped, about_training
from icl_lab.scripts import all_recipes, script
from icl_world import (
    DOCUMENT_LENGTHS,
    Bayes,
    Concept,
    Demonstration,
    Predictor,
    Tokens,
    demonstrations_in,
    notice,
)

LEADING = 3  # concepts a step, and answers a predictor
IDEAL_LEARNER = (
    "The ideal learner is Bayes on the corpus of `aligned_weak`, so its prior also has `policy`, "
    "the shop's refusal, which uses only the marks `x : y ;`."
)

Prediction = dict[str, float] | None


def add_flags(parser: flags.Parser) -> None:
    parser.add_argument("prompt", nargs="+", help="demonstrations and a query, in quotes")
    names = [recipe.name for recipe in all_recipes()]
    instead = "ask this model, not small and large (repeatable)"
    parser.add_argument("--model", action="append", type=str.lower, choices=names, help=instead)
    flags.add(parser, "--format", *flags.PLOT, *flags.WORLD, *flags.TRAINING)


def main(chosen: Namespace) -> None:
    lab, recipes = flags.lab_from(chosen), {recipe.name: recipe for recipe in all_recipes()}
    flags.check_plot_folder(chosen.plot)
    prompt = parse_prompt(" ".join(chosen.prompt), lab.world)
    names = chosen.model or ["small", "large"] if has_query(prompt) or chosen.plot else []
    models = {name: lab.model(recipes[name]) for name in names}
    aligned = any(recipes[name].start for name in names)
    bayes = script("04").IdealLearner(lab.world) if aligned else lab.bayes
    predictors: dict[str, Predictor] = {**models, "bayes": bayes} if has_query(prompt) else {}
    predictions = {name: prediction(predictor, prompt) for name, predictor in predictors.items()}
    bayes = bayes.given_marks(prompt)
    posterior = {} if is_chain(prompt) else bayes.task_posterior(demonstrations_in(prompt))

    if chosen.format == "json":
        every_task = {task: posterior.get(task, 0.0) for task in tasks_of(bayes)}
        print(
            json.dumps({"posterior": every_task if posterior else None, "predictions": predictions})
        )
    elif chosen.format == "csv":
        records = [{"table": "posterior", "task": t, "value": p} for t, p in posterior.items()]
        records += [
            {"table": "predictions", "predictor": name, "token": word, "value": p}
            for name, words in predictions.items()
            for word, p in (words or {}).items()
        ]
        print_records(records, "csv")
    else:
        print(paragraph("Prompt: " + " ".join(prompt[1:]), chosen.format), end="\n\n")
        print_steps(bayes, [] if is_chain(prompt) else demonstrations_in(prompt), chosen.format)
        print_answers(predictions, chosen.format)
        for name in filter(lambda name: name.startswith("cot_"), predictions):
            (words,) = script("05").generate(lab, models[name], [prompt], length=3)
            print(f"\n{name} goes on: {' '.join(words).partition(' ;')[0]}")
    if aligned:
        notice(IDEAL_LEARNER)
    for remark in *remarks(bayes, prompt), *about_training(lab), *about_shipped(lab):
        notice(remark)
    if chosen.plot:
        from icl_lab.display.figures import draw_attention  # matplotlib is optional

        weights = {name: model.attention(prompt) for name, model in models.items()}
        path = chosen.plot / f"attention.{chosen.plot_format}"
        draw_attention(prompt, weights).savefig(path)
        notice(f"wrote {path}")


def tasks_of(bayes: Bayes) -> list[str]:
    return list(dict.fromkeys(theta.task for theta in bayes.concepts))


def prediction(predictor: Predictor, prompt: Tokens) -> Prediction:
    """The possible next words, the likeliest first."""
    pairs = zip(predictor.vocabulary, predictor.predict([prompt])[0].tolist(), strict=True)
    return {word: p for word, p in sorted(pairs, key=lambda pair: -pair[1]) if p > 0} or None


def leading(words: Prediction) -> dict[str, float]:
    """The likeliest words, with all that tie with them, and then the sum of the others."""
    if not words:
        return {}
    lowest = min(list(words.values())[:LEADING])
    kept = {}
    for word in sorted(words, key=lambda word: (-round(words[word], 9), word)):
        p = words[word]
        if round(p, 3) and (p > lowest or math.isclose(p, lowest)):
            kept[word] = p
    others = 1 - sum(kept.values())
    if others >= 0.01:
        kept["(others)"] = others
    return kept


def print_steps(bayes: Bayes, shown: Sequence[Demonstration], format: str) -> None:
    beliefs = bayes.posterior([shown[:step] for step in range(len(shown) + 1)])
    is_symbol = np.array([concept.task == "symbol" for concept in bayes.concepts])
    grid = [["demonstration", "concept", "prior", "x likelihood", "= joint", "posterior"]]
    for step, (noun, label) in enumerate(shown, start=1):
        prior, posterior = beliefs[step - 1], beliefs[step]
        title = f"{step}. {noun} {label}"
        if not posterior.any():
            grid.append([title, "none is left", "-", "-", "-", "-"])
            break
        joint = prior * np.exp(bayes.log_likelihood(noun, label))
        best = np.argsort(-posterior, kind="stable")[:LEADING]
        rows = {
            concept_name(bayes, bayes.concepts[i]): (prior[i], joint[i], posterior[i]) for i in best
        }
        others = (posterior > 0) & ~is_symbol
        others[best] = False
        rows["other concepts"] = tuple(p[others].sum() for p in (prior, joint, posterior))
        rows["symbol, all maps"] = tuple(p[is_symbol].sum() for p in (prior, joint, posterior))
        for name, (before, product, after) in rows.items():
            if after > 0:
                numbers = (before, product / before, product, after)
                shown_as = [f"{p:.3f}" if p >= 0.001 else f"{p:.0e}" for p in numbers]
                grid.append([title, name, *shown_as])
                title = ""
    if shown:
        rule = "The posterior is the joint over its sum over all concepts. It is the next prior."
        parts = heading("Posterior (notes 2.2)", format), rule, layout(grid, format, 2)
        print(*parts, sep="\n\n", end="\n\n")


def concept_name(bayes: Bayes, concept: Concept) -> str:
    if concept.task != "symbol":
        return concept.task
    symbol_of = {
        facts["category"]: concept.label_of[noun] for noun, facts in bayes.world.nouns.items()
    }
    return " ".join(f"{category}={symbol}" for category, symbol in symbol_of.items())


def print_answers(predictions: dict[str, Prediction], format: str) -> None:
    grid = [["predictor", "likeliest answers"]]
    for name, words in predictions.items():
        listed = ", ".join(f"{word} {p:.3f}" for word, p in leading(words).items())
        grid.append([proper_name(name), listed or "undefined"])
    if predictions:
        print(heading("Answers (notes 2.1)", format), layout(grid, format, 2), sep="\n\n")


def remarks(bayes: Bayes, prompt: Tokens) -> list[str]:
    """Why an answer is missing or not to be trusted."""
    if is_chain(prompt):
        command = f'icl-world ask "{" ".join(prompt[1:])}" --model cot_local'
        return [f"Bayes, small and large know no chains (notes 6.2). cot_local does: {command}"]
    shown, found = demonstrations_in(prompt), []
    if clashing := clash(bayes, shown):
        listed = " and ".join(f"'{noun} {prompt[2]} {label}'" for noun, label in clashing)
        together = " together: they clash" if len(clashing) > 1 else ""
        found.append(f"No concept can have written {listed}{together}. Bayes is undefined.")
    if not has_query(prompt):
        found.append(
            f"There is no query; to see answers, end with a noun, as in 'dog {prompt[2]}'."
        )
    elif prompt[-2] not in bayes.world.nouns:
        found.append(f"The query '{prompt[-2]}' is not a noun, so Bayes is undefined.")
    elif not clashing and not bayes.format_share(prompt):
        known = " or ".join(f"'{name}'" for name, share in bayes.world.formats.items() if share)
        marks = " and ".join(f"'{mark}'" for mark in dict.fromkeys(prompt[2::2]))
        found.append(f"No format has the marks {marks}, so Bayes has no answer; use {known}.")
    if len(shown) >= max(DOCUMENT_LENGTHS):
        found.append(
            f"This is longer than any prompt in training ({max(DOCUMENT_LENGTHS) - 1} "
            "demonstrations and a query), so expect the models to fail (notes 2.3)."
        )
    return found


def clash(bayes: Bayes, shown: Sequence[Demonstration]) -> list[Demonstration]:
    """Demonstrations that no concept explains together, none of which can be left out."""
    if bayes.posterior([shown]).any():
        return []
    needed = list(dict.fromkeys(shown))
    for demonstration in needed[::-1]:
        others = [other for other in needed if other != demonstration]
        if not bayes.posterior([others]).any():
            needed = others
    return needed
