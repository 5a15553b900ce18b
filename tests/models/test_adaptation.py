"""The hybrid's statistical forecast: refits, the combination, changes of level, covariates, and what it shares."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from statsmodels.tsa.forecasting.theta import ThetaModel

from fedcarbon.aggregation.reducers import Result
from fedcarbon.common.frequency import DAILY, Frequency
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.calibration import predict, values_ahead
from fedcarbon.features import recent, ridge
from fedcarbon.features.calendar import calendar_features
from fedcarbon.job import Task
from fedcarbon.models.hybrid import blend, climatology, pretrained
from fedcarbon.models.hybrid.combination import Combination
from fedcarbon.models.hybrid.model import Hybrid
from fedcarbon.models.trends import Drift, Theta
from fedcarbon.state import summed

ANNUAL = Frequency("month", 12)
STATISTICAL = Hybrid(lstm=False, head="none", arima=False, garch=False)


def series(values, name="A", frequency=DAILY, country=None, start="2019-01-01", **future):
    index = pd.date_range(start, periods=len(values) + 50, freq="D" if frequency == DAILY else "YS")
    known = pd.DataFrame({key: pd.Series(column, index[: len(column)]) for key, column in future.items()})
    none = pd.DataFrame(index=index[: len(values)])
    return SiteSeries(
        name, frequency, pd.Series(values, none.index, float), none, none, known if future else none, country
    )


def fitted(histories, horizon=7, sent=lambda arrays: arrays):
    """Each site's forecaster, from stages whose sums first pass through `sent`."""
    first = histories[0]
    task = Task(first.frequency, horizon, future=tuple(first.future), calendars=("FR",))
    learners, results = [STATISTICAL.learner(task, [history], None) for history in histories], {}
    for stage in STATISTICAL.stages(task):
        results[stage.name] = Result(sent(summed([learner.step(stage, results) for learner in learners])))
    return [learner.forecaster(history.name, results) for learner, history in zip(learners, histories, strict=True)]


def error(forecaster, site, start):
    origins = np.arange(start - 1, len(site.values) - 1)
    point = forecaster.predict(site, origins).point
    return np.nanmean(np.abs(values_ahead(site.values.to_numpy(), origins, point.shape[1]) - point))


def last_forecast(forecaster, site):
    return predict(forecaster, site, np.array([len(site.values) - 1]))


def test_running_products_equal_a_discounted_fit_from_scratch_at_every_refit():
    random = np.random.default_rng(0)
    table, weights, ends = random.normal(size=(2, 60, 4)), random.random((2, 60)), np.array([20, 27, 60])
    for products, end in zip(ridge.running_products(table, weights, ends, 15), ends, strict=True):
        discounted = weights[:, :end] * 0.5 ** ((end - 1 - np.arange(end)) / 15)
        np.testing.assert_allclose(products, np.einsum("kn,kna,knb->kab", discounted, *[table[:, :end]] * 2))


def test_a_combination_starts_from_its_priors_and_drops_a_member_that_errs_more():
    misses = np.random.default_rng(0).normal(size=(2, 1, 200)) * np.array([1, 2])[:, None, None]
    weights = Combination.of(misses, np.array([1]), 10, DAILY).weights(np.array([9, 209]), np.array([0.2, 0.8]))
    np.testing.assert_allclose(weights[:, 0], [[0.2, 0.8], [1, 0]], atol=1e-3)


def test_a_pattern_that_begins_after_the_training_history_is_learned():
    noise = np.random.default_rng(0).normal(size=900)
    for step in range(150, 900):
        noise[step] -= 0.9 * noise[step - 1]
    site = series(100 + noise)
    # One step ahead, the best error is 0.8, and that of the mean is 1.8.
    assert error(fitted([site.head(150)], horizon=1)[0], site, 600) < 1.0


@pytest.mark.parametrize("level", [0, 150, 600])
@pytest.mark.parametrize("days", [16, 60, 200])
def test_a_lasting_change_of_level_is_followed_at_every_lead_without_a_new_fit(level, days):
    steps = np.arange(800 + days)
    usual = (1 - 0.1 * (steps % 7 > 4)) * np.exp(np.random.default_rng(0).normal(0, 0.03, len(steps)))
    site = series(np.where(steps < 800, 300, level) * usual)
    point = last_forecast(fitted([site.head(800)], horizon=28)[0], site).point
    assert point.mean() == pytest.approx(level * usual.mean(), rel=0.05, abs=1e-6)


def test_heating_and_cooling_are_both_forecast_from_the_temperature():
    random = np.random.default_rng(0)
    temperature = 15 + 8 * np.sin(np.arange(650) / 58) + random.normal(0, 5, 650)
    site = series(100 + 4 * np.abs(temperature[:600] - 15) + random.normal(size=600), temperature=temperature)
    assert error(fitted([site.head(450)])[0], site, 450) < 4  # a straight line leaves about 13


def test_each_recent_fit_equals_scikit_learns_ridge_on_the_discounted_rows_up_to_it():
    random = np.random.default_rng(0)
    columns, values = np.c_[np.ones(45), random.normal(size=(45, 2))], random.normal(size=40)
    weights = random.uniform(0.1, 1, 40)
    fit = recent.RecentFit.of(values, weights, columns, span=8)
    for step in (5, 39):
        discounted = weights[: step + 1] * (1 - 1 / 8) ** np.arange(step, -1, -1)
        theirs = Ridge(8 * recent.PENALTY).fit(columns[: step + 1, 1:], values[: step + 1], discounted)
        assert fit.level(np.array(step), 3) == pytest.approx(theirs.predict(columns[[step + 3], 1:])[0], abs=1e-4)


def heated(strength):
    cold = np.convolve(np.random.default_rng(0).normal(size=len(strength) + 7), [1, 0.6, 0.3], "same")
    noise = np.random.default_rng(1).normal(size=len(strength))
    return series(200 + strength * cold[: len(strength)] + noise, cold=cold)


def test_a_response_that_triples_after_the_training_history_is_followed_within_weeks():
    site = heated(np.where(np.arange(580) < 520, 8, 24))
    # The old response would miss by about 15.
    assert error(fitted([site.head(500)])[0], site, 548) < 4


def test_with_a_future_covariate_a_forecast_uses_no_value_after_its_origin():
    site, origins = heated(np.full(400, 10)), np.arange(300, 350)
    other = replace(site, values=site.values.where(np.arange(400) < 350, -50 * site.values))
    first, second = (fitted([site.head(300)])[0].predict(one, origins) for one in (site, other))
    np.testing.assert_array_equal([first.point, first.spread], [second.point, second.spread])


def test_annual_paths_follow_a_steady_fall_without_zigzags():
    random = np.random.default_rng(0)
    sites = [
        series(100 * np.exp(random.normal(-0.03, 0.015, 25).cumsum()), name, ANNUAL, start="1990") for name in "ABCDEF"
    ]
    for forecaster, site in zip(fitted(sites), sites, strict=True):
        assert (np.diff(np.r_[site.values.iloc[-1], last_forecast(forecaster, site).point[0]]) < 0).all()


@pytest.mark.parametrize("lie", ["flipped", "noise", "moments"])
def test_a_site_falls_back_on_itself_when_the_sums_are_lies(lie):
    random = np.random.default_rng(0)
    steps = np.arange(900)
    sites = [
        series(100 + 20 * np.sin(steps / 58.1) + 9 * (steps % 7 > 4) + random.normal(0, 3, 900), name, country="FR")
        for name in "ABC"
    ]

    def spoiled(array):
        if lie == "moments" and array.ndim == 3:
            return np.concatenate([array[..., :-2], -10 * array[..., -2:-1], array[..., -1:]], axis=-1)
        factor = random.normal(0, 10, array.shape) if lie == "noise" else np.full(array.shape, -10.0)
        factor.flat[0] = 1  # the count of sites
        return array * factor

    histories = [site.head(750) for site in sites]
    deceived = fitted(histories, sent=lambda sums: {key: spoiled(array) for key, array in sums.items()})[0]
    assert deceived.fit.shared
    assert error(deceived, sites[0], 750) < 1.005 * error(fitted(histories[:1])[0], sites[0], 750)


def test_a_correction_that_does_not_fit_a_sites_own_rows_gets_next_to_no_weight():
    random = np.random.default_rng(0)
    targets, leads = random.normal(size=600), np.tile([1, 9], 300)
    corrections = np.column_stack([random.normal(0, 9, 600), 0.1 * targets + random.normal(0, 0.3, 600), 0 * targets])
    limits = blend.limits(blend.equations(corrections, targets, leads))
    assert (limits[:, 0] < 0.08).all() and (limits[:, 1:] > 0.6).all()


def test_the_reported_gain_from_sharing_is_that_over_a_fit_alone():
    random, steps = np.random.default_rng(0), np.arange(950)
    values = [100 * np.exp(0.4 * np.sin(steps * 6 * np.pi / 365.25) + random.normal(0, 0.02, 950)) for _ in range(4)]
    old = [series(one[:830], name, country="FR") for one, name in zip(values, "ABC", strict=False)]
    young = series(values[3][750:], "D", country="FR", start=old[0].values.index[750])
    together, alone = fitted([*old, young.head(80)], horizon=14)[-1], fitted([young.head(80)], horizon=14)[0]
    gain = together.predict(young, np.arange(79, 199)).insights["sharing_gain"]
    assert gain > 0.3 and gain == pytest.approx(1 - error(together, young, 80) / error(alone, young, 80), abs=1e-6)


def test_the_shared_year_keeps_the_season_and_does_not_show_an_outage():
    steps = np.arange(731)
    season = 0.2 * np.sin(2 * np.pi * steps / 365.25)
    calendar = calendar_features(series(season), 0, ())

    def year(adjusted):
        return (calendar.year_harmonics[:365] @ climatology.shape(adjusted, calendar, DAILY)[:-12]).cumsum()

    np.testing.assert_allclose(year(season), season[:365], atol=0.02)
    assert np.ptp(year(season - ((steps > 450) & (steps < 472))) - year(season)) < 0.1


def test_a_site_with_under_two_years_or_no_calendar_shares_no_calendar_effects():
    values = 100 + np.random.default_rng(0).normal(size=740)
    task = Task(DAILY, 7, calendars=("FR",))
    sites = series(values, country="FR"), series(values[:700], country="FR"), series(values)
    sent = [STATISTICAL.learner(task, [site], None).step(STATISTICAL.stages(task)[0], {}) for site in sites]
    assert list(map(len, sent)) == [1, 0, 0]


def test_weekends_and_the_weekdays_roles_follow_the_country_and_the_date():
    site = series(np.ones(800), country="AE", start="2021-01-01")
    calendar, days = calendar_features(site, 0, ()), site.values.index
    before, after = (days.get_indexer(pd.date_range(monday, periods=7)) for monday in ("2021-03-01", "2022-03-07"))
    assert np.flatnonzero(calendar.day_off[before]).tolist() == [4, 5]
    assert np.flatnonzero(calendar.day_off[after]).tolist() == [5, 6]
    np.testing.assert_array_equal(calendar.basics[before[4:6], :7], calendar.basics[after[5:], :7])


@pytest.fixture(scope="module")
def planned():
    random = np.random.default_rng(0)
    plan = random.uniform(20, 80, 407)
    site = series(2 * plan[:400] + random.normal(size=400), plan=plan, capacity=np.full(407, 90.0))
    return fitted([site])[0], site


@pytest.mark.parametrize("filler", [np.nan, -9999])
def test_where_a_plan_runs_out_or_is_impossible_the_spread_is_that_of_not_knowing_it(planned, filler):
    forecaster, site = planned
    future = site.future.copy()
    future.iloc[402:, future.columns.get_loc("plan")] = filler
    blind = last_forecast(forecaster, replace(site, future=future))
    assert (blind.spread[0, :2] < 5).all() and np.allclose(blind.spread[0, 2:], 30, rtol=0.3)
    assert np.allclose(blind.point[0, 2:], 100, rtol=0.3)
    assert "plan is not known" in str(blind.notes) and ("impossible" in str(blind.notes)) == (filler == -9999)


def test_a_change_in_a_covariate_that_never_varied_is_named_and_widens_the_spread(planned):
    forecaster, site = planned
    assert "capacity" not in str(last_forecast(forecaster, site).notes)
    halved = site.future.assign(capacity=np.where(np.arange(407) < 400, 90.0, 45.0))
    found = last_forecast(forecaster, replace(site, future=halved))
    assert "capacity never varied" in str(found.notes) and (found.spread > 0.25 * found.point).all()


def test_theta_equals_statsmodels_and_drift_the_line_through_both_ends():
    site = series(100 * np.exp(np.random.default_rng(0).normal(0.02, 0.03, 30).cumsum()), "A", ANNUAL, start="1990")
    theta, drift = (model.fit(site, Task(ANNUAL, 5)) for model in (Theta(), Drift()))
    scale = theta.seasonality.scale
    x = scale.forward(site.values.to_numpy())
    expected = ThetaModel(x, deseasonalize=False).fit().forecast(5)
    np.testing.assert_allclose(scale.forward(last_forecast(theta, site).point[0]), expected, atol=2e-3)
    np.testing.assert_allclose(scale.forward(last_forecast(drift, site).point[0, -1]), x[-1] + 5 * (x[-1] - x[0]) / 29)


@pytest.mark.parametrize(("miss", "weight"), [(0.1, 1), (10, 0)])
def test_a_pretrained_forecast_joins_at_half_and_then_by_its_errors(miss, weight):
    site, origins = series(np.full(100, 50.0)), np.arange(20, 100)
    other = SimpleNamespace(horizon=3, predict=lambda *_: SimpleNamespace(point=np.full((80, 3), 50 + miss)))
    (point,) = pretrained.joined(other, site, origins, [np.full((80, 3), 49.0)])
    np.testing.assert_allclose((point[[0, -1], 0] - 49) / (1 + miss), [0.5, weight], atol=1e-3)
