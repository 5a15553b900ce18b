"""How far apart a series' steps are, and the defaults that follow from it."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

DAY = 86_400
YEAR = 365.25 * DAY
_SECONDS = {"second": 1, "day": DAY, "half_month": YEAR / 24, "month": YEAR / 12}
_NAMES = {
    ("second", 3600): "hourly",
    ("day", 1): "daily",
    ("day", 7): "weekly",
    ("half_month", 1): "twice-monthly",
    ("month", 1): "monthly",
    ("month", 3): "quarterly",
    ("month", 12): "annual",
}


@dataclass(frozen=True)
class Frequency:
    """A step of `count` units. Where in its period a step is dated (month start or end) is each site's own affair."""

    unit: Literal["second", "day", "half_month", "month"]
    count: int = 1

    def __str__(self) -> str:
        if name := _NAMES.get((self.unit, self.count)):
            return name
        if self.unit == "second" and self.count % 60 == 0:
            return f"every {self.count // 60} minutes"
        return f"every {self.count} {self.unit}s"

    @property
    def seconds(self) -> float:
        """The mean length of a step."""
        return self.count * _SECONDS[self.unit]

    @property
    def per_year(self) -> float:
        return YEAR / self.seconds

    @property
    def season(self) -> int:
        """Steps in the shortest cycle: a day below daily data, a week for daily data, a year above."""
        cycle = DAY if self.seconds < DAY else 7 * DAY if self.seconds == DAY else YEAR
        return max(1, round(cycle / self.seconds))

    @property
    def horizon(self) -> int:
        """The default number of leads."""
        if self.seconds < DAY:
            return min(self.season, 96)
        if self.unit == "day":
            return 28 if self.count == 1 else 13
        return self.season if self.season > 1 else 5

    def steps(self, start: datetime, stop: datetime) -> int:
        """How many begin from `start`, itself the start of one, up to but not including `stop`."""
        if self.unit == "half_month":
            return _half_months(stop - timedelta(seconds=1)) - _half_months(start) + 1
        if self.unit != "month":
            return math.ceil((stop - start).total_seconds() / self.seconds)
        last = stop - timedelta(seconds=1)
        return (12 * (last.year - start.year) + last.month - start.month) // self.count + 1

    def floor(self, time: datetime) -> datetime:
        """The start of the period that holds `time`, so that one cutoff suits sites dated on period starts and ends."""
        midnight = time.replace(hour=0, minute=0, second=0, microsecond=0)
        if self.unit == "month":
            return midnight.replace(month=time.month - (time.month - 1) % self.count, day=1)
        if self.unit == "half_month":
            return midnight.replace(day=16 if time.day > 15 else 1)
        if self.unit == "day":
            return midnight
        return time - (time - midnight) % timedelta(seconds=self.count)


def _half_months(time: datetime) -> int:
    return 24 * time.year + 2 * time.month + (time.day > 15)


DAILY = Frequency("day")
TWICE_MONTHLY = Frequency("half_month")
