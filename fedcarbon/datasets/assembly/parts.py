"""A site's total from its parts, with nothing counted twice."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from fedcarbon.common.wording import counted, listed, moment
from fedcarbon.datasets.assembly.calendars import UnusableSite
from fedcarbon.datasets.assembly.subtotals import Parts, Within, rounding
from fedcarbon.datasets.tables.cells import TOTAL

_GRAND_TOTAL = re.compile(
    rf"({TOTAL.pattern})( / ({TOTAL.pattern}))*"
    r"|(national |net |grand )?totals?( (national|net|gross|ghg|co2e?|emissions))*"
    r"(,? \(?(incl|including|excl|excluding|with|without)\b.*)?",
    re.IGNORECASE,
)
_MEMO = re.compile(r"\b(of which|o/w|thereof|darunter|memo)\b", re.IGNORECASE)
_TOLERANCE = 0.01


def without_double_counts(parts: Parts, within: Within, advice: Callable[[str], str], notes: list[str]) -> Parts:
    """The finest parts that cover the site's total once.

    A subtotal gives way to the parts `within` it if they add up to it at this site; if not, they give way to it.
    A part outside the grand total, such as bunker fuels, is left out. `advice` words the setting that picks one part.
    """
    rows = dict(zip(parts.names, parts.grid, strict=True))
    own = {whole: within[whole] & rows.keys() for whole in rows if within.get(whole, set()) & rows.keys()}
    grand = _grand_total(parts.names, own, advice)
    kept = set(rows)

    def settle(whole: str, members: set[str]) -> None:
        if whole in kept and members:
            is_sum = _agree(rows[whole], np.array([rows[name] for name in sorted(members)]))
            kept.difference_update([whole] if is_sum else members)

    for whole in sorted(own.keys() - {grand}, key=lambda name: (len(own[name]), name)):
        settle(whole, kept & own[whole])
    if grand:
        others = kept - {grand}
        is_sum = bool(others) and _agree(rows[grand], np.array([rows[name] for name in sorted(others)]))
        kept &= {grand} | (others if is_sum else own.get(grand, others))
        settle(grand, kept - {grand})
    else:
        _settle_other_totals(rows, kept, own, advice)
    replaced = {name for whole in own.keys() - kept for name in own[whole]}
    if not grand:
        kept -= {name for name in kept - replaced if _MEMO.search(name)}
    if not kept or kept == rows.keys():
        return parts

    sums = [name for name in rows if name not in kept and (name == grand or kept & own.get(name, set()))]
    rest = [name for name in rows if name not in kept and name not in sums]
    if sums:
        notes.append(f"has parts that are sums of others, and are not added to them: {listed(sums)}")
    if rest:
        notes.append(f"has parts that lie within others or outside its total, and are not added: {listed(rest)}")
    notes[-1] += "; data.subtotals=keep adds all"
    return Parts(parts.grid[[name in kept for name in rows]], [name for name in rows if name in kept])


def sum_parts(parts: Parts, index: pd.DatetimeIndex, absent_is_zero: bool, notes: list[str]) -> np.ndarray:
    """The total at each step. Where a part counts as zero, that is also written into `parts.grid`.

    A part counts from its first value. From then on, a time without it has no total: a sum of the others would pass
    as a fall in emissions. Whether a time has a total thus depends on nothing later.
    """
    grid, names = parts
    if len(names) == 1:
        return grid[0]
    observed = ~np.isnan(grid)
    anything = observed.any(axis=0)
    starts = observed.argmax(axis=1)
    late = [f"{name} ({moment(index[at])})" for name, at in zip(names, starts, strict=True) if at > starts.min()]
    if late:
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
    largest = int(np.nansum(np.abs(grid), axis=1).argmax())
    if len(names) > 2 and _agree(grid[largest], (total - grid[largest])[None], rounded=False):
        notes.append(f"has a part, {names[largest]}, that equals the sum of its others; data.without leaves it out")
    return total


def _grand_total(names: list[str], own: dict[str, frozenset[str]], advice: Callable[[str], str]) -> str | None:
    """The part that is called the total of all, as category 0 is in an inventory. Of several, the widest."""
    totals = [name for name in names if _GRAND_TOTAL.fullmatch(name) or (name == "0" and name in own)]
    widest = max(totals, key=lambda name: len(own.get(name, ())), default=None)
    if widest and len(totals) > 1 and widest not in own:
        raise UnusableSite(f"has several totals ({listed(totals)}); choose one, as in {advice(widest)}")
    return widest


def _settle_other_totals(
    rows: dict[str, np.ndarray], kept: set[str], own: dict[str, frozenset[str]], advice: Callable[[str], str]
) -> None:
    """Drops from `kept` a "Total energy" or the like of unknown members, if it sums the others; else refuses it."""
    named = sorted(name for name in kept if name.casefold().startswith("total "))
    doubtful = [name for name in named if name not in own]
    if not doubtful or len(named) == len(kept):
        return
    others = np.array([rows[name] for name in sorted(kept - {doubtful[0]})])
    if not _agree(rows[doubtful[0]], others):
        raise UnusableSite(
            f"has a part {doubtful[0]!r} that is not the sum of its others; "
            f"read it alone with {advice(doubtful[0])}, or add it to them with data.subtotals=keep"
        )
    kept.remove(doubtful[0])


def _agree(whole: np.ndarray, members: np.ndarray, rounded: bool = True) -> bool:
    """Whether the members (parts, steps) start with the whole and add up to it, nearly always and to within 1%."""
    known, has_any = ~np.isnan(whole), ~np.isnan(members).all(axis=0)
    if not (known & has_any).any() or not has_any[np.nan_to_num(whole).astype(bool).argmax()]:
        return False
    known &= has_any
    place = rounding(whole) * np.sqrt(len(members)) if rounded else 0.0
    allowed = _TOLERANCE * np.abs(whole[known]) + min(place, 5 * _TOLERANCE * np.abs(whole[known]).mean())
    misses = np.abs(whole - np.nansum(members, axis=0))[known]
    return bool(np.mean(misses <= allowed) >= 0.9 and misses.sum() < allowed.sum())
