"""The flags that the scripts and the commands share, and how a run ends on bad input."""

import argparse
import importlib.util
import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import torch

from icl_lab.lab import Lab
from icl_lab.output import OUTPUT_FORMATS, notice, print_reports
from icl_lab.tables import Table
from icl_world import NOISE, PRIORS, InputError, World, require_writable, unknown

MAX_TRIALS = 10_000
MAX_SEED = 2**32 - 1


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None, prog: str | None = None) -> None:
        super().__init__(
            prog, description=description, formatter_class=argparse.RawDescriptionHelpFormatter
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")


@contextmanager
def plain_errors() -> Iterator[None]:
    """What the user can put right ends in one line and a non-zero exit, not in a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' words, on any console
    try:
        yield
    except BrokenPipeError:  # as after `| head`: nobody is left to tell
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (InputError, OSError) as error:
        notice(f"error: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        notice("interrupted; models that had finished training are kept")
        sys.exit(130)


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().isdecimal() or not lowest <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"use a whole number from {lowest} to {highest}")
        return int(text)

    return parse


def prior(text: str) -> tuple[str, float]:
    task, _, weight = text.partition("=")
    try:
        return task.strip().lower(), float(weight)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write {text!r} like size_flip=0.05") from None


def device(name: str) -> str:
    try:
        torch.zeros(1, device=name.lower()).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise argparse.ArgumentTypeError(f"torch cannot use {name!r} here; try cpu") from None
    return name.lower()


def add_world_flags(parser: Parser) -> None:
    parser.add_argument(
        "--prior",
        type=prior,
        action="append",
        default=[],
        metavar="TASK=WEIGHT",
        help="change or add a task's prior for this run (repeatable)",
    )
    parser.add_argument("--noise", type=float, default=NOISE, help="label noise (%(default)s)")


def add_training_flags(parser: Parser, *, retrain: bool = True) -> None:
    if retrain:
        parser.add_argument(
            "--retrain", action="store_true", help="use models trained on this world"
        )
    parser.add_argument(
        "--train-seed",
        type=whole_number(0, MAX_SEED),
        metavar="N",
        help="use models trained from this seed",
    )
    add_device_flag(parser)


def add_device_flag(parser: Parser) -> None:
    parser.add_argument("--device", type=device, default="cpu", help="where to train (cpu)")


def add_question_flags(parser: Parser) -> None:
    parser.add_argument(
        "--trials",
        type=whole_number(1, MAX_TRIALS),
        default=Lab.trials,
        metavar="N",
        help=f"questions a cell (%(default)s; at most {MAX_TRIALS})",
    )
    parser.add_argument(
        "--seed",
        type=whole_number(0, MAX_SEED),
        default=0,
        metavar="N",
        help="of the questions (0)",
    )


def add_format_flag(parser: Parser) -> None:
    parser.add_argument("--format", type=str.lower, choices=OUTPUT_FORMATS, default="text")


def add_table_flags(parser: Parser, tables: Sequence[Table], *, plot: bool = True) -> None:
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="TABLE",
        help=f"print only this (repeatable): {', '.join(table.name for table in tables)}",
    )
    add_format_flag(parser)
    if plot:
        parser.add_argument(
            "--plot", type=Path, metavar="DIR", help="also draw the tables into DIR"
        )


def chosen_tables(flags: argparse.Namespace, tables: Sequence[Table]) -> list[Table]:
    """Checks --only and --plot before any work is done."""
    names = [name.strip().lower() for given in flags.only for name in given.split(",")]
    known = [table.name for table in tables]
    for name in names:
        if name not in known:
            raise unknown("table", name, known)
    if getattr(flags, "plot", None):
        require_extra("plot", "matplotlib")
        require_writable(flags.plot, "give --plot another folder")
    return [table for table in tables if table.name in names or not names]


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f'{module} is missing; in the project, run: pip install -e ".[{extra}]"'
            )


def lab_from(flags: argparse.Namespace) -> Lab:
    names = ("trials", "seed", "train_seed", "retrain", "device")
    world = World(priors=PRIORS | dict(flags.prior), noise=flags.noise)
    return Lab(world, **{name: getattr(flags, name) for name in names if name in flags})


def main(
    tables: Sequence[Table],
    description: str | None,
    arguments: Sequence[str] | None = None,
    prog: str | None = None,
    exercise: bool = False,
) -> None:
    """A script's whole main block. An exercise first states its question, the description."""
    with plain_errors():
        parser = Parser(description, prog)
        add_table_flags(parser, tables)
        add_question_flags(parser)
        add_world_flags(parser)
        add_training_flags(parser)
        flags = parser.parse_args(arguments)
        lab, chosen = lab_from(flags), chosen_tables(flags, tables)
        if exercise:
            pose(description or "")
        print_reports(map(lab.run, chosen), flags.format, flags.plot)


def pose(question: str) -> None:
    notice(question)
    if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        notice("Press Enter when you have a prediction.")
        sys.stdin.readline()
