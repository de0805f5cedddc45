"""Numbers, grids and records as text. Results go to stdout and everything else to stderr."""

import csv
import json
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from icl_lab.estimates import Estimate

PAGE_WIDTH = 100
OUTPUT_FORMATS = ("text", "markdown", "csv", "json")
PLOT_FORMATS = ("png", "svg", "pdf")

Grid = list[list[str]]  # the first row is the header
Record = dict[str, Any]


def notice(message: str) -> None:
    print(message, file=sys.stderr)


def shown(estimate: Estimate) -> str:
    if not estimate.defined:
        return "undefined"
    if estimate.is_rate:
        return f"{estimate.value:.0%}"
    size = abs(estimate.value)
    if size >= 99.5:
        return f"{estimate.value:,.0f}"
    return format(estimate.value, "#.3g" if size > 1.001 else ".0e" if 0 < size < 5e-4 else ".3f")


def proper_name(predictor: object) -> str:
    return "Bayes" if predictor == "bayes" else str(predictor)


def print_records(records: Sequence[Record], format: str) -> None:
    if format == "json":
        print("[\n" + ",\n".join(json.dumps(record, allow_nan=False) for record in records) + "\n]")
        return
    columns = list(dict.fromkeys(name for record in records for name in record))
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({k: json.dumps(v) if isinstance(v, bool) else v for k, v in record.items()})


def layout(grid: Grid, format: str, label_columns: int = 1) -> str:
    """The first `label_columns` columns name the row; the others hold numbers."""
    if format == "markdown":
        rule = ["---" if index < label_columns else "--:" for index in range(len(grid[0]))]
        cells = [
            [paragraph(" ".join(c.split()), format).replace("|", r"\|") for c in row]
            for row in grid
        ]
        return "\n".join(f"| {' | '.join(row)} |" for row in [cells[0], rule, *cells[1:]])
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) > PAGE_WIDTH and len(widths) > label_columns + 1:
        middle = (label_columns + len(widths)) // 2  # too wide: continue below
        left = [row[:middle] for row in grid if any(row[label_columns:middle])]
        right = [row[:label_columns] + row[middle:] for row in grid if any(row[middle:])]
        return "\n\n".join(layout(half, format, label_columns) for half in (left, right))
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < label_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in [grid[0], ["-" * width for width in widths], *grid[1:]]
    )


def heading(title: str, format: str) -> str:
    if not "代码".encode(getattr(sys.stdout, "encoding", None) or "utf-8", "ignore"):
        title = title.replace("代码", "code")  # as in a pipe on English Windows
    if format == "markdown":
        return f"### {title}"
    return f"{paragraph(title, format)}\n{'=' * min(len(title), PAGE_WIDTH)}"


def paragraph(text: str, format: str) -> str:
    if format == "markdown":
        return text.replace("<", "&lt;")
    return textwrap.fill(text, PAGE_WIDTH, break_on_hyphens=False)


def bullets(lines: Iterable[str], format: str, marker: str = "") -> str:
    if format == "markdown":
        return "\n".join(f"- {paragraph(line, format)}" for line in lines)
    wrapper = textwrap.TextWrapper(PAGE_WIDTH, marker, "  ", break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, lines))
