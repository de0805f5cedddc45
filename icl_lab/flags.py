"""The flags that the scripts and the commands share."""

import argparse
import importlib.util
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

import torch

import icl_world
from icl_lab.display.layout import OUTPUT_FORMATS, PLOT_FORMATS
from icl_lab.display.sentences import LANGUAGES
from icl_lab.lab import Lab
from icl_lab.tables import Table
from icl_world import InputError, World, require_writable, unknown

MAX_TRIALS = 10_000
MAX_SEED = 2**32 - 1
TABLE_OF_SECTION = {"3.3": "3.2"}  # the notes discuss this table in the next section


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().isdecimal() or not lowest <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"use a whole number from {lowest} to {highest}")
        return int(text)

    return parse


seed = whole_number(0, MAX_SEED)


def prior(text: str) -> tuple[str, float]:
    task, _, weight = text.partition("=")
    try:
        return task.strip(), float(weight)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write {text!r} like size_flip=0.05") from None


def device(name: str) -> str:
    try:
        torch.zeros(1, device=name.lower()).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise argparse.ArgumentTypeError(f"torch cannot use {name!r} here; try cpu") from None
    return name.lower()


SHARED: dict[str, dict[str, Any]] = {
    "--only": {
        "action": "append",
        "metavar": "TABLE",
        "help": "print only this table, or this section of the notes, such as 2.3 (repeatable)",
    },
    "--claims": {"action": "store_true", "help": "also check each figure of the notes"},
    "--format": {"type": str.lower, "choices": OUTPUT_FORMATS, "default": "text"},
    "--lang": {"type": str.lower, "choices": LANGUAGES, "default": "en", "help": "of sentences"},
    "--output": {"type": Path, "metavar": "FILE", "help": "write the results here, in UTF-8"},
    "--plot": {"type": Path, "metavar": "DIR", "help": "also draw figures into DIR"},
    "--plot-format": {"type": str.lower, "choices": PLOT_FORMATS, "default": "png"},
    "--trials": {"type": whole_number(1, MAX_TRIALS), "help": f"questions a cell ({Lab.trials})"},
    "--seed": {"type": seed, "metavar": "N", "help": "of the questions (0)"},
    "--prior": {
        "type": prior,
        "action": "append",
        "metavar": "TASK=WEIGHT",
        "help": "change or add a task's prior for this run (repeatable)",
    },
    "--noise": {"type": float, "metavar": "P", "help": "of the documents' labels (NOISE)"},
    "--demo-noise": {"type": float, "metavar": "P", "help": "of the questions' own labels (0)"},
    "--sweep": {
        "nargs": "+",
        "action": "append",
        "metavar": ("NAME", "VALUE"),
        "help": "repeat with a task's prior, noise or demo_noise at each value",
    },
    "--retrain": {"action": "store_true", "help": "use models trained on this world"},
    "--shipped": {"action": "store_true", "help": "use the shipped weights despite your edits"},
    "--train-seed": {"type": seed, "metavar": "N", "help": "use models trained from this seed"},
    "--device": {"type": device, "help": "where to train (cpu)"},
}
OUTPUT = ("--format", "--output")
PLOT = ("--plot", "--plot-format")
WORLD = ("--prior", "--noise")
TRAINING = ("--retrain", "--shipped", "--train-seed", "--device")


def add(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(name, **SHARED[name])


def chosen_tables(flags: argparse.Namespace, tables: Sequence[Table]) -> list[Table]:
    if not flags.only:
        return list(tables)
    chosen = []
    for given in ",".join(flags.only).lower().split(","):
        wanted = given.strip(" §")
        matching = [table for table in tables if is_called(table, wanted)]
        if not matching and wanted[:1].isdigit():
            sections = " ".join(sorted({table.section for table in tables}))
            raise InputError(f"no table here is in section {wanted}; use one of: {sections}")
        if not matching:
            raise unknown("table", wanted, [table.name for table in tables])
        chosen += matching
    return [table for table in tables if table in chosen]


def is_called(table: Table, wanted: str) -> bool:
    chapter, _, _ = table.section.partition(".")
    if wanted in (table.name.lower(), table.section, chapter):
        return wanted != ""
    return TABLE_OF_SECTION.get(wanted) == table.section


def check_plot_folder(folder: Path | None) -> None:
    if folder:
        require_extra("plot", "matplotlib")
        require_writable(folder, "give --plot another folder")


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(f'{module} is missing; in a clone, run: pip install -e ".[{extra}]"')


def task_called(typed: str, rules: Iterable[str]) -> str:
    """A task's own spelling, whatever letter case was typed. Only a rule can have capitals."""
    names = [rule + flip for rule in rules for flip in ("", "_flip")]
    spelling = {name.lower(): name for name in names}
    return spelling.get(typed.lower(), typed.lower())


def lab_from(flags: argparse.Namespace) -> Lab:
    given = {name: value for name, value in vars(flags).items() if value is not None}
    priors = dict(icl_world.PRIORS)
    for task, weight in given.get("prior", []):
        priors[task_called(task, icl_world.RULES)] = weight
    world = World(priors, given.get("noise", icl_world.NOISE))
    return Lab(world, **{f.name: given[f.name] for f in fields(Lab) if f.name in given})
