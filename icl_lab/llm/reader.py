"""The next token's probabilities after many texts, reading what they share only once."""

import copy
import inspect
from contextlib import suppress
from functools import lru_cache
from math import inf
from typing import Any

import torch
from torch import Tensor

Ids = tuple[int, ...]
LIMITS = ("max_position_embeddings", "max_seq_len")  # the longest text, by architecture
# Past these lengths a model hides early tokens, or gives them other positions (LongRoPE).
SPANS = ("sliding_window", "attention_chunk_size", "original_max_position_embeddings")


class Reader:
    def __init__(self, model: Any) -> None:
        self.model, self.remembered = model, lru_cache(maxsize=1)(self.keys_and_values)
        accepted = inspect.signature(model.forward).parameters
        self.only_last = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        self.cache_name = "cache" if "cache" in accepted else "past_key_values"  # by version
        config = model.config.get_text_config()
        settings = config.to_dict() | (getattr(config, "rope_scaling", None) or {})
        self.limit = min(getattr(config, name, None) or inf for name in LIMITS)
        # Llama 4 counts a whole tree's tokens, and changes its attention at this number.
        self.largest_tree = settings.get("floor_scale") or inf
        span = min(settings.get(name) or inf for name in SPANS)
        self.longest_in_tree = span if self.can_read_a_tree(config.vocab_size // 4) else 0

    def log_next(self, texts: list[Ids], shared: int) -> Tensor:
        """(text, vocabulary). All the texts have the same first `shared` tokens, and more."""
        size = shared + sum(len(text) - shared for text in texts)
        fits = max(map(len, texts)) < self.longest_in_tree and size < self.largest_tree
        return self.as_tree(texts, shared) if fits else self.one_by_one(texts)

    @torch.inference_mode()
    def one_by_one(self, texts: list[Ids]) -> Tensor:
        outputs = (self.model(self.row(ids), use_cache=False, **self.only_last) for ids in texts)
        return torch.stack([output.logits[0, -1].log_softmax(0).cpu() for output in outputs])

    @torch.inference_mode()
    def as_tree(self, texts: list[Ids], shared: int) -> Tensor:
        """One pass over each distinct beginning's last token, which sees only that beginning."""
        rests = [text[shared:] for text in texts]
        nodes = sorted({rest[: n + 1] for rest in rests for n in range(len(rest))})
        index = {node: i for i, node in enumerate(nodes)}
        mask = torch.zeros(len(nodes), shared + len(nodes))  # (node, token); 0 lets it see
        mask[:, shared:] = torch.finfo(mask.dtype).min
        for node, i in index.items():
            mask[i] = mask[index.get(node[:-1], i)]  # what its parent sees
            mask[i, shared + i] = 0
        cache = copy.deepcopy(self.remembered(texts[0][:shared])) if shared else None
        output = self.model(
            self.row([node[-1] for node in nodes]),
            position_ids=self.row([shared + len(node) - 1 for node in nodes]),
            attention_mask=mask[None, None].to(self.model.device),  # (1, 1, node, token)
            logits_to_keep=self.row([index[rest] for rest in rests])[0],
            **{self.cache_name: cache, "use_cache": True},
        )
        return output.logits[0].log_softmax(1).cpu()

    def keys_and_values(self, ids: Ids) -> Any:
        return self.model(self.row(ids), use_cache=True, **self.only_last)[self.cache_name]

    def can_read_a_tree(self, a: int) -> bool:
        """Tried on ordinary tokens from `a` on. Recurrent layers, say, silently mix branches."""
        texts: list[Ids] = [(a, a + 1, a + 2, a), (a, a + 1, a + 3, a)]
        with suppress(Exception):
            tree, alone = self.as_tree(texts, shared=2), self.one_by_one(texts)
            error, effect_of_one_token = (tree - alone).norm(), (alone[0] - alone[1]).norm()
            return self.model.is_backend_compatible() and bool(error < effect_of_one_token / 100)
        return False

    def row(self, numbers: Ids | list[int]) -> Tensor:
        return torch.tensor([numbers], device=self.model.device)  # (1, token)
