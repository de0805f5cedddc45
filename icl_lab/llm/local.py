"""A Hugging Face causal model on this machine: labels' probabilities, and calibrated generation."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import numpy as np
import torch
import transformers

from icl_lab.calibration import content_free, subtract
from icl_lab.llm.reader import Ids, Reader
from icl_lab.llm.template import MARKER, Encoder, label_tokens
from icl_world import InputError

TOKENS_AT_ONCE = 256  # fewer leave the processor waiting for weights; more make attention slow
MIRROR = "check your connection, or set HF_ENDPOINT to a mirror"


class LocalModel:
    def __init__(self, name: str, device: str = "cpu") -> None:
        self.name, (self.tokenizer, self.model) = name, load(name)
        self.reader = Reader(self.model.to(device))
        # Only special tokens can be left as text, and some markers, such as </think>, are not.
        markers = [t for t in self.tokenizer.added_tokens_decoder.values() if MARKER.search(str(t))]
        self.tokenizer.add_tokens(markers, special_tokens=True)
        example = self.tokenizer("a", return_special_tokens_mask=True)
        opening = example["input_ids"][: example["special_tokens_mask"].index(0)]
        self.encode = Encoder(self.bare_ids, opening)

    def bare_ids(self, text: str, parse: bool) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=not parse)

    def length(self, text: str) -> int:
        return len(self.encode(text))

    def check(self, prompt: str, labels: Sequence[str]) -> tuple[Ids, list[Ids]]:
        """Returns the prompt's tokens and each label's, if the model can score them."""
        ids = self.encode(prompt)
        endings = [tuple(label_tokens(self.encode, prompt, ids, label)) for label in labels]
        self.require_room(len(ids), max(map(len, endings)))
        return tuple(ids), endings

    def require_room(self, prompt_tokens: int, answer_tokens: int) -> None:
        if not prompt_tokens:
            raise InputError("a prompt is empty; put some words into the template")
        if prompt_tokens + answer_tokens > self.reader.limit:
            raise InputError(
                f"prompt and answer take {prompt_tokens + answer_tokens} tokens and {self.name} "
                f"reads at most {self.reader.limit}; use fewer shots or shorter texts"
            )

    def probabilities(self, prompts: Sequence[str], labels: Sequence[str]) -> np.ndarray:
        """P(label | prompt), (prompt, label): the product over the label's tokens."""
        ids, endings = zip(*(self.check(prompt, labels) for prompt in prompts), strict=True)
        # The demonstrations are the same in every prompt, so they are read once.
        columns = zip(*(prompt[:-1] for prompt in ids), strict=False)
        shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
        rows = sorted(range(len(ids)), key=ids.__getitem__)  # neighbours may begin alike too
        sizes = [len(ids[row]) - shared + sum(map(len, endings[row])) - len(labels) for row in rows]
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // TOKENS_AT_ONCE)) + 1
        log_p = np.zeros((len(prompts), len(labels)))
        for batch in np.split(rows, cuts):
            factors = [
                ((row, column), ids[row] + ending[:n], token)
                for row in batch
                for column, ending in enumerate(endings[row])
                for n, token in enumerate(ending)
            ]
            texts = sorted({text for _, text, _ in factors})
            log_next = dict(zip(texts, self.reader.log_next(texts, shared), strict=True))
            for cell, text, token in factors:
                log_p[cell] += log_next[text][token].item()
        return np.exp(log_p)

    def generate(self, prompt: str, probes: Sequence[str] = (), max_tokens: int = 10) -> str:
        """Greedy, up to a line break or the limit. `probes` calibrate the first token."""
        if max_tokens < 1:
            raise InputError("max_tokens must be 1 or more")
        texts = [tuple(self.encode(text)) for text in (prompt, *probes)]
        for ids in texts:
            self.require_room(len(ids), max_tokens)
        p, *bias = self.reader.one_by_one(texts).exp().numpy()
        scores, written = subtract(p, content_free(bias)) if probes else p, []
        while (token := int(scores.argmax())) != self.tokenizer.eos_token_id:
            written.append(token)
            if len(written) == max_tokens or "\n" in self.tokenizer.decode(written):
                break
            (scores,) = self.reader.log_next([(*texts[0], *written)], shared=len(texts[0]))
        return self.tokenizer.decode(written).partition("\n")[0].strip()


def load(name: str) -> tuple[Any, Any]:
    """The tokenizer and the model. Refuses a checkpoint whose scores would mean nothing."""
    transformers.logging.set_verbosity_error()
    if hub.constants.ENDPOINT != "https://huggingface.co":
        hub.constants.HF_HUB_DISABLE_XET = True  # a mirror has the files, but not this transport
    offline = "" if Path(name).is_dir() else why_hub_is_silent(name)

    def load_part(loader: Any, part: str, **more: Any) -> Any:
        try:
            return loader.from_pretrained(
                name, local_files_only=bool(offline), trust_remote_code=False, **more
            )
        except Exception as error:  # each file format's reader has errors of its own
            cause = str(error).strip().partition("\n")[0][:160]
        if offline:
            raise InputError(f"cannot reach {hub.constants.ENDPOINT} for {name} {offline}")
        raise InputError(
            f"cannot load the {part} of {name} ({cause}); give --model a causal model's name on "
            f"huggingface.co, or a folder with all its files. If a download failed, {MIRROR}"
        )

    config = load_part(transformers.AutoConfig, "config.json")
    kind = (config.architectures or ["ForCausalLM"])[0]
    with suppress(Exception):  # a causal model has no such file
        if transformers.utils.cached_file(name, "modules.json", local_files_only=bool(offline)):
            kind = "sentence-embedding model"
    if config.is_encoder_decoder or not re.search("CausalLM|LMHead|ConditionalGeneration", kind):
        raise InputError(f"{name} is a {kind}, which cannot predict text; use a causal --model")
    if getattr(config, "quantization_config", None):
        raise InputError(f"{name} is quantised; use its full weights, or serve it for --endpoint")
    tokenizer = load_part(transformers.AutoTokenizer, "tokenizer")
    options = {"dtype": torch.float32, "output_loading_info": True}
    model, report = load_part(transformers.AutoModelForCausalLM, "weights", **options)
    if tokenizer.encode("a") == tokenizer.encode("b"):  # with no files, it may load empty
        raise InputError(f"{name} has no tokenizer; save the tokenizer's files beside the weights")
    if missing := sorted(report["missing_keys"]):  # transformers fills them with random numbers
        raise InputError(f"{name} lacks weights such as {missing[0]}; give a complete --model")
    return tokenizer, model.eval()


def why_hub_is_silent(name: str) -> str:
    """Asks once. transformers would retry for minutes, even if the model is already downloaded."""
    try:
        hub.file_exists(name, "config.json")
    except Exception as error:  # the network's errors differ with the version of huggingface_hub
        if not is_about_the_name(error):
            return f"({error})" if isinstance(error, ImportError) else f"({error}); {MIRROR}"
    return ""


def is_about_the_name(error: Exception) -> bool:
    """Then the hub works, and loading will say what is wrong. A server's own failure is not."""
    if isinstance(error, hub.errors.HfHubHTTPError):
        return error.response.status_code < 500
    return isinstance(error, hub.errors.HFValidationError)
