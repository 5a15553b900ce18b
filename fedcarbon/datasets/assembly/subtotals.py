"""Which parts lie within others, as the subsectors of an inventory lie within their sector.

Names can say so (1.A is within 1), and so can the figures, where one part is the sum of others to within their
rounding. The figures of many sites are judged together, which leaves little room for a coincidence.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fedcarbon.common.subsets import closest_subset
from fedcarbon.datasets.tables.cells import TOTAL

Within = dict[str, frozenset[str]]  # for each subtotal, all the parts within it at any depth

_MOST_PARTS = 400  # whose figures are searched together
_SITES, _STEPS, _ROWS = 30, 24, 300  # sampled: of the sites that have the same parts, of each site, and for one search
_AGREEING = 0.8  # the share of the rows on which a sum must hold
_TOLERANCE, _NAMED_TOLERANCE = 0.002, 0.01  # beyond rounding, as a share of the subtotal
_SUBTOTAL = re.compile(r"\b(sub-?)?totals?\b|^all\b| / all\b|gesamt|summe", re.IGNORECASE)
_CODE = re.compile(r"[A-Za-z]{0,4}\d[\w.]*|[A-Z](?=$| ?[-:.] )")
_LEVEL = re.compile(r" / |\s*[|>]\s*")


class Parts(NamedTuple):
    """One site's parts."""

    grid: np.ndarray  # (parts, steps); NaN where there is no value
    names: list[str]


def find_subtotals(sites: Iterable[Parts]) -> Within:
    """The parts of these sites that hold other parts, with those others."""
    within: dict[str, set[str]] = {}
    for group in _groups(sites):
        names = sorted({name for site in group for name in site.names})
        rows = _sample(group, names)
        inside = _by_name(names, rows)
        if len(names) <= _MOST_PARTS:
            _add_by_figures(inside, names, rows)
        for whole, members in _closed(inside).items():
            within.setdefault(names[whole], set()).update(names[member] for member in members)
    return {whole: frozenset(members) for whole, members in within.items()}


def is_named_total(name: str) -> bool:
    """Whether a part's name calls it a total of some kind."""
    return bool(TOTAL.fullmatch(name) or _SUBTOTAL.search(name))


def rounding(values: np.ndarray) -> float:
    """The last decimal place to which these values are given, such as 0.01; 0 if they are not rounded."""
    finite = values[np.isfinite(values)][:5000]
    return next((10.0**-places for places in range(7) if np.allclose(finite.round(places), finite, 1e-12, 0)), 0.0)


def _groups(sites: Iterable[Parts]) -> Iterator[list[Parts]]:
    """A sample of the sites, in groups that have no more parts among them than can be searched."""
    group: list[Parts] = []
    names: set[str] = set()
    seen: Counter[tuple[str, ...]] = Counter()
    for site in sites:
        seen[tuple(site.names)] += 1
        if len(site.names) < 2 or seen[tuple(site.names)] > _SITES:
            continue
        if group and len(names | {*site.names}) > max(_MOST_PARTS, len(names)):
            yield group
            group, names = [], set()
        group.append(site)
        names |= {*site.names}
    if group:
        yield group


def _sample(sites: list[Parts], names: list[str]) -> np.ndarray:
    """(rows, names): some of each site's steps, from those at which nearly all its parts have a value."""
    blocks = []
    for site in sites:
        counts = np.count_nonzero(~np.isnan(site.grid), axis=0)
        steps = _evenly(np.flatnonzero(counts >= 0.9 * counts.max()), max(_STEPS, _ROWS // len(sites)))
        block = np.full((len(steps), len(names)), np.nan)
        block[:, np.searchsorted(names, site.names)] = site.grid[:, steps].T
        blocks.append(block)
    return np.concatenate(blocks)


def _evenly(positions: np.ndarray, most: int) -> np.ndarray:
    return positions[np.linspace(0, len(positions) - 1, min(most, len(positions))).astype(int)]


def _by_name(names: list[str], rows: np.ndarray) -> dict[int, set[int]]:
    """By position: the parts whose code or path continues another's, unless they are too large to be within it."""
    paths = [_path(name) for name in names]
    counts = Counter(paths)
    position = {path: at for at, path in enumerate(paths) if counts[path] == 1}
    inside: dict[int, set[int]] = {}
    for at, path in enumerate(paths):
        for whole in (position[path[:depth]] for depth in range(1, len(path)) if path[:depth] in position):
            inside.setdefault(whole, set()).add(at)

    def holds(whole: int) -> bool:
        members = rows[:, sorted(inside[whole])]
        is_over = members > (1 + _NAMED_TOLERANCE) * rows[:, [whole]]
        return bool((members < 0).any() or is_over.any(axis=1).mean() <= 1 - _AGREEING)

    return {whole: members for whole, members in inside.items() if holds(whole)}


def _path(name: str) -> tuple[str, ...]:
    """The levels in "1.A.2 Industry", "Energy|Supply" or "Energy / Total"."""
    levels = _LEVEL.split(name)
    if len(levels) > 1:
        return tuple(levels[:-1] if TOTAL.fullmatch(levels[-1]) else levels)
    code = _CODE.match(name)
    is_code = code and name[code.end() : code.end() + 1] in ("", " ", ":")
    return tuple(re.findall(r"\d+|[^\W\d_]+", code[0])) if code and is_code else (name,)


def _add_by_figures(inside: dict[int, set[int]], names: list[str], rows: np.ndarray) -> None:
    place, values = rounding(rows), np.nan_to_num(rows)
    digits = next((count for count in (3, 4) if all(float(f"{one:.{count}g}") == one for one in values.flat[:2000])), 9)
    share = max(_TOLERANCE, 10.0 ** (1 - digits))
    counts = np.count_nonzero(~np.isnan(rows), axis=1)
    for whole in np.argsort(np.abs(values).sum(axis=0), kind="stable").tolist():
        given = np.flatnonzero(values[:, whole])
        if not len(given):
            continue
        # Sites that give only some of the breakdown can hide it, so the fullest rows get a search of their own.
        fullest = given[counts[given] >= np.quantile(counts[given], _AGREEING)]
        for steps in (given, fullest) if len(fullest) < len(given) else (given,):
            sample = values[_evenly(steps, _ROWS)]
            members = _members(sample, whole, inside, is_named_total(names[whole]), place, share)
            if members:
                inside.setdefault(whole, set()).update(members)
                break


def _members(
    sample: np.ndarray, whole: int, inside: dict[int, set[int]], is_named: bool, place: float, share: float
) -> list[int]:
    """The parts that add up to `whole` in the sample (rows, parts), to within `place` and `share`; or none."""
    target, share = sample[:, whole], _NAMED_TOLERANCE if is_named else share
    if whole in inside and _adds_up(target, sample, _outermost(inside, whole), place):
        return _outermost(inside, whole)
    every = _candidates(sample, whole, _holders(inside, whole))
    # Subtotals mostly nest, and then those found so far stand for their members.
    outer = np.setdiff1d(every, [member for other in every for member in inside.get(other, ())])
    for candidates in (outer, every) if len(outer) < len(every) else (every,):
        if len(candidates) < (1 if is_named or inside else 2):
            continue
        members = candidates[_summands(target, sample[:, candidates], place)]
        if not _adds_up(target, sample, members, place, share):
            continue
        # Two parts may be equal without being one, as twin boilers are that share a meter.
        largest = members[np.abs(sample[:, members]).sum(axis=0).argmax()]
        is_twin = largest not in inside and _adds_up(target, sample, [largest], place, share)
        if is_named or (not is_twin and _is_beyond_chance(target, sample[:, members], place, len(candidates))):
            return members.tolist()
    return []


def _outermost(inside: dict[int, set[int]], whole: int) -> list[int]:
    return sorted(inside[whole].difference(*(inside.get(member, ()) for member in inside[whole])))


def _holders(inside: dict[int, set[int]], part: int) -> list[int]:
    """The part, and all the subtotals that it lies within."""
    holders = [part]
    for held in holders:
        holders += [whole for whole, members in inside.items() if held in members and whole not in holders]
    return holders


def _candidates(sample: np.ndarray, whole: int, holders: list[int]) -> np.ndarray:
    """The parts that are small enough to lie within `whole`; none if all of them together fall short of it."""
    target, removals = sample[:, whole], -sample.clip(max=0).sum(axis=1)
    fits = (sample <= ((1 + _NAMED_TOLERANCE) * np.abs(target) + removals)[:, None]).mean(axis=0) >= _AGREEING
    fits &= sample.any(axis=0)
    fits[holders] = False
    is_enough = sample[:, fits].clip(min=0).sum(axis=1) >= 0.9 * target
    return np.flatnonzero(fits & (is_enough.mean() > 0.5))


def _summands(target: np.ndarray, columns: np.ndarray, place: float) -> np.ndarray:
    """Marks the columns that come nearest to the target. A second search gives less weight to rows that misfit."""
    scale = np.abs(target) + 20 * place + 0.01 * np.abs(columns).max(axis=1)
    chosen = closest_subset(columns / scale[:, None], target / scale)
    misses = np.abs(target - columns[:, chosen].sum(axis=1)) / scale
    if not 0.2 < np.mean(misses < _NAMED_TOLERANCE) < 1:
        return chosen
    scale = scale * (misses + _TOLERANCE)
    return closest_subset(columns / scale[:, None], target / scale)


def _adds_up(
    target: np.ndarray, sample: np.ndarray, members: Iterable[int], place: float, share: float = _NAMED_TOLERANCE
) -> bool:
    columns = sample[:, list(members)]
    has_any = columns.any(axis=1)  # some sites give only the subtotal
    allowed = share * np.maximum(np.abs(target), np.abs(columns).sum(axis=1)) + place * np.sqrt(columns.shape[1])
    agrees = np.abs(target - columns.sum(axis=1)) <= allowed
    return bool(has_any.any() and agrees[has_any].mean() >= _AGREEING)


def _is_beyond_chance(target: np.ndarray, columns: np.ndarray, place: float, candidates: int) -> bool:
    """Whether the sum follows the target too closely to be the luckiest of all the subsets of the candidates.

    The odds against matching the level count once, and those against matching the variation in every further row.
    """
    misses = np.abs(target - columns.sum(axis=1))
    least = place / 2 + 1e-9 * np.abs(target)
    is_exact, misses = (misses <= least).all(), np.maximum(misses, least)
    odds = np.minimum(np.abs(target), target.std()) / misses
    evidence = np.log(np.median(np.abs(target) / misses)) + np.log(odds[1:].clip(min=1)).sum()
    closeness, margin = (4, 6) if is_exact else (10, 12)
    return bool(np.median(odds) > closeness and evidence > candidates * np.log(2) + margin)


def _closed(inside: dict[int, set[int]]) -> dict[int, set[int]]:
    """Adds to each subtotal the members of its members, and each smaller subtotal whose own parts it has."""
    closed = {whole: set(members) for whole, members in inside.items()}
    for whole, members in closed.items():
        waiting = list(members)
        while waiting:
            new = inside.get(waiting.pop(), set()) - members - {whole}
            members |= new
            waiting += new
    leaves = {whole: members - closed.keys() for whole, members in closed.items()}
    for whole, members in closed.items():
        members |= {
            other
            for other in closed
            if other != whole and whole not in closed[other] and leaves[other] <= leaves[whole]
        }
    return closed
