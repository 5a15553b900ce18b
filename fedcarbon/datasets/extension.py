"""How newer data joins the series that was saved with a run."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.departures import patience
from fedcarbon.datasets.layouts.indicators import completed
from fedcarbon.datasets.limits import MAX_STEPS, MAX_YEARS
from fedcarbon.datasets.quantity import in_steps
from fedcarbon.datasets.series import SiteSeries

LARGEST_REVISION = 3.0  # beyond this factor, the unit has changed


def extend(old: SiteSeries, new: SiteSeries, absent_is_zero: bool, notes: list[str]) -> SiteSeries:
    """Lays the `new` series over the `old`. Raises `UserError` if they differ in frequency, unit, size or parts."""
    old, new = old.readings or old, new.readings or new
    _check_alike(old, new)
    new = _with_known_parts(old, new, absent_is_zero, notes)
    _check_size(old, new)
    zone, step = new.values.index.tz, new.values.index.freq
    ends = [frame.index[[0, -1]] for site in (old, new) for frame in (site.values, site.future)]
    ends = [times.tz_convert(zone) if zone else times for times in ends]
    start, end = min(ends[0][0], ends[2][0]), max(ends[0][1], ends[2][1])
    seconds = (end - start).total_seconds()
    if seconds / new.frequency.seconds > min(MAX_STEPS, max(MAX_YEARS * new.frequency.per_year, 1000)):
        raise UserError(f"{new.name} would span {start.year} to {end.year}; check the years in the new data")
    index = pd.date_range(start, end, freq=step, unit="us")
    if not (old.values.index.isin(index).all() and new.values.index.isin(index).all()):
        raise UserError(f"{new.name} was dated like {ends[0][1]} and is now dated like {ends[2][1]}; date them alike")

    def joined(was: pd.DataFrame, now: pd.DataFrame, times: pd.DatetimeIndex = index) -> pd.DataFrame:
        columns = sorted({*was, *now})
        now, was = (completed(frame.reindex(times, columns=columns)) for frame in (now, was))
        return now.fillna(was).astype(float)

    values = new.values.reindex(index).fillna(old.values.reindex(index))
    # A time's parts come from the same release as its total, so that they still add up.
    parts = joined(old.parts[~old.parts.index.isin(new.values.dropna().index)], new.parts[new.values.notna()])
    if old.parts.columns.empty != new.parts.columns.empty and parts.isna().all(axis=1)[values.notna()].any():
        notes.append(f"{new.name}: only some of its data has parts, so its total alone is used")
        parts = parts[[]]
    future = joined(old.future, new.future, pd.date_range(start, max(times[1] for times in ends), freq=step, unit="us"))
    past, unit = joined(old.past, new.past), new.unit or old.unit
    # The saved model was fitted to one kind of quantity, and a few new rows may not show which.
    rules = replace(new.rules, quantity=old.rules.quantity)
    new = replace(new, country=old.country, unit=unit, measure=new.measure or old.measure, rules=rules)
    return in_steps(replace(new, values=values, parts=parts, past=past, future=future))


def _check_alike(old: SiteSeries, new: SiteSeries) -> None:
    if new.frequency != old.frequency:
        raise UserError(f"{new.name} was {old.frequency} and is now {new.frequency}; start a new run")
    if old.unit and new.unit and old.unit.casefold() != new.unit.casefold():
        raise UserError(f"{new.name} was in {old.unit} and is now in {new.unit}; if these are the same, set data.unit")
    if (old.values.index.tz is None) != (new.values.index.tz is None):
        raise UserError(f"{new.name} has a time zone in only one of the old and new data; set data.timezone as before")


def _with_known_parts(old: SiteSeries, new: SiteSeries, absent_is_zero: bool, notes: list[str]) -> SiteSeries:
    """Checks the new series' parts against the old, and blanks its first values while a known part is missing.

    On its own, the new data cannot tell a part that is missing at its start from one that has yet to begin.
    """
    lost = sorted({*old.parts} - {*new.parts})
    if absent_is_zero and len(new.parts.columns):
        return replace(new, parts=new.parts.assign(**dict.fromkeys(lost, 0.0)))
    if lost:
        fix = "bring the same parts, or set data.absent_parts=zero if it has closed"
        raise UserError(f"{new.name} no longer has the part {lost[0]!r}; {fix}")
    missing = np.zeros(len(new.values), bool)
    for name, before in old.parts[old.parts.index <= new.values.index[0]].items():
        recent = before.dropna().tail(365)
        if len(recent) and recent.ne(0).all():
            missing |= new.parts[name].fillna(0).eq(0).cummin().to_numpy()
    if missing.any():
        notes.append(f"{new.name}: the first {missing.sum()} new times lack a part, and were not used")
    return replace(new, values=new.values.mask(missing))


def _check_size(old: SiteSeries, new: SiteSeries) -> None:
    """Refuses new data whose size shows another unit. Without times in common, only a far larger jump does.

    A few values prove nothing: they may be a slip, or its correction, and the screening holds them in doubt.
    """
    was, now = (values.abs() for values in old.values.dropna().align(new.values.dropna(), join="inner"))
    limit = LARGEST_REVISION
    if was.empty:
        was, now, limit = old.values.dropna().abs().tail(30), new.values.dropna().abs().head(30), 100
    least = patience(new.frequency) if new.rules.screen else 1
    if len(now) < least or not np.median(was) or not np.median(now):
        return
    ratio = np.median(now) / np.median(was)
    if not 1 / limit < ratio < limit:
        raise UserError(
            f"{new.name} is now {ratio:.3g} times its earlier size; convert it to the old unit, or run anew"
        )
