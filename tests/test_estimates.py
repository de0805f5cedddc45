from random import Random

import numpy as np
import pytest

from icl_lab.calibration import content_free, divide, subtract
from icl_lab.estimates import UNDEFINED, Claim, exact, mean, pooled, rate, wilson


def test_intervals_from_newcombes_papers():
    one = wilson(81 / 263, 263)
    difference = wilson(56 / 70, 70) - wilson(48 / 80, 80)
    assert (one.low, one.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (difference.low, difference.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize("n", [3, 10, 40])
def test_a_means_interval_covers_the_truth_95_times_in_100(n):
    rng = Random(n)
    means = [mean(rng.gauss(0, 1) for _ in range(n)) for _ in range(2000)]
    assert sum(m.low <= 0 <= m.high for m in means) / 2000 == pytest.approx(0.95, abs=0.015)


def test_a_verdict_needs_enough_questions():
    assert [(wilson(1, n) >= 0.95).verdict for n in (10, 300)] == [None, True]
    assert [(wilson(0.9, n) >= 0.95).verdict for n in (10, 300)] == [None, False]
    assert (abs(wilson(0.5, 300) - wilson(0.9, 300)) <= 0.1).verdict is False


def test_a_claim_shows_the_figure_that_decides_it():
    passed, still_open, failed = exact(0.9) >= 0.5, wilson(0.5, 4) >= 0.5, exact(0.1) >= 0.5
    assert str(Claim("x", "", [passed, exact(0.6) >= 0.5])) == "holds: x (0.600)"
    assert str(Claim("x", "", [passed, still_open])) == "too close to tell: x (50%)"
    assert str(Claim("x", "", [passed, still_open, failed])) == "doesn't hold here: x (0.100)"
    assert Claim("x", "", [passed, UNDEFINED >= 0]).verdict is None


def test_pooling_weighs_by_count_and_one_undefined_answer_spoils_a_rate():
    assert pooled([rate([1]), rate([0, 0, 0])]) == rate([1, 0, 0, 0])
    assert not rate([True, None]).defined


def test_exercise_3():
    assert divide([0.55, 0.45], [0.618, 0.382]) == pytest.approx([0.4304, 0.5696], abs=1e-4)


def test_probes_are_averaged_before_they_are_normalised():
    assert content_free([[0.6, 0.2], [0.0, 0.2]]) == pytest.approx([0.6, 0.4])


def test_dividing_and_subtracting_agree_on_two_labels_but_not_on_three():
    rng = np.random.default_rng(0)
    for labels, agree in (2, True), (3, False):
        p, p_cf = rng.dirichlet(np.ones(labels), (2, 200))
        assert (divide(p, p_cf).argmax(1) == subtract(p, p_cf).argmax(1)).all() == agree
