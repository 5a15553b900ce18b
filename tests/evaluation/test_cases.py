"""The made-up cases of dirty and odd series in ../shared/cases, each against its right answer."""

from pathlib import Path

import pandas as pd
import pytest
from panels import SMALL_HYBRID

import fedcarbon

CASES = Path(__file__).resolve().parents[3] / "shared" / "cases"
pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason="the cases are not in ../shared/cases")


def case(number, name="input.csv"):
    return next(CASES.glob(f"{number:02}-*")) / name


@pytest.fixture
def run(tmp_path):
    def run(number, name="input.csv", **options):
        settings = {"model": SMALL_HYBRID, "rounds": 2, "workers": 1, "output": tmp_path / name}
        return fedcarbon.run(case(number, name), **settings | options)

    return run


def totals(done, period):
    return done.totals[done.totals["period"] == period].set_index("site")


def notes(done):
    return " ".join([*done.info["notes"], *done.info["data"]["notes"]])


def test_the_rest_of_an_intermittent_year_is_its_mean_times_the_days_left(run):
    year = totals(run(3, totals="year", horizon=200), "2024")
    assert year["forecast"].tolist() == pytest.approx([24_142, 10_042, 37_316], rel=0.15)
    assert year["total"].between(year["q10"], year["q90"]).all()


def test_weekends_that_a_series_never_has_are_neither_filled_nor_forecast(run):
    done = run(4, totals="month")
    june = totals(done, "2024-06").loc["Kiln A"]
    assert (june["observed"], june["total"], june["steps_filled"]) == pytest.approx((998, 1998, 0), rel=0.01)
    assert done.forecast["time"].dt.day_of_week.max() == done.backtest["time"].dt.day_of_week.max() == 4
    assert "Gaps" not in notes(done) and done.info["answer"]


def test_nights_are_not_forecast_and_twice_monthly_values_add_up_as_two(run):
    assert set(run(4, "day_shift.csv", model="arima").forecast["time"].dt.hour) == set(range(6, 18))
    assert run(4, "twice_a_month.csv", totals="month").totals["total"][0] == pytest.approx(200, rel=0.02)


def test_an_incomplete_last_month_is_named_and_is_no_collapse(run):
    done = run(6, totals="year")
    ahead = done.forecast.query("site == 'B'")["forecast"]
    assert [ahead.iloc[0], ahead.iloc[-1]] == pytest.approx([1740, 1740], rel=0.04)
    assert done.anomalies[["site", "verdict"]].to_numpy().tolist() == [[site, "doubtful"] for site in "ABC"]
    assert "2024-06-01" in notes(done) and totals(done, "2024")["change"].abs().max() < 0.02


def test_meter_readings_are_not_added_up(run):
    done = run(7, totals="month")
    # Use is 100 on a weekday and 60 at weekends, and this June has 20 and 10 of them.
    assert totals(done, "2024-06")["total"].tolist() == pytest.approx([2600] * 3, rel=0.05)
    assert "cumulative" in notes(done)


def test_weeks_are_split_between_months_and_years_by_their_days(run):
    found = run(8, totals=["month", "year"]).totals.query("site == 'A'").set_index("period")["total"]
    assert found[["2024-11", "2024-12", "2025-01", "2024"]].tolist() == pytest.approx(
        [3000, 3100, 3100, 36600], rel=0.007
    )


def test_a_slip_on_the_last_day_is_named_and_widens_the_band_without_moving_the_forecast(run):
    done = run(10)
    ahead = done.forecast.query("site == 'A'")
    assert ahead["forecast"].between(96, 104).all() and (ahead["q10"] < 100).all() and (ahead["q90"] > 150).all()
    assert set(done.anomalies["site"]) == {"A", "C"} and "A: the latest data is suspect" in notes(done)


def test_reconciling_keeps_quantiles_above_zero_and_keeps_their_coverage(run, tmp_path):
    files = [case(11, f"{name}.csv") for name in ("all", "north", "south")]
    added = fedcarbon.reconcile(files, {"All": ["North", "South"]}, output=tmp_path / "added").forecast
    assert added["q10"].min() == 0 and added["forecast"].between(added["q10"], added["q90"]).all()
    done = run(11, hierarchy={"All": ["Base", "Peaker", "Closed"]})
    assert (done.backtest.query("site == 'Peaker'")["q10"] > 0).mean() < 0.02
    assert done.info["scores"]["Peaker"]["coverage"] == pytest.approx(0.88, abs=0.06)


def test_a_leap_february_has_29_days(run):
    ahead = run(12).forecast.set_index(["site", "time"])["forecast"]
    assert ahead["A", pd.Timestamp("2024-02-01")] == pytest.approx(2900, rel=0.006)


def test_percentages_are_averaged_and_stop_at_100(run):
    done = run(13, totals="month", quantiles=[0.01, 0.1, 0.9, 0.99])
    june = totals(done, "2024-06").loc["Grid 1"]
    assert (june["total"], june["statistic"]) == (pytest.approx(99, abs=1.5), "mean")
    assert max(table["q99"].max() for table in (done.forecast, done.backtest, done.totals)) == 100
