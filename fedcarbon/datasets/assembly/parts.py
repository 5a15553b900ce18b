"""A site's total from its parts."""

import numpy as np
import pandas as pd

from fedcarbon.common.wording import counted, listed, moment
from fedcarbon.datasets.assembly.calendars import UnusableSite
from fedcarbon.datasets.tables.cells import TOTAL


def sum_parts(
    grid: np.ndarray, names: list[str], index: pd.DatetimeIndex, absent_is_zero: bool, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The total (steps), and the parts (parts, steps) that sum to it with their names. `names` are in order.

    A part counts from its first value. From then on, a time without it has no total: a sum of the others would pass
    as a fall in emissions. Whether a time has a total thus depends on nothing later.
    """
    if len(names) == 1:
        return grid[0], grid, names
    grid, names = _without_total(grid, names, notes)
    observed = ~np.isnan(grid)
    anything = observed.any(axis=0)
    starts = observed.argmax(axis=1)
    if late := [f"{name} ({moment(index[at])})" for name, at in zip(names, starts, strict=True) if at > starts.min()]:
        notes.append(f"has parts that start late and count as zero until then: {listed(late)}")

    waiting = np.arange(grid.shape[1]) < starts[:, None]
    absent = ~observed & ~waiting & anything
    grid[(waiting & anything) | (absent & absent_is_zero)] = 0.0
    if absent.any():
        lacking = listed(name for name, row in zip(names, absent, strict=True) if row.any())
        times = absent.any(axis=0)
        fact = f"lacks {lacking} at {counted(times.sum(), 'time')} from {moment(index[times.argmax()])}"
        outcome = "counted as zero" if absent_is_zero else "left as gaps; data.absent_parts=zero counts it as zero"
        notes.append(f"{fact}, {outcome}")

    total = grid[0].copy()
    for part in grid[1:]:  # one at a time, since NumPy's own order of summing depends on the array's shape
        total += part
    if len(names) > 2 and (whole := _part_like_total(grid, names, total)):
        notes.append(f"has a part, {whole}, that equals the sum of its others; data.value or data.where leaves it out")
    return total, grid, names


def _without_total(grid: np.ndarray, names: list[str], notes: list[str]) -> tuple[np.ndarray, list[str]]:
    is_total = np.array([bool(TOTAL.fullmatch(name)) or name.casefold().startswith("total ") for name in names])
    if not is_total.any() or is_total.all():
        return grid, names
    name = names[is_total.argmax()]
    others = grid[~is_total]
    if is_total.sum() > 1 or not _agree(grid[is_total][0], np.nansum(others, axis=0), ~np.isnan(others).all(axis=0)):
        raise UnusableSite(
            f"has a part {name!r} that is not the sum of its others; "
            "choose the total or the parts with data.where or data.value"
        )
    notes.append(f"has a part {name!r} that is the sum of its others, and is not added to them")
    return others, [name for name, skipped in zip(names, is_total, strict=True) if not skipped]


def _part_like_total(grid: np.ndarray, names: list[str], total: np.ndarray) -> str | None:
    largest = int(np.nansum(np.abs(grid), axis=1).argmax())
    return names[largest] if _agree(grid[largest], total - grid[largest], ~np.isnan(total)) else None


def _agree(total: np.ndarray, summed: np.ndarray, where: np.ndarray) -> bool:
    """To within the rounding of published figures."""
    where = where & ~np.isnan(total)
    return bool(np.abs(total - summed)[where].sum() < 0.01 * np.abs(total[where]).sum())
