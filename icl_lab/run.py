"""A script's run from the command line: from its flags to its printed tables."""

import argparse
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from icl_lab import flags
from icl_lab.display.layout import Record, paragraph, print_records
from icl_lab.display.sentences import as_sentence, translated
from icl_lab.lab import Lab
from icl_lab.report import Report
from icl_lab.streams import run_command
from icl_lab.sweeps import sweep
from icl_lab.tables import Table
from icl_world import notice, require, say


def main(script: Mapping[str, Any], exercise: bool = False) -> None:
    """Prints the tables among a script's globals. An exercise first poses its question."""
    is_run_as_file = script.get("__file__") == sys.argv[0]  # as with %run -i
    if "get_ipython" in script and not is_run_as_file:  # in a cell, the arguments are the kernel's
        from IPython.display import display

        lab = Lab()
        for table in tables_in(script):
            display(table(lab))
        return

    def run(chosen: argparse.Namespace) -> None:
        if exercise:
            pose(script["__doc__"], chosen.lang)
        print_tables(chosen)

    parser = flags.Parser(description=script.get("__doc__"))
    add_flags(parser, tables_in(script))
    parser.set_defaults(run=run)
    run_command(parser)


def tables_in(script: Mapping[str, Any]) -> list[Table]:
    tables = [value for value in script.values() if isinstance(value, Table)]
    by_name = {table.name: table for table in tables}  # a notebook has several names for one
    return list(by_name.values())


def add_flags(parser: argparse.ArgumentParser, tables: Sequence[Table]) -> None:
    flags.add(parser, *flags.SHARED)
    parser.epilog = f"tables: {', '.join(table.name for table in tables)}"
    parser.set_defaults(tables=tables, run=print_tables)


def print_tables(chosen: argparse.Namespace) -> None:
    lab = flags.lab_from(chosen)
    tables = flags.chosen_tables(chosen, chosen.tables)
    flags.check_plot_folder(chosen.plot)
    reports: Iterable[Report] = (table(lab) for table in tables)
    if chosen.sweep:
        require(len(chosen.sweep) == 1, "--sweep is given twice; sweep one thing in a run")
        reports = sweep(tables, lab, *chosen.sweep[0])
    print_reports(reports, chosen.format, chosen.plot, chosen.plot_format, chosen.claims)


def print_reports(
    reports: Iterable[Report],
    format: str,
    plot_folder: Path | None,
    plot_format: str = "png",
    all_claims: bool = False,
) -> None:
    """Text appears table by table; CSV and JSON appear whole or not at all."""
    records: list[Record] = []
    said: set[str] = set()  # models and notices are named once a run
    for report in reports:
        asides = report.notices
        if format in ("text", "markdown"):
            print(report.page(format, all_claims, known=said), end="\n\n", flush=True)
        else:
            records += report.records()
            models = [say("Model {}", model) for model in report.models]
            notes = [say("{}: {}", report.name, note) for note in report.data.results.notes]
            asides = [*models, *notes, *asides]
        for line in report.in_language([line for line in asides if line not in said]):
            notice(line)
        said |= {*report.models, *asides}
        if plot_folder and report.can_be_drawn:
            path = plot_folder / f"{report.name}.{plot_format}"
            report.figure().savefig(path)
            notice(translated(say("wrote {}", path), report.lang))
            if format == "markdown":
                title = translated(report.figure_title, report.lang)
                print(f"![{title}]({quote(path.as_posix(), '/:')})", end="\n\n")
    if records:
        print_records(records, format)


def paragraphs_of(docstring: str) -> list[str]:
    return [as_sentence(" ".join(text.split())) for text in docstring.split("\n\n")]


def pose(question: str, lang: str) -> None:
    for text in paragraphs_of(question):
        notice(paragraph(translated(text, lang), "text") + "\n")
    if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        notice(translated(say("Press Enter when you have a prediction."), lang))
        sys.stdin.readline()
