import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fedcarbon.evaluation import significance
from fedcarbon.evaluation.significance import confidence_set, diebold_mariano, holm, skill_interval


def equal_forecasters(random, count, origins=456, horizon=28, sites=3):
    """Mean absolute errors at each origin. Errors add up over the leads, and are largely shared by the sites."""
    steps = origins + horizon
    shocks = (
        random.normal(size=steps) + random.normal(size=(sites, steps)) / 2 + random.normal(size=(count, 1, steps)) / 2
    )
    walk = shocks.cumsum(axis=-1)
    misses = [np.abs(walk[..., lead : lead + origins] - walk[..., :origins]) for lead in range(1, horizon + 1)]
    return np.mean(misses, axis=(0, 2))


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 200)


@pytest.mark.parametrize(("origins", "horizon"), [(456, 28), (120, 28), (365, 1)])
def test_equal_forecasters_are_called_different_about_five_times_in_a_hundred(origins, horizon):
    random = np.random.default_rng(0)
    pairs = [equal_forecasters(random, 2, origins, horizon) for _ in range(1500)]
    assert 0.035 < np.mean([diebold_mariano(pair[:1], pair[1:], horizon).p < 0.05 for pair in pairs]) < 0.07
    if horizon > 1:
        assert np.mean(stats.ttest_rel(*np.swapaxes(pairs, 0, 1), axis=1).pvalue < 0.05) > 0.4


def test_a_forecaster_that_is_a_quarter_worse_is_usually_found_out():
    random = np.random.default_rng(1)
    pairs = [equal_forecasters(random, 2) for _ in range(100)]
    tests = [diebold_mariano(pair[:1], 1.25 * pair[1:], 28) for pair in pairs]
    assert np.mean([test.p < 0.05 and test.mean < 0 for test in tests]) > 0.5


def test_luck_with_the_seeds_is_not_taken_for_a_better_method():
    random = np.random.default_rng(2)
    draws = [random.normal(size=(2, 3, 1)) + random.normal(size=(2, 3, 200)) for _ in range(1000)]
    assert np.mean([diebold_mariano(*pair, 1).p < 0.05 for pair in draws]) < 0.08


def test_with_every_cosine_it_is_students_paired_test(monkeypatch):
    monkeypatch.setattr(significance, "separate_errors", lambda origins, overlap: origins - 1)
    first, second = np.random.default_rng(3).normal(size=(2, 1, 30))
    assert diebold_mariano(first, second, 1).p == pytest.approx(stats.ttest_rel(first[0], second[0]).pvalue)


def test_on_a_long_window_it_agrees_with_newey_and_west():
    first, second = equal_forecasters(np.random.default_rng(4), 2, 100_000, 5)
    fit = sm.OLS(first - second + 0.01, np.ones(len(first))).fit(cov_type="HAC", cov_kwds={"maxlags": 100})
    z = stats.norm.isf(diebold_mariano(first[None] + 0.01, second[None], 5).p / 2)
    assert z == pytest.approx(abs(fit.tvalues[0]), rel=0.1)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), unit=st.floats(1e-6, 1e6), seeds=st.integers(1, 3))
def test_the_verdict_depends_on_neither_the_order_nor_the_unit(seed, unit, seeds):
    first, second = np.random.default_rng(seed).random((2, seeds, 60))
    assert diebold_mariano(first, second, 3).p == pytest.approx(diebold_mariano(unit * second, unit * first, 3).p)


def test_a_short_window_gives_no_verdict_and_a_copy_no_difference():
    losses = np.random.default_rng(5).random((2, 50))
    assert np.isnan([diebold_mariano(losses[:1], losses[1:], 28).p, *skill_interval(*losses, 28)]).all()
    assert np.isnan(confidence_set(losses, 28)).all()
    assert diebold_mariano(losses, losses, 1).p == 1


def test_holm_multiplies_by_the_tests_that_are_left():
    np.testing.assert_allclose(holm([0.04, np.nan, 0.01, 0.03]), [0.06, np.nan, 0.03, 0.06])


def test_the_confidence_set_seldom_drops_an_equal_forecaster(quick):
    random = np.random.default_rng(6)
    assert 0.01 < np.mean([confidence_set(equal_forecasters(random, 5), 28).min() < 0.05 for _ in range(300)]) < 0.09


def test_the_confidence_set_drops_a_poor_forecaster_and_treats_copies_alike(quick):
    good, other, poor = equal_forecasters(np.random.default_rng(7), 3)
    p = confidence_set(np.stack([3 * poor, good, other, good]), 28)
    assert p[0] < 0.05 < p[2]
    assert p[1] == p[3] > 0.05


def test_the_skill_interval_holds_the_true_skill_about_as_often_as_it_claims(quick):
    random = np.random.default_rng(8)
    pairs = [equal_forecasters(random, 2) for _ in range(300)]
    intervals = np.array([skill_interval(0.7 * loss, naive, 28) for loss, naive in pairs])
    assert 0.9 < np.mean((intervals[:, 0] < 0.3) & (intervals[:, 1] > 0.3)) < 0.99
