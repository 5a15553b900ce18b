"""Records to one regular series for each site."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fedcarbon.datasets.calendars import UnusableSite, fit_calendar, infer_frequency
from fedcarbon.datasets.conflicts import conflicting_values, unlike_units
from fedcarbon.datasets.countries import holiday_countries
from fedcarbon.datasets.limits import MAX_CELLS, MAX_SITES
from fedcarbon.datasets.parts import sum_parts
from fedcarbon.datasets.records import Records
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.wording import counted, listed
from fedcarbon.errors import UserError
from fedcarbon.frequency import YEAR, Frequency

_NO_COLUMNS = pd.Index([], dtype="str")


def assemble(records: Records, settings: DataSettings, notes: list[str]) -> tuple[SiteSeries, ...]:
    """The usable sites in name order. Each of the others is named in `notes`."""
    rows = _rows_by_site(records, notes)
    times = {name: np.unique(records.time[at], return_inverse=True) for name, at in rows.items()}
    own = {name: infer_frequency(distinct) for name, (distinct, _) in times.items()}
    frequency = _panel_frequency(own, {name: len(distinct) for name, (distinct, _) in times.items()})

    sites, faults = [], []
    remarks: dict[str, list[str]] = defaultdict(list)  # sites by remark, so that a common one takes one line
    cells_left = MAX_CELLS
    for name, at in rows.items():
        distinct, inverse = times[name]
        try:
            _check_frequency(own[name], frequency, len(distinct))
            calendar = fit_calendar(distinct, frequency, records.zone)
            parts = int(np.count_nonzero(np.bincount(records.part.codes[at])))
            cells_left -= len(calendar.index) * (parts + len(records.past) + len(records.future))
            if cells_left < 0:
                raise UserError(f"The series are over the limit of {MAX_CELLS:,} cells; choose some with data.where")
            positions = calendar.positions[inverse]
            placed = _Placed(name, records, at[positions >= 0], positions[positions >= 0], calendar.index)
            sites.append(_series(placed, frequency, settings, calendar.notes))
        except UnusableSite as fault:
            faults.append(f"{name} {fault}")
            remarks[f"{fault} (site skipped)"].append(name)
            continue
        for remark in calendar.notes:
            remarks[remark].append(name)
    if not sites:
        raise UserError(f"No site is usable: {faults[0]}")
    notes.extend(f"{listed(names, 20)}: {remark}" for remark, names in remarks.items())

    stated = {site.name: _only_label(records.country, rows[site.name]) for site in sites}
    countries = holiday_countries(list(stated), settings.country, stated, notes)
    return tuple(replace(site, country=countries[site.name]) for site in sites)


@dataclass(frozen=True)
class _Placed:
    """One site's records, each with its position in the site's calendar."""

    name: str
    records: Records
    rows: np.ndarray
    positions: np.ndarray
    index: pd.DatetimeIndex

    def grid(self, values: np.ndarray, lines: np.ndarray, covariate: str | None = None) -> np.ndarray:
        """`values` of the site's records at (line, step). Two that meet there must agree."""
        present = ~np.isnan(values)
        slots, values = (lines * len(self.index) + self.positions)[present], values[present] + 0.0  # no -0.0
        grid = np.full((int(lines.max()) + 1, len(self.index)), np.nan)
        flat = grid.reshape(-1)
        flat[slots] = values
        if (clashes := slots[flat[slots] != values]).size:
            first = clashes[np.lexsort((clashes, clashes % len(self.index)))[0]]
            time = self.index[first % len(self.index)]
            raise conflicting_values(self.records, self.rows[present][slots == first], self.name, time, covariate)
        return grid

    def covariates(self, columns: dict[str, np.ndarray], notes: list[str]) -> np.ndarray:
        one_line = np.zeros(len(self.rows), dtype=np.int64)
        names = sorted(columns)
        grids = [self.grid(columns[name][self.rows], one_line, name)[0] for name in names]
        if empty := [name for name, grid in zip(names, grids, strict=True) if np.isnan(grid).all()]:
            notes.append(f"has no values for {listed(empty)}")
        return np.array(grids).reshape(len(names), len(self.index))


def _rows_by_site(records: Records, notes: list[str]) -> dict[str, np.ndarray]:
    names, codes = records.site.categories.tolist(), records.site.codes
    if len(names) > MAX_SITES:
        raise UserError(f"{len(names):,} sites are over the limit of {MAX_SITES:,}; check data.site, or use data.where")
    sizes = np.bincount(codes, minlength=len(names))
    observed = np.bincount(codes[~np.isnan(records.value)], minlength=len(names))
    if not observed.any():
        raise UserError("No site has a value; check the file and data.value")
    if empty := [name for name, size, count in zip(names, sizes, observed, strict=True) if size and not count]:
        notes.append(f"Skipped {counted(len(empty), 'site')} with no values: {listed(empty, 50)}")
    groups = np.split(np.argsort(codes, kind="stable"), sizes.cumsum()[:-1])
    return {name: rows for name, rows, count in sorted(zip(names, groups, observed, strict=True)) if count}


def _panel_frequency(own: dict[str, Frequency | None], sizes: dict[str, int]) -> Frequency:
    """That of the most sites, counting only those with enough times to show one, unless there are none such."""
    showing = Counter(frequency for name, frequency in own.items() if frequency and sizes[name] > 3)
    points: Counter[Frequency] = Counter()
    for name, frequency in own.items():
        if frequency:
            points[frequency] += sizes[name]
    if not points:
        raise UserError("No site has more than one time, so there is no series; check data.time and data.site")
    return max(points, key=lambda frequency: (showing[frequency], points[frequency], -frequency.seconds))


def _check_frequency(own: Frequency | None, common: Frequency, times: int) -> None:
    if own is None or own == common:
        return
    # A few scattered times, or an annual series surveyed every five years, are the common frequency with gaps.
    if own.seconds > common.seconds and (times <= 3 or (common.seconds == YEAR and own.unit == "month")):
        return
    raise UnusableSite(f"is {own} where the other sites are {common}; resample it, or run it alone with data.where")


def _series(placed: _Placed, frequency: Frequency, settings: DataSettings, notes: list[str]) -> SiteSeries:
    records, index = placed.records, placed.index
    values = records.value[placed.rows]
    observed = placed.rows[~np.isnan(values)]
    if not len(observed):
        raise UnusableSite("has no values on its calendar; check its times")
    if len(units := _labels(records.unit, observed)) > 1:
        raise unlike_units(records, observed, placed.name, units)

    codes = records.part.codes[placed.rows]
    used = np.flatnonzero(np.bincount(codes))
    grid = placed.grid(values, np.searchsorted(used, codes))
    known = ~np.isnan(grid)
    if repeats := len(observed) - int(known.sum()):
        notes.append(f"has {counted(repeats, 'value')} given again, counted once")
    columns = records.part.categories
    names = [columns[code] for code in used[known.any(axis=1)]]
    if "" in names and len(names) > 1:
        raise UnusableSite("is split into parts in some tables and not in others; set data.part, or read them apart")
    total, grid, names = sum_parts(grid[known.any(axis=1)], names, index, settings.absent_parts == "zero", notes)

    steps = np.flatnonzero(~np.isnan(total))
    if not len(steps):
        raise UnusableSite("has no time with all its parts; set data.absent_parts=zero if an absent part means none")
    span = slice(steps[0], steps[-1] + 1)
    own = index if len(index) == span.stop - span.start else index[span]
    past, future = placed.covariates(records.past, notes), placed.covariates(records.future, notes)
    ahead = slice(span.start, np.flatnonzero(~np.isnan(future).all(axis=0)).max(initial=steps[-1]) + 1)
    return SiteSeries(
        name=placed.name,
        frequency=frequency,
        values=pd.Series(total[span], index=own),
        parts=_frame(grid[:, span], [] if names == [""] else names, own),
        past=_frame(past[:, span], sorted(records.past), own),
        future=_frame(future[:, ahead], sorted(records.future), own if ahead == span else index[ahead]),
        unit=settings.unit or next(iter(units), None),
    )


def _frame(grid: np.ndarray, names: list[str], index: pd.DatetimeIndex) -> pd.DataFrame:
    return pd.DataFrame(grid[: len(names)].T, index=index, columns=names or _NO_COLUMNS)


def _labels(labels: pd.Categorical, rows: np.ndarray) -> list[str]:
    return sorted(filter(None, (labels.categories[code] for code in np.flatnonzero(np.bincount(labels.codes[rows])))))


def _only_label(labels: pd.Categorical, rows: np.ndarray) -> str:
    found = _labels(labels, rows)
    return found[0] if len(found) == 1 else ""
