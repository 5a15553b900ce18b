"""The regular calendar behind a site's times, which may have gaps and a few strays."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import DAY, YEAR, Frequency
from fedcarbon.common.wording import counted, listed, moment
from fedcarbon.datasets.layouts.dates import SECONDS
from fedcarbon.datasets.limits import MAX_STEPS, MAX_YEARS

_STRAY_SHARE = 0.05  # of a site's times, the most that may be dropped for lying between its steps


class UnusableSite(UserError):
    """A fault of one site, worded to follow its name. The other sites go on without it."""


@dataclass(frozen=True)
class Calendar:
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
    if usual >= 28 * DAY - 3600 and not in_weeks and np.diff(months := _count(times, "month")).mean() >= 0.99:
        return Frequency("month", _step(months))
    return Frequency("day", _step(days))


def fit_calendar(times: np.ndarray, frequency: Frequency, zone: str | None) -> Calendar:
    """Places sorted, distinct seconds on a calendar of this frequency."""
    notes = []
    counts = _count(times, frequency.unit)
    phase = counts % frequency.count
    keep = phase == _commonest(phase)
    if (~keep).sum() > max(1, _STRAY_SHARE * len(times)):
        raise UnusableSite(f"has times that are not {frequency}, such as {_shown(times[~keep], zone)}; resample it")
    if not keep.all():
        notes.append(f"skipped {counted((~keep).sum(), 'time')} between its steps: {_shown(times[~keep], zone)}")
    if (far := _far_off(times, frequency) & keep).any():
        notes.append(f"skipped {_shown(times[far], zone)}, years away from its other times; is the year mistyped?")
        keep &= ~far

    kept = times[keep]
    positions = np.where(keep, (counts - counts[keep][0]) // frequency.count, -1)
    length = int(positions.max()) + 1
    if excess := _excess(kept, frequency, length):
        raise UnusableSite(f"spans {_shown(kept[:1], zone)} to {_shown(kept[-1:], zone)} ({frequency}), {excess}")

    if frequency.unit == "month":
        index = _monthly_index(kept, frequency.count, length, notes)
    else:
        start = kept[0] if frequency.unit == "second" else kept[0] // DAY * DAY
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
    """Whole units since 1970."""
    if unit == "month":
        return times.astype(SECONDS).astype("datetime64[M]").astype(np.int64)
    return times // DAY if unit == "day" else times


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


def _monthly_index(times: np.ndarray, months: int, length: int, notes: list[str]) -> pd.DatetimeIndex:
    dates = pd.DatetimeIndex(times.astype(SECONDS))
    # Days that February lacks count as the month's end.
    days = np.where(dates.is_month_end | (dates.day > 28), 31, dates.day)
    day = _commonest(days)
    if (days != day).any() or (day == 31 and not dates.is_month_end.all()):
        notes.append(f"is dated on differing days of the month; all are put on {'the last' if day == 31 else day}")
    step = {1: pd.offsets.MonthBegin(months), 31: pd.offsets.MonthEnd(months)}.get(day, pd.DateOffset(months=months))
    first = dates[0].normalize().replace(day=min(day, dates[0].days_in_month))
    return pd.date_range(first, periods=length, freq=step, unit="us")


def _shown(times: np.ndarray, zone: str | None) -> str:
    index = pd.DatetimeIndex(times[:4].astype(SECONDS))
    local = index.tz_localize("UTC").tz_convert(zone) if zone else index
    return listed(map(moment, local), 3).replace("1 more", "more")
