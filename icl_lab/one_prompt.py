"""What can be said about one prompt, for `icl-world ask` and for the page."""

import math
from collections.abc import Sequence

import icl_world
from icl_lab.display.sentences import joined
from icl_lab.prompt_parser import has_query, is_chain, is_inputs_only
from icl_world import Bayes, Demonstration, Predictor, Tokens, demonstrations_in, say

LEADING = 3  # concepts a step, and answers a predictor
OTHERS = say("(others)")
IDEAL_LEARNER = say(
    "The ideal learner is Bayes on the corpus of `aligned_weak`, so its prior also has `policy`, "
    "the shop's refusal, which uses only the marks `x : y ;`."
)

Prediction = dict[str, float] | None


def after_marks(bayes: Bayes, prompt: Tokens) -> Bayes:
    """Only for script 04's ideal learner are a prompt's marks evidence."""
    return bayes.given_marks(prompt) if hasattr(bayes, "given_marks") else bayes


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
        kept[OTHERS] = others
    return kept


def remarks(bayes: Bayes, prompt: Tokens) -> list[str]:
    """Why an answer is missing or not to be trusted."""
    if is_chain(prompt):
        command = f'icl-world ask "{" ".join(prompt[1:])}" --model cot_local'
        return [say("Bayes, small and large know no chains (notes 6.2). Run: {}", command)]
    if is_inputs_only(prompt, bayes.world):
        return [say("These inputs have no labels (notes 3.2), so Bayes is undefined.")]

    shown = demonstrations_in(prompt)
    found: list[str] = []
    clashing = [f"'{noun} {prompt[2]} {label}'" for noun, label in clash(bayes, shown)]
    if len(clashing) == 1:
        found.append(say("No concept can have written {}. Bayes is undefined.", *clashing))
    elif clashing:
        listed = joined(clashing, ", ")
        found.append(say("No concept can have written {} together. Bayes is undefined.", listed))

    if not has_query(prompt, bayes.world):
        example = f"dog {prompt[2]}"
        found.append(say("There is no query; to see answers, end with a noun: '{}'.", example))
    elif prompt[-2] not in bayes.world.nouns:
        found.append(say("The query '{}' is not a noun, so Bayes is undefined.", prompt[-2]))
    elif not clashing and not bayes.format_share(prompt):
        marks = " ".join(f"'{mark}'" for mark in dict.fromkeys(prompt[2::2]))
        known = " ".join(f"'{name}'" for name, share in bayes.world.formats.items() if share)
        found.append(say("No format has the marks {}, so Bayes has no answer.", marks))
        found.append(say("The formats are {}.", known))

    most = max(icl_world.DOCUMENT_LENGTHS) - 1
    if len(shown) > most:
        found.append(say("A prompt of more than k={} is past the training length.", most))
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
