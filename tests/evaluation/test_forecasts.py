"""Intervals, metrics and reconciliation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs

from fedcarbon.evaluation.calibration import Band
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.hierarchy import reconcile
from fedcarbon.evaluation.intervals import Errors, _latest_quantiles, multiples
from fedcarbon.evaluation.metrics import measure


def record(misses):
    return Errors(np.arange(len(misses)), misses, np.ones(misses.shape))


def result(point, width=1.0, observed=None):
    observed = np.ones(sum(point.shape)) if observed is None else observed
    origins, band = np.arange(len(point)), Band(point, np.array([point - width, point + width]))
    return ForecastResult("a", None, ["t"] * len(observed), observed, origins, (0.1, 0.9), band, observed[origins], 2.0)


def test_intervals_cover_as_promised_when_the_spread_is_far_off_and_the_errors_are_skewed():
    misses = 5 * (np.random.default_rng(0).gamma(2, size=(4000, 2)) - 1.68)
    low, high = multiples(record(misses), np.arange(500, 4000), (0.1, 0.9), 700, 1)
    assert ((misses[500:] >= low) & (misses[500:] <= high)).mean() == pytest.approx(0.8, abs=0.025)


@given(st.sets(st.integers(1, 99), min_size=2, max_size=7), st.integers(0, 1000), st.floats(-3, 3), st.integers(0, 59))
def test_quantiles_never_cross_and_use_only_errors_that_have_come_due(percents, seed, bias, origin):
    random, levels = np.random.default_rng(seed), tuple(sorted(percent / 100 for percent in percents))
    misses = np.where(random.random((60, 4)) < 0.2, np.nan, bias + random.standard_t(2, (60, 4)))
    found = multiples(record(misses), np.array([origin]), levels, 30, 1)
    assert (np.diff(found, axis=0) >= 0).all()
    misses[np.arange(60)[:, None] + np.arange(1, 5) > origin] = 1e6
    np.testing.assert_array_equal(multiples(record(misses), np.array([origin]), levels, 30, 1), found)


@given(st.integers(0, 1000), st.integers(1, 50))
def test_the_latest_quantiles_are_those_of_a_rolling_window_in_pandas(seed, window):
    random = np.random.default_rng(seed)
    scores = np.where(random.random((40, 3)) < 0.3, np.nan, random.normal(size=(40, 3)))
    known, rolling = random.integers(1, 41, (9, 3)), pd.DataFrame(scores).rolling(window, min_periods=1)
    counts, quantiles = _latest_quantiles(scores, known, window, (0.1, 0.8))
    theirs = [rolling.count(), rolling.quantile(0.1), rolling.quantile(0.8)]
    np.testing.assert_allclose([counts, *quantiles], [np.take_along_axis(t.to_numpy(), known - 1, 0) for t in theirs])


def test_metrics_match_scikit_learn_on_the_observed_points():
    random = np.random.default_rng(0)
    observed = np.where(np.arange(53) == 20, np.nan, 5 + random.random(53))
    made = result(5 + random.random((50, 3)), 0.3, observed)
    seen = np.isfinite(made.actual[:, 1])
    actual, point = made.actual[seen, 1], made.band.point[seen, 1]
    mae = theirs.mean_absolute_error(actual, point)
    pinball = [theirs.mean_pinball_loss(actual, point + shift, alpha=q) for q, shift in ((0.1, -0.3), (0.9, 0.3))]
    expected = {
        "n": 49,
        "r2": theirs.r2_score(actual, point),
        "rmse": theirs.root_mean_squared_error(actual, point),
        "mae": mae,
        "mape": 100 * theirs.mean_absolute_percentage_error(actual, point),
        "mase": mae / 2,
        "pinball": np.mean(pinball),
        "coverage": np.mean(abs(actual - point) <= 0.3),
    }
    ours = measure(replace(made, naive=np.full(50, 5.0)), by_lead=True)
    assert {name: ours[name][1] for name in expected} == pytest.approx(expected)
    assert ours["skill"][1] == pytest.approx(1 - mae / np.mean(actual - 5))


def test_reconciling_moves_each_forecast_by_its_share_of_the_variance():
    made = {
        name: result(np.full((1, 1), point), width)
        for name, point, width in (("W", 16.0, 1), ("a", 4.0, 1), ("b", 6.0, 2))
    }
    moved = {name: one.band.point.item() for name, one in reconcile({"W": ["a", "b"]}, made).items()}
    assert moved == pytest.approx({"W": 15, "a": 5, "b": 10}, rel=1e-5)


@given(st.integers(0, 1000))
def test_every_level_of_a_hierarchy_adds_up_and_parts_follow(seed):
    random = np.random.default_rng(seed)
    made = {name: result(random.uniform(1, 9, (3, 2)), random.random()) for name in ("W", "E", "a", "b", "c")}
    made["a"] = replace(made["a"], parts={"x": made["b"].band, "y": made["c"].band})
    moved = reconcile({"E": ["a", "b"], "W": ["E", "c"]}, made)
    point = pd.Series({name: one.band.point for name, one in moved.items()})
    np.testing.assert_allclose(point["W"], point["a"] + point["b"] + point["c"], atol=1e-12)
    np.testing.assert_allclose(point["E"], point["a"] + point["b"], atol=1e-12)
    np.testing.assert_allclose(sum(part.point for part in moved["a"].parts.values()), point["a"], atol=1e-12)


def test_reconciling_makes_no_forecast_negative():
    made = {
        name: result(np.full((1, 1), point), width)
        for name, point, width in (("W", 5.0, 1), ("a", 9.0, 1), ("b", 0.5, 9))
    }
    moved = {name: one.band.point.item() for name, one in reconcile({"W": ["a", "b"]}, made).items()}
    assert moved == pytest.approx({"W": 7, "a": 7, "b": 0})
