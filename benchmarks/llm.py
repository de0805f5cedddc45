r"""The default model as `icl-world llm` runs it, against one prompt at a time: 4 shots, 300 rows.

python benchmarks/llm.py sst2-test.csv sst2-train.csv
python benchmarks/llm.py trec-test.csv --template "Question: {text}\nType: {label}"

With no second file, the demonstrations are the first file's last rows. Plain prompts share no
work, so every fifth is timed, and that time is scaled by their share of the tokens.
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import torch

from icl_lab.llm.command import DEFAULT_MODEL
from icl_lab.llm.data import class_words, read_rows
from icl_lab.llm.local import LocalModel
from icl_lab.llm.study import ROWS_AT_ONCE
from icl_lab.llm.template import DEFAULT_TEMPLATE, Template

ROWS, SHOTS, EVERY = 300, 4, 5


@torch.inference_mode()
def one_prompt(scorer: LocalModel, prompt: str, labels: list[str]) -> np.ndarray:
    """As few plain passes as possible: the longest label's also scores every one-token label."""
    ids = scorer.tokenizer.encode(prompt)
    endings = [tuple(scorer.tokenizer.encode(prompt + label)[len(ids) :]) for label in labels]
    p_next: dict[tuple[int, ...], torch.Tensor] = {}  # by the label's tokens so far
    for ending in sorted(endings, key=len, reverse=True):
        if ending[:-1] not in p_next:
            tokens = torch.tensor([[*ids, *ending[:-1]]])
            logits = scorer.model(tokens, logits_to_keep=len(ending), use_cache=False).logits[0]
            p_next |= {ending[:n]: p for n, p in enumerate(logits.softmax(1))}
    return np.array([math.prod(float(p_next[e[:n]][t]) for n, t in enumerate(e)) for e in endings])


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("demos", type=Path, nargs="?")
    parser.add_argument("--template", type=Template, default=DEFAULT_TEMPLATE)
    chosen = parser.parse_args()
    rows = read_rows(chosen.file)
    demos = read_rows(chosen.demos)[:SHOTS] if chosen.demos else rows[-SHOTS:]
    shown = [(row.texts, row.label) for row in demos]
    prompts = [chosen.template.prompt(shown, row.texts) for row in rows[:ROWS]]
    labels = chosen.template.labels([words[0] for words in class_words(rows, {}).values()])
    scorer = LocalModel(DEFAULT_MODEL)

    fast, slow, difference = np.zeros(2), np.zeros(2), 0.0
    timed = []
    for first in range(0, len(prompts), ROWS_AT_ONCE):  # in turns, so that both meet the same load
        some = prompts[first : first + ROWS_AT_ONCE]
        began = clocks()
        together = scorer.probabilities(some, labels)
        middle = clocks()
        alone = [one_prompt(scorer, prompt, labels) for prompt in some[::EVERY]]
        fast, slow = fast + middle - began, slow + clocks() - middle
        difference = max(difference, np.abs(together[::EVERY] - alone).max())
        timed += some[::EVERY]
    slow *= sum(map(scorer.length, prompts)) / sum(map(scorer.length, timed))

    print(f"{len(prompts)} rows, {len(labels)} labels, {torch.get_num_threads()} threads")
    for clock, ours, plain in zip(["wall", "CPU"], fast, slow, strict=True):
        print(
            f"{clock}: {ours:.1f} s, one at a time {plain:.1f} s: {plain / ours:.1f} times as fast"
        )
    print(f"largest difference in a probability: {difference:.1e}")


if __name__ == "__main__":
    main()
