"""--sweep: a table repeated along a prior or a noise, and shown for the cells that move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from icl_lab.flags import task_called
from icl_lab.lab import Lab
from icl_lab.output import Record, notice
from icl_lab.report import Report
from icl_lab.results import Key, Results, as_tuple
from icl_lab.tables import Table
from icl_lab.views import Figure, View
from icl_world import InputError, Recipe, Transformer, require, train, unknown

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
    if lab.retrain:
        worlds = 1 if name == "demo_noise" else len(labs)
        count = models_needed(tables, lab)
        notice(f"This trains {worlds * count} models, {count} a world, less any that are cached.")
    for table in tables:
        yield combined(name, {at: table(each) for at, each in labs.items()})


def varied(lab: Lab, name: str, at: float) -> Lab:
    if name == "demo_noise":
        return replace(lab, demo_noise=at, models_from=lab)
    world = replace(lab.world, noise=at) if name == "noise" else lab.world.with_priors(**{name: at})
    return replace(lab, world=world, models_from=None if lab.retrain else lab)


def models_needed(tables: Sequence[Table], lab: Lab) -> int:
    """Found by asking one question a cell, of untrained models."""

    class Untrained(Lab):
        def load(self, recipe: Recipe, use_cache: bool = True) -> Transformer:
            if recipe.start:
                self.model(recipe.start)
            model = train(replace(recipe, steps=0, corpus_size=2, start=None), self.world)
            model.origin["history"] = []
            return model

    untrained = Untrained(lab.world, trials=1)
    for table in tables:
        table(untrained)
    return len(untrained.loaded)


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
    swept = name if what == name else f"the prior of {name}"
    moved = f"Only the cells that depend on {swept} are shown."
    view = View(results, rows=first.data.keys, columns=what)
    return Sweep(
        name=first.name,
        title=first.title,
        figure_title=first.figure_title,
        caption=f"{first.caption} {moved if moving else f'No cell depends on {swept}.'}",
        counts=first.counts,
        data=view,
        views=[view],
        drawing=Figure(x=what, x_label=swept),
        models=first.models,
        notices=list(dict.fromkeys(line for each in reports.values() for line in each.notices)),
        every_record=records,
    )
