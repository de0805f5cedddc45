"""How a text and its label are written in a prompt."""

import re
from collections.abc import Iterable

from icl_world import InputError

CONTENT_FREE = ("N/A", "", "[MASK]")  # Zhao et al.'s three probes
DEFAULT_TEMPLATE = r"Review: {text}\nSentiment: {label}"


class Template:
    r"""Template(r"Q: {text}\nA: {label}"). Cut once, so that braces in a text stay text."""

    def __init__(self, pattern: str = DEFAULT_TEMPLATE) -> None:
        parts = re.split(r"\{(text|label)\}", pattern.replace(r"\n", "\n"), flags=re.IGNORECASE)
        if [name.lower() for name in parts[1::2]] != ["text", "label"]:
            raise InputError(f"the template '{pattern}' needs one {{text}} and then one {{label}}")
        self.name = pattern.replace("\n", r"\n")
        self.before, between, self.after = parts[::2]
        # Tokenizers join a space to the word that follows, so the space belongs to the label.
        self.cue = between.rstrip(" ")
        self.space = between[len(self.cue) :]

    def prompt(self, demonstrations: Iterable[tuple[str, str]], query: str) -> str:
        shown = [
            self.before + text + self.cue + self.space + word + self.after
            for text, word in demonstrations
        ]
        return "\n\n".join([*shown, self.before + query + self.cue])

    def probes(self, demonstrations: Iterable[tuple[str, str]]) -> list[str]:
        shown = list(demonstrations)
        return [self.prompt(shown, query) for query in CONTENT_FREE]


def label_tokens(prompt_tokens: list, tokens_with_label: list, label: str) -> list:
    """A label is tokenised with its prompt: alone, SentencePiece would give it a stray space."""
    count = len(prompt_tokens)
    if tokens_with_label[:count] != prompt_tokens or len(tokens_with_label) == count:
        raise InputError(
            f"the label {label!r} merges with the end of the prompt when it is tokenised; "
            "put a word or mark and one space before {label} in the template"
        )
    return tokens_with_label[count:]
