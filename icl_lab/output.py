"""Reports as text, Markdown, CSV or JSON. Results go to stdout and everything else to stderr."""

import csv
import json
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from icl_lab.estimates import Estimate
from icl_lab.tables import Record, Report

PAGE_WIDTH = 100
OUTPUT_FORMATS = ("text", "markdown", "csv", "json")

Grid = list[list[str]]  # the first row is the header


def notice(message: str) -> None:
    print(message, file=sys.stderr)


def print_reports(reports: Iterable[Report], format: str, plot_folder: Path | None = None) -> None:
    """Text appears table by table; CSV and JSON appear whole or not at all."""
    records: list[Record] = []
    for report in reports:
        if format in ("text", "markdown"):
            print(page(report, format), end="\n\n", flush=True)
        else:
            records += report.records()
            for note in report.results.notes:
                notice(f"{report.table.name}: {note}")
        if plot_folder and report.table.figure:
            from icl_lab.plots import draw  # matplotlib is optional

            notice(f"wrote {draw(report, report.table.figure, plot_folder)}")
    if records:
        print_records(records, format)


def print_records(records: Sequence[Record], format: str) -> None:
    if format == "json":
        print("[\n" + ",\n".join(json.dumps(record, allow_nan=False) for record in records) + "\n]")
        return
    columns = list(dict.fromkeys(name for record in records for name in record))
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({k: json.dumps(v) if isinstance(v, bool) else v for k, v in record.items()})


def page(report: Report, format: str) -> str:
    parts = [heading(report.table.title, format), paragraph(caption(report), format)]
    for grid, label_columns in grids(report):
        parts.append(layout(grid, format, label_columns))
    for lines in report.results.notes, [str(claim) for claim in report.claims]:
        if lines:
            parts.append(bullets(lines, format))
    return "\n\n".join(parts)


def caption(report: Report) -> str:
    cells = report.cells()
    predictors = dict.fromkeys(address["predictor"] for address, _ in cells)
    legend = " / ".join("Bayes" if name == "bayes" else name for name in predictors)
    text = f"{report.table.caption} Cells: {legend}"
    if counts := sorted({estimate.n for _, estimate in cells if estimate.n}):
        span = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
        text += f"; {span} {report.table.counts} each"
    if not all(estimate.defined for _, estimate in cells):
        text += "; a dash is undefined"
    return text + "."


def grids(report: Report) -> list[tuple[Grid, int]]:
    """One grid for each set of keys in use, with the number of its columns that name the row."""
    blocks: dict[tuple[str, ...], dict[tuple[str, ...], dict[str, list[str]]]] = {}
    for address, estimate in report.cells():
        across = report.table.columns if report.table.columns in address else "metric"
        down = tuple(key for key in report.table.keys if key in address and key != across)
        row = blocks.setdefault(down, {}).setdefault(tuple(str(address[key]) for key in down), {})
        column = address[across]
        title = column if isinstance(column, str) else f"{across}={column}"
        row.setdefault(title, []).append(number(estimate))
    found = []
    for down, rows in blocks.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        body = [
            [*names, *(" / ".join(row.get(c, [])) for c in columns)] for names, row in rows.items()
        ]
        found.append(([[*down, *columns], *body], len(down)))
    return found


def number(estimate: Estimate) -> str:
    if not estimate.defined:
        return "  -"
    return str(estimate).removesuffix("%").rjust(3)


def layout(grid: Grid, format: str, label_columns: int = 1) -> str:
    """The first `label_columns` columns name the row; the others hold numbers."""
    if format == "markdown":
        rule = ["---" if index < label_columns else "--:" for index in range(len(grid[0]))]
        cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in grid]
        return "\n".join(f"| {' | '.join(row)} |" for row in [cells[0], rule, *cells[1:]])
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) > PAGE_WIDTH and len(widths) > label_columns + 1:
        middle = (label_columns + len(widths)) // 2  # too wide: continue below
        left = [row[:middle] for row in grid]
        right = [row[:label_columns] + row[middle:] for row in grid]
        return "\n\n".join(layout(half, format, label_columns) for half in (left, right))
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < label_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in [grid[0], ["-" * width for width in widths], *grid[1:]]
    )


def heading(title: str, format: str) -> str:
    if format == "markdown":
        return f"### {title}"
    return f"{paragraph(title, format)}\n{'=' * min(len(title), PAGE_WIDTH)}"


def paragraph(text: str, format: str) -> str:
    if format == "markdown":
        return text.replace("<", r"\<")
    return textwrap.fill(text, PAGE_WIDTH, break_on_hyphens=False)


def bullets(lines: Iterable[str], format: str) -> str:
    if format == "markdown":
        return "\n".join(f"- {paragraph(line, format)}" for line in lines)
    return "\n".join(textwrap.fill(line, PAGE_WIDTH, subsequent_indent="    ") for line in lines)
