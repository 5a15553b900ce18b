"""Months, quarters and years, calendar or fiscal, and the share of each of a series' steps that falls in them."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from fedcarbon.common.frequency import DAY
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Period
from fedcarbon.state import Array

MONTHS = {"month": 1, "quarter": 3, "year": 12}
_FRIDAY = 4


@dataclass(frozen=True)
class Span:
    """A stretch of local time, from `start` up to but not including `stop`."""

    label: str
    start: datetime
    stop: datetime


@dataclass(frozen=True)
class Steps:
    """When each step of a series starts and stops, in seconds on its local clock."""

    starts: Array
    stops: Array

    @classmethod
    def of(cls, series: SiteSeries, extra: int = 0) -> "Steps":
        """For the series' steps and `extra` more."""
        frequency, clock = series.frequency, series.times(extra).tz_localize(None).to_numpy()
        if frequency.unit == "month":
            shift = _first_month(series) % frequency.count
            months = (clock.astype("datetime64[M]").astype(int) - shift) // frequency.count * frequency.count + shift
            return cls(*(_seconds(ends.astype("datetime64[M]")) for ends in (months, months + frequency.count)))
        if frequency.unit == "half_month":
            # One that is dated on the 15th or the month's end is named after its last day.
            month = clock.astype("datetime64[M]")
            first, middle, last = _seconds(month), _seconds(month) + 15 * DAY, _seconds(month + 1)
            later = _seconds(clock) >= middle
            return cls(np.where(later, middle, first), np.where(later, last, middle))
        starts = _seconds(clock) - (frequency.seconds - DAY) * ends_its_week(series)
        return cls(starts, starts + frequency.seconds)

    def shares(self, span: Span) -> Array:
        """By step, the share of it that lies in the `span`."""
        start, stop = _seconds(np.array([span.start, span.stop], "datetime64[s]"))
        return (np.minimum(self.stops, stop) - np.maximum(self.starts, start)).clip(0) / (self.stops - self.starts)

    def span(self, first: int, last: int, label: str) -> Span:
        """From the start of one step to the end of another."""
        return Span(label, _time(self.starts[first]), _time(self.stops[last]))


def ends_its_week(series: SiteSeries) -> bool:
    """Weeks that are dated Friday to Sunday are taken to end on that day, and others to start on theirs."""
    frequency = series.frequency
    return frequency.unit == "day" and frequency.count % 7 == 0 and series.values.index[0].day_of_week >= _FRIDAY


def period_at(series: SiteSeries, kind: Period, time: datetime, later: int = 0) -> Span:
    """The month, quarter or year that holds `time`, or the one that comes `later` periods after it."""
    length, shift = MONTHS[kind], _first_month(series)
    month = ((12 * time.year + time.month - 1 - shift) // length + later) * length + shift
    start, stop = (datetime(edge // 12, edge % 12 + 1, 1) for edge in (month, month + length))
    year, within = divmod(month - shift, 12)
    name = f"FY{year}/{(year + 1) % 100:02}" if shift else str(year)
    labels = {"month": f"{start:%Y-%m}", "quarter": f"{name}{' ' * bool(shift)}Q{within // 3 + 1}", "year": name}
    return Span(labels[kind], start, stop)


def steps_in_a_year(series: SiteSeries) -> int:
    """The lag to the same time a year earlier: 52 weeks for weekly and finer data, so that weekdays meet their like."""
    frequency = series.frequency
    return max(round(364 * DAY / frequency.seconds if frequency.unit in ("second", "day") else frequency.per_year), 1)


def _first_month(series: SiteSeries) -> int:
    """Of the site's year, from 0 for January. Annual data has only its own years."""
    return series.rules.year_starts - 1 if series.frequency.per_year > 1 else 0


def _seconds(times: Array) -> Array:
    return times.astype("datetime64[s]").astype(float)


def _time(seconds: float) -> datetime:
    return pd.Timestamp(int(seconds), unit="s").to_pydatetime()
