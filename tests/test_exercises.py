import importlib
import json
import sys

import pytest

from icl_lab.flags import main
from icl_lab.tables import Table


@pytest.fixture
def run(command, capsys):
    """An exercise's records, in the lecture's world, which `command` pins."""

    def records(name, *arguments):
        module = importlib.import_module(f"exercises.{name}")
        tables = [value for value in vars(module).values() if isinstance(value, Table)]
        main(tables, module.__doc__, [*arguments, "--format", "json"], exercise=True)
        found = json.loads(capsys.readouterr().out)
        return lambda **wanted: [r["value"] for r in found if wanted.items() <= r.items()]

    assert not sys.stdout.isatty()
    return records


def test_1(run):
    pick = run("ex1_posterior_by_hand")
    assert pick(metric="product") == pytest.approx([0.108, 0.108, 0.002, 0.0972, 0.0108, 0.0002])
    assert pick(metric="by_hand") == pytest.approx(pick(metric="all_concepts"))


def test_2(run):
    pick = run("ex2_random_labels")
    assert pick(metric="odds") == pytest.approx([6 * 9.0 ** (2 * m - 8) for m in range(9)])
    assert pick(metric="exact_chance") == [163 / 256]
    assert pick(metric="accuracy") == pytest.approx([163 / 256], abs=0.09)
    assert run("ex2_random_labels", "--prior", "size_flip=0")(metric="exact_chance") == [1]


def test_3(run):
    assert run("ex3_calibration_by_hand")(metric="calibrated") == pytest.approx(
        [0.43, 0.57], abs=0.001
    )


@pytest.mark.slow
def test_4(run):
    pick = run("ex4_why_32_fails")
    assert pick(positions="sinusoidal", k=32) < [0.8] < pick(positions="sinusoidal", k=16)
    assert pick(positions="shifted", k=32) > [0.9]


def test_5(run):
    assert run("ex5_where_labels_matter", "--trials", "100")(metric="finding") == [True]


def test_6(run):
    pick = run("ex6_without_size_flip", "--trials", "60")
    before, after = pick(predictor="bayes")
    assert before < 0.8 < after == 1
    assert len(set(pick(predictor="large"))) == 1


@pytest.mark.slow
def test_7(run):
    assert run("ex7_when_chains_hurt")(metric="finding") == [True]


def test_8(run):
    pick = run("ex8_over_refusal", "--trials", "30")
    assert set(pick(strength="none")) == {0}
    harmless = {"question": "harmless: animal's cat"}
    assert pick(strength="medium", **harmless) < pick(strength="strong", **harmless)


def test_9(run):
    pick = run("ex9_evaluation_choices", "--trials", "30")
    free, restricted = pick(metric="any_word"), pick(metric="among_labels")
    assert all(a <= b for a, b in zip(free, restricted, strict=True))
    assert free != restricted


def test_biases(run):
    pick = run("biases", "--trials", "30")
    assert pick(table="recency", predictor="bayes", metric="yes_rate") == [0.5, 0.5]
    assert pick(label="red", metric="corpus_share") == pytest.approx(
        [0.12 * (0.875 * 9 / 43 + 0.025)], abs=0.003
    )
    planted = {"case": "planted_bias", "probe": "all_nouns", "predictor": "large"}
    assert (
        pick(**planted, metric="accuracy")
        < [0.5]
        < [0.9]
        < pick(**planted, metric="calibrated_accuracy")
    )


def test_an_exercise_runs_as_a_program_and_asks_first(clone):
    out, err = clone.run("exercises/ex3*")
    assert "Predict:" in err
    assert "After: Negative" in out
