from random import Random

import numpy as np
import pytest

from icl_lab.calibration import content_free, divide, subtract
from icl_lab.estimates import mean, pooled, rate, wilson


def test_intervals_from_newcombes_papers():
    one = wilson(81 / 263, 263)
    difference = wilson(56 / 70, 70) - wilson(48 / 80, 80)
    assert (one.low, one.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (difference.low, difference.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize("n", [5, 10, 40])
def test_a_means_interval_covers_the_truth_95_times_in_100(n):
    rng = Random(n)
    means = [mean(rng.gauss(0, 1) for _ in range(n)) for _ in range(2000)]
    assert sum(m.low <= 0 <= m.high for m in means) / 2000 == pytest.approx(0.95, abs=0.015)


def test_a_paired_difference_of_means_is_the_mean_of_the_differences():
    rng = np.random.default_rng(0)
    a = rng.normal(size=50)
    b = a + rng.normal(0.1, 0.1, size=50)
    paired, direct = mean(b) - mean(a), mean(b - a)
    assert (paired.low, paired.high) == pytest.approx((direct.low, direct.high))
    assert paired.low > 0 > mean(b).low - mean(a).high


def test_a_paired_difference_of_rates_covers_the_truth():
    rng = np.random.default_rng(0)
    differences = [rate(u < 0.6) - rate(u < 0.5) for u in rng.random((1000, 200))]
    assert np.mean([d.low <= 0.1 <= d.high for d in differences]) == pytest.approx(0.95, abs=0.025)
    assert np.mean([d.high - d.low for d in differences]) < 0.1  # unpaired, it would be 0.19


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
