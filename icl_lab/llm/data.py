"""Labelled texts from a CSV, TSV or JSON Lines file, however it was saved."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import chardet

from icl_world import InputError, notice, unknown

MAX_FILE_BYTES = 200_000_000
MAX_CLASSES = 500
COLUMNS = {"text": "text", "label": "label"}
HEADER_WITHIN = 50  # lines; a title may stand above it
# What spreadsheets write. Given every encoding to choose from, chardet misreads short files.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gbk", "big5", "cp932", "cp949")
LEAST_CONFIDENCE = 0.005  # chardet gives less to nonsense, and more to a few real words
RESAVE = "save it as UTF-8 (in Excel: CSV UTF-8), or give --encoding, such as gbk or cp932"

Records = Iterator[tuple[int, dict[str, str]]]  # each row's line number, and its cells by column


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    texts: dict[str, str]  # by the template's field
    label: str
    place: str = ""  # for messages: "reviews.csv line 7"


def folded(text: str) -> str:
    """Spellings that differ only in case, width, spacing or a final . or .0 are the same."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"(?<=\w)\.0?$", "", plain)


def read_rows(path: Path, columns: Mapping[str, str] = COLUMNS, encoding: str = "") -> list[Row]:
    """`columns` names the column for each of the template's fields, and for "label"."""
    wanted = list(map(folded, columns.values()))
    lines = read_lines(path, encoding)
    rows, skipped = [], []
    if wanted.count(folded(columns["label"])) > 1:
        raise InputError(f"{columns['label']!r} holds the answers; show it only as {{label}}")
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    for line, cells in json_records(path, lines) if is_json else csv_records(path, lines, wanted):
        place = f"{path.name} line {line}"
        texts = {field: cells.get(name, "") for field, name in zip(columns, wanted, strict=True)}
        label = texts.pop("label")
        if not all(texts.values()):
            skipped.append(place)
        elif not label:
            raise InputError(f"{place} has no label; fill it in, or check --label-column")
        else:
            rows.append(Row(texts, label, place))
    if not rows:
        raise InputError(f"{path} has no rows with text; add some, or check the columns' names")
    if skipped:
        notice(f"Rows skipped because they have no text: {len(skipped)} (first: {skipped[0]}).")
    return rows


def read_lines(path: Path, encoding: str) -> list[str]:
    if not path.is_file() or path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
        raise InputError(f"{path} is missing or not text; give a file saved as CSV, TSV or JSONL")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB; keep a part of its rows")
    data = path.read_bytes()
    encoding = encoding or guess_encoding(path, data)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(f"{path} is not {encoding} text; {RESAVE}") from None
    return io.StringIO(text, newline=None).readlines()  # CRLF, in quotes too, becomes LF


def guess_encoding(path: Path, data: bytes) -> str:
    """Looks at the file's start and its non-ASCII cells; English texts would hide the rest."""
    cells = dict.fromkeys(cell for cell in re.split(rb"[\t\r\n,;]", data) if not cell.isascii())
    sample = b"\n".join([*re.findall(rb"\A[ -~]{1,20}", data), *cells])  # one accent needs context
    found = chardet.detect(sample, max_bytes=2**30, include_encodings=ENCODINGS)
    encoding = found["encoding"] or "cp1252"
    if cells and not encoding.lower().startswith("utf"):
        cell = min(cells, key=len).decode(encoding, errors="replace")[:40]
        guess = f"guessed that {path.name} is {encoding}, where a cell reads {cell!r}"
        if found["confidence"] < LEAST_CONFIDENCE:
            raise InputError(f"{guess}, which looks wrong; {RESAVE}")
        notice(f"Note: {guess}. If that is wrong, {RESAVE}.")
    return encoding


def json_records(path: Path, lines: list[str]) -> Records:
    for line, text in enumerate(lines, 1):
        try:
            if text.strip():
                record = json.loads(text, parse_constant=lambda _: None)  # NaN is an empty cell
                yield line, {folded(name): as_text(cell) for name, cell in record.items()}
        except (ValueError, AttributeError):
            raise InputError(f"{path.name} line {line} must be one valid JSON object") from None


def as_text(cell: object) -> str:
    text = cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
    return "" if cell is None else text.encode().decode().strip()  # half an emoji fails here


def csv_records(path: Path, lines: list[str], wanted: list[str]) -> Records:
    skipped, mark = find_header(path, lines, wanted)
    lines = [line.rstrip(" \n") + "\n" for line in lines[skipped:]]
    csv.field_size_limit(MAX_FILE_BYTES)
    quote = None if mark == "\t" and has_stray_quotes(lines) else '"'
    reader = csv.reader(lines, delimiter=mark, quotechar=quote, skipinitialspace=True, strict=True)
    line, header = skipped + 1, list[str]()
    try:
        for row in reader:
            names = [folded(cell.strip('"')) for cell in row]
            header = header or names
            if any(names[len(header) :]):
                raise csv.Error("it has more cells than the header")
            if any(names) and names != header:  # files joined end to end repeat it
                yield line, dict(zip(header, map(str.strip, row), strict=False))
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path.name} line {line}: {error}; check its quotes") from None


def find_header(path: Path, lines: list[str], wanted: list[str]) -> tuple[int, str]:
    """The first line, and its delimiter, that has all the wanted names."""
    found: list[str] = []
    for (index, line), delimiter in product(enumerate(lines[:HEADER_WITHIN]), ",;\t|"):
        names = [folded(name.strip().strip('"')) for name in line.split(delimiter)]
        if all(name in names for name in wanted):
            if twice := [name for name in wanted if names.count(name) > 1]:
                raise InputError(f"{path} has two columns called {twice[0]!r}; rename one")
            return index, delimiter
        found = found or (names if sum(map(bool, names)) > 1 else [])
    missing = " or ".join(repr(name) for name in wanted if name not in found)
    raise InputError(
        f"{path} has no column {missing} (its first row: {', '.join(found)[:80] or 'one cell'}); "
        "add a header, or name its columns in --template, --text-column and --label-column"
    )


def has_stray_quotes(lines: list[str]) -> bool:
    """Spreadsheets quote a TSV's cells. In data sets a quote is text, and would swallow a tab."""
    try:
        header, *rows = csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True)
    except csv.Error:
        return True
    return any("\t" in c and ("\n" in c or len(row) < len(header)) for row in rows for c in row)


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
