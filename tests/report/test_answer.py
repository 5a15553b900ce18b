import weakref

import numpy as np
import pandas as pd
import pytest
from pages import info, result, series, write_page

from fedcarbon.common.frequency import DAILY, Frequency
from fedcarbon.evaluation import metrics
from fedcarbon.report import answer, benchmark_page, run_page
from fedcarbon.report.heading import heading, narrowing, span

MONTHLY, QUARTERLY, ANNUAL = (Frequency("month", count) for count in (1, 3, 12))


def said(*pairs):
    headings = [heading(result(site, point), site) for site, point in pairs]
    return " ".join(answer.direction(info([site for site, _ in pairs]), headings))


def test_a_seasonal_rise_is_not_taken_for_growth():
    days = pd.date_range(end="2024-04-10", periods=810)
    values = (100 + 50 * np.sin(2 * np.pi * np.arange(810) / 364)) * np.where(days.day_of_week > 4, 0.5, 1)
    words = said((series(values[:800]), 0.9 * values[800:]))
    assert words.startswith("For 1 to 10 April 2024, emissions at Plant are forecast to be 10.0% lower than a year")
    assert "likely range is -14.5% to -5.5%" in words


def test_a_year_of_leads_is_narrowed_though_only_52_weeks_are_compared():
    site = series([100] * 400)
    assert heading(result(site, [100] * 366), site, 0.5).changes[2] == pytest.approx(0.025)


def test_a_gap_a_year_earlier_is_left_out_on_both_sides():
    year = np.arange(10.0, 130, 10)
    site = series([*year[:-1], np.nan, *year[:-2], np.nan, year[-1]], frequency=MONTHLY, freq="MS", end="2023-12")
    found = heading(result(site, [*1.2 * year, *9 * year]), site)
    assert (found.period, found.changes[0]) == ("January to December 2024", pytest.approx(0.2))


def test_without_last_year_the_comparison_is_with_whole_weeks_and_says_so():
    week = [10, 10, 10, 10, 10, 4, 4]
    words = said((series([1] * 70 + week * 2), [*week, 10, 10]))
    assert "the same as in the period just before" in words and "may be seasonal" in words


def test_annual_data_compares_the_last_forecast_year_with_the_last_known_one():
    words = said((series([90, 95, 100], frequency=ANNUAL, freq="YS", end="2023"), [101, 104, 110]))
    assert words.startswith("For 2026, emissions at Plant are forecast to be 10.0% higher than in 2023.")


def test_sites_are_counted_and_never_summed_and_those_with_other_dates_are_left_out():
    levels = {"All": (100, 102), "North": (60, 72), "South": (40, 30)}
    pairs = [(series([was] * 400, name), [will] * 7) for name, (was, will) in levels.items()]
    words = said(*pairs, (series([999] * 400, "Closed", end="2020-01-01"), [1] * 7))
    assert "higher than a year earlier at 2 of 3 sites, and lower at 1." in words
    assert "At the largest of these, All, they are 2.0% higher" in words and "leaves out 1 site" in words
    assert "there is a fall at South; and a rise at North. Elsewhere" in words


def test_no_percentage_is_made_of_zero_and_a_sink_that_deepens_is_a_fall():
    assert "to be higher than a year earlier. " in (words := said((series([0] * 400), [1] * 7))) and "%" not in words
    assert "20.0% lower" in said((series([-10] * 400), [-12] * 7))


def test_the_range_of_a_mean_narrows_only_as_far_as_errors_offset_each_other():
    site, origins, random = series(np.zeros(5000)), np.arange(4900), np.random.default_rng(0)
    apart, together = random.normal(size=(4900, 4)), random.normal(size=(4900, 1)).repeat(4, axis=1)
    assert narrowing(result(site, apart, origins=origins)) == pytest.approx(4**-0.5, rel=0.03)
    assert narrowing(result(site, together, origins=origins)) == pytest.approx(1)
    assert narrowing(result(site, apart[:2], origins=origins[:2])) > 0.95


@pytest.mark.parametrize(
    ("times", "frequency", "words"),
    [
        (["2024-12-20", "2025-01-16"], DAILY, "20 December 2024 to 16 January 2025"),
        (["2024-03-01T00:00:00+01:00", "2024-03-01T23:00:00+01:00"], Frequency("second", 3600), "1 March 2024"),
        (["2024-06-30", "2025-03-31"], QUARTERLY, "Q2 2024 to Q1 2025"),
    ],
)
def test_periods_read_as_people_write_them(times, frequency, words):
    assert span(times, frequency) == words


def test_the_headline_warns_where_the_bands_failed_their_test():
    site = series([100, 200] * 20)
    headings, origins = [heading(result(site, [100, 200]), site)], np.arange(10, 39)
    for error, warned in (1.1, True), (1.01, False):
        scores = {"Plant": metrics.scores(result(site, error * site.values.to_numpy()[11:, None], origins=origins))}
        assert ("true ranges may be wider" in " ".join(answer.direction(info([site], scores), headings))) == warned


@pytest.mark.parametrize(
    ("steps", "words", "absent"),
    [(2, "only 2 days, so these figures are rough", "too narrow"), (20, "further ahead than could be tested", "rough")],
)
def test_a_short_test_is_not_said_to_cover_the_horizon(steps, words, absent):
    site = series([100, 200] * 20)
    scores = {"Plant": metrics.scores(result(site, np.full((29, 1), 150), origins=np.arange(10, 39)))}
    told = answer.certainty(info([site], scores, window={"steps": steps}))
    assert f"up to {steps} days ahead" in told and words in told and absent not in told


def test_the_certainty_quotes_the_backtest_and_owns_up_to_narrow_bands():
    site = series([100, 200] * 20)
    point = 1.1 * site.values.to_numpy()[11:, None]
    scores = {"Plant": metrics.scores(result(site, point, origins=np.arange(10, 39)))}
    words = answer.certainty(info([site], scores, horizon=1))
    assert (
        "missed by 10.0% on average, forecasting 1 day ahead." in words and "held 0%, so they are too narrow" in words
    )
    assert "no backtest" in answer.certainty(info([site]))


@pytest.mark.parametrize(
    ("mode", "gains", "words"),
    [
        ("federated", {"Old": -0.02, "New": 0.3}, "14.0% on average, and helped at 1 of 2 sites, most at New (30.0%)"),
        ("federated", {"A": 0.004, "B": 0.002}, "It made little difference."),
        ("federated", {"A": -0.05}, "No. Sharing raised the error of the model's regressions by 5.0%."),
        ("federated", {}, "This run did not measure it."),
        ("local", {}, "Each site trained alone"),
    ],
)
def test_federating_is_credited_only_with_what_was_measured(mode, gains, words):
    assert words in answer.federation(info([series([1])] * 2, mode=mode), gains)


def test_one_site_is_not_credited_with_federating():
    assert "nothing to federate" in answer.federation(info([series([1])]), {"Plant": 0.0})


def test_a_contender_that_leaks_is_named_and_never_the_winner():
    columns = {"name": ["peeks", "fair", "local"], "mape": [1, 2, 4], "ratio": [0.25, 0.5, 1], "p": [0, 0, np.nan]}
    board = pd.DataFrame(columns | {"p_1": np.nan, "p_best_set": [np.nan, 1, 0], "leaks": [True, False, False]})
    words = benchmark_page.verdict(board, "mape", "local")
    assert words.startswith("fair has the lowest") and words.count("peeks") == 1 and "see the future" in words


def test_a_server_s_page_has_the_scores_but_no_forecast(tmp_path):
    site = series([100, 200] * 20)
    scores = {"Plant": metrics.scores(result(site, np.full((5, 2), 150), origins=np.arange(10, 15)))}
    added = run_page.write(tmp_path / "report.html", info([site], scores, insights={}), [], [], [])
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
