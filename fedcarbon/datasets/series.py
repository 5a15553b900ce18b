"""What every reader produces: one regular series for each site."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

import numpy as np
import pandas as pd

from fedcarbon.common.frequency import Frequency


@dataclass(frozen=True)
class Rules:
    """What a site's values stand for, and which of them to believe. They come from the site's own `data.*` settings.

    Attributes:
        quantity: An `amount` adds up over time. A `rate`, such as a percentage or an intensity, is averaged.
            A `reading` is a running total, whose rise in each step is an amount.
        bounds: The least and the greatest possible value, where the user has given them.
        year_starts: The first month of the site's year, for totals by year and by quarter.
        screen: Whether to look for suspect values.
        trust: Times or periods, such as `2020-04`, whose values are taken as they are.
        distrust: Times or periods whose values are left out.
    """

    quantity: Literal["amount", "rate", "reading"] = "amount"
    bounds: tuple[float | None, float | None] = (None, None)
    year_starts: int = 1
    screen: bool = True
    trust: tuple[str, ...] = ()
    distrust: tuple[str, ...] = ()


@dataclass(frozen=True)
class SiteSeries:
    """One site's observations on a regular calendar.

    The index of `values` runs from the first observation to the last, has its `freq` set, and keeps the site's own
    dates (month ends stay month ends). It carries a zone only where sub-daily data has one. Gaps are NaN.
    `parts` and `past` share that index; `future` starts with it and may run on past the last observation.
    Columns are float64 and sorted by name; a frame that does not apply has no columns.
    """

    name: str
    frequency: Frequency
    values: pd.Series
    parts: pd.DataFrame  # sectors, which sum to `values` wherever that is observed
    past: pd.DataFrame  # covariates known only up to the origin
    future: pd.DataFrame  # covariates known ahead
    country: str | None = None  # ISO 3166 code of the holiday calendar
    unit: str | None = None
    measure: str | None = None  # what the data calls the quantity: the heading of its column
    rules: Rules = Rules()
    readings: "SiteSeries | None" = None  # the running readings as they were read, where `values` holds their rises

    def times(self, extra: int = 0) -> pd.DatetimeIndex:
        """The calendar, continued for `extra` steps past the last observation."""
        index = self.values.index
        return pd.date_range(index[0], periods=len(index) + extra, freq=index.freq)

    def part(self, name: str) -> np.ndarray:
        """A part's values (steps,): NaN where the total is, and zero where only the part is missing."""
        part = np.nan_to_num(self.parts[name].to_numpy()) if name in self.parts else 0.0
        return np.where(np.isnan(self.values.to_numpy()), np.nan, part)

    def position(self, time: datetime) -> int:
        """How many steps come before `time` on the site's own clock."""
        later = self.values.index.tz_localize(None) >= time
        return int(later.argmax()) if later.any() else len(later)

    def before(self, time: datetime | None) -> "SiteSeries":
        return self if time is None else self.head(self.position(time))

    def head(self, steps: int) -> "SiteSeries":
        """The first `steps` steps, with no trace of the later ones."""
        frames = {name: getattr(self, name).iloc[:steps] for name in ("values", "parts", "past", "future")}
        return replace(self, readings=None, **frames)


@dataclass(frozen=True)
class Panel:
    """All the sites that were read, in name order and at one frequency."""

    sites: tuple[SiteSeries, ...]
    source: str  # where the data came from, in words fit for a report
    synthetic: bool = False
    citation: str | None = None
    notes: tuple[str, ...] = field(default=())  # everything that was skipped or assumed, one line each
