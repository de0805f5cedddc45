"""Tiny random models with a SentencePiece-like tokenizer; only the slow test downloads GPT-2."""

import importlib.util
import json
import string

import numpy as np
import pytest
import torch

transformers = pytest.importorskip("transformers")

import tokenizers  # noqa: E402

from icl_lab.llm.command import DEFAULT_MODEL, SAMPLE, SAMPLE_LIMIT  # noqa: E402
from icl_lab.llm.data import Row, read_rows  # noqa: E402
from icl_lab.llm.experiments import TABLES  # noqa: E402
from icl_lab.llm.local import LocalModel  # noqa: E402
from icl_lab.llm.study import Study  # noqa: E402
from icl_lab.llm.template import Template  # noqa: E402
from icl_world import InputError  # noqa: E402

PIECES = ["<unk>", "<s>", "</s>", "▁", "▁n", *string.printable.replace(" ", "")]
PROMPTS = [
    Template().prompt([("fine", "yes")], text) for text in ("a", "b", "a long one", "", "bad")
]
LABELS = [" yes", " no", " not", " n"]  # three begin with the same token


@pytest.fixture(scope="module", params=["gpt2", "llama", "mamba"])
def folder(request, tmp_path_factory):
    path = tmp_path_factory.mktemp(request.param)
    ids = {piece: index for index, piece in enumerate(PIECES)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, [("▁", "n")], unk_token="<unk>"))
    normalizers = tokenizers.normalizers
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", 1)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>"
    ).save_pretrained(path)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        request.param,
        vocab_size=len(PIECES),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=600,
        initializer_range=0.3,
    )
    transformers.AutoModelForCausalLM.from_config(config).half().save_pretrained(path)
    return str(path)


one_model = pytest.mark.parametrize("folder", ["llama"], indirect=True)


def ids_by_hand(text):
    text = ("▁" + text.replace(" ", "▁")).replace("▁n", "\0")
    return [1, *(PIECES.index("▁n" if character == "\0" else character) for character in text)]


@torch.no_grad()
def next_token(scorer, ids):
    return scorer.model(torch.tensor([ids])).logits[0, -1].softmax(0).numpy()


def test_batched_scores_equal_the_chain_rule_one_token_at_a_time(folder):
    """Catches a stray space, no or two BOS, shifted positions and a label cut short."""
    scorer, expected = LocalModel(folder), np.ones((len(PROMPTS), len(LABELS)))
    for row, column in np.ndindex(expected.shape):
        ids = ids_by_hand(PROMPTS[row] + LABELS[column])
        for at in range(len(ids_by_hand(PROMPTS[row])), len(ids)):
            expected[row, column] *= next_token(scorer, ids[:at])[ids[at]]
    np.testing.assert_allclose(scorer.probabilities(PROMPTS, LABELS), expected, rtol=1e-3)
    assert scorer.model.dtype == torch.float32  # saved in half precision


@one_model
def test_tokenising(folder):
    scorer = LocalModel(folder)
    assert scorer.encode("a</s><s>") == ids_by_hand("a</s><s>")
    with pytest.raises(InputError, match="merges"):
        scorer.check("Sentiment: ", ["no"])


@one_model
def test_generation_corrects_the_first_token_and_is_then_greedy(folder):
    scorer, changed = LocalModel(folder), []
    bias = np.mean([next_token(scorer, ids_by_hand(probe)) for probe in PROMPTS], axis=0)
    for prompt in PROMPTS:
        ids = ids_by_hand(prompt)
        raw = next_token(scorer, ids)
        written = [(raw - bias).argmax()]
        changed.append(written[0] != raw.argmax())
        written.append(next_token(scorer, ids + written).argmax())
        expected = scorer.tokenizer.decode(written).partition("\n")[0].strip()
        assert scorer.generate(prompt, PROMPTS, max_tokens=2) == expected
    assert any(changed)


class Copycat:
    """Knows the answer, but leans 9 to 1 towards the last demonstration's label."""

    name, length = "copycat", len

    def __init__(self):
        self.prompts = []

    def probabilities(self, prompts, labels, done):
        self.prompts += prompts
        blocks = [["", *prompt.split("\n\n")][-2:] for prompt in prompts]
        return np.array(
            [
                [(9 if last.endswith(y) else 1) * (2 if y in query else 1) for y in labels]
                for last, query in blocks
            ]
        )

    def check(self, prompt, labels):
        pass

    def summary(self):
        return []


def run_study(words=None, **settings):
    rows = [Row(f"{label} {n}", label) for n in range(8) for label in ("up", "down")]
    rows += [Row(row.text.upper() + " ", row.label) for row in rows if settings.get("twins")]
    study = Study(
        rows, rows, words or {"down": ["down"], "up": ["up"]}, [Template()], [0, 2], 2, "m"
    )
    scorer = Copycat()
    study.plan(TABLES)
    return {report.table.name: report.results for report in study.run(TABLES, scorer)}, scorer


def test_the_tables_find_a_known_bias_and_its_cure():
    results, _ = run_study()

    def values(table, metric):
        return {key: cell.value for key, cell in results[table].of("m", metric).items()}

    assert values("llm_calibration", "accuracy")[0, 1] == 1
    assert values("llm_calibration", "accuracy")[2, 1] < 0.6
    assert set(values("llm_calibration", "calibrated_accuracy").values()) == {1}
    assert [cell.n for cell in results["llm_calibration"].of("m").values()] == [16, 14, 14]
    assert values("llm_recency", "label_rate") == {"first": 0, "last": 1}
    assert [values("llm_majority", "label_rate")[count] for count in (0, 4)] == [0, 1]
    assert values("llm_order", "min")[1, "divide"] == 1
    assert values("llm_labels", "follows_flip")["flipped"] == pytest.approx(
        1 - values("llm_labels", "accuracy")["flipped"]
    )


def test_a_class_is_the_sum_of_its_words():
    results, _ = run_study({"down": ["down", "low", "under"], "up": ["up"]})  # 1 + 1 + 1 beats 2
    assert results["llm_calibration"].of("m")[0, 1].value == 0.5


def test_no_row_is_its_own_demonstration():
    for prompt in run_study(twins=True)[1].prompts:
        *shown, query = (block.split("\n")[0].lower().strip() for block in prompt.split("\n\n"))
        assert query not in shown


@one_model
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
    assert {picture.stem for picture in tmp_path.glob("*.png")} == {table.name for table in TABLES}


@one_model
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
def test_gpt2_on_the_sample_agrees_with_plain_transformers(command):
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL)
    labels = ["Negative", "Positive"]
    label_ids = [tokenizer.encode(f" {label}")[0] for label in labels]

    @torch.no_grad()
    def p(text):
        ids = tokenizer.encode(f"Review: {text}\nSentiment:", return_tensors="pt")
        return model(ids).logits[0, -1].softmax(0)[label_ids].numpy()

    rows = read_rows(SAMPLE)[:SAMPLE_LIMIT]
    raw = np.array([p(row.text) for row in rows])
    truth = [labels.index(row.label) for row in rows]
    calibrated = raw / (p("N/A") + p("") + p("[MASK]"))
    printed, _ = command("llm", "--only", "llm_calibration", "--shots", 0, "--format", "json")
    value = {record["metric"]: record["value"] for record in json.loads(printed)}
    assert value["accuracy"] == np.mean(raw.argmax(axis=1) == truth)
    assert value["calibrated_accuracy"] == np.mean(calibrated.argmax(axis=1) == truth)
