"""How texts and their labels are written in a prompt, and become its tokens."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import permutations

from icl_world import InputError

CONTENT_FREE = ("N/A", "", "[MASK]")  # Zhao et al.'s three probes
DEFAULT_TEMPLATE = r"Review: {text}\nSentiment: {label}"
FIELD = re.compile(r"""\{([^{}"']+)\}""")  # with no quotes, so that a template may be JSON
MARKER = re.compile(r"<[^<>\s]+>|\[[^][\s]+\]")  # such as <|im_start|> or [INST]

Texts = str | Mapping[str, str]  # one text for every field, or each field's own


class Written(str):
    """A template's wording. Joined to a user's text, it remembers which part is whose."""

    def __init__(self, wording: str) -> None:
        self.wording = wording  # with a space for each character of a user's text

    def __add__(self, more: str) -> "Written":
        joined = Written(str(self) + more)
        joined.wording = self.wording + getattr(more, "wording", " " * len(more))
        return joined


class Template:
    r"""Template(r"Q: {text}\nA: {label}"). Cut once, so that braces in a text stay text."""

    def __init__(self, pattern: str = DEFAULT_TEMPLATE) -> None:
        self.name = pattern.replace("\n", r"\n")
        parts = FIELD.split(pattern.replace(r"\n", "\n"))
        names = [name.strip().lower() for name in parts[1::2]]
        self.fields = names[:-1]
        if not self.fields or "label" in self.fields or names[-1] != "label":
            raise InputError(f"'{self.name}' needs {{text}} or other columns, then one {{label}}")
        *self.before, between, self.after = parts[::2]
        # Tokenizers join a space to the word that follows, so the space belongs to the label.
        self.cue = between.rstrip(" ")
        self.space = between[len(self.cue) :]

    def prompt(self, demonstrations: Iterable[tuple[Texts, str]], query: Texts) -> Written:
        prompt = Written("")
        for texts, word in demonstrations:
            prompt += self.question(texts) + self.space + word + Written(self.after + "\n\n")
        return prompt + self.question(query)

    def question(self, texts: Texts) -> Written:
        question = Written("")
        for before, field in zip(self.before, self.fields, strict=True):
            question += Written(before) + (texts if isinstance(texts, str) else texts[field])
        return question + Written(self.cue)

    def probes(self, demonstrations: Iterable[tuple[Texts, str]]) -> list[Written]:
        shown = list(demonstrations)
        return [self.prompt(shown, query) for query in CONTENT_FREE]

    def labels(self, words: Sequence[str]) -> list[Written]:
        """What to score. "10" could never beat "1", so then all are scored to their line's end."""
        collide = any(word.startswith(other) for word, other in permutations(words, 2))
        end = self.after.partition("\n")[0] + "\n" if collide else ""
        return [Written(self.space) + word + Written(end) for word in words]


class Encoder:
    """A marker is its special token in a template's wording, and plain text anywhere else."""

    def __init__(self, tokenise: Callable[[str, bool], list[int]], opening: list[int]) -> None:
        self.tokenise = tokenise  # (text, whether markers are special), with nothing added
        self.opening = opening  # what the tokenizer puts before every text, such as <s>
        self.is_special = cache(lambda marker: tokenise(marker, True) != tokenise(marker, False))

    def __call__(self, text: str) -> list[int]:
        wanted = self.markers(getattr(text, "wording", ""))
        # Cut only if need be, since a cut may change how the spaces beside it are tokenised.
        whole, ids, at = bool(wanted) and wanted == self.markers(text), [], 0
        for start, end in [] if whole else wanted:
            ids += self.tokenise(text[at:start], False) + self.tokenise(text[start:end], True)
            at = end
        ids += self.tokenise(text[at:], whole)
        return ids if ids[: len(self.opening)] == self.opening else self.opening + ids

    def markers(self, text: str) -> list[tuple[int, int]]:
        return [found.span() for found in MARKER.finditer(text) if self.is_special(found[0])]


def continued(label: str) -> str:
    r"""A line's end as it stands between demonstrations, where "\n\n" may be one token or two."""
    return label + "\nA" if label.endswith("\n") else label


def label_tokens(encode: Callable[[str], list], prompt: str, before: Sequence, label: str) -> list:
    """The tokens that follow the prompt's, `before`. Alone, a label might gain a stray space."""
    whole = encode(prompt + continued(label))[: len(encode(prompt + label))]
    if whole[: len(before)] != before or len(whole) == len(before):
        raise InputError(
            f"the label {label!r} merges with the end of the prompt into one token; "
            'in the template, write something like "Answer: {label}", with one space'
        )
    return whole[len(before) :]
