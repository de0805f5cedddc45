"""Numbers, grids and records as text. Results go to stdout and everything else to stderr."""

import csv
import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from icl_lab.display.sentences import translated
from icl_lab.estimates import Estimate

PAGE_WIDTH = 100
OUTPUT_FORMATS = ("text", "markdown", "csv", "json")
PLOT_FORMATS = ("png", "svg", "pdf")
# A line may end after a word or a Chinese character, but not beside these marks.
OPENING, CLOSING = "\uff08\u201c", "\u3001\u3002\uff0c\uff1a\uff1b\uff1f\uff09\u201d"
UNBREAKABLE = re.compile(f"\\s*[{OPENING}]*(?:[!-\u2017]+|\\S)[{CLOSING}]*")

Grid = list[list[str]]  # the first row is the header
Record = dict[str, Any]


def shown(estimate: Estimate) -> str:
    if not estimate.defined:
        return "undefined"
    if estimate.is_rate:
        return f"{estimate.value:.0%}"
    size = abs(estimate.value)
    if size >= 99.5:
        return f"{estimate.value:,.0f}"
    return format(estimate.value, "#.3g" if size > 1.001 else ".0e" if 0 < size < 5e-4 else ".3f")


def in_cell(estimate: Estimate) -> str:
    return shown(estimate).removesuffix("%") if estimate.defined else "-"


def print_records(records: Sequence[Record], format: str) -> None:
    if format == "json":
        print("[\n" + ",\n".join(json.dumps(record, allow_nan=False) for record in records) + "\n]")
        return
    columns = list(dict.fromkeys(name for record in records for name in record))
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({k: json.dumps(v) if isinstance(v, bool) else v for k, v in record.items()})


def layout(grid: Grid, format: str, label_columns: int = 1, lang: str = "en") -> str:
    """The first `label_columns` columns name the row; the others hold numbers."""
    grid = [[translated(cell, lang) for cell in row] for row in grid]
    if format == "markdown":
        rule = ["---" if index < label_columns else "--:" for index in range(len(grid[0]))]
        cells = [
            [paragraph(" ".join(c.split()), format).replace("|", r"\|") for c in row]
            for row in grid
        ]
        return "\n".join(f"| {' | '.join(row)} |" for row in [cells[0], rule, *cells[1:]])
    widths = [max(map(width_of, column)) for column in zip(*grid, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) > PAGE_WIDTH and len(widths) > label_columns + 1:
        middle = (label_columns + len(widths)) // 2  # too wide: continue below
        left = [row[:middle] for row in grid if any(row[label_columns:middle])]
        right = [row[:label_columns] + row[middle:] for row in grid if any(row[middle:])]
        return "\n\n".join(layout(half, format, label_columns) for half in (left, right))
    return "\n".join(
        "  ".join(
            padded(cell, width, is_label=index < label_columns)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in [grid[0], ["-" * width for width in widths], *grid[1:]]
    )


def padded(cell: str, width: int, is_label: bool) -> str:
    spaces = " " * (width - width_of(cell))
    return cell + spaces if is_label else spaces + cell


def heading(title: str, format: str) -> str:
    if format == "markdown":
        return f"### {title}"
    return f"{paragraph(title, format)}\n{'=' * min(width_of(title), PAGE_WIDTH)}"


def paragraph(text: str, format: str) -> str:
    if format == "markdown":
        return text.replace("<", "&lt;")
    return wrapped(text)


def bullets(lines: Iterable[str], format: str, marker: str = "") -> str:
    if format == "markdown":
        return "\n".join(f"- {paragraph(line, format)}" for line in lines)
    return "\n".join(wrapped(marker + line, indent="  ") for line in lines)


def wrapped(text: str, indent: str = "") -> str:
    """textwrap counts characters and breaks only at spaces, so it cannot wrap Chinese."""
    lines = [""]
    for piece in UNBREAKABLE.findall(re.sub(r"\s", " ", text)):
        if lines[-1] and width_of(lines[-1] + piece) > PAGE_WIDTH:
            lines.append(indent + piece.lstrip())
        else:
            lines[-1] += piece
    return "\n".join(lines)


def width_of(text: str) -> int:
    """In columns of a console. A Chinese one also draws quotes and dashes (A) twice as wide."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WFA" else 1 for letter in text)
