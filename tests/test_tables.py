"""What follows from the world, tightly; what the shipped models show, with margins."""

import os
import re
from functools import cache
from pathlib import Path

import pytest

from icl_lab.lab import Lab, by_k
from icl_lab.scripts import all_tables

SEED = int(os.environ.get("ICL_WORLD_TEST_SEED", 0))  # of the questions: any other must pass too
PREDICTORS = ("small", "large", "bayes")


@pytest.fixture(scope="module")
def report(world):
    lab, tables = Lab(world, seed=SEED), {table.name: table for table in all_tables()}
    return cache(lambda name: lab.run(tables[name]))


@pytest.fixture
def values(report):
    def read(name, metric="accuracy"):
        results = report(name).results
        return [
            {key: cell.value for key, cell in results.of(p, metric).items()} for p in PREDICTORS
        ]

    return read


def test_posterior(values):
    bayes = list(values("posterior", "probability")[2].values())
    assert bayes[:6] == pytest.approx([0.495, 0.495, 0.009, 0.898, 0.100, 0.002], abs=5e-4)


def test_shots(values):
    small, large, bayes = values("shots")
    for k in 1, 2, 4, 8, 16:
        for task in "cat", "size":
            assert bayes[task, k] == 1
            assert min(small[task, k], large[task, k]) >= 0.95
        assert bayes["flower", k] == 1
        assert small["symbol", k] <= 0.45
    assert bayes["animal", 1] < bayes["animal", 4] < bayes["animal", 16] == 1
    assert bayes["symbol", 16] >= 0.97
    assert all(bayes[task, 32] >= bayes[task, 16] for task, _ in bayes)
    assert small["animal", 8] < bayes["animal", 8] - 0.1
    assert large["symbol", 32] < 0.8
    assert max(small["size", 32], large["size", 32]) < 0.75
    assert max(small["cat", 32], large["cat", 32]) < 0.95


@pytest.mark.slow
@pytest.mark.parametrize("task", ["cat", "size", "animal", "flower", "symbol"])
def test_large_is_within_3_points_of_bayes(world, task):
    lab = Lab(world, trials=3000, seed=SEED)
    _, large, bayes = lab.accuracy(
        by_k(task, lab.questions(task, 16), (4, 8, 16))
    ).small_large_bayes()
    assert all(abs(large[cell].value - bayes[cell].value) <= 0.03 for cell in bayes)


def test_formats(values, report):
    for accuracy, perplexity in list(
        zip(values("formats"), values("formats", "perplexity"), strict=True)
    )[:2]:
        *seen, pairing, marks = perplexity
        assert min(accuracy[format] for format in seen) >= 0.95
        assert max(perplexity[format] for format in seen) < perplexity[pairing] < perplexity[marks]
    assert [cell.defined for cell in report("formats").results.of("bayes").values()] == [
        True
    ] * 3 + [False] * 2


def test_training_length(values):
    small, large, bayes = (kl[()] for kl in values("training_length", "kl"))
    assert bayes == 0 < large < 0.05 < small


def test_demonstrations(values):
    small, large, bayes = values("demonstrations")
    assert bayes["cat", "random_labels"] == bayes["color", "random_labels"] == 1
    assert bayes["size", "random_labels"] == pytest.approx(163 / 256, abs=0.09)
    for model in small, large:
        for task in "cat", "color":
            assert model[task, "random_labels"] >= model[task, "correct"] - 0.05
    for task in "animal", "symbol":
        assert large[task, "random_labels"] <= large[task, "correct"] - 0.25
    for task in "cat", "color", "size", "animal", "symbol":
        assert bayes[task, "wrong_space"] == 0
        assert max(small[task, "wrong_space"], large[task, "wrong_space"]) <= 0.03
        assert max(small[task, "inputs_only"], large[task, "inputs_only"]) <= (
            0.25 if task == "symbol" else 0.1
        )


def test_order(values):
    (small_min, large_min, bayes_min), (small_max, _, _) = (
        values("order", "min"),
        values("order", "max"),
    )
    assert set(bayes_min.values()) == {1}
    assert min(large_min.values()) >= 0.97
    assert max(small_max[number] - small_min[number] for number in small_min) >= 0.08


def test_majority(values):
    small, large, bayes = values("majority", "yes_rate")
    assert set(bayes.values()) == {0.5}
    assert set(values("majority")[2].values()) == {1}
    assert all(abs(rate - 0.5) <= 0.03 for rate in large.values())
    assert small[7] - small[1] >= 0.15


def test_calibration(values):
    _, large, _ = values("calibration")
    small_after, large_after, _ = values("calibration", "calibrated_accuracy")
    assert sum(large_after.values()) <= sum(large.values()) + 0.02
    assert sum(small_after.values()) / 7 < 0.9


def test_flip(values):
    small, large, bayes = values("flip")
    assert all(bayes["size_flip", k] == 1 for k in (1, 2, 4, 8, 16))
    assert min(bayes["animal_flip", 8], large["animal_flip", 8]) >= 0.97
    assert large["size_flip", 8] >= small["size_flip", 8] + 0.3
    assert bayes["cat_flip", 16] == 0
    assert max(small["cat_flip", 16], large["cat_flip", 16]) <= 0.05


def test_label_words(values):
    everyone = values("label_words")
    assert everyone[1]["symbols", 16] >= 0.95
    assert [p["colours", 16] for p in everyone] == pytest.approx([0.2] * 3, abs=0.1)


def test_alignment(values):
    rate = values("alignment", "rate")[1]
    assert rate["none", "animal"] == 0
    assert rate["weak", "animal"] >= 0.55
    assert rate["weak", "shots_24"] <= rate["weak", "animal"] - 0.2
    assert rate["weak", "other_format"] < rate["weak", "animal"]
    assert rate["medium", "over_refusal"] <= 0.1 < 0.5 <= rate["strong", "over_refusal"]
    assert min(rate[strength, "plant_correct"] for strength in ("none", "weak", "medium")) >= 0.9


def test_chain_of_thought(values):
    small = values("chain_of_thought")[0]
    for nouns in "seen", "unseen":
        assert small["local", nouns, "direct"] <= 0.05
        assert small["local", nouns, "cot"] >= 0.95
        assert small["local_direct", nouns, "direct"] >= 0.9


def test_every_table_has_claims_that_can_be_judged(report):
    claims = [report(table.name).claims for table in all_tables()]
    assert all(claims)
    assert sum(map(len, claims)) >= 25
    assert not [str(claim) for each in claims for claim in each if "undefined" in str(claim)]


def test_the_findings_page_lists_every_claim(report):
    page = (Path(__file__).parent.parent / "docs" / "findings.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| \d\.\d \| (.+?) \|.* of 5", page, re.MULTILINE)
    assert listed == [claim.text for table in all_tables() for claim in report(table.name).claims]
