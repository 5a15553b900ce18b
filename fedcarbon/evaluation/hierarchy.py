"""Makes the point forecasts of a declared hierarchy of sites add up."""

from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError, choices
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.forecasts import ForecastResult, with_point
from fedcarbon.state import Array

Hierarchy = Mapping[str, Sequence[str]]  # each aggregate's members
TOLERANCE = 0.02


def members(hierarchy: Hierarchy) -> list[str]:
    return sorted({*hierarchy, *(name for names in hierarchy.values() for name in names)})


def check_names(hierarchy: Hierarchy, sites: Collection[str]) -> None:
    for name in members(hierarchy):
        if name not in sites:
            raise UserError(f"hierarchy names {name!r}, which is not a site; {choices(name, sorted(sites))}")
    try:
        TopologicalSorter(hierarchy).prepare()
    except CycleError as cycle:
        raise UserError(f"hierarchy puts {cycle.args[1][0]!r} inside itself; take it out of its members") from None


def check(hierarchy: Hierarchy, sites: Sequence[SiteSeries]) -> None:
    """Forcing forecasts to add up where the data does not would only spoil them."""
    values = {site.name: site.values for site in sites}
    check_names(hierarchy, values)
    for whole, names in hierarchy.items():
        if late := [name for name in names if values[name].index[-1] != values[whole].index[-1]]:
            raise UserError(f"hierarchy: {late[0]} and {whole} end at different times; cut them to the same end")
        table = pd.concat([values[name] for name in (whole, *names)], axis=1, sort=True).dropna().to_numpy()
        if np.abs(table[:, 1:].sum(axis=1) - table[:, 0]).sum() > TOLERANCE * np.abs(table[:, 0]).sum():
            raise UserError(f"hierarchy: in the data, {whole} is not the sum of its members; list them all, once each")


def reconcile(hierarchy: Hierarchy, results: Mapping[str, ForecastResult]) -> dict[str, ForecastResult]:
    names = members(hierarchy)
    for name in names:
        if name not in results or results[name].times[-1] != results[names[0]].times[-1]:
            raise UserError(f"hierarchy: {name} has too little data to be forecast with the others; leave it out")
    bands = [results[name].band for name in names]
    widths = np.stack([np.abs(band.quantiles - band.point).max(axis=0) for band in bands], axis=-1)
    points = adjust(hierarchy, np.stack([band.point for band in bands], axis=-1), widths)
    return {name: with_point(results[name], points[..., at]) for at, name in enumerate(names)}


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
        if not (negative := (adjusted < 0) & (points >= 0).all(axis=-1, keepdims=True)).any():
            return adjusted
        pinned |= negative
