"""Sentences that can be printed in English or in Chinese. All the Chinese is in zh-CN.toml."""

import re
import tomllib
from functools import cache
from pathlib import Path

LANGUAGES = ("en", "zh")


class Sentence(str):
    """English text that remembers its template and the values in it."""

    template: str
    values: tuple[object, ...]


def say(template: str, *values: object, capital: bool = False) -> Sentence:
    """As template.format(*values). The template is the key to the translation."""
    text = template.format(*values)
    sentence = Sentence(text[:1].upper() + text[1:] if capital else text)
    sentence.template = template
    sentence.values = values
    return sentence


def joined(parts: list[str], between: str = " ") -> Sentence:
    parts = [part for part in parts if part]
    return say(between.join("{}" for _ in parts), *parts)


@cache
def chinese() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("zh-CN.toml").read_text(encoding="utf-8"))


def translated(text: str, lang: str) -> str:
    """A text that has no translation, such as a caption that was edited, stays as it is."""
    if lang == "en" or not isinstance(text, Sentence):
        return text
    values = [translated(v, lang) if isinstance(v, Sentence) else v for v in text.values]
    filled = chinese().get(text.template, text.template).format(*values)
    return re.sub("(?<=\u3002) ", "", filled)  # no space follows a Chinese full stop
