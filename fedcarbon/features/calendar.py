"""What is known in advance of each step: weekday, time of day, season and holidays."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, cached_property, lru_cache
from typing import Any

import holidays
import numpy as np
import pandas as pd
from dateutil.easter import easter

from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.state import Array

_REFERENCE_YEARS = range(2019, 2027)  # fixed, so that sites with different spans give a holiday the same column
_RECENT_MONDAY = date(2026, 1, 5)
_YEAR_END = (*range(1222, 1232), 101, 102, 103)
_EASTER_FEASTS = (-48, -47, -3, -2, -1, 0, 1, 39, 40, 50, 60)  # from Carnival to Corpus Christi
_MOST_REGIONS = 20  # that are looked up
_MARGIN = 3
HARMONICS = 12  # of the year
WEEKDAYS = 7  # the first columns of daily data; the other basics mark days that are out of the ordinary
_HOLIDAY_COLUMNS = [7, 8, 9, 12, 13, 16]  # among the basics


@dataclass(frozen=True)
class CalendarFeatures:
    """Arrays over the steps of a calendar."""

    common: Array  # (steps, columns): effects that recur often
    rare: Array  # (steps, columns): days that come once a year
    basics: Array  # (steps, columns): a few columns that mean the same in every country
    day_off: Array
    year_angle: Array
    month: Array  # since year 0
    month_start: Array  # marks the first day of a month in daily data

    @property
    def on_holiday(self) -> Array:
        """Marks holidays, bridge days and the turn of the year. For daily and finer data."""
        return self.basics[:, _HOLIDAY_COLUMNS].sum(axis=1) > 0

    @cached_property
    def year_harmonics(self) -> Array:
        return harmonics(self.year_angle, HARMONICS)


def calendar_features(series: SiteSeries, extra: int, names: tuple[str, ...]) -> CalendarFeatures:
    """For the series' steps and `extra` more, with a column for each of the holidays in `names`."""
    index = series.values.index
    make = _FEW_KEPT if series.frequency.seconds <= DAY else _MANY_KEPT
    return make(index[0], str(index.tz), len(index) + extra, index.freq, series.frequency, series.country, names)


def holiday_names(series: SiteSeries) -> tuple[str, ...]:
    """The site's holidays that came in most of the reference years; none where a step is longer than a day."""
    return _names(series.country) if series.frequency.seconds <= DAY else ()


@cache
def _names(country: str | None) -> tuple[str, ...]:
    named = [(name, day.year) for day, text in _holidays(country, _REFERENCE_YEARS).items() for name in _split(text)]
    years = pd.Series([name for name, _ in set(named)]).value_counts()
    return tuple(sorted(years.index[years > len(_REFERENCE_YEARS) / 2]))


def harmonics(angle: Array, count: int) -> Array:
    multiples = angle[:, None] * np.arange(1, count + 1)
    return np.hstack([np.cos(multiples), np.sin(multiples)])


def _calendar_features(
    start: pd.Timestamp,
    zone: str,  # only part of the key: one instant is equal to itself in any zone
    steps: int,
    step: pd.DateOffset,
    frequency: Frequency,
    country: str | None,
    names: tuple[str, ...],
) -> CalendarFeatures:
    clock = pd.date_range(start, periods=steps, freq=step).tz_localize(None)
    month = (clock.year * 12 + clock.month - 1).to_numpy(np.int64)
    angle = 2 * np.pi * (clock.day_of_year.to_numpy() - 1) / 365.25
    nothing, never = np.zeros((steps, 0)), np.zeros(steps, bool)
    if frequency.unit == "month":
        phases = np.eye(frequency.season)[month // frequency.count % frequency.season]
        seasonal = frequency.season > 1
        basics = harmonics(2 * np.pi * month / 12, int(seasonal))
        return CalendarFeatures(phases if seasonal else nothing, nothing, basics, never, angle, month, never)
    if frequency.seconds > DAY:
        return CalendarFeatures(nothing, harmonics(angle, 4), harmonics(angle, 1), never, angle, month, never)

    days = pd.date_range(clock[0].normalize(), clock.max().normalize())
    common, rare, basics, day_off = (table[(clock - days[0]).days] for table in _days(days, country, names))
    if frequency.seconds == DAY:
        return CalendarFeatures(common, rare, basics, day_off, angle, month, np.asarray(clock.day == 1))
    hours = 2 * np.pi * (clock - clock.normalize()).total_seconds().to_numpy() / DAY
    cycle = harmonics(hours, min(frequency.season // 2, 10))
    slow = harmonics(hours, min(frequency.season // 2, 4))
    varying = [slow * factor[:, None] for factor in (day_off, np.cos(angle), np.sin(angle))]
    basics = np.hstack([basics, harmonics(hours, 2)])
    return CalendarFeatures(np.hstack([common, cycle, *varying]), rare, basics, day_off, angle, month, never)


# A daily calendar takes megabytes, and a coarser one next to nothing.
_FEW_KEPT, _MANY_KEPT = (lru_cache(size)(_calendar_features) for size in (32, 1024))


def _days(wanted: pd.DatetimeIndex, country: str | None, names: tuple[str, ...]) -> tuple[Array, ...]:
    margin = pd.Timedelta(days=_MARGIN)
    days = pd.date_range(wanted[0] - margin, wanted[-1] + margin)
    years = range(days[0].year - 1, days[-1].year + 2)
    calendar = _holidays(country, years)
    holiday = days.isin(pd.DatetimeIndex(list(calendar)))
    weekend = np.array([calendar.is_weekend(day) for day in days.date])
    weekday, weekend_ends = _weekday_roles(days, weekend, calendar), weekend & ~np.roll(weekend, -1)
    off = holiday | weekend
    month_day = (days.month * 100 + days.day).to_numpy()
    near_holiday = np.any([np.roll(holiday, shift) for shift in (-2, -1, 1, 2)], axis=0)
    basics = [
        *(weekday == day for day in range(7)),
        holiday & ~weekend,
        holiday & weekend & ~weekend_ends,
        holiday & weekend_ends,
        np.roll(holiday, 1) & ~off,
        np.roll(holiday, -1) & ~off,
        np.roll(off, 1) & np.roll(off, -1) & ~off,  # a bridge day
        weekend & ~holiday & near_holiday,
        days.isin(pd.DatetimeIndex(list(calendar.weekend_workdays))),
        _observed_by_some(calendar, days) * ~off,
        ((month_day >= 1224) | (month_day <= 102)) & ~weekend,
    ]
    # Aggregates have no country, yet slow down for these feasts. Where a feast means nothing, its effect is near zero.
    lunar = _days_from(days, _lunar_new_years(years))
    feast = [np.exp(-0.5 * ((lunar - centre) / 5) ** 2) for centre in range(-14, 22, 7)]
    from_easter = _days_from(days, [easter(year) for year in years])
    named = {name: np.zeros(len(days), bool) for name in names}
    for day, text in calendar.items():
        for name in _split(text):
            if name in named and 0 <= (at := (day - days[0].date()).days) < len(days):
                named[name][at] = not weekend[at]
    rare = [
        *(month_day == day for day in (*_YEAR_END, 106, 501, 815, 1101)),
        *(from_easter == offset for offset in _EASTER_FEASTS),
        *named.values(),
    ]
    tables = (np.array(columns, float).T for columns in (basics + feast, rare, basics))
    return tuple(table[_MARGIN:-_MARGIN] for table in (*tables, off))


def _weekday_roles(days: pd.DatetimeIndex, weekend: Array, calendar: holidays.HolidayBase) -> Array:
    """Each day's weekday. Where a country has since moved its weekend, the weekday that now plays the same role."""
    weekday = days.day_of_week.to_numpy()
    present = np.array([calendar.is_weekend(_RECENT_MONDAY + timedelta(days=number)) for number in range(7)])
    week = np.ones(7)
    misfits = [np.convolve(present[(weekday + shift) % 7] != weekend, week, "same") for shift in range(7)]
    return (weekday + np.argmin(misfits, axis=0)) % 7


def _observed_by_some(calendar: holidays.HolidayBase, days: pd.DatetimeIndex) -> Array:
    """The share of a country's regions that have a day off, or a half where banks, schools or the like do."""
    if not (country := getattr(calendar, "country", None)):
        return np.zeros(len(days))

    def marked(**which: Any) -> Array:
        observed = _growing(country, **which)
        for year in range(days[0].year, days[-1].year + 1):
            observed.get(date(year, 1, 1))
        return days.isin(pd.DatetimeIndex(list(observed)))

    regions = calendar.subdivisions[:: 1 + len(calendar.subdivisions) // _MOST_REGIONS]
    share = sum(marked(subdiv=region) for region in regions) / max(len(regions), 1)
    return np.maximum(share, marked(categories=calendar.supported_categories) / 2)


@cache
def _growing(country: str, **which: Any) -> holidays.HolidayBase:
    """A calendar that adds each year when it is first asked about it."""
    return holidays.country_holidays(country, **which)


def _holidays(country: str | None, years: range) -> holidays.HolidayBase:
    if country is None:
        return holidays.HolidayBase()
    return holidays.country_holidays(country, years=years, language="en_US")


def _split(text: str) -> list[str]:
    """Several holidays may share a day, and a lunar one may be marked as estimated."""
    return text.replace(" (estimated)", "").split("; ")


@cache
def _lunar_new_years(years: range) -> list[date]:
    """Singapore's calendar has it for every year from 1901 to 2100."""
    feast = _holidays("SG", years).get_named("Chinese New Year")
    return [min(day for day in feast if day.year == year) for year in {day.year for day in feast}] or [date.min]


def _days_from(days: pd.DatetimeIndex, events: list[date]) -> Array:
    """Signed days from the nearest event."""
    numbers, marks = days.to_numpy("datetime64[D]").astype(int), np.sort(np.array(events, "datetime64[D]").astype(int))
    return numbers - marks[np.searchsorted((marks[1:] + marks[:-1]) / 2, numbers)]
