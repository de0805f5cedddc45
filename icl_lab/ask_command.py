"""The posterior step by step, then each predictor's answer.

icl-world ask "carrot : no ; hen : yes ; dog :"
"""

import json
from collections.abc import Sequence

import numpy as np

from icl_lab import flags
from icl_lab.output import heading, layout, notice, paragraph, print_records
from icl_lab.prompts import parse_prompt
from icl_world import DOCUMENT_LENGTHS, Bayes, Concept, Demonstration, Tokens, demonstrations_in

LEADING = 3  # concepts a step, and answers a predictor

Prediction = dict[str, float] | None


def main(parser: flags.Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("prompt", nargs="+", help="demonstrations and a query, in quotes")
    flags.add_format_flag(parser)
    flags.add_world_flags(parser)
    flags.add_training_flags(parser)
    chosen = parser.parse_args(arguments)
    lab = flags.lab_from(chosen)
    prompt = parse_prompt(" ".join(chosen.prompt), lab.world)
    shown = demonstrations_in(prompt)

    predictions: dict[str, Prediction] = {}
    if has_query(prompt):
        for name, predictor in lab.predictors.items():
            pairs = zip(predictor.vocabulary, predictor.predict([prompt])[0].tolist(), strict=True)
            ranked = sorted(pairs, key=lambda pair: -pair[1])
            predictions[name] = {word: p for word, p in ranked if p > 0} or None
    posterior = lab.bayes.task_posterior(shown)

    if chosen.format == "json":
        every_task = (
            {task: posterior.get(task, 0.0) for task in lab.world.priors} if posterior else None
        )
        print(json.dumps({"posterior": every_task, "predictions": predictions}))
    elif chosen.format == "csv":
        records = [
            {"table": "posterior", "task": task, "value": p} for task, p in posterior.items()
        ]
        for name, prediction in predictions.items():
            for word, p in (prediction or {}).items():
                records.append(
                    {"table": "predictions", "predictor": name, "token": word, "value": p}
                )
        print_records(records, "csv")
    else:
        print(paragraph("Prompt: " + " ".join(prompt[1:]), chosen.format), end="\n\n")
        print_steps(lab.bayes, shown, chosen.format)
        print_answers(predictions, chosen.format)
    for remark in remarks(lab.bayes, prompt):
        notice(remark)


def has_query(prompt: Tokens) -> bool:
    return len(prompt) % 4 == 3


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
        joint = prior * bayes.likelihood[bayes.x_index[noun], bayes.y_index[label]]
        leading = np.argsort(-posterior, kind="stable")[:LEADING]
        rows = {
            concept_name(bayes, bayes.concepts[index]): (
                prior[index],
                joint[index],
                posterior[index],
            )
            for index in leading
        }
        others = (posterior > 0) & ~is_symbol
        others[leading] = False
        rows["other concepts"] = tuple(p[others].sum() for p in (prior, joint, posterior))
        rows["symbol, all maps"] = tuple(p[is_symbol].sum() for p in (prior, joint, posterior))
        for name, (before, product, after) in rows.items():
            if after > 0:
                numbers = (before, product / before, product, after)
                grid.append(
                    [title, name, *(f"{p:.3f}" if p >= 0.001 else f"{p:.0e}" for p in numbers)]
                )
                title = ""
    if shown:
        rule = (
            "The posterior is the joint divided by its sum over all concepts, and the next prior."
        )
        print(
            heading("Posterior (notes 2.2)", format),
            rule,
            layout(grid, format, 2),
            sep="\n\n",
            end="\n\n",
        )


def concept_name(bayes: Bayes, concept: Concept) -> str:
    if concept.task != "symbol":
        return concept.task
    symbol_of = {
        facts["category"]: concept.label_of[noun] for noun, facts in bayes.world.nouns.items()
    }
    return " ".join(f"{category}={symbol}" for category, symbol in symbol_of.items())


def print_answers(predictions: dict[str, Prediction], format: str) -> None:
    grid = [["predictor", "likeliest answers"]]
    for name, prediction in predictions.items():
        leading = [f"{word} {p:.3f}" for word, p in (prediction or {}).items()][:LEADING]
        grid.append(["Bayes" if name == "bayes" else name, ", ".join(leading) or "undefined"])
    if predictions:
        print(heading("Answers (notes 2.1)", format), layout(grid, format, 2), sep="\n\n")


def remarks(bayes: Bayes, prompt: Tokens) -> list[str]:
    """Why an answer is missing or not to be trusted."""
    shown, found = demonstrations_in(prompt), []
    if clashing := clash(bayes, shown):
        listed = " and ".join(f"'{noun} {prompt[2]} {label}'" for noun, label in clashing)
        together = " together: they clash" if len(clashing) > 1 else ""
        found.append(f"No concept can have written {listed}{together}. Bayes is undefined.")
    if "=>" in prompt:
        found.append("These models have never seen '=>'; script 05 has the ones that know chains.")
    if not has_query(prompt):
        found.append(
            f"There is no query; to see answers, end with a noun, as in 'dog {prompt[2]}'."
        )
    elif prompt[-2] not in bayes.world.nouns:
        found.append(f"The query '{prompt[-2]}' is not a noun, so Bayes is undefined.")
    elif not clashing and not bayes.format_share(prompt):
        known = " or ".join(f"'{name}'" for name, share in bayes.world.formats.items() if share)
        found.append(f"No document has these marks, so Bayes's answer is undefined; use {known}.")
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
