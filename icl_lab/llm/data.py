"""Labelled texts from a CSV or TSV file, however it was saved."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from icl_world import InputError, unknown

MAX_FILE_BYTES = 200_000_000
MAX_CLASSES = 500
DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # lines; a title may stand above it


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    label: str
    place: str = ""  # for messages: "reviews.csv line 7"


def folded(text: str) -> str:
    """Spellings that differ only in case, width, spacing or a final . or .0 are the same."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"(?<=\w)\.0?$", "", plain)


def read_rows(
    path: Path, text_column: str = "text", label_column: str = "label", encoding: str | None = None
) -> list[Row]:
    if not path.is_file():
        raise InputError(f"{path} is not a file; give the path of a CSV or TSV file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB; keep a part of its rows")
    decoded = from_bytes(path.read_bytes(), cp_isolation=[encoding] if encoding else None).best()
    if decoded is None:
        raise InputError(f"{path} is not {encoding or 'readable'} text; save it as CSV UTF-8")
    lines = io.StringIO(str(decoded), newline=None).readlines()  # CRLF, in quotes too, becomes LF
    wanted = [folded(text_column), folded(label_column)]
    skipped, delimiter, header = find_header(path, lines, wanted)

    rows = []
    for line, cells in parse(path, lines, skipped, delimiter):
        place = f"{path.name} line {line}"
        if not any(cells) or list(map(folded, cells)) == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(f"{place} has more cells than the header; put its text in quotes")
        by_name = dict(zip(header, cells, strict=False))
        text, label = (by_name.get(name, "") for name in wanted)
        if not text or not label:
            raise InputError(f"{place} has no {wanted[bool(text)]}; fill it in or delete the row")
        rows.append(Row(text, label, place))
    if not rows:
        raise InputError(f"{path} has no rows below its header; add some")
    return rows


def find_header(path: Path, lines: list[str], wanted: list[str]) -> tuple[int, str, list[str]]:
    """The first line that some delimiter splits into cells with both names."""
    candidates = [
        (index, delimiter, [folded(name.strip().strip('"')) for name in line.split(delimiter)])
        for index, line in enumerate(lines[:HEADER_WITHIN])
        for delimiter in DELIMITERS
    ]
    for index, delimiter, names in candidates:
        if all(name in names for name in wanted):
            header = next(csv.reader([lines[index]], delimiter=delimiter, skipinitialspace=True))
            if twice := [name for name in wanted if names.count(name) > 1]:
                raise InputError(f"{path} has two columns called {twice[0]!r}; rename one")
            return index, delimiter, list(map(folded, header))
    names = next((names for _, _, names in candidates if sum(map(bool, names)) > 1), [])
    missing = " or ".join(repr(name) for name in wanted if name not in names)
    raise InputError(
        f"{path} has no column {missing} (its first row: {', '.join(names)[:80] or 'one cell'}); "
        "add a header, or name the columns with --text-column and --label-column"
    )


def parse(
    path: Path, lines: list[str], skipped: int, delimiter: str
) -> list[tuple[int, list[str]]]:
    def numbered(quotes: bool) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(
            (line if delimiter == "\t" else line.rstrip(" \n") + "\n" for line in lines[skipped:]),
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        line = skipped + 1
        try:
            for cells in reader:
                yield line, [cell.strip() for cell in cells]
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path.name} line {line}: {error}; check its quotes") from None

    # Spreadsheets quote a TSV's cells, but in most data sets a line is a row and a quote is text.
    tabs = {line.count("\t") for line in lines[skipped:] if line.strip()}
    try:
        quoted = list(numbered(quotes=True))
        if delimiter != "\t" or len(tabs) > 1 or len(quoted) == len(lines) - skipped:
            return quoted
    except InputError:
        if delimiter != "\t" or len(tabs) > 1:
            raise
    return list(numbered(quotes=False))


def class_words(rows: Iterable[Row], given: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Each class's words, by folded label: those `given`, or else its commonest spelling."""
    spellings = Counter(row.label for row in rows)
    words: dict[str, list[str]] = {}
    for spelling, _ in spellings.most_common():
        words.setdefault(folded(spelling), [spelling])
    if len(words) > MAX_CLASSES:
        raise InputError(f"{len(words)} labels are more than {MAX_CLASSES}; check --label-column")
    if len(words) < 2:
        raise InputError(f"every row has the label {next(iter(spellings))!r}; add a second class")
    for label, chosen in given.items():
        if folded(label) not in words:
            raise unknown("label in --label-words", label, words)
        words[folded(label)] = list(chosen)
    for word, count in Counter(word for chosen in words.values() for word in chosen).items():
        if count > 1:
            raise InputError(f"--label-words uses {word!r} twice; give each class its own words")
    return dict(sorted(words.items()))
