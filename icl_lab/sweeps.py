"""--sweep: a table repeated along a prior or a noise, and shown for the cells that move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from icl_lab.lab import Lab
from icl_lab.output import Record, notice
from icl_lab.report import Report
from icl_lab.results import Results, as_tuple
from icl_lab.tables import Figure, Table
from icl_world import InputError, Recipe, Transformer, require, train, unknown

MAX_VALUES = 50


@dataclass(frozen=True, repr=False)
class Sweep(Report):
    """Its page and figure have the cells that move; its records have all."""

    every_record: list[Record] = field(default_factory=list)

    def records(self) -> list[Record]:
        return self.every_record


def sweep(tables: Sequence[Table], lab: Lab, name: str, *values: str | float) -> Iterator[Report]:
    name, known = (
        name.lower().replace("-", "_"),
        ["noise", "demo_noise", *lab.world.concepts_by_task],
    )
    if name not in known:
        raise unknown("thing to sweep", name, known)
    try:
        numbers = sorted({float(value) for value in values})
    except ValueError:
        raise InputError(f"write --sweep like: --sweep {name} 0 0.1 0.5") from None
    require(2 <= len(numbers) <= MAX_VALUES, f"give --sweep a name and 2 to {MAX_VALUES} values")
    labs = {at: varied(lab, name, at) for at in numbers}
    if lab.retrain:
        worlds, count = 1 if name == "demo_noise" else len(labs), models_needed(tables, lab)
        notice(f"This trains {worlds * count} models, {count} a world, less any that are cached.")
    for table in tables:
        reports = {}
        for at, each in labs.items():
            reports[at] = table(each)
            vars(each).pop("bayes", None)  # only one at a time is kept in memory
        lab.remembered.clear()
        yield combined(table, name, reports)


def varied(lab: Lab, name: str, at: float) -> Lab:
    if name == "demo_noise":
        return replace(lab, demo_noise=at, models_from=lab)
    world = replace(lab.world, noise=at) if name == "noise" else lab.world.with_priors(**{name: at})
    return replace(lab, world=world, models_from=None if lab.retrain else lab)


def models_needed(tables: Sequence[Table], lab: Lab) -> int:
    """Found by asking one question a cell, of untrained models."""

    class Untrained(Lab):
        def load(self, recipe: Recipe) -> Transformer:
            if recipe.start:
                self.model(recipe.start)
            return train(replace(recipe, steps=0, corpus_size=2), self.world)

    untrained = Untrained(lab.world, trials=1)
    for table in tables:
        table(untrained)
    return len(untrained.loaded)


def combined(table: Table, name: str, reports: dict[float, Report]) -> Sweep:
    first, *_ = every = list(reports.values())
    moving = set()
    for address in {address for report in every for address in report.results.cells}:
        values = [r.results.cells[address].value for r in every if address in r.results.cells]
        if not np.allclose(values, values[0], rtol=0, atol=1e-6, equal_nan=True):
            moving.add((address[0], address[2]))
    results = Results()
    for at, report in reports.items():
        for (key, predictor, metric), estimate in report.results.cells.items():
            if (key, metric) in moving:
                results.cells[(at, *as_tuple(key)), predictor, metric] = estimate
    results.notes = [
        note for note in first.results.notes if all(note in r.results.notes for r in every)
    ]
    what = name if name.endswith("noise") else "prior"
    swept = name if what == name else f"the prior of {name}"
    moved = f"Shown are the cells that {swept} moves." if moving else f"No cell depends on {swept}."
    along = replace(
        table,
        caption=f"{table.caption} {moved}",
        rows=table.keys,
        columns=what,
        figure=Figure(x=what),
    )
    return Sweep(
        along,
        results,
        models=first.models,
        notices=list(dict.fromkeys(line for report in every for line in report.notices)),
        every_record=[
            record | {"sweep": name, "at": at} for at in reports for record in reports[at].records()
        ],
    )
