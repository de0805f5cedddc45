"""Retrain everything under several seeds, and count in how many each finding holds.

A seed takes as long as `icl-world train`. Finished models are cached, so after an interruption
the same command goes on where it stopped.
"""

from collections.abc import Sequence
from dataclasses import replace

from icl_lab import flags
from icl_lab.estimates import Claim
from icl_lab.lab import Lab
from icl_lab.output import bullets, layout, notice, print_records
from icl_lab.scripts import all_tables
from icl_lab.tables import Record, Table


def main(parser: flags.Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "--seeds",
        type=flags.whole_number(0, flags.MAX_SEED),
        nargs="+",
        default=[1, 2, 3, 4, 5],
        metavar="N",
        help="training seeds (1 2 3 4 5)",
    )
    flags.add_table_flags(parser, all_tables(), plot=False)
    flags.add_question_flags(parser)
    flags.add_world_flags(parser)
    flags.add_device_flag(parser)
    chosen = parser.parse_args(arguments)
    tables, lab = flags.chosen_tables(chosen, all_tables()), flags.lab_from(chosen)

    shipped, retrained = findings(lab, tables), []
    for seed in dict.fromkeys(chosen.seeds):
        notice(f"training seed {seed}")
        retrained.append(findings(replace(lab, train_seed=seed, retrain=True), tables))
    records = [
        tally(table, claim, [run[index][1] for run in retrained])
        for index, (table, claim) in enumerate(shipped)
    ]
    print_tallies(records, chosen.format)


def findings(lab: Lab, tables: Sequence[Table]) -> list[tuple[Table, Claim]]:
    return [(table, claim) for table in tables for claim in lab.run(table).claims]


def tally(table: Table, shipped: Claim, retrained: Sequence[Claim]) -> Record:
    verdicts = [claim.verdict for claim in retrained]
    return {
        "table": table.name,
        "section": table.place.rpartition(" ")[2].rstrip(")"),
        "claim": shipped.text,
        "lecture": shipped.lecture,
        "ours": f"{shipped.verdict_in_words} ({shipped.figures})",
        "holds": verdicts.count(True),
        "too_close": verdicts.count(None),
        "seeds": len(verdicts),
        "by_construction": shipped.by_construction,
    }


def print_tallies(records: Sequence[Record], format: str) -> None:
    def count(record: Record) -> str:
        text = f"{record['holds']} of {record['seeds']}"
        text += f", {record['too_close']} too close" if record["too_close"] else ""
        return text + (", by construction" if record["by_construction"] else "")

    if format == "markdown":
        header = ["Section", "Claim", "Lecture", "Shipped weights", "Seeds"]
        rows = [[r["section"], r["claim"], r["lecture"], r["ours"], count(r)] for r in records]
        print(layout([header, *rows], format, label_columns=len(header)))
    elif format == "text":
        print(bullets((f"{r['section']}  {count(r)}: {r['claim']}" for r in records), format))
    else:
        print_records(records, format)
