"""Retrain everything under several seeds, and count in how many each claim holds.

A seed takes as long as `icl-world train`. Finished models are cached, so after an interruption
the same command goes on where it stopped.
"""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from icl_lab import flags
from icl_lab.claims.checks import Claim
from icl_lab.estimates import exact
from icl_lab.output import Record, bullets, layout, notice, print_records, shown
from icl_lab.scripts import all_tables
from icl_lab.tables import Table


def add_flags(parser: flags.Parser) -> None:
    seeds = [1, 2, 3, 4, 5]
    parser.add_argument("--seeds", type=flags.seed, nargs="+", default=seeds, help="(1 2 3 4 5)")
    flags.add(parser, "--only", "--format", "--trials", "--seed", *flags.WORLD, "--device")


def main(chosen: Namespace) -> None:
    tables, shipped = flags.chosen_tables(chosen, all_tables()), flags.lab_from(chosen)
    runs = [[table(shipped).claims for table in tables]]
    for seed in dict.fromkeys(chosen.seeds):
        notice(f"training seed {seed}")
        lab = replace(shipped, train_seed=seed, retrain=True)
        runs.append([table(lab).claims for table in tables])
    records = [
        tally(table, on_shipped, retrained)
        for table, *claims in zip(tables, *runs, strict=True)
        for on_shipped, *retrained in zip(*claims, strict=True)
    ]
    print_tallies(records, chosen.format)


def tally(table: Table, shipped: Claim, retrained: Sequence[Claim]) -> Record:
    verdicts = [claim.verdict for claim in retrained]
    estimates = [claim.checks[0].reading.estimate for claim in retrained]
    average = exact(fmean(e.value for e in estimates), is_rate=estimates[0].is_rate)
    return {
        "table": table.name,
        "section": table.section,
        "claim": shipped.text,
        "kind": shipped.kind,
        "lecture": shipped.notes or None,
        "ours": f"{shipped.outcome}: {shipped.figures}",
        "holds": verdicts.count(True),
        "too_close": verdicts.count(None),
        "as_measured": sum(all(check.room >= 0 for check in c.checks) for c in retrained),
        "seeds": len(verdicts),
        "mean": shown(average) if len(shipped.checks) == 1 else None,  # of the one number judged
        "by_construction": shipped.by_construction,
    }


def print_tallies(records: Sequence[Record], format: str) -> None:
    def count(r: Record) -> str:
        close = f" ({r['as_measured']} as measured)" if r["as_measured"] != r["holds"] else ""
        return f"{r['holds']} of {r['seeds']}{close}" + r["by_construction"] * ", by construction"

    if format == "markdown":
        grid = [["Section", "Kind", "Claim", "The notes", "Holds", "Mean"]]
        for r in records:
            words = r["section"], r["kind"], r["claim"], r["lecture"], count(r), r["mean"]
            grid.append([word or "" for word in words])
        print(layout(grid, format, label_columns=5))
    elif format == "text":
        lines = [f"{r['section']} ({r['kind']}) {count(r)}: {r['claim']}" for r in records]
        print(bullets(lines, format))
    else:
        print_records(records, format)
