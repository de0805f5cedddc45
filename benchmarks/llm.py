"""GPT-2 with the demonstrations read once and the queries batched, against one prompt at a time.

python benchmarks/llm.py FILE [DEMOS]    300 rows of FILE, 4 shots; about 2 minutes
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch

from icl_lab.llm.command import DEFAULT_MODEL
from icl_lab.llm.data import class_words, read_rows
from icl_lab.llm.local import LocalModel
from icl_lab.llm.template import Template


@torch.inference_mode()
def one_at_a_time(scorer: LocalModel, prompts: list[str], labels: list[str]) -> np.ndarray:
    """One pass a prompt, which is enough for labels of one token."""
    label_ids = [token for (token,) in map(scorer.encode, labels)]
    logits = [
        scorer.model(torch.tensor([scorer.encode(prompt)]), logits_to_keep=1).logits[0, -1]
        for prompt in prompts
    ]
    return torch.stack(logits).softmax(dim=-1)[:, label_ids].numpy()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    rows = read_rows(Path(sys.argv[1]))
    demos = read_rows(Path(sys.argv[2]))[:4] if sys.argv[2:] else rows[-4:]
    prompts = [Template().prompt([(d.text, d.label) for d in demos], r.text) for r in rows[:300]]
    labels = [" " + words[0] for words in class_words(rows, {}).values()]
    scorer = LocalModel(DEFAULT_MODEL)
    scorer.probabilities(prompts[:2], labels)  # the first pass reads the weights from disk

    began = time.perf_counter()
    batched = scorer.probabilities(prompts, labels)
    middle = time.perf_counter()
    single = one_at_a_time(scorer, prompts, labels)
    fast, slow = middle - began, time.perf_counter() - middle
    print(f"batched {fast:.1f} s, one at a time {slow:.1f} s: {slow / fast:.1f} times as fast")
    print(f"largest difference in a probability: {np.abs(batched - single).max():.1e}")
