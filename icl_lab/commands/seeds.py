"""Retrain everything under several seeds, and count in how many each lesson and claim holds.

A seed takes as long as `icl-world train`. Finished models are cached, so after an interruption
the same command goes on where it stopped.
"""

import math
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from icl_lab import flags
from icl_lab.claims.checks import Claim, Lesson
from icl_lab.display.layout import Record, bullets, layout, print_records, shown
from icl_lab.estimates import exact
from icl_lab.scripts import all_tables
from icl_lab.tables import Table
from icl_world import notice

MOSTLY = 0.8  # of the seeds


def add_flags(parser: flags.Parser) -> None:
    seeds = [1, 2, 3, 4, 5]
    parser.add_argument("--seeds", type=flags.seed, nargs="+", default=seeds, help="(1 2 3 4 5)")
    flags.add(parser, "--only", *flags.OUTPUT, "--trials", "--seed", *flags.WORLD, "--device")


def main(chosen: Namespace) -> None:
    tables = flags.chosen_tables(chosen, all_tables())
    shipped = flags.lab_from(chosen)
    by_seed = {}
    for seed in dict.fromkeys(chosen.seeds):
        notice(f"training seed {seed}")
        lab = replace(shipped, train_seed=seed, retrain=True)
        by_seed[seed] = {table.name: table(lab).claims for table in tables}
    records = []
    for table in tables:
        for index, claim in enumerate(table(shipped).claims):
            retrained = {seed: claims[table.name][index] for seed, claims in by_seed.items()}
            records.append(tally(table, claim, retrained))
    if chosen.format in ("text", "markdown"):
        print_lessons([record for record in records if record["lesson"]], chosen.format)
        print_claims([record for record in records if not record["lesson"]], chosen.format)
    else:
        print_records(records, chosen.format)


def tally(table: Table, shipped: Claim, retrained: Mapping[int, Claim]) -> Record:
    verdicts = [claim.verdict for claim in retrained.values()]
    estimates = [claim.checks[0].reading.estimate for claim in retrained.values()]
    average = exact(fmean(e.value for e in estimates), is_rate=estimates[0].is_rate)
    return {
        "table": table.name,
        "section": table.section,
        "claim": shipped.text,
        "kind": shipped.kind,
        "lesson": isinstance(shipped, Lesson),
        "lesson_number": shipped.number if isinstance(shipped, Lesson) else None,
        "lecture": shipped.notes or None,
        "ours": f"{shipped.outcome}: {shipped.figures}",
        "shipped": shipped.verdict,
        "holds": verdicts.count(True),
        "too_close": verdicts.count(None),
        "as_measured": sum(claim.as_measured for claim in retrained.values()),
        "seeds": len(verdicts),
        "not_under": " ".join(str(seed) for seed, claim in retrained.items() if not claim.verdict),
        "mean": shown(average) if len(shipped.checks) == 1 else None,  # of the one number judged
    }


def count(record: Record) -> str:
    unsure = f", and {record['too_close']} too close to tell" if record["too_close"] else ""
    return f"{record['holds']} of {record['seeds']}{unsure}"


def print_lessons(records: Sequence[Record], format: str) -> None:
    if not records:
        return
    records = sorted(records, key=lambda record: record["lesson_number"])
    seeds = records[0]["seeds"]
    most = math.ceil(MOSTLY * seeds)
    holding = sum(record["holds"] >= most for record in records)
    print(f"{holding} of {len(records)} lessons hold under at least {most} of {seeds} seeds.")
    shipped = [record for record in records if record["shipped"]]
    missing = {seed for record in shipped for seed in record["not_under"].split()}
    together = f"hold together under {seeds - len(missing)} of {seeds}"
    print(f"The {len(shipped)} that hold on the shipped weights {together}.\n")
    grid = [["Lesson", "Section", "Says", "Holds", "Not under the seeds"]]
    lines = []
    for r in records:
        grid.append([str(r["lesson_number"]), r["section"], r["claim"], count(r), r["not_under"]])
        failing = f" (not under {r['not_under']})" if r["not_under"] else ""
        lines.append(f"Lesson {r['lesson_number']}, {count(r)}{failing}: {r['claim']}")
    print(layout(grid, format, 5) if format == "markdown" else bullets(lines, format), end="\n\n")


def print_claims(records: Sequence[Record], format: str) -> None:
    grid = [["Section", "Kind", "Claim", "The notes", "Holds", "Mean"]]
    lines = []
    for r in records:
        words = r["section"], r["kind"], r["claim"], r["lecture"], count(r), r["mean"]
        grid.append([word or "" for word in words])
        average = f" (mean {r['mean']})" if r["mean"] else ""
        lines.append(f"{r['section']} ({r['kind']}) {count(r)}: {r['claim']}{average}")
    print(layout(grid, format, 5) if format == "markdown" else bullets(lines, format))
