import importlib
from dataclasses import replace
from functools import partial

import conftest
import pytest
from test_chinese import assert_is_chinese

from exercises import ex2_random_labels, ex9_evaluation_choices, model_size
from icl_lab import Lab
from icl_lab.run import tables_in
from icl_lab.scripts import script
from icl_world import LARGE, SMALL


@pytest.fixture
def run(shipped_lab):
    """Picks from the records of an exercise's tables."""

    def records(name, trials=300, **priors):
        lab = Lab(shipped_lab.world.with_priors(**priors), trials, models_from=shipped_lab)
        tables = tables_in(vars(importlib.import_module(f"exercises.{name}")))
        reports = [table(lab) for table in tables]
        for report in reports:
            assert_is_chinese(repr(replace(report, lang="zh")))
        return partial(conftest.pick, [each for report in reports for each in report.records()])

    return records


def test_1(run):
    pick = run("ex1_posterior_by_hand")
    before = [0.12, 0.12, 0.02, 108 / 218, 108 / 218, 2 / 218]
    assert pick(metric="before") == pytest.approx(before)
    assert pick(metric="by_hand")[3] == pytest.approx(972 / 1082)
    assert pick(metric="by_hand") == pytest.approx(pick(metric="all_concepts"))


def test_2(run):
    assert run("ex2_random_labels", 5, size=0, size_flip=0)(metric="exact_chance") == [None]
    pick = run("ex2_random_labels")
    assert pick(metric="odds") == pytest.approx([6 * 9.0 ** (2 * m - 8) for m in range(9)])
    assert pick(metric="exact_chance") == [163 / 256]
    assert pick(metric="accuracy") == pytest.approx([163 / 256], abs=0.09)
    assert run("ex2_random_labels", size_flip=0)(metric="exact_chance") == [1]
    tied = run("ex2_random_labels", 2000, size_flip=0.12)
    assert tied(metric="accuracy") == pytest.approx(tied(metric="exact_chance"), abs=0.03)


@pytest.mark.parametrize("noise", [0.3, 0.5, 0.7])
def test_2_at_any_noise(world, noise):
    records = ex2_random_labels.odds(Lab(replace(world, noise=noise), trials=2000)).records()
    simulated = conftest.pick(records, metric="accuracy")
    assert conftest.pick(records, metric="exact_chance") == pytest.approx(simulated, abs=0.035)


@pytest.mark.slow
def test_4(run):
    pick = run("ex4_why_32_fails")
    assert max(pick(positions="sinusoidal", k=32)) < 0.8 < min(pick(positions="sinusoidal", k=16))
    assert min(pick(positions="shifted", k=32)) > 0.9


def test_5(run):
    assert run("ex5_where_labels_matter", 100)(metric="finding") == [True]
    pick = run("ex5_where_labels_matter", 100, size_flip=0)
    assert pick(metric="finding") == [True]
    assert pick(task="size", rivals=0, predictor="bayes", metric="random_labels") == [1]


def test_the_exercises_follow_script_02s_k(clone):
    clone.replace("K = 8", "K = 2", "02*")
    records = clone.json("exercises/ex2*", "--trials", "2000")
    assert conftest.pick(records, metric="exact_chance") == [3 / 4]
    assert conftest.pick(records, metric="accuracy") == pytest.approx([3 / 4], abs=0.03)
    assert "with 2 random labels" in clone.run("exercises/ex6*", "--trials", "2")[0]


def test_6(run, lab):
    pick = run("ex6_without_size_flip", lab.trials)
    before, after = pick(predictor="bayes")
    assert before < 0.8 < after == 1
    assert pick(metric="finding") == [True]
    cell = {"task": "size", "condition": "random_labels"}
    in_02 = conftest.pick(script("02").demonstrations(lab).records(), **cell)
    assert pick(world="as it is") == in_02
    assert len(set(pick(predictor="large"))) == 1


@pytest.mark.slow
def test_7(run):
    assert run("ex7_when_chains_hurt")(metric="finding") == [True]


def test_8(run):
    pick = run("ex8_over_refusal", 30)
    assert set(pick(strength="none")) == {0}
    assert pick(metric="finding") == [True]
    harmless = {"question": "harmless: animal's cat"}
    assert max(pick(strength="medium", **harmless)) < min(pick(strength="strong", **harmless))


def test_9(run):
    pick = run("ex9_evaluation_choices", 300)
    cell = {"format": "x : y ;", "k": 8}
    small, strong = pick(metric="any_word", **cell)
    small_among, strong_among = pick(metric="among_labels", **cell)
    assert small - strong >= 0.05
    assert 0 < strong_among - small_among < 0.05  # the miss that docs/exercises.md reports
    assert pick(metric="finding") == [False]
    free, restricted = pick(metric="any_word"), pick(metric="among_labels")
    assert all(a <= b for a, b in zip(free, restricted, strict=True))
    assert min(free) > 0.5  # both models work


def test_9_takes_symbol(run, monkeypatch):
    monkeypatch.setattr(ex9_evaluation_choices, "TASKS", ("symbol",))
    pick = run("ex9_evaluation_choices", 100)
    assert min(pick(metric="among_labels", predictor="small")) > 0.1


def test_narrow_alignment(run):
    assert run("narrow_alignment", 50)(metric="finding") == [True]


@pytest.mark.slow
def test_model_size(run):
    pick = run("model_size", 100)
    assert pick(metric="finding") == [True, True]
    for recipe in model_size.RECIPES:
        shape = replace(recipe.shape, width=128, layers=4)
        assert replace(recipe, name="large", shape=shape) == LARGE


@pytest.mark.slow
def test_task_diversity(run):
    pick = run("task_diversity")
    assert pick(metric="finding") == [True] * 3
    assert min(pick(predictor="bayes_all")) > 0.95
    assert max(pick(predictor="bayes_seen", asked="unseen", maps=4)) < 0.1


def test_biases(run):
    pick = run("biases", 30)
    assert pick(table="recency", predictor="bayes", metric="yes_rate") == [0.5, 0.5]
    assert pick(label="red", metric="corpus_share") == pytest.approx(
        [0.12 * (0.875 * 9 / 43 + 0.025)], abs=0.003
    )
    planted = {"case": "planted_bias", "probe": "all_nouns", "predictor": "large"}
    assert max(pick(**planted, metric="accuracy")) < 0.5
    assert min(pick(**planted, metric="calibrated_accuracy")) > 0.9


def test_inside(run, shipped_lab):
    pick = run("inside", 40)

    def learned_at(task):
        steps = [checkup["step"] for checkup in shipped_lab.model(LARGE).origin["history"]]
        return next(s for s in steps if min(pick(task=task, step=s, predictor="large")) > 0.7)

    assert learned_at("cat") < learned_at("symbol") <= learned_at("size_flip")
    at_the_end = {"predictor": "small", "step": SMALL.steps}
    assert pick(metric="kl_labels_only", **at_the_end) < pick(metric="kl", **at_the_end)
    assert len(pick(table="heads", metric="attention")) == 16
    assert max(pick(metric="attention")) > 0.5 > max(pick(metric="attention", layer=1))
    assert max(pick(metric="without_top")) < min(pick(metric="intact")) - 0.2
    true_prior = list(shipped_lab.world.priors.values())
    assert pick(metric="weight", predictor="bayes") == pytest.approx(true_prior, abs=1e-3)
    assert pick(metric="weight", predictor="large") == pytest.approx(true_prior, abs=0.04)


def test_an_exercise_runs_as_a_program_and_asks_first(clone):
    out, err = clone.run("exercises/ex3*")
    assert "Predict:" in err
    assert "0.430" in out
    assert "After: Negative" in out
