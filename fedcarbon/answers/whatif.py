"""A site's forecast under a scenario.

The model is asked again with the scenario's covariates. The other events are arithmetic on its answer: each turns a
part's value y into factor * y + offset. The range moves with the forecast, so the events are taken as certain.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fedcarbon.answers.covariate_effects import path_ahead
from fedcarbon.answers.events import Event
from fedcarbon.common.errors import UserError
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.calibration import Band
from fedcarbon.evaluation.covariates import filled_future
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.periods import Steps
from fedcarbon.evaluation.totals import Total, Totals
from fedcarbon.models.base import Forecaster
from fedcarbon.state import Array


@dataclass(frozen=True)
class Effect:
    """A scenario turns the forecast y at each lead into factor * y + offset. Both are (leads,)."""

    factor: Array
    offset: Array


def applies(event: Event, series: SiteSeries) -> bool:
    """Whether the event is for this site, and the site has what it changes."""
    has = event.covariate in series.future if event.covariate else not event.part or event.part in series.parts
    return has and (not event.sites or series.name in event.sites)


def leads_in(event: Event, series: SiteSeries, horizon: int) -> Array:
    """(leads,), the share of each that falls within the event."""
    return Steps.of(series, horizon).shares(event.span)[len(series.values) :]


def effect_of(events: Sequence[Event], forecaster: Forecaster, series: SiteSeries, baseline: ForecastResult) -> Effect:
    """The joint effect on a site's forecast of the `events`, taken in order. All must apply to the site.

    Args:
        series: As the model sees it.
        baseline: The site's forecast, with its parts if an event names one.
    """
    point = baseline.band.point[0]
    horizon = len(point)
    shift = np.zeros(horizon)
    if any(event.covariate for event in events):
        changed = _with_covariates(series, [event for event in events if event.covariate], horizon)
        shift = path_ahead(forecaster, changed, horizon) - path_ahead(forecaster, series, horizon)
    names = list(baseline.parts)
    parts = np.array([band.point[0] for band in baseline.parts.values()] or [point])
    shares = np.divide(parts, point, out=np.full(parts.shape, 1 / len(parts)), where=point != 0)
    factors, offsets = np.ones(parts.shape), shares * shift
    for event in events:
        if not event.covariate:
            (factor, offset), within = event.line, leads_in(event, series, horizon)
            own = [names.index(event.part)] if event.part else slice(None)
            scale, added = 1 + within * (factor - 1), within * offset * (1 if event.part else shares)
            factors[own], offsets[own] = scale * factors[own], scale * offsets[own] + added
    if baseline.band.quantiles.min() >= 0:  # no part can give up more than it has
        offsets = np.maximum(offsets, -factors * parts)
    return Effect((shares * factors).sum(axis=0), offsets.sum(axis=0))


def of_sum(baseline: ForecastResult, members: Sequence[tuple[ForecastResult, ForecastResult]]) -> ForecastResult:
    """The scenario of a parent in a hierarchy. It moves by as much as its `members`, each given as (before, after)."""
    point = baseline.band.point[0]
    moved = sum(after.band.point[0] - before.band.point[0] for before, after in members)
    expected = sum(_sums(after).expected - _sums(before).expected for before, after in members)
    factor = 1 + np.divide(moved, point, out=np.zeros(len(point)), where=point > 0).clip(-1)
    scaled = under(baseline, Effect(factor, moved - (factor - 1) * point))
    return replace(scaled, sums=_sums(scaled).following(_sums(baseline).expected + expected))


def under(baseline: ForecastResult, effect: Effect) -> ForecastResult:
    """The forecast, its band and its totals, with the effect applied."""
    floor = 0 if baseline.band.quantiles.min() >= 0 else -np.inf
    is_open = 1 if baseline.closed is None else ~baseline.closed[-len(effect.factor) :]

    def moved(path: Array) -> Array:
        return np.maximum(effect.factor * path + effect.offset, floor)

    def narrowed(total: Total) -> Total:
        scale = abs(float(total.weights @ effect.factor / (total.weights.sum() or 1)))
        return replace(total, scale=scale * total.scale, doubt=scale * total.doubt)

    sums = _sums(baseline)
    sums = Totals(sums.expected, [narrowed(total) for total in sums.periods], narrowed(sums.ahead))
    band = Band(moved(baseline.band.point), moved(baseline.band.quantiles))
    return replace(baseline, band=band, sums=sums.following(is_open * moved(sums.expected)), parts={}, part_sums={})


def _sums(result: ForecastResult) -> Totals:
    assert result.sums
    return result.sums


def _with_covariates(series: SiteSeries, events: Sequence[Event], horizon: int) -> SiteSeries:
    steps, future = len(series.values), filled_future(series, horizon)[0]
    for event in events:
        within, values = leads_in(event, series, horizon), future[event.covariate].to_numpy(copy=True)
        factor, offset = event.line
        new = factor * values[steps:] + offset if event.like is None else _as_in_year(series, event, within)
        values[steps:] += np.where(within > 0, within * (new - values[steps:]), 0)
        future[event.covariate] = values
    return replace(series, future=future)


def _as_in_year(series: SiteSeries, event: Event, within: Array) -> Array:
    """(leads,), the covariate on the same dates of an earlier year, which the event's first step is moved to."""
    ahead = series.times(len(within))[len(series.values) :].tz_localize(None)
    then = ahead - pd.DateOffset(years=ahead[(within > 0).argmax()].year - (event.like or 0))
    known = series.future[event.covariate].tz_localize(None).dropna()
    known = known[~known.index.duplicated()].sort_index()
    step = pd.Timedelta(seconds=series.frequency.seconds)
    values = known.reindex(then, method="nearest", tolerance=step).to_numpy()
    if np.isnan(values[within > 0]).any():
        missing = then[(within > 0) & np.isnan(values)][0]
        raise UserError(
            f"like={event.like}: {series.name} has no {event.covariate} for {missing:%Y-%m-%d}; choose another year"
        )
    return values
