"""A prompt as a student types it, turned into the world's tokens."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Sequence

from icl_lab.display.sentences import joined
from icl_world import (
    BOS,
    MARKS,
    NULL,
    USUAL_FORMAT,
    InputError,
    Tokens,
    World,
    marks_of,
    require,
    say,
)

MAX_DEMONSTRATIONS = 200
WHERE_WORDS_ARE = say("`{}` lists the nouns and the labels", "icl-world world")
# What a Chinese keyboard or an editor makes of the marks, beyond the full-width forms.
LOOKALIKES = str.maketrans(
    {"\u300b": ">", "\u3001": ",", "\u2014": "-", "\u2013": "-", "\u2192": "->", "\u4e28": "|"}
)
QUOTES_AND_STOPS = " \t\r\n\"'\u201c\u201d\u2018\u2019?.\u3002"


def parse_prompt(text: str, world: World, where_words_are: str = WHERE_WORDS_ARE) -> Tokens:
    """<bos> x : y ; ... and then "x :" if there is a query. Missing end marks are supplied."""
    text = unicodedata.normalize("NFKC", text).translate(LOOKALIKES).lower()
    text = re.sub(r"-+ *>", "->", text.replace("\\n", "\n")).replace(BOS, "").replace("<eos>", "")
    text = re.sub(r"[.\u3002]", "\n", text)  # a full stop ends a demonstration, as a new line does
    text = text.replace("n/a", NULL)  # the notes' content-free input
    formats = [marks_of(format) for format in (USUAL_FORMAT, *world.formats)]
    marks = sorted({*MARKS, *(mark for pair in formats for mark in pair)}, key=len, reverse=True)
    pieces = re.findall(
        "|".join([r"\w+|<\w+>", *map(re.escape, marks), r"\S|\n"]), text.strip(QUOTES_AND_STOPS)
    )
    if not pieces:
        raise InputError(say("the prompt is empty; try '{}'", "carrot : no ; hen : yes ; dog :"))

    spelling = {word.lower(): word for word in world.vocabulary}
    for piece in pieces:
        if piece not in spelling and piece != "\n":
            raise unknown_word(piece, spelling, where_words_are)
    if is_free_form(pieces, world):  # its words stand at no fixed places, so it is taken as it is
        words = [spelling[piece] for piece in pieces if piece != "\n"]
        return (BOS, *within_limit(words), *([":"] if words[-1] in world.nouns else []))
    separator, end = next((pair for pair in formats if pair[0] in pieces), formats[0])
    tokens: list[str] = []
    for piece in pieces:
        place = len(tokens) % 4  # 0 input, 1 separator, 2 label, 3 end mark
        if piece == "\n":
            continue
        if place == 3 and piece not in marks and piece in world.nouns:
            tokens.append(end)
        elif (piece in marks) != (place % 2 == 1) and place != 3:
            expected = say("a mark such as '{}'", separator) if place == 1 else say("a word")
            problem = say(
                "expected {} after '{}' but found '{}'",
                expected,
                " ".join(tokens[-3:]) or BOS,
                piece,
            )
            example = f"hen {separator} yes {end}"
            raise InputError(say("{}; write each demonstration like '{}'", problem, example))
        tokens.append(spelling[piece])
    if len(tokens) % 2:  # the last mark is left out: repeat the first demonstration's
        place = len(tokens) % 4
        tokens.append(tokens[place] if len(tokens) > 4 else separator if place == 1 else end)
    return (BOS, *within_limit(tokens))


def unknown_word(word: str, known: Collection[str], where_words_are: str) -> InputError:
    """Only a word that is very like it is offered: tiger is no misspelling of water."""
    nearest = difflib.get_close_matches(word, known, n=1, cutoff=0.75)
    hint = say("did you mean '{}'?", nearest[0]) if nearest else ""
    return InputError(say("unknown word '{}'; {}", word, joined([hint, where_words_are])))


def within_limit(tokens: list[str]) -> list[str]:
    count = len(tokens) // 4
    problem = say("{} demonstrations are too many; use at most {}", count, MAX_DEMONSTRATIONS)
    require(count <= MAX_DEMONSTRATIONS, problem)
    return tokens


def is_free_form(tokens: Sequence[str], world: World) -> bool:
    """Whether it is something else than demonstrations and a query."""
    return is_chain(tokens) or is_inputs_only(tokens, world)


def is_inputs_only(tokens: Sequence[str], world: World) -> bool:
    """carrot ; hen ; dog :"""
    ends = {marks_of(format)[1] for format in (USUAL_FORMAT, *world.formats)}
    *shown, _ = [token for token in tokens if token not in (BOS, "\n")] or [""]
    return bool(ends & {*shown}) and all(t in ends or t in world.nouns for t in shown)


def is_chain(tokens: Sequence[str]) -> bool:
    """fig : fruit => eat ; goat :"""
    return "=>" in tokens and any(separator in tokens for separator in (":", "->", "="))


def has_query(prompt: Tokens, world: World) -> bool:
    return len(prompt) % 4 == 3 or is_free_form(prompt, world)
