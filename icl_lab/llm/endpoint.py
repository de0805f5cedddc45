"""Labels' probabilities from an OpenAI-compatible server that reports only its top few tokens."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import product
from json import JSONDecodeError
from typing import Any

import numpy as np
import urllib3
from urllib3.exceptions import HTTPError, ProtocolError, ReadTimeoutError, SSLError

from icl_lab.llm.template import MARKER, Encoder, continued, label_tokens
from icl_world import InputError

KEY_VARIABLE = "ICL_WORLD_API_KEY"  # not OpenAI's, whose key must not travel to another server
PROBE = "Review: A fine film.\nSentiment:"
BUSY, TIMEOUT = (429, 502, 503, 504), urllib3.Timeout(connect=5, read=120)
RETRY = urllib3.Retry(5, connect=1, read=2, status_forcelist=BUSY, allowed_methods=["POST"])
RETRY = RETRY.new(other=0, backoff_factor=1, retry_after_max=60, raise_on_status=False)
FAULTS: dict[Any, str] = {
    SSLError: "the server has no trusted certificate; set SSL_CERT_FILE, or check --endpoint",
    ReadTimeoutError: "the server is too slow to answer; use a smaller model or fewer --shots",
    ProtocolError | JSONDecodeError: "the server's reply is cut off or not JSON; see its log",
    Exception: "no answer from --endpoint; start the server or check the URL",
}


class Endpoint:
    def __init__(self, url: str, name: str, top_k: int = 5) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise InputError("--endpoint must start with http:// or https://")
        self.root = url.rstrip("/").removesuffix("/completions").removesuffix("/v1")
        self.name = name
        self.top_k = max(top_k, 2)  # working_method needs a token that is not the likeliest
        self.key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} has a curly quote or other odd character; retype it")
        headers = {"Authorization": f"Bearer {self.key or 'none'}"}
        # Unlike most clients, urllib3 takes no proxy, key or header from the environment.
        self.send = urllib3.PoolManager(headers=headers, timeout=TIMEOUT).request
        self.echo = lru_cache(4)(lambda text: self.complete(text, echo=True, max_tokens=0))
        self.scored = self.recovered = 0
        self.recover = self.working_method()

    def post(self, path: str, **body: Any) -> Any:
        """A rejected request is an InputError. A server in trouble is an OSError."""
        body["model"] = self.name  # a server with several models needs it in every request
        try:
            reply = self.send("POST", self.root + path, json=body, retries=RETRY, redirect=False)
            if reply.status == 200:
                return reply.json()
        except (HTTPError, ValueError) as error:
            cause = getattr(error, "reason", error)
            kind = next(kind for kind in FAULTS if isinstance(cause, kind))
            raise OSError(FAULTS[kind]) from None
        if reply.get_redirect_location():
            raise OSError("the server redirects; give --endpoint the final address")
        if reply.status in (401, 403):
            raise InputError(f"the key is missing or wrong; set {KEY_VARIABLE}")
        if reply.status in BUSY:
            raise OSError(f"the server is still busy (status {reply.status}); try again later")
        said = " ".join(reply.data.decode(errors="replace").split())
        raise InputError(f"the server refused: {said.replace(self.key or '***', '***')[:200]}")

    def complete(self, prompt: str | list[int], **options: Any) -> dict[str, Any]:
        options = {"max_tokens": 1, "temperature": 0, "logprobs": self.top_k} | options
        refusals = []
        # llama.cpp fails or reports nothing if it writes part of a character; then force an "a".
        for attempt in options, options | {"logit_bias": {"a": 1000}}:
            try:
                match self.post("/v1/completions", prompt=prompt, **attempt):
                    case {"choices": [{"logprobs": dict(logprobs)}]}:
                        return logprobs
            except InputError as refusal:
                refusals.append(str(refusal))
        raise InputError(next(iter(refusals), "the server sent no logprobs; use vLLM or llama.cpp"))

    def top(self, prompt: str | list[int]) -> dict[str, float]:
        match self.complete(prompt):
            case {"content": [{"top_logprobs": list(top)}]}:  # llama.cpp
                return {t["token"]: t["logprob"] for t in top[::-1]}  # the likelier look-alike wins
            case {"top_logprobs": [dict(top)]}:  # vLLM, which may write a space as Ġ or ▁
                return {token.replace("Ġ", " ").replace("▁", " "): top[token] for token in top}
        return {}

    def by_echo(self, prompt: str, label: str) -> float:
        """vLLM scores the prompt's own tokens. Count them: text_offset may include a <s>."""
        before = self.echo(prompt)["tokens"]
        count = len(label_tokens(lambda text: self.echo(text)["tokens"], prompt, before, label))
        return sum(self.echo(prompt + continued(label))["token_logprobs"][len(before) :][:count])

    def by_forcing(self, prompt: str, label: str) -> float:
        ids = self.encode(prompt)
        ending = label_tokens(self.encode, prompt, ids, label)
        return sum(self.forced(ids + ending[:n], token) for n, token in enumerate(ending))

    def forced(self, ids: list[int], token: int) -> float:
        """llama.cpp reports a token's own probability even where logit_bias has forced it."""
        for k in self.top_k, 1000, 10**6:  # part of a character is found only among the top k
            (written,) = self.complete(ids, logit_bias={str(token): 1000}, logprobs=k)["content"]
            for entry in written, *written["top_logprobs"]:
                if entry["id"] == token:
                    return entry["logprob"]
        raise InputError(f"the server cannot score token {token}; try other --label-words")

    @cached_property
    def encode(self) -> Encoder:
        opening = self.post("/tokenize", content="", add_special=True)["tokens"][:1]
        return Encoder(self.bare_ids, opening)

    def bare_ids(self, text: str, parse: bool) -> list[int]:
        """llama.cpp parses an added token such as </think> even when told not to, so cut it."""
        for found in MARKER.finditer(text):
            if not parse and any(map(str.isalpha, found[0])) and len(self.ids(found[0])) == 1:
                cut = found.end() - 1
                return self.ids(text[:cut]) + self.bare_ids(text[cut:], False)
        return self.ids(text, parse)

    def ids(self, text: str, parse: bool = False) -> list[int]:
        return self.post("/tokenize", content=text, parse_special=parse)["tokens"]

    def working_method(self) -> Callable[[str, str], float] | None:
        """Servers ignore options silently, so try each method on a score that is known."""
        # A token near 100% proves nothing: some servers report 100% for every forced token.
        unlikely = [pair for pair in self.top(PROBE).items() if pair[1] < np.log(0.5)]
        methods, spaces = (self.by_echo, self.by_forcing), ("", " ")  # vLLM may strip a space
        for method, (token, known), space in product(methods, unlikely, spaces):
            with suppress(InputError, LookupError, TypeError):
                if abs(method(PROBE, space + token) - known) < 0.05:
                    return method
        return None

    def probabilities(self, prompts: Sequence[str], labels: Sequence[str]) -> np.ndarray:
        table = np.zeros((len(prompts), len(labels)))
        for row, prompt in enumerate(prompts):
            # As ids where possible, so that "<s>" in a user's text stays text.
            top = self.top(self.encode(prompt) if self.recover == self.by_forcing else prompt)
            for column, label in enumerate(labels):
                # A top token's name may have lost its first space, or part of a last character.
                if self.recover and not (label in top and label[0] == " " and label.isascii()):
                    top[label] = self.recover(prompt, label)
                    self.recovered += 1
                if label not in top:
                    raise InputError(
                        f"the probability of {label!r} is unknown: this server reports only its "
                        f"top {self.top_k} tokens; raise --top-k, or use vLLM or llama-server"
                    )
                table[row, column] = top[label]
        self.scored += table.size
        return np.exp(table)  # a server's stand-in for -inf gives 0

    def length(self, text: str) -> int:
        return len(text.encode())

    def check(self, prompt: str, labels: Sequence[str]) -> None:
        self.top(prompt + max(labels, key=len))  # only the server knows how much it can read

    def summary(self) -> str:
        how = "echo" if self.recover == self.by_echo else "forced tokens"
        return f"Label probabilities recovered by {how}: {self.recovered} of {self.scored}."
