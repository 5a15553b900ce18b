"""A site's series as it is kept with a run, and how newer data joins it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.errors import UserError
from fedcarbon.frequency import Frequency
from fedcarbon.state import Array, Arrays, pack

LARGEST_REVISION = 3.0  # beyond this factor, the unit has changed


@dataclass(frozen=True)
class StoredSeries:
    name: str
    frequency: Frequency
    start: int  # seconds since 1970
    zone: str | None
    step: str | None  # pandas' name for it; months dated on a middle day have none
    values: Array
    parts: Arrays
    past: Arrays
    future: Arrays
    country: str | None
    unit: str | None

    @classmethod
    def of(cls, series: SiteSeries) -> "StoredSeries":
        index = series.values.index
        parts, past, future = (
            {name: column.to_numpy() for name, column in frame.items()}
            for frame in (series.parts, series.past, series.future)
        )
        zone, step = index.tz and str(index.tz), None if type(index.freq) is pd.DateOffset else index.freqstr
        start, values = int(index[0].timestamp()), series.values.to_numpy()
        return cls(
            series.name, series.frequency, start, zone, step, values, parts, past, future, series.country, series.unit
        )

    def series(self) -> SiteSeries:
        start, step = (
            pd.Timestamp(self.start, unit="s", tz=self.zone),
            self.step or pd.DateOffset(months=self.frequency.count),
        )

        def frame(columns: Arrays) -> pd.DataFrame:
            steps = max(map(len, [self.values, *columns.values()]))
            return pd.DataFrame(columns, pd.date_range(start, periods=steps, freq=step, unit="us"))

        frames = frame(self.parts), frame(self.past), frame(self.future)
        return SiteSeries(
            self.name, self.frequency, pd.Series(self.values, frames[0].index), *frames, self.country, self.unit
        )


def extend(old: SiteSeries, new: SiteSeries) -> SiteSeries:
    """The new data within its own span, revisions and all, and the old data outside it."""
    before, after = old.values.index, new.values.index
    if new.frequency != old.frequency:
        raise UserError(f"{new.name} was {old.frequency} and is now {new.frequency}; start a new run")
    if old.unit and new.unit and old.unit.casefold() != new.unit.casefold():
        raise UserError(f"{new.name} was in {old.unit} and is now in {new.unit}; if these are the same, set data.unit")
    if (before.tz is None) != (after.tz is None):
        raise UserError(f"{new.name} has a time zone in only one of the old and new data; set data.timezone as before")
    _check_size(old, new)
    start = min(before[0].tz_convert(after.tz) if after.tz else before[0], after[0])
    end = max(before[-1].tz_convert(after.tz) if after.tz else before[-1], after[-1])
    index = pd.date_range(start, end, freq=after.freq, unit="us")
    if not (before.isin(index).all() and after.isin(index).all()):
        raise UserError(f"{new.name} was dated like {before[-1]} and is now dated like {after[-1]}; date them alike")

    def joined(was: pd.DataFrame, now: pd.DataFrame, index: pd.DatetimeIndex) -> pd.DataFrame:
        outside = (was.index < after[0]) | (was.index > after[-1])
        return now.combine_first(was[outside]).reindex(index=index, columns=sorted({*was, *now})).astype(float)

    ahead = pd.date_range(start, periods=len(index) + max(len(new.future) - len(after), 0), freq=after.freq, unit="us")
    return replace(
        new,
        values=joined(old.values.to_frame(0), new.values.to_frame(0), index)[0],
        parts=joined(old.parts, new.parts, index),
        past=joined(old.past, new.past, index),
        future=joined(old.future, new.future, ahead),
        country=old.country,
        unit=new.unit or old.unit,
    )


def _check_size(old: SiteSeries, new: SiteSeries) -> None:
    """Data in another unit must not be spliced on. Without times in common, only a far larger jump proves it."""
    was, now = (values.abs() for values in old.values.dropna().align(new.values.dropna(), join="inner"))
    limit = LARGEST_REVISION
    if was.empty:
        was, now, limit = old.values.dropna().abs().tail(30), new.values.dropna().abs().head(30), 100
    if np.median(was) and np.median(now) and not 1 / limit < (ratio := np.median(now) / np.median(was)) < limit:
        raise UserError(
            f"{new.name} is now {ratio:.3g} times its earlier size; convert it to the old unit, or run anew"
        )


def fingerprint(sites: Sequence[SiteSeries]) -> str:
    digest = hashlib.sha256()
    for site in sites:
        text, arrays = pack(StoredSeries.of(site))
        digest.update(text.encode())
        for array in arrays.values():
            digest.update(array.data)
    return digest.hexdigest()
