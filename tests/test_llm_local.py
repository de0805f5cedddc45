"""Tiny random models; only the slow tests download real ones."""

import importlib.util
import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from llm_models import (
    PIECES,
    byte_level,
    chain_rule,
    ids_by_hand,
    next_token,
    plain_model,
    save_model,
    sentencepiece_like,
    transformers,
    with_added_tokens,
)
from safetensors.torch import load_file, save_file

from icl_lab.llm import experiments
from icl_lab.llm.command import DEFAULT_MODEL, SAMPLE, SAMPLE_LIMIT
from icl_lab.llm.data import read_rows
from icl_lab.llm.local import LocalModel
from icl_lab.llm.template import Template
from icl_lab.run import tables_in
from icl_world import InputError

TEXTS = ["a", "b", "a long one, far longer than the others", "", "bad", "a"]
PROMPTS = [Template().prompt([("fine", "yes")], text) for text in TEXTS]  # 37 tokens in common
LABELS = [" yes", " no", " not", " n"]  # three begin with the same token
LONG_ROPE = {"type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}
ARCHITECTURES = {
    "gpt2": {},
    "llama": {},
    "mamba": {},
    "mpt": {},
    "mistral": {"sliding_window": 60},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "num_layers": 2, "window_size": 60},
    "phi3": {"original_max_position_embeddings": 60, "rope_scaling": LONG_ROPE},
    "recurrent_gemma": {"block_types": ["recurrent", "attention"], "lru_width": 32},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("llama"))


def passes(scorer):
    """Grows by the number of tokens in each pass through the model."""
    sizes = []
    scorer.model.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].numel()))
    return sizes


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_scores_equal_the_chain_rule_one_token_at_a_time(kind, tmp_path, monkeypatch):
    """Catches a stray space, no or two BOS, shifted positions, a cut label and a bad cache."""
    folder = save_model(tmp_path, kind, **ARCHITECTURES[kind])
    scorer, model = LocalModel(folder), plain_model(folder)
    expected = [
        [chain_rule(model, ids_by_hand(prompt), ids_by_hand(label, ())) for label in LABELS]
        for prompt in PROMPTS
    ]
    for at_once in 256, 20:
        monkeypatch.setattr("icl_lab.llm.local.TOKENS_AT_ONCE", at_once)
        np.testing.assert_allclose(scorer.probabilities(PROMPTS, LABELS), expected, rtol=1e-3)
    assert scorer.model.dtype == torch.float32  # saved in half precision


def test_llama_4_with_prompts_just_short_of_its_floor_scale(tmp_path):
    settings = {"no_rope_layers": [0, 1], "attn_scale": 1.0, "intermediate_size_mlp": 32}
    folder = save_model(tmp_path, "llama4_text", floor_scale=100, head_dim=16, **settings)
    scorer, model = LocalModel(folder), plain_model(folder)
    prompts = [Template().prompt([("fine", "yes")], letter * 30) for letter in "abc"]
    expected = [
        [chain_rule(model, ids_by_hand(prompt), ids_by_hand(label, ())) for label in LABELS]
        for prompt in prompts
    ]
    assert len(ids_by_hand(prompts[0] + " yes")) < 100
    np.testing.assert_allclose(scorer.probabilities(prompts, LABELS), expected, rtol=1e-3)


def test_what_prompts_share_is_read_once(folder):
    scorer = LocalModel(folder)
    sizes = passes(scorer)
    scorer.probabilities(PROMPTS, LABELS)
    read = [ids_by_hand(prompt + label)[:-1] for prompt in PROMPTS for label in LABELS]
    assert sum(sizes) == len({tuple(ids[: n + 1]) for ids in read for n in range(len(ids))})
    assert len(sizes) == 2


def test_a_marker_is_special_in_the_template_and_text_in_a_text(folder):
    scorer, turn = LocalModel(folder), PIECES.index("<|turn|>")
    template = Template("<s>{text}<|turn|><b>: {label}")
    start, end = ids_by_hand("", ["<s>"]), [turn, *ids_by_hand("<b>:", ())]
    assert scorer.encode(template.prompt([], "a")) == start + ids_by_hand("a", ()) + end
    mixed = scorer.encode(template.prompt([("<|turn|>", "</s>")], "a<|turn|><s>"))
    assert [PIECES[token] for token in mixed if token < 4] == ["<s>", "<|turn|>"] * 2
    assert scorer.encode("a</s><s>") == ids_by_hand("a</s><s>")


def test_an_added_token_that_is_not_special_is_a_marker_too(tmp_path):
    tokenizer = with_added_tokens(sentencepiece_like())
    think, indent = tokenizer.convert_tokens_to_ids(["</think>", "    "])
    scorer = LocalModel(save_model(tmp_path, tokenizer=tokenizer))
    assert scorer.encode("a</think>b") == ids_by_hand("a</think>b")
    prompt = Template("{text}</think>: {label}").prompt([], "a</think>b")
    assert scorer.encode(prompt).count(think) == 1
    assert indent in scorer.encode("a    b")  # no marker, so the model reads it as in training


def test_a_label_that_merges_with_the_prompt_is_refused(folder):
    with pytest.raises(InputError, match="merges"):
        LocalModel(folder).check("Sentiment: ", ["no"])


def test_colliding_labels_end_in_the_token_that_demonstrations_show(tmp_path):
    tokenizer, template = byte_level(), Template("Q: {text} A: {label}.")
    folder = save_model(tmp_path, tokenizer=tokenizer)
    ids, model = tokenizer.encode("Q: x A:"), plain_model(folder)
    endings = [tokenizer.convert_tokens_to_ids([*pieces]) for pieces in ("Ġ1.Ċ", "Ġ10.Ċ", "Ġ2.Ċ")]
    labels = template.labels(["1", "10", "2"])
    (got,) = LocalModel(folder).probabilities([template.prompt([], "x")], labels)
    np.testing.assert_allclose(got, [chain_rule(model, ids, e) for e in endings], rtol=1e-3)


def test_generation_corrects_the_first_token_and_is_then_greedy(folder):
    scorer, model, changed = LocalModel(folder), plain_model(folder), []
    bias = np.mean([next_token(model, ids_by_hand(probe)) for probe in PROMPTS], axis=0)
    for prompt in PROMPTS:
        ids = ids_by_hand(prompt)
        raw = next_token(model, ids)
        written = [(raw - bias).argmax()]
        changed.append(written[0] != raw.argmax())
        for _ in range(2):
            written.append(next_token(model, ids + written).argmax())
        expected = scorer.tokenizer.decode(written).partition("\n")[0].strip()
        assert scorer.generate(prompt, PROMPTS, max_tokens=3) == expected
    assert any(changed)


def rewrite_weights(folder, change):
    path = Path(folder, "model.safetensors")
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(change(weights), path, metadata={"format": "pt"})


def rename_weights(folder):
    rewrite_weights(folder, lambda weights: {f"module.{n}": w for n, w in weights.items()})


def drop_a_weight(folder):
    rewrite_weights(
        folder, lambda weights: {n: w for n, w in weights.items() if "1.mlp.up" not in n}
    )


def fill_with_nan(folder):
    rewrite_weights(folder, lambda weights: {n: w * torch.nan for n, w in weights.items()})


def truncate(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])


def quantise(folder):
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "gptq", "bits": 4}
    (folder / "config.json").write_text(json.dumps(config))


def drop_the_tokenizer(folder):
    for path in folder.glob("*token*"):
        path.unlink()


def wrap_as_a_sentence_transformer(folder):
    (folder / "modules.json").write_text("[]")


@pytest.mark.parametrize(
    ("kind", "damage", "says"),
    [
        ("llama", rename_weights, "lacks weights such as lm_head"),
        ("llama", drop_a_weight, "layers.1.mlp.up_proj"),
        ("llama", fill_with_nan, "NaN"),
        ("llama", truncate, "cannot load the weights"),
        ("llama", quantise, "quantised"),
        ("llama", drop_the_tokenizer, "(the|no) tokenizer"),
        ("gpt2", drop_the_tokenizer, "(the|no) tokenizer"),
        ("llama", wrap_as_a_sentence_transformer, "embedding"),
    ],
)
def test_a_damaged_checkpoint_gives_no_table(refusal, tmp_path, kind, damage, says):
    save_model(tmp_path, kind)
    damage(tmp_path)
    assert re.search(says, refusal("llm", "--model", tmp_path, "--only", "llm_recency"))


@pytest.mark.parametrize(
    ("kind", "head"),
    [
        ("gpt2", "AutoModel"),  # its embeddings are tied, so no weight seems to be missing
        ("gpt2", "AutoModelForSequenceClassification"),
        ("bert", "AutoModelForMaskedLM"),
    ],
)
def test_a_checkpoint_for_another_task_gives_no_table(refusal, tmp_path, kind, head):
    assert "cannot predict text" in refusal("llm", "--model", save_model(tmp_path, kind, head=head))


def test_mpts_limit_is_known(refusal, tmp_path):
    assert "at most 64" in refusal("llm", "--model", save_model(tmp_path, "mpt", max_seq_len=64))


def test_pairs_reach_the_model_and_the_work_is_announced(command, folder, tmp_path, monkeypatch):
    prompts = []

    def note_down(_, some, labels):
        prompts.extend(some)
        return np.ones((len(some), len(labels)))

    monkeypatch.setattr(LocalModel, "probabilities", note_down)
    path = tmp_path / "pairs.csv"
    path.write_text("Given,claim,label\n" + "".join(f"g,c{n},{n % 2}\n" for n in range(12)))
    _, err = command("llm", path, "--model", folder, "--template", "{given}, so {claim}? {label}")
    assert {"g, so c7?", "N/A, so N/A?"} <= set(prompts)
    assert any(prompt.endswith("Input: g\nc7\nOutput:") for prompt in prompts)
    assert f"About to score {len(prompts):,} prompts" in err
    assert "no column 'clam'" in command("llm", path, "--template", "{clam} {label}", status=2)[1]


def test_the_command(command, folder, tmp_path):
    pytest.importorskip("matplotlib")
    path = tmp_path / "rows.tsv"
    path.write_text("text\tlabel\n" + "".join(f"t{n}\t{n % 3}\n" for n in range(15)))
    words = "--label-words", "0=no,not", "1=yes"
    out, _ = command(
        "llm",
        path,
        "--model",
        folder,
        "--sets",
        1,
        "--shots",
        0,
        2,
        *words,
        "--format",
        "json",
        "--plot",
        tmp_path,
    )
    first = {r["metric"]: r for r in json.loads(out) if r.get("shots") == 0 and "set" in r}
    assert list(first) == [
        "accuracy",
        "calibrated_accuracy",
        "subtracted_accuracy",
        "baseline_accuracy",
    ]
    assert first["baseline_accuracy"]["value"] == pytest.approx(1 / 3)
    names = {table.name for table in tables_in(vars(experiments))}
    assert {picture.stem for picture in tmp_path.glob("*.png")} == names


def test_refusals_come_before_any_scoring(refusal, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(LocalModel, "probabilities", lambda *_: pytest.fail("it scored"))
    path = tmp_path / "rows.csv"
    path.write_text(f"text,label\na,yes\nb,no\n{'x' * 700},no\n")
    assert "too few rows" in refusal("llm", path, "--model", folder)
    one_table = "llm", path, "--only", "llm_calibration", "--shots", 0
    assert "rows.csv line 4" in refusal(*one_table, "--model", folder)
    assert "cannot load" in refusal(*one_table, "--model", tmp_path)
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert ".[llm]" in refusal("llm")


@pytest.mark.slow
@pytest.mark.parametrize("name", [DEFAULT_MODEL, "openai-community/gpt2"])
def test_a_real_model_on_the_sample_agrees_with_plain_transformers(command, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = plain_model(name)
    labels = ["Negative", "Positive"]
    label_ids = [tokenizer.encode(f" {label}")[0] for label in labels]

    @torch.no_grad()
    def p(text):
        ids = tokenizer.encode(f"Review: {text}\nSentiment:", return_tensors="pt")
        return model(ids).logits[0, -1].softmax(0)[label_ids].numpy()

    rows = read_rows(SAMPLE)[:SAMPLE_LIMIT]
    raw = np.array([p(row.texts["text"]) for row in rows])
    truth = [labels.index(row.label) for row in rows]
    calibrated = raw / (p("N/A") + p("") + p("[MASK]"))
    one_table = "--only", "llm_calibration", "--shots", 0
    printed, _ = command("llm", "--model", name, *one_table, "--format", "json")
    value = {record["metric"]: record["value"] for record in json.loads(printed)}
    assert value["accuracy"] == np.mean(raw.argmax(axis=1) == truth)
    assert value["calibrated_accuracy"] == np.mean(calibrated.argmax(axis=1) == truth)


@pytest.mark.slow
def test_the_default_model_takes_the_fast_path():
    scorer = LocalModel(DEFAULT_MODEL)
    sizes = passes(scorer)
    scorer.probabilities(PROMPTS, LABELS)
    assert len(sizes) == 2  # the demonstrations, and then all the rest
