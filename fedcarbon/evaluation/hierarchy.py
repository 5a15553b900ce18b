"""Makes the forecasts of a declared hierarchy add up: its sites, their parts, and their totals."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError, choices
from fedcarbon.datasets.screening import screen
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.calibration import Band
from fedcarbon.evaluation.forecasts import ForecastResult, with_parts_scaled
from fedcarbon.state import Array

Hierarchy = Mapping[str, Sequence[str]]  # each parent's members
TOLERANCE = 0.02  # by which a parent that is a site may differ from the sum of its members


def members(hierarchy: Hierarchy) -> list[str]:
    """Every name in the hierarchy, parents included."""
    return sorted({*hierarchy, *(name for names in hierarchy.values() for name in names)})


def split(hierarchy: Hierarchy, sites: Collection[str]) -> tuple[Hierarchy, Hierarchy]:
    """The parents that are sites, and the groups: those that are not. Each is given the sites that it adds up.

    Raises:
        UserError: A member is neither a site nor a parent, or a parent holds itself or a site twice.
    """
    for name in members(hierarchy):
        if name not in sites and not hierarchy.get(name):
            raise UserError(f"hierarchy names {name!r}, which is not a site; {choices(name, sorted(sites))}")
    try:
        order = [name for name in TopologicalSorter(hierarchy).static_order() if name in hierarchy]
    except CycleError as cycle:
        raise UserError(f"hierarchy puts {cycle.args[1][0]!r} inside itself; take it out of its members") from None
    parents: dict[str, Sequence[str]] = {}
    groups: dict[str, Sequence[str]] = {}
    leaves: dict[str, list[str]] = {}
    for whole in order:
        inner = [site for name in hierarchy[whole] for site in groups.get(name, [name])]
        (parents if whole in sites else groups)[whole] = inner
        leaves[whole] = [leaf for name in hierarchy[whole] for leaf in leaves.get(name, [name])]
        twice = [leaf for leaf in leaves[whole] if leaves[whole].count(leaf) > 1]
        if twice:
            raise UserError(f"hierarchy counts {twice[0]} twice in {whole}; list each member once")
    return parents, groups


def check(hierarchy: Hierarchy, sites: Sequence[SiteSeries]) -> None:
    """Refuses a hierarchy whose data does not add up, as forcing the forecasts to would only spoil them."""
    parents, groups = split(hierarchy, [site.name for site in sites])
    named = {site.name: site for site in sites if site.name in members(hierarchy)}
    for whole, names in {**groups, **parents}.items():
        first, *others = (named[name] for name in (whole, *names) if name in named)
        for other in others:
            if other.values.index[-1] != first.values.index[-1]:
                fix = "cut them to the same end"
                raise UserError(f"hierarchy: {other.name} and {first.name} end at different times; {fix}")
            if other.unit != first.unit and whole in groups:
                fix = "convert them to one, and name it in data.unit"
                raise UserError(f"hierarchy: {other.name} and {first.name} have different units; {fix}")
        if whole in groups and any(site.rules.quantity == "rate" for site in (first, *others)):
            raise UserError(f"hierarchy: {whole} would add up rates; if they do add up, set data.quantity=amount")
    values = {name: screen(named[name]).settled().values for name in members(parents)}
    for whole, names in parents.items():
        table = pd.concat([values[name] for name in (whole, *names)], axis=1, sort=True).dropna().to_numpy()
        if np.abs(table[:, 1:].sum(axis=1) - table[:, 0]).sum() > TOLERANCE * np.abs(table[:, 0]).sum():
            raise UserError(f"hierarchy: in the data, {whole} is not the sum of its members; list them all, once each")


def reconcile(parents: Hierarchy, results: Mapping[str, ForecastResult]) -> dict[str, ForecastResult]:
    """The results of the sites in `parents`, moved until they add up. `parents` lists inner ones first."""
    names = members(parents)
    check_forecast(names, results)
    bands = [results[name].band for name in names]
    points = adjust(parents, np.stack([band.point for band in bands], axis=-1), widths(bands))
    moved = {name: results[name] for name in names}
    for at, name in enumerate(names):
        moved[name] = replace(moved[name], band=holding(bands[at], points[..., at], moved[name].levels))
    sums = [one.sums for one in moved.values() if one.sums]
    if sums:
        expected = adjust(parents, np.stack([one.expected for one in sums], axis=-1), widths(bands)[0])
        for at, name in enumerate(names):
            moved[name] = replace(moved[name], sums=sums[at].following(expected[:, at]))
    moved = {name: with_parts_scaled(one) for name, one in moved.items()}
    for whole, inner in parents.items():
        moved[whole] = _with_members_parts(moved[whole], [moved[name] for name in inner])
    return moved


def check_forecast(names: Sequence[str], results: Mapping[str, ForecastResult]) -> None:
    """Raises `UserError` unless all these sites were forecast, and to the same time."""
    for name in names:
        if name not in results or results[name].times[-1] != results[names[0]].times[-1]:
            raise UserError(f"hierarchy: {name} has too little data to be forecast with the others; leave it out")


def widths(bands: Sequence[Band]) -> Array:
    """How far each band reaches from its forecast. The last axis is the bands."""
    return np.stack([np.abs(band.quantiles - band.point).max(axis=0, initial=0) for band in bands], axis=-1)


def holding(band: Band, point: Array, levels: Sequence[float]) -> Band:
    """The band around a reconciled `point`.

    Its quantiles were calibrated on the site's own values, so they stay where they are, and keep their coverage.
    One gives way only to stay half as far from the point as it was, and never turns negative.
    """
    sides = np.sign(np.array(levels) - 0.5).reshape(-1, *[1] * point.ndim)
    nearest = point + (band.quantiles - band.point) / 2
    quantiles = np.where(sides == 0, point, sides * np.maximum(sides * band.quantiles, sides * nearest))
    floor = np.where(band.quantiles < 0, -np.inf, np.minimum(point, 0))
    return Band(point, np.maximum(quantiles, floor))


def adjust(hierarchy: Hierarchy, points: Array, widths: Array) -> Array:
    """Weighted least squares (Hyndman et al., 2016): the wider a site's interval, the further its forecast moves.

    The last axis is the members. With constraints Cy = 0 and weights W, y becomes y - WC'(CWC')^+ Cy.
    """
    names = members(hierarchy)
    signs = [[(name == whole) - [*parts].count(name) for name in names] for whole, parts in hierarchy.items()]
    constraints = np.array(signs)
    largest = widths.max(axis=-1, keepdims=True)
    weights = (widths / np.where(largest > 0, largest, 1)) ** 2 + 1e-6
    pinned = np.zeros(points.shape, bool)  # at zero: forecasts that the adjustment alone would make negative
    while True:
        start, weighted = np.where(pinned, 0, points), constraints * np.where(pinned, 0, weights)[..., None, :]
        excess = np.linalg.pinv(weighted @ constraints.T, hermitian=True) @ (start @ constraints.T)[..., None]
        adjusted = start - (excess * weighted).sum(axis=-2)
        negative = (adjusted < 0) & (points >= 0).all(axis=-1, keepdims=True)
        if not negative.any():
            return adjusted
        pinned |= negative


def _with_members_parts(whole: ForecastResult, inner: Sequence[ForecastResult]) -> ForecastResult:
    """Each of the parent's parts as the sum of its members' parts of that name, if they have the same parts."""
    parts, sums = whole.parts, whole.part_sums
    if _same_parts(parts, [one.parts for one in inner]):
        points = {name: np.sum([one.parts[name].point for one in inner if name in one.parts], axis=0) for name in parts}
        parts = {name: holding(band, points[name], whole.levels) for name, band in parts.items()}
    if _same_parts(sums, [one.part_sums for one in inner]):
        sums = {
            name: own.following(
                np.sum([one.part_sums[name].expected for one in inner if name in one.part_sums], axis=0)
            )
            for name, own in sums.items()
        }
    return replace(whole, parts=parts, part_sums=sums)


def _same_parts(whole: Collection[str], inner: Sequence[Collection[str]]) -> bool:
    return all(inner) and set(whole) == set().union(*inner)
