"""The forecast of a group: a parent in a hierarchy that is not a site, and so is only the sum of its members.

Its interval follows from theirs. For half-widths w and the correlations R of the members' past errors, its own is
sqrt(w'Rw): the sum of theirs if they always err together, and less as their errors offset each other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fedcarbon.evaluation.calibration import Band
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.intervals import Errors
from fedcarbon.evaluation.totals import Sum, Total, Totals
from fedcarbon.state import Array

PRIOR_ERRORS = 1  # separate errors at which all members are taken to err together


def correlations(misses: Array, overlap: float) -> Array:
    """(members, members), from their `misses` (members, errors), which are NaN where unknown.

    `overlap` errors in a row count as one separate error. With none, all the correlations are one.
    """
    common = misses[:, np.isfinite(misses).all(axis=0)].astype(float)
    sizes = np.linalg.norm(common, axis=1, keepdims=True)
    unit = common / np.where(sizes > 0, sizes, 1)
    separate = common.shape[1] / overlap
    found = (separate * unit @ unit.T + PRIOR_ERRORS) / (separate + PRIOR_ERRORS)
    np.fill_diagonal(found, 1)
    return found


def step_correlations(misses: Array, horizon: int) -> Array:
    """`correlations` for single steps, from the errors at every origin and lead, of which neighbours are alike."""
    return correlations(misses, horizon * max(horizon / 3, 1))


def added_band(bands: Sequence[Band], correlation: Array) -> Band:
    """The band of the sum of the members' forecasts."""
    point = np.sum([band.point for band in bands], axis=0)
    offsets = np.array([band.quantiles - band.point for band in bands])
    return Band(point, point + np.sign(offsets.sum(axis=0)) * _joint(offsets, correlation))


def group(name: str, results: Sequence[ForecastResult], records: Sequence[Errors | None]) -> ForecastResult:
    """The sum of the members' forecasts, which end at one time. `records` are their backtests' errors."""
    first = min(results, key=lambda one: len(one.times))
    steps, misses = len(first.times), _aligned(records, first.band.point.shape[1])
    horizon = misses.shape[2]
    by_step = step_correlations(misses.reshape(len(results), -1), horizon)
    never = [np.zeros(steps, bool) if one.closed is None else one.closed[-steps:] for one in results]
    closed = np.all(never, axis=0)

    def when_open(band: Band, shut: Array) -> Band:
        return Band(band.point * ~shut[-horizon:], band.quantiles * ~shut[-horizon:])

    def added_parts(part: str) -> Band:
        return added_band([when_open(one.parts.get(part, none), shut) for one, shut in pairs], by_step)

    pairs = list(zip(results, never, strict=True))
    none = Band(0 * first.band.point, 0 * first.band.quantiles)
    sums = _added_totals(dict(enumerate(one.sums for one in results if one.sums)), misses)
    part_sums = {
        part: _added_totals(
            {at: one.part_sums[part] for at, one in enumerate(results) if part in one.part_sums}, misses
        )
        for part in _all_parts([one.part_sums for one in results])
    }
    return replace(
        first,
        site=name,
        observed=np.sum([np.where(shut, 0, one.observed[-steps:]) for one, shut in pairs], axis=0)
        + np.where(closed, np.nan, 0),
        band=added_band([when_open(one.band, shut) for one, shut in pairs], by_step),
        naive=np.sum([one.naive for one in results], axis=0),
        parts={part: added_parts(part) for part in _all_parts([one.parts for one in results])},
        insights={},
        notes=(),
        sums=sums,
        part_sums=part_sums,
        part_points={},
        anomalies=[],
        reported=None,
        closed=closed if closed.any() else None,
    )


def _all_parts(parts: Sequence[Mapping[str, object]]) -> list[str]:
    """The members' parts, unless some member has none, so that they would not add up to the group."""
    return sorted(set().union(*parts)) if all(parts) else []


def _aligned(records: Sequence[Errors | None], horizon: int) -> Array:
    """(members, origins, leads): the scaled errors from the origins that all the records have."""
    known = [record for record in records if record is not None]
    if len(known) < len(records):
        return np.zeros((len(records), 0, horizon))
    common = pd.Index(known[0].origins)
    for record in known:
        common = common.intersection(pd.Index(record.origins))
    return np.array([record[np.isin(record.origins, common)].misses[:, :horizon] for record in known])


def _joint(widths: Array, correlation: Array) -> Array:
    """sqrt(w'Rw), where the first axis of `widths` is the members."""
    return np.sqrt((widths * np.tensordot(correlation, widths, 1)).sum(axis=0).clip(0))


def _added_totals(sums: Mapping[int, Totals], misses: Array) -> Totals:
    """Of the members that `sums` has, by their row in `misses`, for the periods that all of them have."""
    misses = misses[list(sums)]
    by_period = [{(total.kind, total.period): total for total in one.periods} for one in sums.values()]
    shared = [key for key in by_period[0] if all(key in one for one in by_period)]
    return Totals(
        np.sum([one.expected for one in sums.values()], axis=0),
        [_added_total([one[key] for one in by_period], misses) for key in shared],
        _added_total([one.ahead for one in sums.values()], misses),
    )


def _added_total(totals: Sequence[Total], misses: Array) -> Total:
    weights = np.max([one.weights for one in totals], axis=0)
    due = np.isfinite(misses) @ weights >= weights.sum() / 2
    reach = np.flatnonzero(weights).max(initial=0) + 1
    correlation = correlations(np.where(due, np.nan_to_num(misses) @ weights, np.nan), reach)
    previous = [one.previous for one in totals if one.previous is not None]
    observed = sum(one.observed for one in totals)
    return replace(
        totals[0],
        observed=observed,
        forecast=sum(one.forecast for one in totals),
        previous=sum(previous) if len(previous) == len(totals) else None,
        filled=sum(one.filled for one in totals),
        scale=float(_joint(np.array([one.scale for one in totals]), correlation)),
        doubt=sum(one.doubt for one in totals),
        freedom=min(one.freedom for one in totals),
        limits=(sum(one.limits[0] for one in totals), sum(one.limits[1] for one in totals)),
        sums=(Sum(observed, weights), None),
    )
