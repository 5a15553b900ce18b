"""What changed since an earlier run: each period's move, split into revisions, new actuals and the outlook."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedcarbon.answers.periods import dates
from fedcarbon.answers.timeline import Timeline
from fedcarbon.answers.why import spread_over
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.periods import MONTHS, Span, period_at
from fedcarbon.state import Array

STEPS = ["before", "revisions", "actuals", "outlook", "after"]
COLUMNS = ["site", "period", *STEPS, "unit"]
REVISION_COLUMNS = ["site", "part", "first", "last", "steps", "before", "after", "change", "weight", "unit"]
ROUNDING = 1e-6  # a smaller change, as a share of the value, is no revision


@dataclass(frozen=True)
class Earlier:
    """What an earlier run held for a site.

    Attributes:
        series: Its data.
        history: (its steps,), screened as in `Timeline`.
        forecast: Its point forecasts, by time in UTC.
        totals: Its rows of `totals.csv`, by period.
    """

    series: SiteSeries
    history: Array
    forecast: pd.Series
    totals: pd.DataFrame


def changes(earlier: Earlier, timeline: Timeline, result: ForecastResult) -> Iterator[dict[str, object]]:
    """A row of `changes.csv` for each period whose total the earlier run forecast, and for each year that was revised.

    In each, before + revisions + actuals + outlook = after. Revisions are of the steps that the earlier run had seen.
    Actuals are the steps observed since, less what was forecast for them. The outlook is the change in the forecast for
    the steps still to come. If the earlier run had no totals, its whole forecast is the one period.
    """
    assert result.sums
    series, known = timeline.series, len(timeline.history)
    times = in_utc(series.times(timeline.horizon))
    seen = times <= in_utc(earlier.series.values.index)[-1]
    old_path = earlier.forecast.reindex(times).to_numpy()
    periods = list(_forecast_periods(earlier, timeline, seen, old_path))
    ahead = result.sums.expected if len(earlier.totals) else result.band.point[0]
    path, to_come = np.nan_to_num(np.r_[timeline.history, ahead]), np.arange(len(times)) >= known
    old_history = pd.Series(earlier.history, in_utc(earlier.series.values.index)).reindex(times).fillna(0).to_numpy()
    for span in _revised_years(timeline, seen, np.where(seen, path, 0), old_history):
        if span.label.removesuffix(" so far") not in earlier.totals.index:
            periods.append((span, timeline.weights(span) @ old_history, 0.0))
    for span, observed, forecast in periods:
        weights = timeline.weights(span)
        surprises = weights * ~seen * (path - spread_over(forecast, np.nan_to_num(old_path), weights * ~seen))
        steps = observed + forecast, weights @ (path * seen) - observed, surprises @ ~to_come, surprises @ to_come
        steps = np.where(np.abs(steps) > 1e-12 * abs(observed + forecast), steps, 0).tolist()
        figures = dict(zip(STEPS, [*steps, float(weights @ path)], strict=True))
        yield {"site": result.site, "period": span.label, **figures, "unit": result.sums.ahead.unit}


def with_groups(table: pd.DataFrame, groups: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """The rows of `changes.csv`, and for each group the sums over the periods that all its members have."""
    tables = [table]
    for name, members in groups.items():
        periods = table[table["site"].isin(members)].groupby("period", sort=False)
        sums = periods[STEPS].sum().assign(site=name, unit=periods["unit"].first())
        tables.append(sums[periods.size() == len(members)].reset_index())
    return pd.concat(tables, ignore_index=True)


def revisions(old: SiteSeries, new: SiteSeries) -> Iterator[dict[str, object]]:
    """A row of `revisions.csv` for each part whose values differ in the new data, or for a site that has no parts.

    `before` and `after` are means over the steps that differ. `weight` ranks the rows: it is the sum of the changes'
    sizes, in units of the site's mean value.
    """
    parts = [name for name in new.parts if name in old.parts]
    for part in parts or [None]:
        was, now = (
            pd.Series(one.part(part) if part else one.values.to_numpy(), in_utc(one.values.index)) for one in (old, new)
        )
        was = was.reindex(now.index)
        differ = ((now - was).abs() > ROUNDING * was.abs()).to_numpy()
        if differ.any():
            first, last = new.values.index[differ][[0, -1]].tz_localize(None)
            before, after = was[differ].mean(), now[differ].mean()
            yield {
                "site": new.name,
                "part": part,
                "first": first,
                "last": last,
                "steps": differ.sum(),
                "before": before,
                "after": after,
                "change": (after - before) / (abs(before) or np.nan),
                "weight": (now - was).abs().sum() / (new.values.abs().mean() or 1),
                "unit": new.unit,
            }


def in_utc(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Times as instants, since two runs may write the same ones in different zones."""
    return pd.to_datetime(times, utc=True)


def _forecast_periods(
    earlier: Earlier, timeline: Timeline, seen: Array, old_path: Array
) -> Iterator[tuple[Span, float, float]]:
    """Each period that both runs reach the end of, with what the earlier run had observed of it and had forecast."""
    steps, leads = timeline.steps, np.flatnonzero(np.isfinite(old_path) & ~seen)
    if not len(leads):
        return
    whole = steps.span(seen.sum(), leads[-1], "")
    if earlier.totals.empty:
        span = Span(dates(whole.start, whole.stop, timeline.series.frequency), whole.start, whole.stop)
        yield span, 0.0, timeline.weights(span) @ np.nan_to_num(old_path)
    for kind in sorted(MONTHS, key=MONTHS.__getitem__, reverse=True):
        span = period_at(timeline.series, kind, whole.start)  # type: ignore[arg-type]
        while span.stop <= steps.span(0, -1, "").stop:
            if span.label in earlier.totals.index:
                row = earlier.totals.loc[span.label]
                yield span, row["observed"], row["forecast"]
            span = period_at(timeline.series, kind, span.stop)  # type: ignore[arg-type]


def _revised_years(timeline: Timeline, seen: Array, new: Array, old: Array) -> Iterator[Span]:
    """The years in which the histories differ. The last is cut where the earlier data ended."""
    end = timeline.steps.span(0, seen.sum() - 1, "").stop
    revised = np.flatnonzero(np.abs(new - old) > ROUNDING * np.abs(old))
    starts = pd.to_datetime(timeline.steps.starts[revised], unit="s").to_period("M").unique().to_timestamp()
    for year in dict.fromkeys(period_at(timeline.series, "year", start) for start in starts):
        yield year if year.stop <= end else Span(f"{year.label} so far", year.start, end)
