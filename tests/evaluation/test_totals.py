"""Totals: their expected values and intervals, the calendar, kinds of quantity, and hierarchies."""

import holidays
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import single, sites, table

import fedcarbon
from fedcarbon import UserError
from fedcarbon.datasets.screening import screen
from fedcarbon.evaluation.expectation import Expectation
from fedcarbon.evaluation.forecasts import forecast
from fedcarbon.evaluation.groups import correlations
from fedcarbon.evaluation.leap_days import without_leap_days
from fedcarbon.job import Job, Task
from fedcarbon.models.baselines import CalendarArima, Naive

seeds = st.integers(0, 10_000)


def made(frame, totals="month", horizon=31, model=None, **options):
    (site,) = sites(frame, **options)
    screening = screen(site)
    history = without_leap_days(screening.settled())
    forecaster = (model or CalendarArima()).fit(history, Task(site.frequency, horizon))
    return forecast(forecaster, screening, Job(totals=(totals,)), None)


def noisy(steps, seed=0, size=0.01):
    return 100 * (1 + np.random.default_rng(seed).normal(0, size, steps))


@pytest.mark.parametrize(("together", "deviation"), [(True, 16), (False, 4)])
def test_the_interval_follows_the_correlation_between_leads(together, deviation):
    misses = np.random.default_rng(0).normal(size=(5000, 1 if together else 20)) * np.ones(20)
    record = Expectation(np.ones(20), np.ones(20), np.arange(5000)[::-1], misses, np.ones(misses.shape), np.inf)
    assert record.error_of(1.0 * (np.arange(20) < 16))[0] == pytest.approx(deviation, rel=0.04)


def test_intervals_for_a_month_hold_as_many_totals_as_they_promise():
    held = []
    for seed in range(100):
        values = 100 + np.convolve(np.random.default_rng(seed).normal(size=300), 0.8 ** np.arange(30))[:273]
        (total,) = made(single(values[:250]), model=Naive()).totals  # to 7 September
        held.append(total.quantile(0.1) <= values[243:].sum() <= total.quantile(0.9))
    assert np.mean(held) == pytest.approx(0.8, abs=0.08)


@settings(max_examples=10)
@given(seeds, st.floats(0.15, 0.8))
def test_an_intermittent_total_is_the_mean_times_the_steps(seed, share):
    random = np.random.default_rng(seed)
    values = random.uniform(200, 600, 900) * (random.random(900) < share)
    (year,) = made(single(values), "year", 200).totals
    assert year.forecast == pytest.approx(values.mean() * year.weights.sum(), rel=0.2)


@pytest.mark.parametrize("days", [15, 60, 200])
@pytest.mark.parametrize("level", [0, 0.5])
def test_last_years_values_do_not_bring_back_a_level_that_has_gone(days, level):
    values = noisy(900, size=0.03)
    values[-days:] *= level
    (year,) = made(single(values), "year", 200, Naive(seasonal=True)).totals
    assert year.forecast / year.weights.sum() == pytest.approx(100 * level, abs=3)


@settings(max_examples=10)
@given(seeds, st.sets(st.integers(0, 6), min_size=1, max_size=4))
def test_days_that_a_series_never_has_count_for_nothing(seed, shut):
    days = single(noisy(212, seed))  # to the end of July
    days = days[~days["date"].dt.day_of_week.isin(shut)]
    (july,) = made(days[days["date"] < "2021-07-15"]).totals
    assert july.total == pytest.approx(days.loc[days["date"] >= "2021-07", "value"].sum(), rel=0.02)
    assert july.filled == 0


@pytest.mark.parametrize(("start", "country"), [("2022-01-01", "none"), ("2024-01-01", "FR")])
def test_holidays_that_a_series_never_has_count_for_nothing(start, country):
    days = single(np.full(1000, 100.0), start=start).query("date < '2024-08-10'")
    shut = days["date"].dt.date.isin(list(holidays.country_holidays("FR", years=range(2022, 2025))))
    (august,) = made(days[(days["date"].dt.day_of_week < 5) & ~shut], country=country).totals
    assert august.total == pytest.approx(2100)  # 22 weekdays, less the 15th


def test_a_gap_is_filled_in_and_widens_the_interval():
    values = noisy(200)
    whole, holed = (
        made(single(one).dropna()).totals[0] for one in (values, np.r_[values[:184], [np.nan] * 9, values[193:]])
    )
    assert holed.filled == 9 and holed.total == pytest.approx(whole.total, rel=0.01) and holed.scale > whole.scale


@pytest.mark.parametrize(("freq", "first"), [("W-MON", "2023-01"), ("W-SUN", "2022-12"), ("W-FRI", "2022-12")])
def test_a_week_is_split_between_months_by_its_days(freq, first):
    found = made(single([700] * 104, freq=freq, start="2021-01-02"), horizon=14)
    months = {total.period: total.total for total in found.totals}
    assert next(iter(months)) == first and [months["2023-01"], months["2023-02"]] == pytest.approx([3100, 2800])


@pytest.mark.parametrize(("freq", "amounts"), [("MS", True), ("ME", True), ("MS", False)])
def test_a_leap_day_adds_to_a_monthly_amount_but_not_to_a_daily_average(freq, amounts):
    months = single(noisy(96, size=0.002), freq=freq, start="2016-01-01")
    months["value"] *= months["date"].dt.days_in_month if amounts else 1
    february = made(months, horizon=12).band.point[0, 1]
    assert february == pytest.approx(2900 if amounts else 100, rel=0.01)


def test_a_fiscal_year_runs_from_its_first_month_and_is_compared_with_the_one_before():
    months = single(np.arange(100.0, 142), freq="MS")  # to June 2024
    (year,) = made(months, "year", 12, Naive(), year_starts=4, quantity="amount").totals
    assert (year.period, year.observed, year.weights.sum()) == ("FY2024/25", 139 + 140 + 141, 9)
    assert year.previous == pytest.approx(sum(range(127, 139)), rel=1e-9)
    assert year.change == pytest.approx(year.total / year.previous - 1)
    assert made(months, "quarter", 3, Naive(), year_starts=4).totals[0].period == "FY2024/25 Q2"


@settings(max_examples=10)
@given(seeds, st.sampled_from(["plain", "yearly reset", "slip", "zero"]))
def test_running_readings_are_totalled_by_their_rise(seed, kind):
    use = single(noisy(560, seed, 0.1))  # to 14 July 2022
    years = use["date"].dt.year * (kind == "yearly reset")
    readings = use["value"].groupby(years).cumsum() + 5e4 * (kind != "yearly reset")
    readings[550] *= {"slip": 1000, "zero": 0}.get(kind, 1)
    (july,) = made(use.assign(value=readings)).totals
    assert july.total == pytest.approx(3100, rel=0.08)


def test_one_new_reading_goes_on_from_a_saved_run(quick_run, tmp_path):
    readings = single(noisy(200, size=0.1).cumsum())
    first = quick_run(readings[:-1], model="naive", data={"quantity": "reading"})
    later = fedcarbon.forecast(first, readings[-1:], output=tmp_path / "later")
    assert later.forecast["forecast"][0] == pytest.approx(readings["value"].diff().iloc[-1])


@pytest.mark.parametrize(
    ("heading", "unit", "values", "quantity"),
    [
        ("value", "gCO2/kWh", noisy(60), "rate"),
        ("value", "t per capita", noisy(60), "rate"),
        ("value", "index, 2015=100", noisy(60), "rate"),
        ("value", "MW", noisy(60), "rate"),
        ("carbon_intensity", None, noisy(60), "rate"),
        ("value", None, np.minimum(noisy(60) - 1, 100), "rate"),
        ("value", "t/day", noisy(60), "amount"),
        ("value", "MWh", noisy(60), "amount"),
        ("value", None, np.arange(60.0), "amount"),
        ("value", None, 1.01 ** np.arange(60), "amount"),
        ("value", None, 20 * np.arange(300) + noisy(300), "amount"),
    ],
)
def test_the_kind_of_quantity_follows_the_unit_the_heading_and_the_values(heading, unit, values, quantity):
    (site,) = sites(single(values).rename(columns={"value": heading}), unit=unit)
    assert site.rules.quantity == quantity


def test_a_rate_is_averaged_within_the_bounds_that_were_set():
    found = made(single(np.minimum(noisy(200), 100.5)), quantity="rate", bounds=(None, 100.5))
    assert found.totals[0].total == pytest.approx(100, abs=0.6) and found.band.quantiles.max() == 100.5


def test_until_sets_the_horizon_for_sites_that_end_in_different_years(quick_run):
    years = pd.concat([single(noisy(steps), str(steps), "YS", "2000") for steps in (22, 24)])
    ahead = quick_run(years, model="naive", horizon=None, until=2030).forecast
    assert ahead.groupby("site")["time"].max().dt.year.tolist() == [2030, 2030]
    with pytest.raises(UserError, match="until=2020 is not after the data"):
        quick_run(years, model="naive", horizon=None, until=2020)


def test_sites_parts_and_groups_add_up_in_every_table(quick_run):
    data = table()
    west = data[data["site"] != "Japan"].groupby(["date", "sector"], as_index=False)["value"].sum().assign(site="West")
    hierarchy = {"West": ["France", "Spain"], "Group": ["West", "Japan"]}
    done = quick_run(
        pd.concat([data, west]), model="arima", horizon=31, totals="month", by_part=True, hierarchy=hierarchy
    )
    checks = [(done.forecast, ["time"], "forecast"), (done.parts, ["part", "time"], "forecast")]
    checks += [(done.totals, ["period"], "total"), (done.part_totals, ["part", "period"], "total")]
    for rows, keys, column in [*checks, (done.totals, ["period"], "previous")]:
        wide = rows.pivot(index=keys, columns="site", values=column)
        for whole, names in hierarchy.items():
            np.testing.assert_allclose(wide[names].sum(axis=1), wide[whole])
    totals = done.totals.set_index("site")
    np.testing.assert_allclose(done.part_totals.groupby("site")["total"].sum()[totals.index], totals["total"])
    width = totals["q90"] - totals["q10"]
    assert 0.6 * width[["West", "Japan"]].max() < width["Group"] < width[["West", "Japan"]].sum()


def test_handed_over_runs_add_up_to_a_group_whose_errors_offset_each_other(quick_run, tmp_path):
    runs = [quick_run(single(noisy(600, seed), name), model="arima") for seed, name in enumerate("AB")]
    own = np.array([run.forecast["q90"] - run.forecast["forecast"] for run in runs])
    files = [run.folder / "forecast.csv" for run in runs]
    for given_, width in ((runs, np.hypot(*own)), (files, own.sum(axis=0))):
        added = fedcarbon.reconcile(given_, {"Group": ["A", "B"]}, output=tmp_path / str(width[0]))
        group = added.forecast.query("site == 'Group'")
        np.testing.assert_allclose(group["forecast"], sum(run.forecast["forecast"] for run in runs))
        np.testing.assert_allclose(group["q90"] - group["forecast"], width, rtol=0.1)


def test_members_correlations_match_numpys_given_many_errors():
    misses = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 1], [1, 4]], 5000).T
    np.testing.assert_allclose(correlations(misses, 1), np.corrcoef(misses), atol=0.01)
