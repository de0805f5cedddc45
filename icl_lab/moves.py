"""The cells of a table that differ from the shipped table: what an edit or a flag has moved.

shipped_tables.json holds the shipped numbers. They are only ever shown as "before".
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from icl_lab.display.layout import in_cell
from icl_lab.display.sentences import called, joined, say
from icl_lab.display.views import View
from icl_lab.estimates import UNDEFINED, Estimate
from icl_lab.results import Address, Results, as_tuple

SHIPPED_TABLES = Path(__file__).with_name("shipped_tables.json")
SMALLEST_MOVE = 0.02  # 2 points; of a number above 1, 2% of it


@dataclass(frozen=True)
class Move:
    address: Address
    before: Estimate
    after: Estimate

    @property
    def size(self) -> float:
        if not (self.before.defined and self.after.defined):
            return float(self.before.defined != self.after.defined)
        scale = max(1, abs(self.before.value), abs(self.after.value))
        return round(abs(self.after.value - self.before.value) / scale, 4)

    @property
    def may_be_chance(self) -> bool:
        """Whether the two intervals overlap."""
        return self.after.low <= self.before.high and self.before.low <= self.after.high

    def described(self, view: View) -> str:
        """size, random_labels: Bayes 64 -> 100"""
        key, predictor, metric = self.address
        has_one_metric = len({each for _, _, each in view.results.cells}) == 1
        place = view.place_of(key)
        if not has_one_metric:
            place = joined([place, f"({metric})"]) if place else metric
        numbers = [in_cell(e) if e.defined else say("undefined") for e in (self.before, self.after)]
        return say("{}: {} {} -> {}", place, called(predictor), *numbers)


def moves_in(table: str, results: Results, same_questions: bool) -> list[Move]:
    """The largest first. A table or a cell that does not ship has none."""
    shipped = shipped_cells(table)
    moves = []
    for (key, predictor, metric), after in results.cells.items():
        if before := shipped.get((as_tuple(key), predictor, metric)):
            move = Move((key, predictor, metric), before, after)
            if move.size >= SMALLEST_MOVE and (same_questions or not move.may_be_chance):
                moves.append(move)
    return sorted(moves, key=lambda move: -move.size)


def listed(moves: Sequence[Move], view: View, most: int) -> list[str]:
    lines = [move.described(view) for move in moves[:most]]
    if len(moves) > most:
        lines.append(say("and {} more", len(moves) - most))
    return lines


@cache
def stored_lines() -> list[list[Any]]:
    return json.loads(SHIPPED_TABLES.read_bytes())


def shipped_cells(table: str) -> dict[Address, Estimate]:
    cells = {}
    for name, key, predictor, metric, *numbers in stored_lines():
        if name == table:
            cells[tuple(key), predictor, metric] = Estimate(*numbers) if numbers else UNDEFINED
    return cells


def store_as_shipped(tables: Mapping[str, Results]) -> None:
    """A line for each cell: its table and address, then its value, low, high, n and is_rate."""
    lines = []
    for table, results in tables.items():
        for (key, predictor, metric), estimate in results.cells.items():
            lines.append(json.dumps([table, as_tuple(key), predictor, metric, *stored(estimate)]))
    SHIPPED_TABLES.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8", newline="\n")


def stored(e: Estimate) -> Iterable[object]:
    if not e.defined:
        return []
    return [*(float(f"{number:.6g}") for number in (e.value, e.low, e.high)), e.n, e.is_rate]
