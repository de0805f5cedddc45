"""Tiny random checkpoints for the llm tests, and scores worked out the slow way."""

import json
import string
from pathlib import Path

import numpy as np
import pytest
import torch

transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

SPECIAL = ["<unk>", "<s>", "</s>", "<|turn|>"]
ADDED = ["</think>", "    "]
PIECES = [*SPECIAL, "▁", "▁n", *string.printable.replace(" ", "")]
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
SMALL |= {"initializer_range": 0.3, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
LLAMA_LIKE = {"intermediate_size": 32, "num_key_value_heads": 2, "max_position_embeddings": 600}


def sentencepiece_like():
    ids = {piece: index for index, piece in enumerate(PIECES)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, [("▁", "n")], unk_token="<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", 1)]
    )
    return wrapped(tokenizer)


def ids_by_hand(text, start=("<s>", "▁")):
    """What sentencepiece_like should give for plain text."""
    pieces = ["▁n" if c == "\0" else c for c in text.replace(" n", "\0").replace(" ", "▁")]
    return [PIECES.index(piece) for piece in (*start, *pieces)]


def with_added_tokens(tokenizer):
    """Not special: as Qwen3's </think>, and as Pythia's runs of spaces."""
    tokenizer.add_tokens([tokenizers.AddedToken(text, normalized=False) for text in ADDED])
    return tokenizer


def byte_level():
    """As GPT-2's: a Chinese character is three tokens, and a final blank line is one."""
    merges = [("Ġ", "n"), ("Ġ", "y"), ("Ċ", "Ċ"), ("Ġ", "æ")]
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    ids = {piece: n for n, piece in enumerate([*SPECIAL, *alphabet, *map("".join, merges)])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, merges))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    return wrapped(tokenizer)


def wrapped(tokenizer):
    tokenizer.add_special_tokens(SPECIAL)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>"
    )


def save_model(folder, kind="llama", tokenizer=None, head="AutoModelForCausalLM", **settings):
    tokenizer = tokenizer or sentencepiece_like()
    tokenizer.save_pretrained(folder)
    settings = SMALL | ({} if kind == "mpt" else LLAMA_LIKE) | settings
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **settings)
    torch.manual_seed(0)
    getattr(transformers, head).from_config(config).half().save_pretrained(folder)
    return str(folder)


def plain_model(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@torch.no_grad()
def next_token(model, ids):
    return model(torch.tensor([ids]), use_cache=False).logits[0, -1].softmax(0).numpy()


def chain_rule(model, ids, ending):
    return np.prod([float(next_token(model, ids + ending[:n])[t]) for n, t in enumerate(ending)])


def save_gguf(folder, path):
    """A Llama checkpoint that has a byte-level tokenizer, in llama.cpp's format."""
    gguf = pytest.importorskip("gguf")
    model = plain_model(folder)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base((config.rope_scaling or vars(config))["rope_theta"])

    saved = json.loads(Path(folder, "tokenizer.json").read_text(encoding="utf-8"))
    ids = saved["model"]["vocab"] | {t["content"]: t["id"] for t in saved["added_tokens"]}
    pieces, kinds = sorted(ids, key=ids.get), gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(pieces)
    added = dict.fromkeys(SPECIAL, kinds.CONTROL) | dict.fromkeys(ADDED, kinds.USER_DEFINED)
    writer.add_token_types([added.get(piece, kinds.NORMAL) for piece in pieces])
    writer.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in saved["model"]["merges"]]
    )
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in model.state_dict().items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves
            halves = weights.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            weights = halves.transpose(1, 2).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
