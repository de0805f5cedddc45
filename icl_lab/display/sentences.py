"""Sentences that can be printed in English or in Chinese. The Chinese is in two files here."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from icl_world import Sentence, say

LANGUAGES = ("en", "zh")


def as_sentence(text: str) -> Sentence:
    """Plain text becomes its own template."""
    if isinstance(text, Sentence):
        return text
    return say(text.replace("{", "{{").replace("}", "}}"))


def capitalised(text: str) -> Sentence:
    """Only the English changes."""
    sentence = Sentence(text[:1].upper() + text[1:])
    vars(sentence).update(vars(as_sentence(text)))
    return sentence


def joined(parts: Iterable[str], between: str = " ") -> Sentence:
    parts = [part for part in parts if part]
    return say(between.join("{}" for _ in parts), *parts)


def called(predictor: str) -> str:
    """A predictor's name inside a sentence."""
    names = {"small": say("small"), "large": say("large"), "bayes": say("Bayes")}
    return names.get(predictor, predictor)


@cache
def from_toml(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def chinese() -> dict[str, str]:
    return from_toml("zh-CN.toml")


def gloss(word: str, lang: str, kind: str = "words") -> str:
    """The Chinese for a noun or a label, or ""; `kind` is a section of the file of glosses."""
    return from_toml("glosses.zh-CN.toml")[kind].get(word, "") if lang == "zh" else ""


def template_in(sentence: Sentence, lang: str) -> str | None:
    """None if it stays in English, as a caption of your own does: no sentence is half of each."""
    if lang == "en":
        return None
    if not has_words(sentence.template):
        return chinese().get(sentence.template, sentence.template)
    return chinese()[sentence.template] if can_be_translated(sentence) else None


def has_words(template: str) -> bool:
    return any(letter.isalpha() for text, *_ in Formatter().parse(template) for letter in text)


def can_be_translated(value: object) -> bool:
    if not isinstance(value, Sentence):
        return True  # a name or a number
    is_known = value.template in chinese() or not has_words(value.template)
    return is_known and all(map(can_be_translated, value.values))


def translated(text: str, lang: str) -> str:
    if not isinstance(text, Sentence) or (template := template_in(text, lang)) is None:
        return text
    values = [translated(v, lang) if isinstance(v, Sentence) else v for v in text.values]
    return re.sub("(?<=\u3002) ", "", template.format(*values))  # no space after a full stop
