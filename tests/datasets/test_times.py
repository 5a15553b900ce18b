"""Spellings of time, zones, and the calendar that follows from them."""

import numpy as np
import pandas as pd
import pytest

DAYS = pd.date_range("2024-01-30", periods=4)
MONTHS = pd.date_range("2023-11-01", periods=14, freq="MS")
HOURS = pd.date_range("2024-01-30 10:00", periods=30, freq="h")
WEEKS = pd.date_range("2020-12-14", periods=6, freq="7D")
QUARTERS = pd.date_range("2023-07-01", periods=4, freq="QS")


def table(cells, heading="date"):
    return f"{heading};value\n" + "".join(f"{cell};{number}\n" for number, cell in enumerate(cells))


def panel_of(**times):
    return pd.concat(pd.DataFrame({"site": name, "time": list(index), "value": 1.0}) for name, index in times.items())


@pytest.mark.parametrize(
    ("times", "pattern", "heading"),
    [
        *[(DAYS, p, "date") for p in ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d", "%Y年%m月%d日")],
        *[(DAYS, p, "when") for p in ("%d %b %Y", "%B %d, %Y", "%a, %d-%b-%y", "%Y-%m-%dT00:00:00+09:00")],
        *[(MONTHS, p, "month") for p in ("%Y-%m", "%YM%m", "%Y%m", "%b-%y", "%B %Y", "%m/%Y", "%d/%m/%Y", "%m/%d/%Y")],
        *[(HOURS, p, "time") for p in ("%Y-%m-%dT%H", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y%m%d%H")],
        (WEEKS, "%G-W%V", "week"),
        (WEEKS, "%G;%V", "year;week"),
        (MONTHS, "%b;%Y", "month;year"),
        (HOURS, "%Y;%m;%d;%H", "year;month;day;hour"),
        (HOURS, "%H:%M;%Y-%m-%d", "time;date"),
        (HOURS, "%Y-%m-%d;%H", "date;hour"),
        (HOURS, "%Y-%m-%d %H:59;%Y-%m-%d %H:00", "period end;period start"),
    ],
)
def test_times_in_any_spelling_give_their_calendar(times, pattern, heading, read):
    assert read(table(times.strftime(pattern), heading)).sites[0].values.index.equals(times)


@pytest.mark.parametrize(
    ("cells", "times"),
    [
        (["2023Q3", "2023-Q4", "Q1 2024", "2024 Q2"], QUARTERS),
        (["2009-10", "2010-11", "2011-12"], pd.date_range("2009", periods=3, freq="YS")),
        (range(45321, 45325), DAYS),
        (range(1706572800, 1706572800 + 4 * 86400, 86400), DAYS),
    ],
)
def test_quarters_and_counted_times_give_their_calendar(cells, times, read):
    assert read(table(cells)).sites[0].values.index.equals(times)


def test_dates_that_fit_both_orders_need_the_setting(read, refusal):
    text = table(["01/02/2024", "02/02/2024", "03/02/2024"])
    assert "data.dayfirst" in refusal(text)
    assert str(read(text, dayfirst=True).sites[0].frequency) == "daily"
    assert str(read(text, dayfirst=False).sites[0].frequency) == "monthly"


def test_a_date_that_does_not_exist_is_refused_by_row(refusal):
    assert "row 3, column 'date': '2023-02-30'" in refusal(table(["2023-02-28", "2023-02-30", "2023-03-01"]))


def test_an_unusual_spelling_reads_with_a_format(read):
    panel = read(table(DAYS.strftime("day %j of %Y")), time="date", time_format="day %j of %Y")
    assert panel.sites[0].values.index.equals(DAYS)


@pytest.mark.parametrize(
    ("step", "name"),
    [
        *[
            ("15min", "every 15 minutes"),
            ("h", "hourly"),
            ("D", "daily"),
            ("W-SUN", "weekly"),
            ("28D", "every 28 days"),
        ],
        *[("MS", "monthly"), ("ME", "monthly"), ("QE", "quarterly"), ("YS-JUL", "annual"), ("YE", "annual")],
    ],
)
def test_a_series_with_a_hole_keeps_its_frequency_and_dates_and_continues_them(step, name, read):
    times = pd.date_range("2001-01-01", periods=23, freq=step)
    site = read(panel_of(A=times[:20].delete([4, 5, 6]))).sites[0]
    assert str(site.frequency) == name
    assert site.times(3).equals(times)
    assert np.flatnonzero(site.values.isna()).tolist() == [4, 5, 6]


def test_sites_dated_on_month_starts_middles_and_ends_keep_their_own_dates(read):
    times = {"A": MONTHS, "B": MONTHS + pd.Timedelta(days=14), "C": MONTHS + pd.offsets.MonthEnd()}
    for site in read(panel_of(**{name: index[:-1] for name, index in times.items()})).sites:
        assert site.times(1).equals(times[site.name])


def test_a_site_of_another_frequency_is_skipped_and_a_short_one_is_not(read):
    panel = read(panel_of(A=DAYS, B=DAYS, C=MONTHS, D=HOURS, E=DAYS[:1]))
    assert [site.name for site in panel.sites] == ["A", "B", "E"]
    assert any(note.startswith("C: is monthly where the other sites are daily") for note in panel.notes)


@pytest.mark.parametrize("typo", ["2204-02-01", "0224-02-01", "2042-02-01"])
def test_a_mistyped_year_is_skipped_with_a_note(typo, read):
    panel = read(table([*DAYS.strftime("%Y-%m-%d"), typo]))
    assert panel.sites[0].values.index.equals(DAYS)
    assert any(typo in note for note in panel.notes)


def test_times_too_scattered_or_far_apart_for_a_calendar_are_refused(refusal):
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(0, 50, len(HOURS)), unit="s")
    assert "resample" in refusal(panel_of(A=HOURS + jitter))
    assert "limit of 150 years" in refusal(panel_of(A=DAYS.append(DAYS + pd.DateOffset(years=200))))


@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M%z"])
@pytest.mark.parametrize("order", [1, -1])
def test_local_time_across_a_clock_change_has_neither_gap_nor_clash(start, pattern, order, read):
    times = pd.date_range(start, periods=60, freq="h", tz="Europe/Berlin", unit="us")
    values = read(table(times.strftime(pattern)[::order]), timezone="Europe/Berlin").sites[0].values
    assert values.index.equals(times)
    assert values.tolist() == list(range(60))[::order]


def test_a_repeated_hour_without_a_zone_or_with_an_unknown_one_names_the_setting(refusal):
    text = table(pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin").strftime("%Y-%m-%d %H:%M"))
    assert "data.timezone" in refusal(text)
    assert "did you mean 'Europe/Berlin'" in refusal(text, timezone="Europe/Berln")


def test_a_zone_is_kept_for_hours_and_dropped_for_days(read):
    hours = HOURS.tz_localize("Asia/Tokyo")
    assert read(panel_of(A=hours)).sites[0].values.index.equals(hours.tz_convert("UTC"))
    in_utc = DAYS.tz_localize("Asia/Tokyo").tz_convert("UTC")
    assert read(panel_of(A=in_utc), timezone="Asia/Tokyo").sites[0].values.index.equals(DAYS)
