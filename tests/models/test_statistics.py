"""Each fast routine against a library or a slow, obvious version."""

import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from hypothesis import given
from hypothesis import strategies as st
from panels import single, sites
from scipy.signal import lfilter
from sklearn.linear_model import Ridge
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma_generate_sample

from fedcarbon.features import ridge, signals
from fedcarbon.features.adjustment import Scale, adjust, calendar_effects
from fedcarbon.features.calendar import calendar_features, holiday_names
from fedcarbon.models.baselines import Repeater
from fedcarbon.models.estimators.arima import Arima
from fedcarbon.models.estimators.garch import Garch

series = st.lists(st.floats(-1e3, 1e3), min_size=2, max_size=40).map(np.array)


@given(series, st.lists(st.floats(-0.3, 0.3), max_size=3))
def test_the_recursion_is_scipys_filter(x, feedback):
    expected = lfilter([1.0], [1.0, *np.negative(feedback)], x)
    np.testing.assert_allclose(signals.recurse(x, feedback), expected, atol=1e-9)


def arma(ar, ma, steps=1500):
    return arma_generate_sample([1, *-np.array(ar)], [1, *ma], steps, distrvs=np.random.default_rng(1).standard_normal)


@pytest.mark.parametrize(
    ("ar", "d", "ma"), [([0.5, 0.2], 0, [0.4]), ([0.6], 1, [-0.3, 0.2]), ([], 1, []), ([0.7], 0, [])]
)
def test_arima_forecasts_from_any_origin_match_statsmodels(ar, d, ma):
    x = arma([0.8], [], 300)
    paths = Arima(np.array(ar), d, np.array(ma), 0.0).filter(x, 9)
    for origin in (150, 299):
        theirs = ARIMA(x[: origin + 1], order=(len(ar), d, len(ma)), trend="n").filter([*ar, *ma, 1.0]).forecast(9)
        ours = x[origin] + paths.change(np.array([origin]), np.arange(1, 10)[None])[0]
        np.testing.assert_allclose(ours, theirs, atol=1e-7)


def test_the_arima_order_follows_the_series():
    assert Arima.fit(arma([0.5, -0.4], []), 7).order == (2, 0, 0)
    assert Arima.fit(arma([0.6], []).cumsum(), 7).order == (1, 1, 0)
    assert Arima.fit(arma([], []).cumsum(), 7).order == (0, 1, 0)


def test_garch_recovers_its_parameters_and_forecasts_as_arch_does():
    from arch.univariate import GARCH, Normal, ZeroMean

    shocks = ZeroMean(None, volatility=GARCH(), distribution=Normal(seed=3)).simulate([0.1, 0.1, 0.8], 3000)["data"]
    shocks = shocks.clip(-3.5, 3.5).to_numpy()
    fitted = Garch.fit(shocks * 1e-5)
    assert (
        fitted.converged
        and fitted.alpha == pytest.approx(0.1, abs=0.04)
        and fitted.beta == pytest.approx(0.8, abs=0.08)
    )
    known = Garch(1.0, 0.1, 0.8)
    theirs = (
        arch_model(shocks, mean="Zero").fix([0.1, 0.1, 0.8]).forecast(horizon=5).variance.iloc[-1].expanding().mean()
    )
    np.testing.assert_allclose(known.mean_variance(known.next_variance(shocks)[-1], np.arange(1, 6)), theirs)


def test_garch_on_thirteen_residuals_falls_back_to_a_plain_variance():
    residuals = np.random.default_rng(0).normal(size=13)
    fitted = Garch.fit(residuals)
    assert not fitted.converged and (fitted.next_variance(residuals) == 1).all()


@given(series, st.floats(1.1, 50), st.integers(1, 9))
def test_moving_means_match_pandas(x, span, width):
    np.testing.assert_allclose(signals.moving_mean(x, span), pd.Series(x).ewm(alpha=1 / span).mean(), atol=1e-8)
    rolled = pd.Series(x).rolling(width).mean()[width - 1 :]
    np.testing.assert_allclose(signals.window_mean(x, width)[width - 1 :], rolled, atol=1e-8)


@given(series, st.integers(1, 9))
def test_the_mean_by_phase_matches_its_recursion(x, period):
    slow = np.zeros(len(x))
    for t in range(len(x)):
        slow[t] = x[t] / 4 + (0.75 * slow[t - period] if t >= period else 0)
    np.testing.assert_allclose(signals.mean_by_phase(x, period, 4), slow, atol=1e-8)


@given(series, st.booleans())
def test_the_scale_is_undone_exactly_on_what_it_was_fitted_to(x, linear):
    scale = Scale.fit(x, linear)
    np.testing.assert_allclose(scale.backward(scale.forward(x)), x, atol=1e-7)


def test_ridge_with_a_prior_matches_scikit_learn_and_resists_outliers():
    random = np.random.default_rng(0)
    x, prior = random.normal(size=(200, 3)), np.array([1.0, 0.0, -1.0])
    y = x @ [1, 2, 3] + random.normal(0, 0.1, 200)
    theirs = prior + Ridge(5, fit_intercept=False).fit(x, y - x @ prior).coef_
    np.testing.assert_allclose(ridge.solve(x.T @ x, x.T @ y, np.full(3, 5.0), prior), theirs)
    y[:5] += 100
    penalty = np.full(3, 1e-3)
    np.testing.assert_allclose(
        ridge.solve(*ridge.normal_equations(x, y, np.ones(200), penalty, 1), penalty), [1, 2, 3], atol=0.05
    )


def test_weekend_and_holiday_effects_are_recovered_across_a_gap():
    days = pd.date_range("2019-01-01", "2022-12-31")
    off = (days.day_of_week >= 5) | (days.strftime("%m-%d") == "07-14")
    z = -0.3 * off + 0.01 * arma([0.9], [], len(days))
    z[500:508] = np.nan
    (site,) = sites(single(np.exp(z), "France", start="2019-01-01"))
    calendar = calendar_features(site, 0, holiday_names(site))
    effect = pd.Series(adjust(z, calendar, calendar_effects(z, calendar, site.frequency))[0], days)
    assert effect["2022-07-09"] - effect["2022-07-07"] == pytest.approx(-0.3, abs=0.02)
    assert effect["2022-07-14"] - effect["2022-07-07"] < -0.15


def test_the_seasonal_naive_forecast_skips_gaps_and_stays_on_its_weekday():
    values = np.arange(30.0)
    values[24] = np.nan
    (site,) = sites(single(values))
    assert Repeater(9, 7, 1.0).predict(site, np.array([29])).point.tolist() == [[23, 17, 25, 26, 27, 28, 29, 23, 17]]
