"""One site's records, placed on its calendar as a series."""

import numpy as np
import pandas as pd

from fedcarbon.common.frequency import Frequency
from fedcarbon.common.wording import counted, listed
from fedcarbon.datasets.assembly.calendars import UnusableSite
from fedcarbon.datasets.assembly.conflicts import conflicting_values, unlike_units
from fedcarbon.datasets.assembly.parts import sum_parts
from fedcarbon.datasets.layouts.records import Records
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.settings import DataSettings

_NO_COLUMNS = pd.Index([], dtype="str")


class Placement:
    """`rows` of the records belong at `positions` of the index, except where the position is -1."""

    def __init__(self, name: str, records: Records, rows: np.ndarray, positions: np.ndarray, index: pd.DatetimeIndex):
        if positions.min() < 0:
            rows, positions = rows[positions >= 0], positions[positions >= 0]
        self._name, self._records, self._rows, self._positions, self._index = name, records, rows, positions, index
        self._part_codes = _codes(records.part, rows)
        self.notes: list[str] = []  # worded to follow the site's name

    @property
    def cells(self) -> int:
        """The size of the series, known before it is built."""
        return len(self._index) * (len(self._part_codes) + len(self._records.past) + len(self._records.future))

    @property
    def country(self) -> str:
        """The one country that stands beside the site in its table, if one does."""
        countries = _labels(self._records.country, self._rows)
        return countries[0] if len(countries) == 1 else ""

    def series(self, frequency: Frequency, settings: DataSettings) -> SiteSeries:
        records, index = self._records, self._index
        values = records.value[self._rows]
        observed = self._rows[~np.isnan(values)]
        if not len(observed):
            raise UnusableSite("has no values on its calendar; check its times")
        if len(units := _labels(records.unit, observed)) > 1:
            raise unlike_units(records, observed, self._name, units)
        grid, names = self._parts(values, len(observed))
        total, grid, names = sum_parts(grid, names, index, settings.absent_parts == "zero", self.notes)

        known = ~np.isnan(total)
        if not known.any():
            raise UnusableSite("has no time with all its parts; set data.absent_parts=zero if absence means none")
        span = slice(known.argmax(), len(known) - known[::-1].argmax())
        own = index if len(index) == span.stop - span.start else index[span]
        nothing = pd.DataFrame(np.empty((len(own), 0)), index=own, columns=_NO_COLUMNS, copy=False)
        parts = nothing if names == [""] else pd.DataFrame(grid[:, span].T, index=own, columns=names)
        past = self._covariates(records.past).iloc[span] if records.past else nothing
        future = nothing
        if records.future:
            future = self._covariates(records.future)
            future = future.iloc[span.start : np.flatnonzero(future.notna().any(axis=1)).max(initial=span.stop - 1) + 1]
        unit = settings.unit or next(iter(units), None)
        values = pd.Series(total[span], index=own, copy=False)
        return SiteSeries(self._name, frequency, values, parts, past, future, unit=unit)

    def _parts(self, values: np.ndarray, observed: int) -> tuple[np.ndarray, list[str]]:
        """(parts, steps) and the parts' names, without those that never have a value."""
        codes, part = self._part_codes, self._records.part
        grid = self._grid(values, np.searchsorted(codes, part.codes[self._rows]) if len(codes) > 1 else 0, len(codes))
        counts = np.count_nonzero(~np.isnan(grid), axis=1)
        if repeats := observed - int(counts.sum()):
            self.notes.append(f"has {counted(repeats, 'value')} given again, counted once")
        names = [part.categories[code] for code in codes[counts > 0]]
        if "" in names and len(names) > 1:
            raise UnusableSite("has parts in some tables and none in others; set data.part, or read them apart")
        return grid if counts.all() else grid[counts > 0], names

    def _covariates(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        grids = {name: self._grid(columns[name][self._rows], 0, 1, name)[0] for name in sorted(columns)}
        if empty := [name for name, grid in grids.items() if np.isnan(grid).all()]:
            self.notes.append(f"has no values for {listed(empty)}")
        return pd.DataFrame(grids, index=self._index)

    def _grid(self, values: np.ndarray, line: np.ndarray | int, lines: int, covariate: str | None = None) -> np.ndarray:
        """Each record's value at (line, step). Two that meet there must agree."""
        steps = len(self._index)
        present = ~np.isnan(values)
        slots, values = (line * steps + self._positions)[present], values[present]
        values += 0.0  # -0.0 equals 0.0, so without this the order of two rows could choose between them
        grid = np.full(lines * steps, np.nan)
        grid[slots] = values
        if (clashes := slots[grid[slots] != values]).size:
            first = clashes[np.lexsort((clashes, clashes % steps))[0]]
            rows = self._rows[present][slots == first]
            raise conflicting_values(self._records, rows, self._name, self._index[first % steps], covariate)
        return grid.reshape(lines, steps)


def _codes(labels: pd.Categorical, rows: np.ndarray) -> np.ndarray:
    """Those of the labels that these rows have."""
    return np.flatnonzero(np.bincount(labels.codes[rows])) if len(labels.categories) > 1 else np.zeros(1, dtype=int)


def _labels(labels: pd.Categorical, rows: np.ndarray) -> list[str]:
    return sorted(filter(None, (labels.categories[code] for code in _codes(labels, rows))))
