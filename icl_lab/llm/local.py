"""A Hugging Face causal model on this machine: labels' probabilities, and calibrated generation."""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from icl_lab.calibration import content_free, subtract
from icl_lab.llm.template import label_tokens
from icl_world import InputError

CACHED_TOKENS = 3072  # in a batch, the shared beginning counted once for each prompt


@dataclass(frozen=True)
class Reading:
    """The model after it has read a batch of equally long texts."""

    ids: Tensor  # (batch, token)
    cache: Any  # keys and values; None for a model that must read from the start
    log_next: Tensor  # (batch, vocabulary)


class LocalModel:
    def __init__(self, name: str, device: str = "cpu") -> None:
        self.name = name
        transformers.logging.set_verbosity_error()
        try:
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
                name, split_special_tokens=True, trust_remote_code=False
            )
            self.model: Any = transformers.AutoModelForCausalLM.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0][:200]
            raise InputError(
                f"cannot load {name!r} as a causal language model; give --model a name on "
                f"huggingface.co or a folder ({cause})"
            ) from None
        self.model.to(device).eval()
        if any("ForMaskedLM" in kind for kind in self.model.config.architectures or []):
            raise InputError(f"{name!r} is a masked language model; give --model a causal one")
        self.limit = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        accepted = inspect.signature(self.model.forward).parameters
        self.options = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        self.cache_name = "cache" if "cache" in accepted else "past_key_values"  # by version
        # Recurrent models cannot read several tokens on from a cache, and do not say so.
        whole, resumed = self.read([[5, 6, 7, 8]]), self.read([[7, 8]], self.read([[5, 6]]))
        if not torch.allclose(whole.log_next, resumed.log_next, atol=1e-3):
            self.cache_name = ""

    def encode(self, text: str) -> list[int]:
        """With whatever the tokenizer adds in front, once; a closing token would end the text."""
        encoded = self.tokenizer(text, return_special_tokens_mask=True)
        ids, added = encoded["input_ids"], encoded["special_tokens_mask"]
        return ids[:-1] if len(ids) > 1 and added[-1] else ids

    def length(self, text: str) -> int:
        return len(self.encode(text))

    def check(self, prompt: str, labels: Sequence[str]) -> None:
        self.tokenise(prompt, labels)

    def tokenise(self, prompt: str, labels: Sequence[str]) -> tuple[list[int], list[list[int]]]:
        ids = self.encode(prompt)
        endings = [label_tokens(ids, self.encode(prompt + label), label) for label in labels]
        self.require_room(len(ids), max(map(len, endings)))
        return ids, endings

    def require_room(self, prompt_tokens: int, answer_tokens: int) -> None:
        if not prompt_tokens:
            raise InputError("a prompt is empty; put some words into the template")
        if self.limit and prompt_tokens + answer_tokens > self.limit:
            raise InputError(
                f"prompt and answer take {prompt_tokens + answer_tokens} tokens and {self.name} "
                f"reads at most {self.limit}; use fewer shots or shorter texts"
            )

    @torch.inference_mode()
    def read(self, more: Sequence[Sequence[int]], after: Reading | None = None) -> Reading:
        """Read on from `after`, which stays as it is. One text there serves a whole batch."""
        ids = new = torch.tensor(more, device=self.model.device)
        cache = None
        if after:
            rows = torch.arange(len(new), device=new.device) % len(after.ids)
            ids = torch.cat([after.ids[rows], new], dim=1)
            if (cache := copy.deepcopy(after.cache)) is not None:
                cache.reorder_cache(rows)
        inputs = {"input_ids": ids} if cache is None else {"input_ids": new, self.cache_name: cache}
        output = self.model(**inputs, use_cache=True, **self.options)
        log_next = output.logits[:, -1].double().log_softmax(dim=-1).cpu()
        return Reading(ids, output.get(self.cache_name), log_next)

    def probabilities(
        self, prompts: Sequence[str], labels: Sequence[str], done: Callable[[int], object] = int
    ) -> np.ndarray:
        """P(label | prompt), (prompt, label): the product over the label's tokens."""
        tokenised = [self.tokenise(prompt, labels) for prompt in prompts]
        # The demonstrations are the same in every prompt, so they are read once.
        columns = zip(*(ids[:-1] for ids, _ in tokenised), strict=False)
        shared = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
        beginning = self.read([shared]) if shared else None
        log_p = np.zeros((len(prompts), len(labels)))
        for rows in alike(tokenised):
            reading = self.read([tokenised[row][0][len(shared) :] for row in rows], beginning)
            log_p[rows] = self.score(reading, tokenised[rows[0]][1])
            done(len(rows))
        return np.exp(log_p)

    def score(self, reading: Reading, endings: Sequence[Sequence[int]]) -> np.ndarray:
        """log P(ending), (batch, ending). Endings that begin alike share the work."""
        log_p = reading.log_next[:, [ending[0] for ending in endings]].numpy()
        for token in {ending[0] for ending in endings if len(ending) > 1}:
            longer = [i for i, ending in enumerate(endings) if ending[0] == token and ending[1:]]
            onward = self.read([[token]] * len(log_p), reading)
            log_p[:, longer] += self.score(onward, [endings[i][1:] for i in longer])
        return log_p

    def generate(self, prompt: str, probes: Sequence[str] = (), max_tokens: int = 10) -> str:
        """Greedy, up to a line break or the limit. `probes` calibrate the first token."""
        if max_tokens < 1:
            raise InputError("max_tokens must be 1 or more")
        for text in prompt, *probes:
            self.require_room(self.length(text), max_tokens)
        reading = self.read([self.encode(prompt)])
        scores = reading.log_next[0].exp().numpy()
        if probes:
            bias = [self.read([self.encode(probe)]).log_next[0].exp().numpy() for probe in probes]
            scores = subtract(scores, content_free(bias))
        written: list[int] = []
        while (token := int(scores.argmax())) != self.tokenizer.eos_token_id:
            written.append(token)
            if len(written) == max_tokens or "\n" in self.tokenizer.decode(written):
                break
            reading = self.read([[token]], reading)
            scores = reading.log_next[0].numpy()
        return self.tokenizer.decode(written).partition("\n")[0].strip()

    def summary(self) -> list[str]:
        return []


def alike(tokenised: Sequence[tuple[list[int], list[list[int]]]]) -> Iterator[list[int]]:
    """Batches of prompts with one length and the same label tokens: no padding, so no shifts."""
    groups: dict[tuple[int, str], list[int]] = {}
    for row, (ids, endings) in enumerate(tokenised):
        groups.setdefault((len(ids), str(endings)), []).append(row)
    for (length, _), rows in groups.items():
        size = max(1, min(32, CACHED_TOKENS // length))
        yield from (rows[first : first + size] for first in range(0, len(rows), size))
