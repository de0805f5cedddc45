from dataclasses import replace

import numpy as np
import pytest

from icl_lab import Lab, Results
from icl_lab.claims.checks import Claim, Lesson, Sheet
from icl_lab.claims.readings import Reading, words_for
from icl_lab.estimates import UNDEFINED, exact, rate, wilson
from icl_lab.report import count_of
from icl_lab.scripts import all_tables


def reading(predictor, metric, estimate, place):
    cells = frozenset([(place, predictor, metric)])
    return Reading(estimate, words_for(predictor, metric, estimate), place, cells)


def cell(p, n=300, predictor="large"):
    return reading(predictor, "accuracy", wilson(p, n), "cat, k=8")


@pytest.mark.parametrize(
    ("check", "passes", "too_close", "fails"),
    [
        (lambda r: r.at_least(0.9), 1, 0.9, 0.8),
        (lambda r: r.at_most(0.1), 0, 0.1, 0.2),
        (lambda r: r.between(0.5, 0.8), 0.65, 0.8, 0.1),
        (lambda r: r.between(0.5, 0.8), 0.65, 0.5, 0.9),
        (lambda r: r.about(0.54), 0.55, 0.62, 0.75),
        (lambda r: (r - cell(0.5)).above(0), 0.7, 0.52, 0.3),
        (lambda r: (r / cell(0.2)).at_least(2), 0.8, 0.4, 0.2),
    ],
)
def test_each_kind_of_check_has_three_outcomes(check, passes, too_close, fails):
    assert [check(cell(p)).verdict for p in (passes, too_close, fails)] == [True, None, False]


def test_a_verdict_cannot_be_mistaken_for_a_bool():
    for mistake in (
        lambda: 0.5 <= cell(0.1) <= 0.8,
        lambda: 0.5 <= wilson(0.1, 300) <= 0.8,
        lambda: cell(0.1).at_least(0.5) and cell(0.1).at_most(0.8),
        lambda: not Claim("x", cell(0.1).at_least(0.5)),
    ):
        with pytest.raises(TypeError):
            mistake()


def test_a_claim_names_the_cell_that_decides_it():
    checks = [
        cell(1).at_least(0.5),
        cell(0.5, 4).at_least(0.5),
        cell(0.1, 99, "small").at_least(0.5),
    ]
    assert [Claim("x", checks[:n]).verdict for n in (1, 2, 3)] == [True, None, False]
    sentence = "The notes: both are right (99%). Doesn't hold here: small 10% (cat, k=8)."
    assert Claim("both are right", checks, "99%").sentence() == sentence
    assert (
        Claim("x", reading("bayes", "kl", UNDEFINED, "").at_least(0)).outcome == "can't be judged"
    )


def test_a_lesson_is_judged_as_measured():
    def lesson(p):
        return Lesson(3, "large reads", [(cell(1) - cell(p)).at_most(0.05)], "it has 7")

    assert (lesson(0.95).verdict, lesson(0.94).verdict) == (True, False)
    assert lesson(0.95).sentence() == "Lesson 3. Large reads: it has 7."
    assert lesson(0.94).sentence().startswith("Lesson 3 does not hold here.")
    assert lesson(0.95).record().items() >= {"lesson": True, "value": True}.items()


def test_the_notes_figures_are_counted_by_kind():
    claims = [
        Claim("exact", cell(1, predictor="bayes").at_least(0.9)),
        Claim("fails", cell(0).at_least(0.9)),
        Claim("close", cell(1, n=3).at_least(0.9)),
    ]
    assert count_of(claims).endswith("1 of 1 about exact Bayes, 0 of 2 about the models.")


def test_a_ratio_of_a_missing_cell_prints_no_nan():
    assert "nan" not in (cell(0.5) / reading("large", "perplexity", UNDEFINED, "")).described


@pytest.mark.parametrize("table", all_tables(), ids=lambda table: table.name)
def test_every_claim_reads_cells_that_exist_and_can_fail(table, shipped_lab):
    def claims(cells):
        return list(table.lessons(Sheet(replace(report.data, results=Results(cells)))))

    def made_up(estimate):
        value = rng.choice([0, 1, rng.random()], p=[0.15, 0.15, 0.7])
        if not estimate.is_rate:
            return exact(10 ** (4 * value - 2))
        return replace(rate(np.arange(400) < 400 * value), n=400)

    report = table(Lab(trials=40, models_from=shipped_lab))
    rng, real = np.random.default_rng(0), report.data.results.cells
    assert claims(real)
    assert "undefined" not in " ".join(
        c.reading.described for claim in claims(real) for c in claim.checks
    )
    assert "no such cell" not in " ".join(
        c.reading.described for claim in claims(real) for c in claim.checks
    )
    assert {claim.outcome for claim in claims({})} == {"can't be judged"}
    never_failed = {claim.text for claim in claims(real)}
    for _ in range(300):
        cells = {address: made_up(estimate) for address, estimate in real.items()}
        never_failed -= {claim.text for claim in claims(cells) if claim.verdict is False}
        if not never_failed:
            break
    assert not never_failed
