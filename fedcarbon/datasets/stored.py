"""A site's series as it is kept with a run."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fedcarbon.common.frequency import Frequency
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.state import Array, Arrays, digest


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
        frames = series.parts, series.past, series.future
        parts, past, future = ({name: column.to_numpy() for name, column in frame.items()} for frame in frames)
        zone, step = index.tz and str(index.tz), None if type(index.freq) is pd.DateOffset else index.freqstr
        start, values = int(index[0].timestamp()), series.values.to_numpy()
        name, country, unit = series.name, series.country, series.unit
        return cls(name, series.frequency, start, zone, step, values, parts, past, future, country, unit)

    def series(self) -> SiteSeries:
        start = pd.Timestamp(self.start, unit="s", tz=self.zone)
        step = self.step or pd.DateOffset(months=self.frequency.count)

        def frame(columns: Arrays) -> pd.DataFrame:
            steps = max(map(len, [self.values, *columns.values()]))
            return pd.DataFrame(columns, pd.date_range(start, periods=steps, freq=step, unit="us"))

        parts, past, future = frame(self.parts), frame(self.past), frame(self.future)
        values = pd.Series(self.values, parts.index)
        return SiteSeries(self.name, self.frequency, values, parts, past, future, self.country, self.unit)


def fingerprint(sites: Sequence[SiteSeries]) -> str:
    return digest([digest(StoredSeries.of(site)) for site in sites])
