"""Times as statistical offices, utilities and electricity markets write them."""

import numpy as np
import pandas as pd
import pytest

from fedcarbon.datasets.stored import StoredSeries

MONTHS = pd.date_range("2018-04-01", periods=36, freq="MS")  # three years from April to March
NAMES = list(MONTHS[:12].strftime("%b"))
GERMAN = ["Januar", "Februar", "März", "April", "Mai", "Juni", "Juli", "August", "Sep", "Oktober", "Nov", "Dezember"]
SPANS = ["2018-19", "2019-20", "2020-21"]


def rows(header, *columns):
    """A table whose last column counts the rows."""
    lines = [",".join(map(str, (*cells, at))) for at, cells in enumerate(zip(*columns, strict=True))]
    return "\n".join([f"{header},value", *lines]) + "\n"


def wide(years, names=NAMES, heading="Year"):
    return pd.DataFrame(np.arange(3 * len(names)).reshape(3, -1), pd.Index(years, name=heading), names)


def assert_counts(panel, times):
    """The one series has these times, and its values count them."""
    values = panel.sites[0].values
    assert list(values.index) == list(times)
    assert values.tolist() == list(range(len(times)))


FISCAL = {
    "months across": (wide(SPANS).to_csv(), {}),
    "newest first, with a total": (wide(SPANS).assign(Total=9)[::-1].to_csv(), {}),
    "in full": (wide(["2018/2019", "2019/2020", "2020/2021"], MONTHS[:12].strftime("%B"), "Period").to_csv(), {}),
    "with FY": (wide(["FY 2018\u201319", "FY 2019\u201320", "FY 2020\u201321"], heading="Financial year").to_csv(), {}),
    "with remarks": (wide(["2018-19", "2019-20*", "2020-21 (P)"]).to_csv(), {}),
    "in short": (wide(["18/19", "19/20", "20/21"]).to_csv(), {}),
    "numbered months": (wide(SPANS, MONTHS[:12].month).to_csv(), {}),
    "in German": (wide(SPANS, [*GERMAN[3:], *GERMAN[:3]], "Jahr").to_csv(), {}),
    "each year written once": (
        rows("year,month", [y if at == 0 else "" for y in SPANS for at in range(12)], NAMES * 3),
        {},
    ),
    "years across": (wide(SPANS).T.rename_axis("Month").to_csv(), {}),
    "long": (rows("year,month", np.repeat(SPANS, 12), NAMES * 3), {}),
    "long with numbers": (rows("FY,month", np.repeat(SPANS, 12), MONTHS.month), {}),
    "named for its end": (wide(["FY19", "FY20", "FY21"]).to_csv(), {"year_named": "end"}),
    "named for its start": (wide([2018, 2019, 2020]).to_csv(), {"year_named": "start"}),
    "sorted by name": (wide(SPANS).sort_index(axis=1).to_csv(), {"year_starts": 4}),
    "long and plain": (rows("year,month", np.repeat([2019, 2020, 2021], 12), NAMES * 3), {"year_named": "end"}),
}


@pytest.mark.parametrize("form", FISCAL)
def test_january_of_a_fiscal_year_is_in_its_second_calendar_year(form, read, refusal):
    text, settings = FISCAL[form]
    assert_counts(read(text, **settings), MONTHS)
    for key in settings:
        assert f"data.{key}" in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        wide(SPANS, ["Q1", "Q2", "Q3", "Q4"]).to_csv(),
        rows("year,quarter", np.repeat(SPANS, 4), [1, 2, 3, 4] * 3),
        rows("period", [f"{year} Q{quarter}" for year in SPANS for quarter in (1, 2, 3, 4)]),
        rows("period", [f"Q{quarter} FY{year}" for year in (19, 20, 21) for quarter in (1, 2, 3, 4)]),
    ],
)
def test_the_quarters_of_a_fiscal_year_need_its_first_month(text, read, refusal):
    assert "data.year_starts" in refusal(text)
    assert_counts(read(text, year_starts=4, year_named="end"), MONTHS[::3])


CALENDAR = pd.date_range("2019-01-01", periods=36, freq="MS")


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1), [3, 7, 11, 1, 0, 6, 5, 2, 4, 10, 9, 8]])
def test_the_months_of_calendar_years_may_stand_in_any_order(order, read):
    table = wide([2019, 2020, 2021], list(CALENDAR[:12].strftime("%b"))).iloc[:, order]
    assert_counts(read(table.to_csv()), CALENDAR)
    assert_counts(read(table.T.rename_axis("month").to_csv()), CALENDAR)


@pytest.mark.parametrize(
    ("header", "month", "year"),
    [
        ("YYYYMM", "%Y%m", "%Y13"),
        ("period", "%Y-%m", "%Y-13"),
        ("time", "%YM%m", "%Y"),
        ("month", "%Y %B", "%Y Total"),
        ("date", "%Y-%m-%d", "Annual %Y"),
        ("year,month", "%Y,%m", "%Y,13"),
        ("year,period", "%Y,M%m", "%Y,M13"),
        ("year,month", "%Y,%b", "%Y,Annual"),
        ("TIME_PERIOD", "%Y-%m", "%Y-Q4"),
    ],
)
def test_a_row_that_sums_up_the_months_is_skipped_with_a_note(header, month, year, read):
    sums = "".join(f"{cell},999\n" for cell in CALENDAR[::12].strftime(year))
    panel = read(rows(header, CALENDAR.strftime(month)) + sums + f"{CALENDAR[0]:{month}},0\n")
    assert_counts(panel, CALENDAR)
    assert any("Skipped 3 rows for periods that sum up others" in note for note in panel.notes)


def test_columns_for_years_and_quarters_beside_the_months_are_skipped(read):
    table = pd.DataFrame([range(36)], pd.Index(["Peru"], name="country"), CALENDAR.strftime("%YM%m"))
    assert_counts(read(table.assign(**{"2019": 9, "2020": 9, "2019Q1": 9}).to_csv()), CALENDAR)


WEEKS = pd.date_range("2020-11-02", periods=30, freq="7D")
HOURS = pd.date_range("2022-04-12", periods=48, freq="h")
LATER = HOURS + pd.Timedelta(hours=1)


@pytest.mark.parametrize(
    ("header", "cells", "times"),
    [
        ("week", WEEKS[9:18].strftime("%G%V"), WEEKS[9:18]),
        ("period", WEEKS.strftime("%G%V"), WEEKS),
        ("year_week", WEEKS.strftime("%G-%V"), WEEKS),
        ("quarter", [f"{time.year}{time.quarter}" for time in CALENDAR[::3]], CALENDAR[::3]),
        ("quarter", [f"{time.quarter}Q{time:%y}" for time in CALENDAR[::3]], CALENDAR[::3]),
        ("period", [f"{time.year}-S{1 + time.month // 7}" for time in CALENDAR[::6]], CALENDAR[::6]),
        ("time", [f"{time.year + (time.month - 0.5) / 12:.4f}" for time in CALENDAR], CALENDAR),
        ("year", [f"{time.year + (time.month - 1) / 12:.3f}" for time in CALENDAR], CALENDAR),
        ("date", WEEKS.strftime("%Y%j"), WEEKS),
        ("billed", [f"{time:%Y-%m-%d} to {time + pd.offsets.MonthEnd():%Y-%m-%d}" for time in CALENDAR], CALENDAR),
        ("billed", [f"{time:%d/%m/%Y} - {time + pd.offsets.MonthEnd():%d/%m/%Y}" for time in CALENDAR], CALENDAR),
        ("when", HOURS.strftime("%Y-%m-%d %H:%M to ") + LATER.strftime("%Y-%m-%d %H:%M"), HOURS),
        ("when", HOURS.strftime("%d.%m.%Y %H:%M-") + LATER.strftime("%H:%M"), HOURS),
        ("date,slot", HOURS.strftime("%Y-%m-%d,%H:%M-") + LATER.strftime("%H:%M"), HOURS),
        ("date,slot", HOURS.strftime("%Y-%m-%d,%Hh%M"), HOURS),
        ("date,hour", HOURS.strftime("%Y-%m-%d,%H00"), HOURS),
        ("when", HOURS.strftime("%d%b%Y:%H:%M:%S"), HOURS),
        ("when", HOURS.strftime("%Y-%m-%d %I %p").str.replace("12 PM", "noon").str.replace("12 AM", "midnight"), HOURS),
        ("when", HOURS.strftime("%Y-%m-%d %H:%M IST"), HOURS),
        ("when", HOURS.strftime("%Y-%m-%d %H:%M:%S EST"), HOURS.tz_localize("Etc/GMT+5")),
        ("when", HOURS.strftime("%Y-%m-%d %H:%M GMT+1"), HOURS.tz_localize("Etc/GMT-1")),
        ("when", HOURS.strftime("%Y-%m-%dT%H:%M+02:00[Europe/Paris]"), HOURS.tz_localize("Europe/Paris")),
        ("when", HOURS.strftime("%Y-%m-%dT%H:%MZ/") + LATER.strftime("%Y-%m-%dT%H:%MZ"), HOURS.tz_localize("UTC")),
        ("when", HOURS.strftime('"%B %d, %Y at %I:%M\u202f%p ET"'), HOURS.tz_localize("America/New_York")),
        ("when", HOURS.strftime("%a %b %d %H:%M:%S PDT %Y"), HOURS.tz_localize("America/Los_Angeles")),
        ("MTU", HOURS.strftime("%d.%m.%Y %H:%M - %d.%m.%Y %H:59 (CET/CEST)"), HOURS.tz_localize("CET")),
        ("date,time", HOURS.strftime("%Y-%m-%d,") + LATER.strftime("%H:%M"), LATER),
        (
            "gas day,time",
            HOURS.strftime("%Y-%m-%d,") + (HOURS + 6 * HOURS.freq).strftime("%H:%M"),
            HOURS + 6 * HOURS.freq,
        ),
        ("last_updated,year", [f"2024-05-0{at + 1},{2019 + at}" for at in range(3)], CALENDAR[::12]),
    ],
)
def test_times_as_publishers_write_them_give_their_calendar(header, cells, times, read):
    assert_counts(read(rows(header, cells)), times)


@pytest.mark.parametrize(("pattern", "weekday"), [("%G%V", "MON"), ("%Y%W", "MON"), ("%Y/%U", "SUN")])
def test_a_format_may_name_the_week_without_its_day(pattern, weekday, read):
    weeks = pd.date_range("2021-02-01", periods=8, freq=f"W-{weekday}")
    assert_counts(read(rows("time", weeks.strftime(pattern)), time_format=pattern), weeks)


CHANGES = [("Europe/London", "2023-03-25"), ("Europe/London", "2023-10-28")]
CHANGES += [("America/Chicago", "2023-03-11"), ("America/Chicago", "2023-11-04")]


def three_days(zone, start, step="h"):
    return pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=3), freq=step, tz=zone, inclusive="left")


@pytest.mark.parametrize(("zone", "start"), CHANGES)
def test_the_names_of_summer_and_winter_time_settle_a_clock_change(zone, start, read):
    times = three_days(zone, start)
    cells = times.strftime("%Y/%m/%d %I %p %Z").str.replace(" AM", " a.m.").str.replace(" PM", " p.m.")
    panel = read(rows("time", cells))
    assert_counts(panel, times)
    assert str(panel.sites[0].values.index.tz) == zone


@pytest.mark.parametrize(("zone", "start"), CHANGES)
@pytest.mark.parametrize(("step", "name"), [("30min", "SettlementPeriod"), ("15min", "PTU"), ("h", "Hora")])
def test_numbered_periods_count_the_time_since_local_midnight(zone, start, step, name, read):
    times = three_days(zone, start, step)
    table = pd.DataFrame({"date": times.strftime("%Y-%m-%d"), "value": range(len(times))})
    table[name] = table.groupby("date").cumcount() + 1
    assert_counts(read(table.sample(frac=1, random_state=0), timezone=zone), times)
    assert_counts(read(table.pivot(index="date", columns=name, values="value").to_csv(), timezone=zone), times)


@pytest.mark.parametrize(("zone", "start"), CHANGES)
@pytest.mark.parametrize("form", ["{0:%Y-%m-%d},{1}", "{0:%Y-%m-%d},{1:02}:00"])
def test_hours_that_are_named_by_their_end_cross_a_clock_change(zone, start, form, read):
    times = three_days(zone, start)
    text = rows("date,Hour Ending", [form.format(time, time.hour + 1) for time in times])
    assert_counts(read(text, timezone=zone), times + pd.Timedelta(hours=1))


def test_a_column_for_each_half_hour_of_the_day_is_one_series(read):
    times = pd.date_range("2024-01-01", periods=96, freq="30min")
    table = pd.DataFrame(np.arange(96).reshape(2, 48), times[::48].strftime("%Y-%m-%d"), times[:48].strftime("%H:%M"))
    assert_counts(read(table.rename_axis("date").to_csv()), times)
    assert_counts(read(table.T.rename_axis("time").to_csv()), times)


def test_a_column_for_each_day_of_the_month_is_one_series(read):
    days = pd.date_range("2023-01-01", "2023-04-30")
    table = pd.Series(range(len(days)), [days.year.rename("year"), days.month.rename("month"), days.day]).unstack()
    assert_counts(read(table.to_csv()), days)


def test_periods_of_the_hour_divide_it(read):
    times = pd.date_range("2024-01-01", periods=192, freq="15min")
    assert_counts(read(rows("date,hour,interval", times.date, times.hour + 1, times.minute // 15 + 1)), times)


@pytest.mark.parametrize("blank", ["", "N/A", "0"])
def test_an_empty_row_for_the_hour_that_the_clocks_skip_is_dropped(blank, read):
    times = three_days("Europe/Madrid", "2023-03-25", "15min")
    text = rows("Time (CET/CEST)", times.strftime("%d.%m.%Y %H:%M"))
    text += "".join(f"26.03.2023 02:{minute:02},{blank}\n" for minute in range(0, 60, 15))
    assert_counts(read(text), times)
    assert_counts(read(text, timezone="Europe/Madrid"), times)


@pytest.mark.parametrize(
    "step", [pd.offsets.SemiMonthBegin(day_of_month=16), pd.offsets.SemiMonthBegin(), pd.offsets.SemiMonthEnd()]
)
@pytest.mark.parametrize("first", [0, 1])
def test_twice_monthly_data_keeps_its_dates_through_a_gap_and_once_saved(step, first, read):
    times = pd.date_range("2023-01-01", periods=30, freq=step)[first:]
    site = read(rows("date", times[:-3].delete([4, 5, 6]).date)).sites[0]
    assert (str(site.frequency), site.frequency.season) == ("twice-monthly", 24)
    assert np.flatnonzero(site.values.isna()).tolist() == [4, 5, 6]
    assert StoredSeries.of(site).series().times(3).equals(times)


def test_other_days_of_the_half_month_are_twice_monthly_but_fortnights_are_not(read):
    for days in ((5, 20), (10, 25)):
        site = read(rows("date", [month.replace(day=day).date() for month in CALENDAR for day in days])).sites[0]
        assert (str(site.frequency), len(site.values)) == ("twice-monthly", 72)
    for count in (8, 60):
        times = pd.date_range("2023-01-05", periods=count, freq="14D")
        assert_counts(read(rows("date", times.date)), times)


def test_ten_day_periods_are_never_taken_for_days(refusal):
    assert "days 1, 11, 21" in refusal(
        rows("date", [one.replace(day=d).date() for one in CALENDAR for d in (1, 11, 21)])
    )


def test_a_weekly_report_that_is_sometimes_a_day_late_is_weekly(read):
    late = pd.to_timedelta((np.arange(30) % 6 == 0).astype(int), unit="D")
    assert_counts(read(rows("date", (WEEKS + late).date)), WEEKS)
