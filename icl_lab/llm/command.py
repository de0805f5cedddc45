r"""Bias and calibration in a real language model, on your own labelled texts.

icl-world llm                                    SmolLM2-135M on a small sample; up to two minutes
icl-world llm reviews.csv --limit 100 --only llm_calibration
icl-world llm questions.tsv --template "Question: {text}\nType: {label}"
icl-world llm pairs.jsonl --template "{premise}\nSo {hypothesis}? {label}" --label-words 0=yes 1=no
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from icl_lab import flags
from icl_lab.llm.template import DEFAULT_TEMPLATE, Template
from icl_lab.run import print_reports, tables_in
from icl_world import InputError, notice

SAMPLE = Path(__file__).with_name("sample.csv")
SHOTS, SETS = (0, 1, 4, 8), 3
SAMPLE_LIMIT, SAMPLE_SETS = 24, 2  # so that a first run takes two minutes
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M"
OTHER_TEMPLATES = (r"Input: {text}\nOutput: {label}", "{text} => {label}")


def label_words(text: str) -> tuple[str, list[str]]:
    label, _, listed = text.partition("=")
    words = [word.strip() for word in re.split("[,\uff0c]", listed)]
    if not all(words) or "=" in listed:
        raise argparse.ArgumentTypeError(f"write {text!r} like 0=Negative 1=Positive,Good")
    return label, words


def add_flags(parser: flags.Parser) -> None:
    add, number = parser.add_argument, flags.whole_number
    add("file", nargs="?", type=Path, help="CSV, TSV or JSON Lines, with texts and labels")
    add("--model", help=f"a name on huggingface.co or on the server, or a folder ({DEFAULT_MODEL})")
    add("--endpoint", metavar="URL", help="an OpenAI-compatible server; key: ICL_WORLD_API_KEY")
    add("--top-k", type=number(1, 10**6), default=5, metavar="K", help="tokens per reply (5)")
    add("--demos", type=Path, metavar="FILE", help="take the demonstrations from this file")
    add("--template", action="append", metavar="TEXT", help=f"repeatable ({DEFAULT_TEMPLATE})")
    add("--shots", type=number(0, 1000), nargs="+", default=SHOTS, metavar="K", help="(0 1 4 8)")
    add("--sets", type=number(1, 100), metavar="N", help=f"sets of demonstrations ({SETS})")
    add("--limit", type=number(1, 10**9), metavar="N", help="score only the first N rows")
    add("--seed", type=number(0, flags.MAX_SEED), default=0, metavar="N", help="for the sets (0)")
    add("--text-column", default="text", metavar="NAME")
    add("--label-column", default="label", metavar="NAME")
    add("--encoding", help="the files' encoding, such as gbk (guessed)")
    add("--label-words", type=label_words, nargs="+", action="extend", metavar="LABEL=WORD,WORD")
    add("--device", type=flags.device, default="cpu", help="where a local model runs (cpu)")
    flags.add(parser, "--only", *flags.OUTPUT, *flags.PLOT)


def main(chosen: argparse.Namespace) -> None:
    flags.require_extra("llm", "chardet", "transformers", "urllib3")
    # Imported only now, so that a missing extra gets the message above.
    from icl_lab.llm import experiments
    from icl_lab.llm.data import class_words, folded, read_rows
    from icl_lab.llm.endpoint import Endpoint
    from icl_lab.llm.local import LocalModel
    from icl_lab.llm.study import Study

    tables = flags.chosen_tables(chosen, tables_in(vars(experiments)))
    flags.check_plot_folder(chosen.plot)
    if chosen.endpoint and not chosen.model:
        raise InputError("--endpoint needs --model, the model's name on that server")
    patterns = chosen.template or [DEFAULT_TEMPLATE]
    fields = dict.fromkeys(field for pattern in patterns for field in Template(pattern).fields)
    if len(patterns) == 1:  # llm_templates needs something to compare with
        texts = "\n".join(f"{{{field}}}" for field in fields)
        patterns += [pattern.replace("{text}", texts) for pattern in OTHER_TEMPLATES]

    renamed = {"text": chosen.text_column, "label": chosen.label_column}
    columns = {field: renamed.get(field, field) for field in [*fields, "label"]}
    rows = read_rows(chosen.file or SAMPLE, columns, chosen.encoding)
    demos = read_rows(chosen.demos, columns, chosen.encoding) if chosen.demos else []
    class_words(rows, {})  # FILE needs two classes of its own
    limit = chosen.limit or (None if chosen.file else SAMPLE_LIMIT)
    study = Study(
        name=chosen.model or DEFAULT_MODEL,
        rows=rows[:limit],
        pool=demos or (rows if chosen.file else rows[limit:] or rows),
        words=class_words(rows + demos, dict(chosen.label_words or [])),
        templates=[Template(pattern) for pattern in dict.fromkeys(patterns)],
        shots=sorted(set(chosen.shots)),
        set_numbers=range(1, 1 + (chosen.sets or (SETS if chosen.file else SAMPLE_SETS))),
        seed=chosen.seed,
        first_set_in_order=bool(demos),
    )
    for table in tables:
        table.experiment(study)  # with no scorer yet, this only fills study.planned
    if not chosen.file:
        notice("No FILE: using the built-in sample of short reviews (model-labelled).")
    counts = Counter(folded(row.label) for row in study.rows)
    listed = [f"{'/'.join(words)} {counts[label]}" for label, words in study.words.items()]
    notice(f"Rows to score, by class: {', '.join(listed)}")
    if len(counts) == 1:
        notice("These rows all have the same class. Shuffle FILE or raise --limit.")
    total = sum(len(trial.queries) for trial in study.planned)
    notice(f"About to score {total:,} prompts. For fewer, use --limit, --only or --sets.")

    name, url = study.name, chosen.endpoint
    study.scorer = Endpoint(url, name, chosen.top_k) if url else LocalModel(name, chosen.device)
    study.check()
    reports = (table.report(table.experiment(study)) for table in tables)
    print_reports(reports, chosen.format, chosen.plot, chosen.plot_format)
    if isinstance(study.scorer, Endpoint) and study.scorer.recovered:
        notice(study.scorer.summary())
