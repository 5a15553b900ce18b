"""One site's forecasts from a run of origins, with quantiles, totals and what really happened."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import Frequency
from fedcarbon.datasets.quantity import bounds
from fedcarbon.datasets.schedule import closed_steps
from fedcarbon.datasets.screening import Screening
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.anomalies import Anomaly, notes_on
from fedcarbon.evaluation.calibration import (
    Band,
    band_of,
    errors_of,
    predict,
    predict_with_errors,
    stride,
    values_ahead,
    with_past,
)
from fedcarbon.evaluation.expectation import expectation
from fedcarbon.evaluation.intervals import Errors, memory
from fedcarbon.evaluation.periods import steps_in_a_year
from fedcarbon.evaluation.totals import Accounts, Total, Totals, filled_in
from fedcarbon.features.signals import carry_forward, typical_step
from fedcarbon.job import Job
from fedcarbon.models.base import Forecaster, Prediction
from fedcarbon.state import Array

CONTEXT = 6  # horizons of history that are kept with a forecast, for its chart


@dataclass(frozen=True)
class ForecastResult:
    """A site's backtest, or its forecast from its last step.

    Attributes:
        times: In ISO 8601. Forecasts for times past the last are not part of the result.
        observed: By time, the values that are believed and scored. NaN in gaps and for suspect values.
        origins: Positions among the times.
        naive: By origin, the latest value.
        seasonal_step: The error of the seasonal naive forecast in training, which is MASE's scale.
        parts: The parts' forecasts, with `by_part`.
        sums: The expected values and the totals, for a forecast.
        part_sums: The same for each part, if totals were asked for.
        part_points: By part and lead, the model's own forecasts, if it makes any. They need not add up.
        reported: By time, the values as the data has them, if any differs from `observed`.
        closed: By time, marks the steps that the series never has, if there are any. They get no forecast.
    """

    site: str
    unit: str | None
    times: list[str]
    observed: Array
    origins: Array
    levels: tuple[float, ...]
    band: Band
    naive: Array
    seasonal_step: float
    parts: dict[str, Band] = field(default_factory=dict)
    insights: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    sums: Totals | None = None
    part_sums: dict[str, Totals] = field(default_factory=dict)
    part_points: dict[str, Array] = field(default_factory=dict)
    anomalies: list[Anomaly] = field(default_factory=list)
    reported: Array | None = None
    closed: Array | None = None

    @property
    def targets(self) -> Array:
        """(origins, leads): positions among the times."""
        return self.origins[:, None] + np.arange(1, self.band.point.shape[1] + 1)

    @property
    def actual(self) -> Array:
        """(origins, leads): what the forecasts are scored against."""
        return values_ahead(self.observed, self.origins, self.band.point.shape[1])

    @property
    def totals(self) -> list[Total]:
        """For the periods that were asked for."""
        return self.sums.periods if self.sums else []


def backtest(
    forecaster: Forecaster, screening: Screening, job: Job, start: int, stop: int
) -> tuple[ForecastResult, Errors]:
    """Forecasts from every origin whose next step is among the positions `start` to `stop`.

    Returns:
        The result, and the record of its latest errors, by the second of their origin.
    """
    series = screening.seen_from(start - 1)
    values, origins = series.values.to_numpy(), np.arange(start - 1, stop - 1, stride(series.frequency))
    prediction, errors = predict_with_errors(forecaster, series, origins)
    point, doubt = prediction.point[-len(origins) :], screening.doubt(origins)
    band = band_of(series, values, errors, point, job.quantiles, doubt)
    result = _result(screening, series, job, origins, prediction, band, slice(start - 1, stop))
    seconds = series.values.index.as_unit("s").asi8
    recent = errors[-memory(series.frequency, stride(series.frequency)) :]
    return result, Errors(seconds[recent.origins], recent.misses.astype(np.float32), recent.spreads.astype(np.float32))


def forecast(forecaster: Forecaster, screening: Screening, job: Job, record: Errors | None) -> ForecastResult:
    """Forecasts from the last step. `record` holds the errors of the site's backtest, if it had one."""
    series = screening.settled()
    values, origins = series.values.to_numpy(), np.array([len(series.values) - 1])
    prediction, errors = predict_with_errors(forecaster, series, origins, record)
    if not np.isfinite(prediction.point[-1]).all():
        raise UserError("the model's forecast is not a finite number; try another model, or other settings")
    horizon, notes = _leads_wanted(series, job, prediction.point.shape[1])
    errors = replace(errors, misses=errors.misses[:, :horizon], spreads=errors.spreads[:, :horizon])
    band = band_of(series, values, errors, prediction.point[-1:, :horizon], job.quantiles, screening.doubt(origins))
    closed = closed_steps(screening.series, horizon)
    sums, remarks = _accounts(screening, None, closed, band.point[0], errors).totals(job.totals)
    notes = [*notes_on(screening), *notes, *remarks]
    if closed[len(values) :].any():
        notes.append("the data never has certain days or hours, such as weekends, so they are not forecast or counted")
    if job.by_part and series.parts.columns.empty:
        notes.append("the data has no parts to forecast")
    shown = slice(max(origins[0] - CONTEXT * horizon, 0), origins[0] + horizon + 1)
    result = _result(screening, series, job, origins, prediction, band, shown)
    result = replace(result, part_points={name: part[-1, :horizon] for name, part in prediction.parts.items()})
    result = replace(result, sums=sums, anomalies=anomalies_of(screening), notes=(*result.notes, *notes))
    if (job.by_part or sums.periods) and len(series.parts.columns):
        result = _with_parts(result, forecaster, screening, job, closed)
    return result


def with_parts_scaled(result: ForecastResult) -> ForecastResult:
    """The result with its parts moved in proportion, so that they add up to its forecast and its expected values."""
    points = _shared_out(result.band.point, {name: part.point for name, part in result.parts.items()})
    parts = {name: part.moved_to(points[name]) for name, part in result.parts.items()}
    if not result.sums:
        return replace(result, parts=parts)
    expected = _shared_out(result.sums.expected, {name: part.expected for name, part in result.part_sums.items()})
    sums = {name: part.following(expected[name]) for name, part in result.part_sums.items()}
    return replace(result, parts=parts, part_sums=sums)


def iso(times: pd.DatetimeIndex, frequency: Frequency) -> list[str]:
    """The times as they are written in tables: dates alone, unless steps are shorter than a day."""
    if times.tz:
        return [time.isoformat() for time in times]
    return np.datetime_as_string(times.to_numpy(), "s" if frequency.unit == "second" else "D").tolist()


def _shared_out(whole: Array, parts: dict[str, Array]) -> dict[str, Array]:
    total, size = sum(parts.values()), sum(map(np.abs, parts.values()))
    moved = {}
    for name, part in parts.items():
        share = np.where(size > 0, np.abs(part) / np.where(size > 0, size, 1), 1 / len(parts))
        moved[name] = np.where(total == size, whole * share, part + (whole - total) * share)
    return moved


def _leads_wanted(series: SiteSeries, job: Job, horizon: int) -> tuple[int, list[str]]:
    """The leads up to `job.until`, or all of them; and a note if they end before it."""
    if not job.until:
        return horizon, []
    ahead = series.times(horizon + 1)[len(series.values) :].tz_localize(None)
    wanted = int((ahead <= pd.Period(job.until).end_time).sum())
    if wanted > horizon:
        return horizon, [f"the model's horizon ends before until={job.until}; start a new run with a longer horizon"]
    return wanted or horizon, []


def _result(
    screening: Screening, series: SiteSeries, job: Job, origins: Array, prediction: Prediction, band: Band, shown: slice
) -> ForecastResult:
    """`series` is what the model saw, and `shown` the steps that the result keeps."""
    values, horizon = series.values.to_numpy(), band.point.shape[1]
    training, closed = values[: origins[0] + 1], closed_steps(screening.series, horizon, origins[0] + 1)[shown]
    observed, reported = (
        np.r_[one.values, np.full(horizon, np.nan)][shown] for one in (screening.settled(), screening.series)
    )
    return ForecastResult(
        series.name,
        series.unit,
        iso(series.times(horizon)[shown], series.frequency),
        observed,
        origins - shown.start,
        job.quantiles,
        band,
        carry_forward(values)[origins],
        typical_step(training, series.frequency.season) or typical_step(training),
        insights=prediction.insights,
        notes=prediction.notes,
        reported=reported if screening.suspects else None,
        closed=closed if closed.any() else None,
    )


def _accounts(screening: Screening, part: str | None, closed: Array, point: Array, errors: Errors) -> Accounts:
    """For the site's total, or for one `part`. `point` is the model's forecast, by lead."""
    series, origin = screening.series, errors.origins[-1:]
    believed, repaired = (
        one.values.to_numpy() if part is None else one.part(part) for one in (screening.settled(), screening.repaired())
    )
    past = closed[: len(repaired)]
    history = filled_in(repaired, past)
    low, high = (bound.item() for bound in bounds(series, believed, origin))
    point = point.clip(low, high)
    found = expectation(history, steps_in_a_year(series), point, errors.origins, errors.misses, errors.spreads)
    guessed = np.isnan(believed) & ~past
    return Accounts(series, history, guessed, closed, found, (low, high), screening.doubt(origin, part).item())


def _with_parts(
    result: ForecastResult, forecaster: Forecaster, screening: Screening, job: Job, closed: Array
) -> ForecastResult:
    """Where the model forecasts only the total, each part keeps its latest share of it."""
    series, horizon = screening.settled(), result.band.point.shape[1]
    total = series.values.to_numpy()
    every = with_past(series, np.array([len(total) - 1]))
    prediction, bands, sums = predict(forecaster, series, every), {}, {}
    for name in series.parts.columns:
        values = series.part(name)
        share = carry_forward(np.divide(values, total, out=np.full(len(total), np.nan), where=total != 0))
        point = prediction.parts.get(name, prediction.point * share[every, None])[:, :horizon]
        errors = errors_of(values, every, point, prediction.spread[:, :horizon])
        size = np.nanmean(np.abs(errors.scores)) if np.isfinite(errors.scores).any() else 1.0
        errors = replace(errors, spreads=size * errors.spreads)
        if job.by_part:
            bands[name] = band_of(series, values, errors, point[-1:], job.quantiles, screening.doubt(every[-1:], name))
        if job.totals:
            sums[name], _ = _accounts(screening, name, closed, point[-1], errors).totals(job.totals)
    return with_parts_scaled(replace(result, parts=bands, part_sums=sums))


def anomalies_of(screening: Screening) -> list[Anomaly]:
    """The site's rows of `anomalies.csv`."""
    series, suspects = screening.series, screening.suspects
    times = iso(series.values.index[[one.position for one in suspects]], series.frequency)
    return [
        Anomaly(time, one.part, one.value, one.estimate, one.verdict, one.reason)
        for time, one in zip(times, suspects, strict=True)
    ]
