"""The regular calendar behind a site's times, which may have gaps and a few strays."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import DAY, TWICE_MONTHLY, YEAR, Frequency
from fedcarbon.common.wording import counted, listed, moment
from fedcarbon.datasets.layouts.dates import SECONDS
from fedcarbon.datasets.limits import MAX_STEPS, MAX_YEARS

_STRAY_SHARE = 0.05  # of a site's times, the most that may be dropped for lying between its steps


class UnusableSite(UserError):
    """A fault of one site, worded to follow its name. The other sites go on without it."""


@dataclass(frozen=True)
class Calendar:
    """A site's regular steps, and where its times lie among them."""

    index: pd.DatetimeIndex
    positions: np.ndarray  # of each distinct time in the index; -1 for a stray
    notes: list[str]  # worded to follow the site's name


def infer_frequency(times: np.ndarray) -> Frequency | None:
    """The step between sorted, distinct seconds; None for a single time."""
    if len(times) < 2:
        return None
    steps = np.diff(times)
    usual = _commonest(steps)
    if usual < DAY - 3600:  # a day is 23 hours when the clocks go forward
        return Frequency("second", _step(times))
    days = _count(times, "day")
    in_weeks = len(times) > 4 and not (np.diff(days) % 7).any()
    months = _count(times, "month")
    if usual >= 28 * DAY - 3600 and not in_weeks and np.diff(months).mean() >= 0.99:
        return Frequency("month", _step(months))
    if _is_twice_monthly(times, days):
        return TWICE_MONTHLY
    # A weekly report may come a day late in the week of a holiday.
    usual_days = _commonest(np.diff(days))
    if usual_days in (7, 14) and len(times) > 8 and np.mean(np.abs(np.diff(days) - usual_days) <= 2) > 0.8:
        return Frequency("day", usual_days)
    return Frequency("day", _step(days))


def fit_calendar(times: np.ndarray, frequency: Frequency, zone: str | None) -> Calendar:
    """Places sorted, distinct seconds on a calendar of this frequency."""
    notes: list[str] = []
    _check_not_by_days_of_the_month(times, frequency)
    counts = _count(times, frequency.unit)
    if frequency.unit == "day" and frequency.count in (7, 14):
        counts = _on_usual_day(counts, frequency.count, notes)
    phase = counts % frequency.count
    keep = phase == _commonest(phase)
    if (~keep).sum() > max(1, _STRAY_SHARE * len(times)):
        raise UnusableSite(f"has times that are not {frequency}, such as {_shown(times[~keep], zone)}; resample it")
    if not keep.all():
        notes.append(f"skipped {counted((~keep).sum(), 'time')} between its steps: {_shown(times[~keep], zone)}")
    far = _far_off(times, frequency) & keep
    if far.any():
        notes.append(f"skipped {_shown(times[far], zone)}, years away from its other times; is the year mistyped?")
        keep &= ~far

    kept = times[keep]
    positions = np.where(keep, (counts - counts[keep][0]) // frequency.count, -1)
    length = int(positions.max()) + 1
    excess = _excess(kept, frequency, length)
    if excess:
        raise UnusableSite(f"spans {_shown(kept[:1], zone)} to {_shown(kept[-1:], zone)} ({frequency}), {excess}")

    if frequency.unit == "month":
        index = _monthly_index(kept, frequency.count, length, notes)
    elif frequency == TWICE_MONTHLY:
        index = _twice_monthly_index(kept, length, notes)
    else:
        start = kept[0] if frequency.unit == "second" else counts[keep][0] * DAY
        index = _even_index(int(start), frequency, length, zone)
    return Calendar(index, positions, notes)


def _excess(times: np.ndarray, frequency: Frequency, length: int) -> str | None:
    if frequency.per_year > 1 and times[-1] - times[0] > MAX_YEARS * YEAR:
        return f"over the limit of {MAX_YEARS} years; check the years"
    if length > MAX_STEPS:
        return f"over the limit of {MAX_STEPS:,} steps; check the times, or resample it"
    if length > max(1000, 50 * len(times)):
        return f"with only {len(times):,} times; check the years, or resample it"
    return None


def _count(times: np.ndarray, unit: str) -> np.ndarray:
    """The number of whole units from 1970 to each time."""
    if unit == "month":
        return times.astype(SECONDS).astype("datetime64[M]").astype(np.int64)
    if unit == "half_month":
        return _half_months(times)
    return times // DAY if unit == "day" else times


def _dates(times: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times.astype(SECONDS))


def _half_months(times: np.ndarray) -> np.ndarray:
    """Counts half months since 1970. The 15th is in the second half where the other days are near the 1st."""
    days = _dates(times).day.to_numpy()
    last_of_first_half = 9 if np.mean(days <= 4) > 0.3 else 15 if np.mean(days >= 26) < 0.3 else 18
    return 2 * _count(times, "month") + (days > last_of_first_half)


def _is_twice_monthly(times: np.ndarray, days: np.ndarray) -> bool:
    """Whether there are two times a month. Fortnights differ: they are all 14 days, and some months have three."""
    steps = np.diff(days)
    if len(times) < 4 or not 13 <= np.median(steps) <= 17 or np.mean(steps % 14 == 0) > 0.6:
        return False
    return bool((np.diff(_half_months(times)) > 0).all())


def _check_not_by_days_of_the_month(times: np.ndarray, frequency: Frequency) -> None:
    """Refuses ten-day periods and the like, which would be summed too high if taken for days with gaps."""
    if frequency.unit != "day" or len(times) < 9 or np.median(np.diff(times)) < 4 * DAY * frequency.count:
        return
    dates = _dates(times)
    days = np.unique(np.where(dates.is_month_end, 31, dates.day))
    if len(days) <= min(7, len(times) // 3):
        raise UnusableSite(f"has values only on days {listed(days, 7)} of the month; resample it to months")


def _on_usual_day(days: np.ndarray, step: int, notes: list[str]) -> np.ndarray:
    """Moves each day to the nearest step, unless another day is there too."""
    usual = _commonest(days % step)
    nearest = usual + np.rint((days - usual) / step).astype(np.int64) * step
    is_alone = np.r_[True, np.diff(nearest) > 0] & np.r_[np.diff(nearest) > 0, True]
    moved = is_alone & (nearest != days)
    if moved.any():
        notes.append(f"has {counted(int(moved.sum()), 'time')} off its usual weekday, each put on the nearest")
    return np.where(moved, nearest, days)


def _commonest(numbers: np.ndarray) -> int:
    if (numbers == numbers[0]).all():
        return int(numbers[0])
    distinct, counts = np.unique(numbers, return_counts=True)
    return int(distinct[counts.argmax()])


def _step(counts: np.ndarray) -> int:
    """The commonest step if nearly all times fall on it, else the largest on which all do."""
    steps = np.diff(counts)
    steps = steps[steps > 0]
    if not len(steps):
        return 1
    usual = _commonest(steps)
    phase = counts % usual
    return usual if (phase != _commonest(phase)).mean() <= _STRAY_SHARE else int(np.gcd.reduce(steps))


def _far_off(times: np.ndarray, frequency: Frequency) -> np.ndarray:
    """The few times at either end that lie further from the rest than the rest span, as a mistyped year does."""
    few = min(max(2, len(times) // 100), (len(times) - 1) // 3)
    span = times[len(times) - 1 - few] - times[few]
    # Old annual records do have gaps of decades.
    breaks = np.flatnonzero(np.diff(times) > max(span, (5 if frequency.per_year > 1 else 100) * YEAR)) + 1
    first = breaks[breaks <= few].max(initial=0)
    last = breaks[breaks >= len(times) - few].min(initial=len(times))
    at = np.arange(len(times))
    return (at < first) | (at >= last)


@lru_cache(maxsize=8)  # most sites of a panel share one calendar
def _even_index(start: int, frequency: Frequency, length: int, zone: str | None) -> pd.DatetimeIndex:
    first = pd.Timestamp(start, unit="s")
    if frequency.unit == "day":
        return pd.date_range(first, periods=length, freq=pd.offsets.Day(frequency.count), unit="us")
    first = first.tz_localize("UTC").tz_convert(zone) if zone else first
    return pd.date_range(first, periods=length, freq=pd.Timedelta(seconds=frequency.count), unit="us")


def _twice_monthly_index(times: np.ndarray, length: int, notes: list[str]) -> pd.DatetimeIndex:
    """An index on the 1st and a middle day, or on a middle day and the last, whichever keeps more of the dates."""
    dates, halves = _dates(times).normalize(), _half_months(times)
    month = dates[0].replace(day=1)
    steps = [
        pd.offsets.SemiMonthBegin(day_of_month=16),
        pd.offsets.SemiMonthBegin(day_of_month=15),
        pd.offsets.SemiMonthEnd(),
    ]
    indexes = [
        pd.date_range(month, periods=length + halves[0] % 2, freq=step, unit="us")[halves[0] % 2 :] for step in steps
    ]
    index = max(indexes, key=lambda one: dates.isin(one).sum())
    if not dates.isin(index).all():
        notes.append(
            f"is dated on other days of its half months; all are put on days like {listed(map(moment, index[:2]))}"
        )
    return index


def _monthly_index(times: np.ndarray, months: int, length: int, notes: list[str]) -> pd.DatetimeIndex:
    dates = _dates(times)
    # Days that February lacks count as the month's end.
    days = np.where(dates.is_month_end | (dates.day > 28), 31, dates.day)
    day = _commonest(days)
    if (days != day).any() or (day == 31 and not dates.is_month_end.all()):
        notes.append(f"is dated on differing days of the month; all are put on {'the last' if day == 31 else day}")
    step = {1: pd.offsets.MonthBegin(months), 31: pd.offsets.MonthEnd(months)}.get(day, pd.DateOffset(months=months))
    first = dates[0].normalize().replace(day=min(day, dates[0].days_in_month))
    return pd.date_range(first, periods=length, freq=step, unit="us")


def _shown(times: np.ndarray, zone: str | None) -> str:
    index = _dates(times[:4])
    local = index.tz_localize("UTC").tz_convert(zone) if zone else index
    return listed(map(moment, local), 3).replace("1 more", "more")
