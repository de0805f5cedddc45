"""Transformer.predict for thousands of prompts at once: the same numbers, for less work.

Prompts that begin with the same demonstrations are read as one text: the longest of them, and then
each other's query, which is given its own positions and sees only what its own prompt holds.
This shortcut knows the Transformer as it ships. Any other is asked through its own predict.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import icl_world
from icl_world import Attention, Block, Predictor, Tokens, Transformer

MODEL_CODE = icl_world.code_digests(icl_world.with_methods(["Attention", "Block", "Transformer"]))
UNEDITED = "4c148a544a965dfb"  # the digest of MODEL_CODE, as it ships
PARTS = Transformer, Block, Attention, nn.ModuleList, nn.Embedding, nn.Linear, nn.LayerNorm
QUERY = 2  # tokens: the noun and its separator
BATCH_TOKENS = 1536

Memory = dict[object, Tensor]  # logits, by the model's state and the prompts


@cache
def keep_freed_memory() -> None:
    """Once it has freed a block this large, Linux's allocator keeps memory for the next batch."""
    torch.empty(30_000_000, dtype=torch.uint8)


def fast(predictor: Predictor, memory: Memory | None = None) -> Predictor:
    """A predictor that gives the same answers, and sooner if it can."""
    if isinstance(predictor, Transformer) and is_unedited(predictor):
        return Shortcut(predictor, memory)
    return predictor


def is_unedited(model: Transformer) -> bool:
    """Our code and our parts, in float32, with no hook or function put on any of them."""
    added: list[object] = [*nn.modules.module._global_forward_pre_hooks]
    added += nn.modules.module._global_forward_hooks
    for module in model.modules():
        added += [*module._forward_pre_hooks, *module._forward_hooks]
        added += filter(callable, vars(module).values())
    return (
        icl_world.digest(MODEL_CODE) == UNEDITED
        and not (added or icl_world.patched(MODEL_CODE))
        and all(type(module) in PARTS for module in model.modules())
        and all(weight.dtype == torch.float32 for weight in model.parameters())
        and [type(block) for block in model.blocks] == [Block] * model.shape.layers
    )


class Shortcut:
    def __init__(self, model: Transformer, memory: Memory | None = None) -> None:
        self.model = model
        self.memory = memory
        self.vocabulary = model.vocabulary

    def predict(self, prompts: Sequence[Tokens]) -> np.ndarray:
        """A prompt of each length also goes through the model's own predict, as a check."""
        rows = list({len(prompt): row for row, prompt in enumerate(prompts)}.values())
        own = self.model.predict([prompts[row] for row in rows])
        if len(rows) == len(prompts):
            return own
        p = self.logits(prompts).double().softmax(dim=-1).numpy()
        return p if np.allclose(p[rows], own, atol=1e-4) else self.model.predict(prompts)

    def logits(self, prompts: Sequence[Tokens]) -> Tensor:
        if self.memory is None:
            return last_logits(self.model, prompts)
        modules = [(name, vars(module)) for name, module in self.model.named_modules()]
        settings = [(name, v) for name, each in modules for k, v in each.items() if k[0] != "_"]
        key = icl_world.weights_digest(self.model), repr(settings), tuple(prompts)
        if key not in self.memory:
            self.memory[key] = last_logits(self.model, prompts)
        return self.memory[key]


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
            family = Family(prompt)
            yield family
        family.add(prompt)


def fused(block: Block, at: slice | list[int], x: Tensor, mask: Tensor) -> Tensor:
    """Block.forward with torch's fused attention, and only at these positions."""
    attention = block.attention
    normed = block.attention_norm(x)
    mixed = torch.nn.functional.scaled_dot_product_attention(
        attention.by_head(attention.query(normed[:, at])),
        attention.by_head(attention.key(normed)),
        attention.by_head(attention.value(normed)),
        mask[at],
    )
    x = x[:, at] + attention.output(mixed.transpose(1, 2).flatten(2))
    hidden = block.expand(block.mlp_norm(x)).relu_().square_()
    return x + block.contract(hidden)


@torch.inference_mode()
def read(model: Any, batch: Sequence[Family]) -> dict[Tokens, np.ndarray]:
    """Each prompt's logits, from one pass over families whose parts have the same lengths."""
    length = len(batch[0].trunk)
    forks = [len(prompt) - QUERY for prompt in batch[0].branches]
    position = torch.tensor([*range(length), *(fork + i for fork in forks for i in range(QUERY))])
    branch = torch.tensor([0] * length + [1 + i // QUERY for i in range(QUERY * len(forks))])
    fork = torch.tensor([length, *forks])[branch]
    visible = (branch[:, None] == branch) | ((branch == 0) & (position < fork[:, None]))  # (T, T)
    ends = sorted({end for family in batch for end in family.ends.values()})
    *earlier, last = model.blocks

    def mask(_: int) -> Tensor:
        usual = model.attention_mask(int(position.max()) + 1)[position[:, None], position]
        return usual.masked_fill(~visible, -torch.inf)

    twin = copy(model)  # with the same weights
    vars(twin).update(
        position_code=lambda _: model.position_code(position),
        attention_mask=mask,
        # No layer follows the last, so there only the ends have a reader.
        blocks=[
            *(partial(fused, block, slice(None)) for block in earlier),
            partial(fused, last, ends),
        ],
    )
    logits = twin(model.encode([family.text for family in batch]))  # (B, end, vocabulary)
    return {
        prompt: rows[ends.index(end)]
        for family, rows in zip(batch, logits.cpu().numpy(), strict=True)
        for prompt, end in family.ends.items()
    }


def last_logits(model: Transformer, prompts: Sequence[Tokens]) -> Tensor:
    keep_freed_memory()
    alike = defaultdict(list)
    for family in list(families(prompts)):  # a family is whole only once the next has begun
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
        parts = pool.map(lambda batch: read(model, batch), work)
        logits = {prompt: row for part in parts for prompt, row in part.items()}
        return torch.from_numpy(np.array([logits[prompt] for prompt in prompts]))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
