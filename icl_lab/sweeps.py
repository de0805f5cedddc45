"""--sweep: a table repeated along a prior or a noise, and shown for the cells that move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from icl_lab.batching import Memory
from icl_lab.display.layout import Record
from icl_lab.display.sentences import joined, say
from icl_lab.display.views import Figure, View
from icl_lab.flags import task_called
from icl_lab.lab import Lab
from icl_lab.report import Report
from icl_lab.results import Key, Results, as_tuple
from icl_lab.tables import Table
from icl_world import InputError, require, unknown

MAX_VALUES = 50


@dataclass(frozen=True, repr=False)
class Sweep(Report):
    """Its page and figure have the cells that move; its records have all."""

    every_record: list[Record] = field(default_factory=list)

    def records(self) -> list[Record]:
        return self.every_record


def sweep(tables: Sequence[Table], lab: Lab, name: str, *values: str | float) -> Iterator[Report]:
    name = task_called(name.replace("-", "_"), lab.world.rules)
    known = ["noise", "demo_noise", *lab.world.concepts_by_task]
    if name not in known:
        raise unknown("thing to sweep", name, known)
    try:
        numbers = sorted({float(value) for value in values})
    except ValueError:
        raise InputError(f"write --sweep like: --sweep {name} 0 0.1 0.5") from None
    require(2 <= len(numbers) <= MAX_VALUES, f"give --sweep a name and 2 to {MAX_VALUES} values")
    labs = {at: varied(lab, name, at) for at in numbers}
    if lab.retrain and name != "demo_noise":
        lab.tell(say("This trains the models for each of {} worlds, unless cached.", len(labs)))
    for table in tables:
        reports: dict[float, Report] = {}
        first_answers: Memory = {}
        for at, each in labs.items():
            each.memory = dict(first_answers) if reports else first_answers
            reports[at] = table(each)
            each.memory = None
        yield combined(name, reports)


def varied(lab: Lab, name: str, at: float) -> Lab:
    if name == "demo_noise":
        return replace(lab, demo_noise=at, models_from=lab)
    world = replace(lab.world, noise=at) if name == "noise" else lab.world.with_priors(**{name: at})
    return replace(lab, world=world, models_from=None if lab.retrain else lab)


def moving_cells(runs: Sequence[Results]) -> set[tuple[Key, str]]:
    """The keys and metrics at which some predictor's number differs between the runs."""
    moving = set()
    for address in {address for results in runs for address in results.cells}:
        values = [results.cells[address].value for results in runs if address in results.cells]
        if not np.allclose(values, values[0], rtol=0, atol=1e-6, equal_nan=True):
            key, _, metric = address
            moving.add((key, metric))
    return moving


def combined(name: str, reports: dict[float, Report]) -> Sweep:
    first = next(iter(reports.values()))
    runs = {at: report.data.results for at, report in reports.items()}
    moving = moving_cells(list(runs.values()))
    results = Results()
    for at, run in runs.items():
        for (key, predictor, metric), estimate in run.cells.items():
            if (key, metric) in moving:
                results.cells[(at, *as_tuple(key)), predictor, metric] = estimate
                if key in run.baselines:
                    results.baselines[at, *as_tuple(key)] = run.baselines[key]
    for note in first.data.results.notes:
        if all(note in run.notes for run in runs.values()):
            results.notes.append(note)
    records = []
    for at, report in reports.items():
        records += [record | {"sweep": name, "at": at} for record in report.records()]

    what = name if name in ("noise", "demo_noise") else "prior"
    swept = name if what == name else say("the prior of {}", name)
    moved = say("Only the cells that depend on {} are shown.", swept)
    unmoved = say("No cell depends on {}.", swept)
    changes: dict[str, Any] = {
        "caption": joined([first.caption, moved if moving else unmoved]),
        "data": View(results, first.data.keys, what),
        "drawings": [Figure(x=what, x_label=swept)],
        "claims": [],
        "moves": [],
        "notices": list(dict.fromkeys(line for each in reports.values() for line in each.notices)),
    }
    return Sweep(**vars(first) | changes, every_record=records)
