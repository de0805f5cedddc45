"""Transformer.predict for thousands of prompts at once: the same numbers, for less work.

Prompts that begin with the same demonstrations are read as one text: the longest of them, and then
each other's query, which is given its own positions and sees only what its own prompt holds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from icl_world import Tokens, Transformer, check_prompts

QUERY = 2  # tokens: the noun and its separator
BATCH_TOKENS = 1536

# Once it has freed a block this large, Linux's allocator keeps tensors' memory for the next batch.
torch.empty(30_000_000, dtype=torch.uint8)


@dataclass
class Family:
    trunk: Tokens
    branches: list[Tokens] = field(default_factory=list)  # prompts that end with another query
    ends: dict[Tokens, int] = field(default_factory=dict)  # where in the text each is answered

    def add(self, prompt: Tokens) -> None:
        if self.trunk[: len(prompt)] == prompt:
            self.ends[prompt] = len(prompt) - 1
        else:
            self.branches.append(prompt)
            self.ends[prompt] = len(self.trunk) + QUERY * len(self.branches) - 1

    @property
    def text(self) -> Tokens:
        return self.trunk + tuple(token for prompt in self.branches for token in prompt[-QUERY:])


def families(prompts: Sequence[Tokens]) -> Iterator[Family]:
    family = None
    # In reverse dictionary order, demonstrations come right after some that continue them.
    for prompt in sorted(dict.fromkeys(prompts), key=lambda prompt: prompt[:-QUERY], reverse=True):
        shown = prompt[:-QUERY]
        if not (family and shown and family.trunk[: len(shown)] == shown):
            yield (family := Family(prompt))
        family.add(prompt)


def overriding(module: Any, **attributes: object) -> Any:
    """A module with the same weights, and these attributes in place of its own."""
    twin = copy(module)
    vars(twin).update(attributes)
    return twin


@torch.inference_mode()
def read(model: Any, batch: Sequence[Family]) -> dict[Tokens, np.ndarray]:
    """One pass over families whose trunks and branches have the same lengths."""
    length = len(batch[0].trunk)
    forks = [len(prompt) - QUERY for prompt in batch[0].branches]
    position = torch.tensor([*range(length), *(fork + i for fork in forks for i in range(QUERY))])
    branch = torch.tensor([0] * length + [1 + i // QUERY for i in range(QUERY * len(forks))])
    fork = torch.tensor([length, *forks])[branch]
    visible = (branch[:, None] == branch) | ((branch == 0) & (position < fork[:, None]))  # (T, T)
    ends = sorted({end for family in batch for end in family.ends.values()})
    *earlier, last = model.blocks

    def mask(_: int) -> Tensor:
        usual = model.attention_mask(int(position.max()) + 1)[..., position[:, None], position]
        return usual.masked_fill(~visible, -torch.inf)

    def last_block(x: Tensor, mask: Tensor) -> Tensor:
        """No layer follows, so only the ends have a reader."""
        attention = overriding(last.attention, query=lambda x: last.attention.query(x[:, ends]))
        x = x[:, ends] + attention(last.attention_norm(x), mask[..., ends, :])
        return x + last.mlp(last.mlp_norm(x))

    twin = overriding(
        model,
        position_code=lambda _: model.position_code(position),
        attention_mask=mask,
        blocks=[*earlier, last_block],
    )
    logits = twin(model.encode([family.text for family in batch]))  # (B, end, vocabulary)
    return {
        prompt: p[ends.index(end)]
        for family, p in zip(batch, logits.cpu().double().softmax(dim=-1).numpy(), strict=True)
        for prompt, end in family.ends.items()
    }


def agrees(model: Transformer, family: Family) -> bool:
    """Not so for an edited Transformer that counts positions itself, as with rotary codes."""
    prompt = (family.branches or [family.trunk])[-1]
    with suppress(AttributeError, IndexError, RuntimeError, TypeError):
        return np.allclose(read(model, [family])[prompt], model.predict([prompt])[0], 1e-3, 1e-30)
    return False


def predict(model: Transformer, prompts: Sequence[Tokens]) -> np.ndarray:
    check_prompts(prompts[:1], model.vocabulary)
    found = sorted(families(prompts), key=lambda family: (len(family.branches), len(family.trunk)))
    alike = defaultdict(list)
    for family in found:
        alike[len(family.trunk), *map(len, family.branches)].append(family)
    work = []
    for group in alike.values():
        size = max(1, BATCH_TOKENS // len(group[0].text))
        work += [group[first : first + size] for first in range(0, len(group), size)]
    # A batch for each core is faster than all cores on each batch, above all if one core is busy.
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(min(cores, 4), initializer=torch.set_num_threads, initargs=(1,))
    try:
        if not found or not agrees(model, found[-1]):
            return model.predict(prompts)
        parts = pool.map(lambda batch: read(model, batch), work)
        p = {prompt: row for part in parts for prompt, row in part.items()}
        return np.array([p[prompt] for prompt in prompts])
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
