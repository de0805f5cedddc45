"""Labels' probabilities from an OpenAI-compatible server that reports only its top few tokens."""

import math
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import openai

from icl_lab.llm.template import label_tokens
from icl_world import InputError

KEY_VARIABLE = "ICL_WORLD_API_KEY"  # not OpenAI's, whose key must not travel to another server
PROBE = "Review: A fine film.\nSentiment:"


class RefusedError(InputError):
    """The server is there, but rejects a request or answers it in another shape."""


class Endpoint:
    def __init__(self, url: str, name: str, top_k: int = 5) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise InputError("--endpoint must start with http:// or https://")
        self.root = url.rstrip("/").removesuffix("/completions").removesuffix("/v1")
        self.name, self.top_k = name, top_k
        self.key = os.environ.get(KEY_VARIABLE, "").strip()
        self.client = openai.OpenAI(
            base_url=self.root,
            api_key=self.key or "none",
            default_headers={"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit},  # type: ignore[dict-item]
            timeout=openai.Timeout(120, connect=5),
            max_retries=2,
        )
        self.scored = self.recovered = 0
        self.top(PROBE)  # a server that is down says so now

    def post(self, path: str, **body: Any) -> Any:
        try:
            return self.client.post(path, body=body, cast_to=object)
        except openai.APIConnectionError:
            raise InputError(
                "no answer from --endpoint; start the server or check the URL"
            ) from None
        except openai.APIStatusError as error:
            if error.status_code in (401, 403):
                raise InputError(f"the server wants another key; set {KEY_VARIABLE}") from None
            said = error.message.replace(self.key, "***") if self.key else error.message
            kind = InputError if error.status_code == 429 else RefusedError
            raise kind(f"the server refused: {' '.join(said.split())[:200]}") from None

    def complete(self, prompt: str | list[int], **options: Any) -> dict[str, Any]:
        options = {"max_tokens": 1, "temperature": 0, "logprobs": self.top_k} | options
        reply = self.post("/v1/completions", model=self.name, prompt=prompt, **options)
        try:
            return dict(reply["choices"][0]["logprobs"])
        except (LookupError, TypeError):
            raise RefusedError("the server sent no logprobs; use vLLM or llama-server") from None

    def top(self, prompt: str | list[int]) -> dict[str, float]:
        logprobs = self.complete(prompt)
        if logprobs.get("content"):  # llama.cpp; reversed, so the likelier of two look-alikes wins
            return {t["token"]: t["logprob"] for t in logprobs["content"][0]["top_logprobs"][::-1]}
        return (logprobs.get("top_logprobs") or [{}])[0] or {}

    def by_echo(self, prompt: str, label: str) -> float:
        """vLLM scores the prompt's own tokens. Count them: text_offset may include a <s>."""
        alone, whole = (self.complete(p, echo=True, max_tokens=0) for p in (prompt, prompt + label))
        count = len(label_tokens(alone["tokens"], whole["tokens"], label))
        return sum(whole["token_logprobs"][-count:])

    def by_forcing(self, prompt: str, label: str) -> float:
        """llama.cpp reports a token's own probability even where logit_bias has forced it."""
        ids, total = self.tokenise(prompt), 0.0
        for token in label_tokens(ids, self.tokenise(prompt + label), label):
            written = self.complete(ids, logit_bias={str(token): 1000})["content"]
            if not written or written[0]["id"] != token:
                raise RefusedError(f"the server cannot score {label!r}; try other --label-words")
            ids, total = [*ids, token], total + written[0]["logprob"]
        return total

    def tokenise(self, text: str) -> list[int]:
        return self.post("/tokenize", content=text, add_special=True, parse_special=False)["tokens"]

    @cached_property
    def recover(self) -> Callable[[str, str], float] | None:
        """Judged by behaviour, since servers ignore options silently: recover a known score."""
        for method in self.by_echo, self.by_forcing:
            for token, known in self.top(PROBE).items():
                try:
                    if abs(method(PROBE, token) - known) < 0.05:
                        return method
                except (InputError, LookupError, TypeError):
                    continue
        return None

    def probabilities(
        self, prompts: Sequence[str], labels: Sequence[str], done: Callable[[int], object] = int
    ) -> np.ndarray:
        table = np.zeros((len(prompts), len(labels)))
        for row, prompt in enumerate(prompts):
            # As ids where possible, so that "<s>" in a user's text stays text.
            top = self.top(self.tokenise(prompt) if self.recover == self.by_forcing else prompt)
            for column, label in enumerate(labels):
                if label not in top:
                    if self.recover is None:
                        raise InputError(
                            f"the probability of {label!r} is unknown: it is outside the top "
                            f"{self.top_k}, and this server can neither echo nor force a token; "
                            "raise --top-k, or use vLLM or llama-server"
                        )
                    top[label] = self.recover(prompt, label)
                    self.recovered += 1
                table[row, column] = math.exp(top[label])  # a server's stand-in for -inf gives 0
            self.scored += len(labels)
            done(1)
        return table

    def length(self, text: str) -> int:
        return len(text.encode())

    def check(self, prompt: str, labels: Sequence[str]) -> None:
        self.top(prompt + max(labels, key=len))  # only the server knows how much it can read

    def summary(self) -> list[str]:
        how = " by echo" if self.recover == self.by_echo else " by forced tokens"
        return [
            f"So far {self.recovered} of {self.scored} label probabilities were outside the top "
            f"{self.top_k} and recovered{how if self.recovered else ''}."
        ]
