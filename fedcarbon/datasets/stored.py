"""A site's series as it is kept with a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from fedcarbon.common.frequency import Frequency
from fedcarbon.datasets.quantity import in_steps
from fedcarbon.datasets.series import Rules, SiteSeries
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
    measure: str | None = None
    rules: Rules = field(default_factory=Rules)

    @classmethod
    def of(cls, series: SiteSeries) -> "StoredSeries":
        series = series.readings or series
        index = series.values.index
        frames = series.parts, series.past, series.future
        parts, past, future = ({name: column.to_numpy() for name, column in frame.items()} for frame in frames)
        zone, step = index.tz and str(index.tz), None if type(index.freq) is pd.DateOffset else index.freqstr
        start, values = int(index[0].timestamp()), series.values.to_numpy()
        labels = series.country, series.unit, series.measure, series.rules
        return cls(series.name, series.frequency, start, zone, step, values, parts, past, future, *labels)

    def series(self) -> SiteSeries:
        start = pd.Timestamp(self.start, unit="s", tz=self.zone)
        step = self.step or pd.DateOffset(months=self.frequency.count)

        def frame(columns: Arrays) -> pd.DataFrame:
            steps = max(map(len, [self.values, *columns.values()]))
            return pd.DataFrame(columns, pd.date_range(start, periods=steps, freq=step, unit="us"))

        parts, past, future = frame(self.parts), frame(self.past), frame(self.future)
        values = pd.Series(self.values, parts.index)
        labels = self.country, self.unit, self.measure, self.rules
        return in_steps(SiteSeries(self.name, self.frequency, values, parts, past, future, *labels))


def fingerprint(sites: Sequence[SiteSeries]) -> str:
    """A hash of the sites' data. Their rules are settings, and a heading changes no result, so neither is in it."""
    stored = (vars(StoredSeries.of(site)) for site in sites)
    return digest([digest({key: one[key] for key in one if key not in ("measure", "rules")}) for one in stored])
