"""One site's forecasts from a run of origins, with quantiles and what really happened."""

import math
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.intervals import Errors, memory, multiples
from fedcarbon.evaluation.totals import Total, totals
from fedcarbon.features.signals import carry_forward, typical_step
from fedcarbon.job import Job
from fedcarbon.models.base import Forecaster, Prediction
from fedcarbon.state import Array

LARGEST_CHANGE = 3  # in the expected error, from the backtest's model to the final one
COMPARED_EVERY = 11  # origins, to find that change
CONTEXT = 6  # horizons of history that are kept with a forecast, for its chart


@runtime_checkable
class Appraiser(Protocol):
    """A forecaster that has more to say about its backtest than its errors do."""

    def appraise(self, series: SiteSeries, origins: Array) -> dict[str, float]: ...


@dataclass(frozen=True)
class Band:
    point: Array  # (origins, leads)
    quantiles: Array  # (levels, origins, leads)

    def moved_to(self, point: Array) -> "Band":
        floor = np.where(self.quantiles < 0, -np.inf, np.minimum(point, 0))
        return Band(point, np.maximum(self.quantiles + (point - self.point), floor))


@dataclass(frozen=True)
class ForecastResult:
    site: str
    unit: str | None
    times: list[str]  # ISO 8601. Forecasts for times past the last are not part of the result
    observed: Array  # by time
    origins: Array  # positions among the times
    levels: tuple[float, ...]
    band: Band
    naive: Array  # by origin
    seasonal_step: float  # the error of the seasonal naive forecast in training, which is MASE's scale
    parts: dict[str, Band] = field(default_factory=dict)
    totals: list[Total] = field(default_factory=list)
    insights: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def targets(self) -> Array:
        """(origins, leads): positions among the times."""
        return self.origins[:, None] + np.arange(1, self.band.point.shape[1] + 1)

    @property
    def actual(self) -> Array:
        return _ahead(self.observed, self.origins, self.band.point.shape[1])


def stride(frequency: Frequency) -> int:
    """Steps between origins: about five origins a day for sub-daily data, moving round the clock."""
    steps = math.ceil(frequency.season / 5) if frequency.seconds < DAY else 1
    while math.gcd(steps, frequency.season) > 1:
        steps += 1
    return steps


def backtest(
    forecaster: Forecaster, series: SiteSeries, job: Job, start: int, stop: int
) -> tuple[ForecastResult, Errors]:
    """From every origin whose next step is among the positions `start` to `stop`; and the record of its errors."""
    origins = np.arange(start - 1, stop - 1, stride(series.frequency))
    prediction, errors, band = _calibrated(forecaster, series, job, origins, None)
    result = _result(series, job, origins, prediction, band, slice(start - 1, stop))
    if isinstance(forecaster, Appraiser):
        result = replace(result, insights=result.insights | forecaster.appraise(series.head(stop), origins))
    seconds = series.values.index.as_unit("s").asi8
    recent = errors[-memory(series.frequency, stride(series.frequency)) :]
    return result, Errors(seconds[recent.origins], recent.misses.astype(np.float32), recent.spreads.astype(np.float32))


def forecast(forecaster: Forecaster, series: SiteSeries, job: Job, record: Errors | None) -> ForecastResult:
    """From the last observation. A backtest's `record` holds truer errors than a model that has seen those days."""
    origins = np.array([len(series.values) - 1])
    prediction, errors, band = _calibrated(forecaster, series, job, origins, record)
    if not np.isfinite(band.point).all():
        raise UserError("the model's forecast is not a finite number; try another model, or other settings")
    horizon = band.point.shape[1]
    shown = slice(max(origins[0] - CONTEXT * horizon, 0), origins[0] + horizon + 1)
    result = _result(series, job, origins, prediction, band, shown)
    sums, notes = totals(series, errors, job.totals, job.quantiles)
    if len(series.future.columns) and len(series.future) < len(series.values) + horizon:
        notes.append("known-future covariates end before the horizon does, so their last values were carried on")
    if job.by_part and series.parts.columns.empty:
        notes.append("the data has no parts to forecast")
    parts = _parts(forecaster, series, job, origins) if job.by_part else {}
    return with_point(replace(result, parts=parts, totals=sums, notes=(*result.notes, *notes)), band.point)


def with_point(result: ForecastResult, point: Array) -> ForecastResult:
    """The result moved to another point forecast, with the parts moved in proportion so that they add up to it."""
    total = sum(part.point for part in result.parts.values())
    size = sum(np.abs(part.point) for part in result.parts.values())
    parts = {}
    for name, part in result.parts.items():
        share = np.where(size > 0, np.abs(part.point) / np.where(size > 0, size, 1), 1 / len(result.parts))
        parts[name] = part.moved_to(np.where(total == size, point * share, part.point + (point - total) * share))
    return replace(result, band=result.band.moved_to(point), parts=parts)


def _calibrated(
    forecaster: Forecaster, series: SiteSeries, job: Job, origins: Array, record: Errors | None
) -> tuple[Prediction, Errors, Band]:
    values, every = series.values.to_numpy(), _with_past(series, origins)
    if record is not None:
        seconds = series.values.index.as_unit("s").asi8
        record = record[np.isin(record.origins, seconds[: origins[0]])]
        record = replace(record, origins=np.searchsorted(seconds, record.origins))
    last = record.origins[-1] if record is not None and len(record.origins) else None
    asked = every if last is None else np.union1d(every[every > last], every[::-COMPARED_EVERY])
    prediction = forecaster.predict(series, asked)
    if prediction.point.shape[:-1] != asked.shape:
        raise UserError(f"the model's forecast has the shape {prediction.point.shape}; it must be (origins, leads)")
    errors = _errors(values, asked, prediction.point, prediction.spread)
    if record is not None and last is not None:
        # A model fitted on a flat stretch expected no error at all, and its scaled errors mean nothing to this one.
        if not np.median(record.spreads) * LARGEST_CHANGE > np.median(errors.spreads):
            return _calibrated(forecaster, series, job, origins, None)
        errors = record.then(errors[errors.origins > last])
    return prediction, errors, _band(series, job, values, errors, prediction.point[-len(origins) :])


def _with_past(series: SiteSeries, origins: Array) -> Array:
    """The origins, after the earlier ones whose errors calibrate them."""
    steps = stride(series.frequency)
    earlier = origins[0] - steps * np.arange(memory(series.frequency, steps), 0, -1)
    return np.r_[earlier[earlier >= min(series.frequency.season, origins[0] // 4)], origins]


def _errors(values: Array, origins: Array, point: Array, spread: Array) -> Errors:
    return Errors(origins, _ahead(values, origins, point.shape[1]) - point, spread)


def _band(series: SiteSeries, job: Job, values: Array, errors: Errors, point: Array) -> Band:
    """For the last origins of `errors`. A series that has never been negative is not forecast to be."""
    steps, latest = stride(series.frequency), errors[-len(point) :]
    factors = multiples(errors, latest.origins, job.quantiles, memory(series.frequency, steps), steps)
    floor = np.where(np.fmin.accumulate(values)[latest.origins, None] < 0, -np.inf, 0.0)
    return Band(np.maximum(point, floor), np.maximum(point + factors * latest.spreads, floor))


def _result(
    series: SiteSeries, job: Job, origins: Array, prediction: Prediction, band: Band, shown: slice
) -> ForecastResult:
    values, horizon = series.values.to_numpy(), band.point.shape[1]
    training = values[: origins[0] + 1]
    return ForecastResult(
        series.name,
        series.unit,
        iso(series.times(horizon)[shown], series.frequency),
        np.r_[values, np.full(horizon, np.nan)][shown],
        origins - shown.start,
        job.quantiles,
        band,
        carry_forward(values)[origins],
        typical_step(training, series.frequency.season) or typical_step(training),
        insights=prediction.insights,
        notes=prediction.notes,
    )


def _parts(forecaster: Forecaster, series: SiteSeries, job: Job, origins: Array) -> dict[str, Band]:
    """Where the model forecasts only the total, each part keeps its latest share of it."""
    every, total, bands = _with_past(series, origins), series.values.to_numpy(), {}
    prediction = forecaster.predict(series, every)
    for name in series.parts.columns:
        values = series.part(name)
        share = carry_forward(np.divide(values, total, out=np.full(len(total), np.nan), where=total != 0))
        point = prediction.parts.get(name, prediction.point * share[every, None])
        errors = _errors(values, every, point, prediction.spread)
        size = np.nanmean(np.abs(errors.scores)) if np.isfinite(errors.scores).any() else 1.0
        bands[name] = _band(series, job, values, replace(errors, spreads=size * errors.spreads), point[-1:])
    return bands


def _ahead(values: Array, origins: Array, horizon: int) -> Array:
    return np.r_[values, np.full(horizon, np.nan)][origins[:, None] + np.arange(1, horizon + 1)]


def iso(times: pd.DatetimeIndex, frequency: Frequency) -> list[str]:
    if times.tz:
        return [time.isoformat() for time in times]
    return np.datetime_as_string(times.to_numpy(), "s" if frequency.unit == "second" else "D").tolist()
