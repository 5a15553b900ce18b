import weakref
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from pages import answers, info, result, series, write_page

from fedcarbon.answers.collection import Answers
from fedcarbon.answers.periods import dates
from fedcarbon.common.frequency import DAILY, Frequency
from fedcarbon.datasets.series import Rules
from fedcarbon.evaluation import metrics
from fedcarbon.report import benchmark_page, opening, run_page, trust

MONTHLY, QUARTERLY, ANNUAL = (Frequency("month", count) for count in (1, 3, 12))


def said(*pairs, **options):
    found, about = answers(*pairs, **options), info([site for site, _ in pairs])
    return " ".join([*opening.direction(about, found), *opening.questions(about, found).values()])


def test_a_seasonal_rise_is_not_taken_for_growth():
    days = pd.date_range(end="2024-04-10", periods=810)
    values = (100 + 50 * np.sin(2 * np.pi * np.arange(810) / 364)) * np.where(days.day_of_week > 4, 0.5, 1)
    words = said((series(values[:800]), 0.9 * values[800:]))
    assert words.startswith("The forecast total for 1 to 10 April 2024 at Plant is ")
    assert f"{0.9 * values[800:].sum():,.0f} kt, 10.0% lower than a year earlier." in words


def test_with_totals_it_opens_with_the_period_and_the_range_of_the_table():
    site = series([10] * 12 + [11] * 3, frequency=MONTHLY, freq="MS", end="2024-03")
    words = said((site, [11] * 12), totals=("month", "year"))
    total = next(one for one in answers((site, [11] * 12), totals=("year",)).forecasts["Plant"].totals)
    assert words.startswith("The forecast total for 2024 at Plant is 132 kt, 10.0% higher than in 2023.")
    assert f"80% range is {total.quantile(0.1):.4g} to {total.quantile(0.9):.4g}" in words
    assert "April 2024 at Plant is 22 kt, 100.0% higher than in the month before" in said(
        (site, [22]), totals=("month",)
    )


def test_a_rate_is_averaged_and_called_what_the_data_calls_it():
    site = replace(series([200] * 400, unit="g/kWh"), measure="carbon intensity", rules=Rules("rate"))
    assert "mean of carbon intensity for 1 to 7 April 2024 at Plant is 190 g/kWh, 5.0% lower" in said((site, [190] * 7))


def test_a_slip_a_year_earlier_is_named_and_moves_no_comparison():
    values = np.random.default_rng(0).normal(100, 0.01, 500)
    values[-362] *= 1000
    words = said((series(values), [110] * 7))
    assert "10.0% higher than a year earlier" in words and "Plant on 2023-04-05 is" in words


def test_without_last_year_the_comparison_is_with_whole_weeks_and_says_so():
    week = [10, 10, 10, 10, 10, 4, 4]
    words = said((series([6] * 70 + week * 2), [*week, 10, 10]))
    assert "the same as in the period just before" in words and "may be seasonal" in words


def test_annual_data_compares_the_last_forecast_year_with_the_last_known_one():
    site = series([90, 95, 100], frequency=ANNUAL, freq="YS", end="2023")
    for options in {}, {"until": "2026", "totals": ("year",)}:
        assert "The forecast for 2026 at Plant is 110 kt, 10.0% higher than in 2023." in said(
            (site, [101, 104, 110]), **options
        )


def test_sites_are_counted_and_never_summed_and_those_with_other_dates_are_left_out():
    levels = {"All": (100, 100.1), "North": (60, 72), "South": (40, 30)}
    pairs = [
        (series(np.r_[[was] * 100, was + np.random.default_rng(0).normal(0, 1, 300)], name), [will] * 7)
        for name, (was, will) in levels.items()
    ]
    words = said(*pairs, (series([999] * 400, "Closed", end="2020-01-01"), [1] * 7))
    assert "higher than a year earlier at 2 of 3 sites, and lower at 1." in words
    assert "At the largest, All, it is 700.7 kt, 0.1% higher" in words and "leaves out 1 site" in words
    assert "there is a fall at South; and a rise at North. Elsewhere" in words


def test_no_percentage_is_made_of_zero_and_a_sink_that_deepens_is_a_fall():
    assert "is 7 kt, higher than a year earlier. " in said((series([0] * 400), [1] * 7))
    assert "20.0% lower" in said((series([-10] * 400), [-12] * 7))


def test_a_target_gives_its_chance_and_what_the_rest_of_the_year_would_need():
    site = series([10] * 15, frequency=MONTHLY, freq="MS", end="2024-03")
    words = said((site, [10] * 9), totals=("year",), targets={"Plant": "-15%"})
    assert "of ending 2024 at or under 102 kt. From now on that allows an average of 8 each month, 20.0% less" in words
    assert "a chance of 50%" in said((site, [10] * 9), totals=("year",), targets={"*": 120})
    assert "under 1% of ending 2024 at or under 20 kt. It has passed" in said(
        (site, [10] * 9), totals=("year",), targets={"*": 20}
    )


@pytest.mark.parametrize(
    ("start", "stop", "frequency", "words"),
    [
        ("2024-12-20", "2025-01-17", DAILY, "20 December 2024 to 16 January 2025"),
        ("2024-03-01", "2024-03-02", Frequency("second", 3600), "1 March 2024"),
        ("2024-04-01", "2025-04-01", QUARTERLY, "Q2 2024 to Q1 2025"),
    ],
)
def test_periods_read_as_people_write_them(start, stop, frequency, words):
    assert dates(datetime.fromisoformat(start), datetime.fromisoformat(stop), frequency) == words


def page_of(tmp_path, site, point):
    origins = np.arange(len(site.values) - 1 - len(point), len(site.values) - 1)
    test = result(site, point, origins=origins)
    about = info([site], {site.name: metrics.scores(test)}, horizon=point.shape[1])
    return run_page.write(tmp_path / "report.html", about, [test], answers((site, point[-1])))


def test_the_yardstick_is_the_best_plain_guess_and_not_the_last_value(tmp_path):
    year = np.random.default_rng(0).uniform(80, 120, 364)
    added = page_of(tmp_path, series(np.r_[year, year[:60] / 0.98]), np.full((50, 1), 100))
    assert "The best plain guess, the same weekday last year, missed by 2.0%." in added["questions"]["How sure are we?"]


def test_the_headline_warns_where_the_bands_failed_their_test(tmp_path):
    site = series([100, 200] * 20)
    for error, warned in (1.1, True), (1.01, False):
        added = page_of(tmp_path, site, error * site.values.to_numpy()[11:, None])
        assert ("true ranges may be wider" in " ".join(added["answer"])) == warned


@pytest.mark.parametrize(
    ("steps", "words", "absent"),
    [(2, "only 2 days, so these figures are rough", "too narrow"), (20, "further ahead than could be tested", "rough")],
)
def test_a_short_test_is_not_said_to_cover_the_horizon(steps, words, absent):
    site = series([100, 200] * 20)
    scores = {"Plant": metrics.scores(result(site, np.full((29, 1), 150), origins=np.arange(10, 39)))}
    told = trust.certainty(info([site], scores, window={"steps": steps}))
    assert f"up to {steps} days ahead" in told and words in told and absent not in told


def test_the_certainty_quotes_the_backtest_and_owns_up_to_narrow_bands():
    site = series([100, 200] * 20)
    point = 1.1 * site.values.to_numpy()[11:, None]
    scores = {"Plant": metrics.scores(result(site, point, origins=np.arange(10, 39)))}
    words = trust.certainty(info([site], scores, horizon=1))
    assert (
        "missed by 10.0% on average, forecasting 1 day ahead." in words and "held 0%, so they are too narrow" in words
    )
    assert "no backtest" in trust.certainty(info([site]))


@pytest.mark.parametrize(
    ("mode", "gains", "words"),
    [
        ("federated", {"Old": -0.02, "New": 0.3}, "14.0% on average, and helped at 1 of 2 sites, most at New (30.0%)"),
        ("federated", {"A": 0.004, "B": 0.002}, "It made little difference."),
        ("federated", {"A": -0.05}, "No. What the other sites shared raised the error by 5.0%."),
        ("federated", {}, "This run did not measure it."),
        ("local", {}, "Each site trained alone"),
    ],
)
def test_federating_is_credited_only_with_what_was_measured(mode, gains, words):
    site = series([100, 200] * 20)
    scores = {"Plant": metrics.scores(result(site, np.full((5, 2), 150), origins=np.arange(10, 15)))}
    assert words in trust.federation(info([site] * 2, scores, mode=mode, sharing_gain=gains))


def test_one_site_is_not_credited_with_federating():
    assert "nothing to federate" in trust.federation(info([series([1])]))


def test_a_contender_that_leaks_is_named_and_never_the_winner():
    columns = {"name": ["peeks", "fair", "local"], "mape": [1, 2, 4], "ratio": [0.25, 0.5, 1], "p": [0, 0, np.nan]}
    board = pd.DataFrame(columns | {"p_1": np.nan, "p_best_set": [np.nan, 1, 0], "leaks": [True, False, False]})
    words = benchmark_page.verdict(board, "mape", "local")
    assert words.startswith("fair has the lowest") and words.count("peeks") == 1 and "see the future" in words


def test_a_server_s_page_has_the_scores_but_no_forecast(tmp_path):
    site = series([100, 200] * 20)
    scores = {"Plant": metrics.scores(result(site, np.full((5, 2), 150), origins=np.arange(10, 15)))}
    added = run_page.write(tmp_path / "report.html", info([site], scores, insights={}), [], Answers())
    page = (tmp_path / "report.html").read_text("utf-8")
    assert added["answer"] == [] and "The forecasts stay with the sites" in page and "missed by 37.5%" in page


def test_backtests_are_let_go_one_by_one(tmp_path):
    arrays, alive = [], []

    def watch(backtest):
        alive.append(sum(array() is not None for array in arrays))
        arrays.append(weakref.ref(backtest.band.quantiles))
        return backtest

    write_page(tmp_path / "report.html", [*"abcdef"], watch)
    assert len(alive) == 6 and max(alive) <= 1
