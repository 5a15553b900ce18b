"""Where a site's emissions are heading: its forecast against a fair stretch of its own past."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.state import Array

YEAR_EARLIER = "a year earlier"
JUST_BEFORE = "in the period just before"
KNOWN = 0.8  # of the earlier stretch's steps, at least
WHOLE = 0.95  # of the leads, which is as good as all: 52 weeks of a year's, say
_PRIOR_STRETCHES = 3  # in which all leads are taken to err together


@dataclass(frozen=True)
class Heading:
    """Means over the steps that are known in the earlier stretch, so that a gap there tilts nothing."""

    site: str
    unit: str | None
    period: str
    basis: str  # what the forecast is compared with
    level: float
    earlier: float
    low: float
    high: float
    past: Array  # by lead

    @property
    def changes(self) -> tuple[float, float, float]:
        """The forecast and the ends of its range, as shares of the earlier level."""
        middle, low, high = (np.array([self.level, self.low, self.high]) - self.earlier) / (abs(self.earlier) or np.nan)
        return middle, low, high

    @property
    def direction(self) -> int:
        return int(np.sign(self.level - self.earlier)) * (not np.isclose(self.level, self.earlier, rtol=5e-4, atol=0))

    @property
    def clear(self) -> bool:
        return self.low < self.high and not self.low <= self.earlier <= self.high


def narrowing(backtest: ForecastResult) -> float:
    """How wide the range of a mean over the leads is, beside their bands: 1 where errors never offset each other."""
    misses = backtest.actual - backtest.band.point
    whole = np.isfinite(misses).all(axis=1)
    if not (apart := np.linalg.norm(misses[whole], axis=0).sum()):
        return 1.0
    together = np.linalg.norm(misses[whole].sum(axis=1))
    stretches = np.ptp(backtest.origins[whole]) / misses.shape[1]
    return np.sqrt((stretches * (together / apart) ** 2 + _PRIOR_STRETCHES) / (stretches + _PRIOR_STRETCHES))


def heading(result: ForecastResult, series: SiteSeries, narrowed: float = 1.0) -> Heading | None:
    """Against the same period a year earlier; failing that, against the latest whole cycles. `None` without either."""
    values, frequency, band = series.values.to_numpy(), series.frequency, result.band
    origin, horizon = result.origins[0], band.point.shape[1]
    # 52 weeks, so that weekdays meet their like.
    year = max(round(frequency.per_year if frequency.unit == "month" else 364 * DAY / frequency.seconds), 1)
    if year == 1:
        trials = [(f"in {span(result.times[origin : origin + 1], frequency)}", np.array([horizon - 1]), horizon)]
    else:
        cycle = frequency.season if frequency.season < year else 1
        unbroken = len(values) - 1 - np.flatnonzero(np.isnan(values)).max(initial=-1)
        latest = (min(-(-horizon // cycle), steps // cycle) * cycle for steps in (len(values), unbroken))
        stretches = [(YEAR_EARLIER, year), *((JUST_BEFORE, lag) for lag in latest)]
        trials = [(basis, np.arange(min(horizon, lag)), lag) for basis, lag in stretches]
    for basis, leads, lag in trials:
        steps = len(values) + leads - lag
        past = np.where(steps >= 0, values[np.maximum(steps, 0)], np.nan)
        if len(leads) and (known := np.isfinite(past)).mean() >= KNOWN:
            point, low, high = (line[0, leads[known]].mean() for line in (band.point, *band.quantiles[[0, -1]]))
            if len(leads) >= WHOLE * horizon:
                low, high = point + narrowed * (np.array([low, high]) - point)
            period = span([result.times[origin + 1 + lead] for lead in leads[[0, -1]]], frequency)
            return Heading(result.site, result.unit, period, basis, point, past[known].mean(), low, high, past)
    return None


def span(times: list[str], frequency: Frequency) -> str:
    """From the first of the ISO times to the last, as people write dates."""
    ends = []
    for time in map(datetime.fromisoformat, (times[0], times[-1])):
        if frequency.unit != "month":
            ends.append(f"{time.day} {time:%B %Y}")
        elif frequency.count == 3:
            ends.append(f"Q{(time.month + 2) // 3} {time.year}")
        else:
            ends.append(f"{time:%B %Y}" if frequency.count < 12 else str(time.year))
    first, last = (end.split() for end in ends)
    while first and first[-1] == last[len(first) - 1]:
        first.pop()
    return " ".join([*first, "to", *last] if first else last)
