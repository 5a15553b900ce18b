"""A site's series as it is kept with a run."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.frequency import Frequency
from fedcarbon.state import Array, Arrays, pack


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


def fingerprint(sites: Sequence[SiteSeries]) -> str:
    digest = hashlib.sha256()
    for site in sites:
        text, arrays = pack(StoredSeries.of(site))
        digest.update(text.encode())
        for array in arrays.values():
            digest.update(array.data)
    return digest.hexdigest()
