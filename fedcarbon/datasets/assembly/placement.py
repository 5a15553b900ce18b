"""One site's records, placed on its calendar as a series."""

from functools import cached_property, partial

import numpy as np
import pandas as pd

from fedcarbon.common.frequency import Frequency
from fedcarbon.common.wording import counted, listed
from fedcarbon.datasets.assembly.calendars import UnusableSite
from fedcarbon.datasets.assembly.conflicts import choosing_part, conflicting_values, unlike_units
from fedcarbon.datasets.assembly.parts import sum_parts, without_double_counts
from fedcarbon.datasets.assembly.subtotals import Parts, Within
from fedcarbon.datasets.layouts.indicators import completed
from fedcarbon.datasets.layouts.records import Records
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.settings import DataSettings

_NO_COLUMNS = pd.Index([], dtype="str")


class Placement:
    """One site's records on its calendar, from which its series is built."""

    def __init__(
        self,
        name: str,
        records: Records,
        rows: np.ndarray,
        positions: np.ndarray,
        index: pd.DatetimeIndex,
        settings: DataSettings,
    ) -> None:
        """The `rows` of the records belong at `positions` of the index, except where the position is -1."""
        if positions.min() < 0:
            rows, positions = rows[positions >= 0], positions[positions >= 0]
        self._name, self._records, self._rows, self._positions, self._index = name, records, rows, positions, index
        self._settings = settings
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

    @cached_property
    def parts(self) -> Parts:
        """The site's parts as they were given, but for those that never have a value."""
        records, codes, observed = self._records, self._part_codes, self._observed
        if not len(observed):
            raise UnusableSite("has no values on its calendar; check its times")
        units = _labels(records.unit, observed)
        if len(units) > 1:
            raise unlike_units(records, observed, self._name, units, self._settings)

        lines = np.searchsorted(codes, records.part.codes[self._rows]) if len(codes) > 1 else 0
        grid = self._grid(records.value[self._rows], lines, len(codes))
        counts = np.count_nonzero(~np.isnan(grid), axis=1)
        if len(observed) > counts.sum():
            self.notes.append(f"has {counted(len(observed) - int(counts.sum()), 'value')} given again, counted once")
        names = [records.part.categories[code] for code in codes[counts > 0]]
        if "" in names and len(names) > 1:
            raise UnusableSite("has parts in some tables and none in others; set data.part, or read them apart")
        return Parts(grid if counts.all() else grid[counts > 0], names)

    def series(self, frequency: Frequency, subtotals: Within | None) -> SiteSeries:
        """The site's series. Without `subtotals`, which say what lies within what, all its parts are added up."""
        records, index, settings, counted_parts = self._records, self._index, self._settings, self.parts
        if subtotals is not None and len(counted_parts.names) > 1:
            advice = partial(choosing_part, records, self._rows, settings)
            counted_parts = without_double_counts(counted_parts, subtotals, advice, self.notes)
        total = sum_parts(counted_parts, index, settings.absent_parts == "zero", self.notes)
        grid, names = counted_parts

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
        unit = settings.unit or next(iter(_labels(records.unit, self._observed)), None)
        values = pd.Series(total[span], index=own, copy=False)
        return SiteSeries(self._name, frequency, values, parts, past, future, unit=unit, measure=records.measure)

    @property
    def _observed(self) -> np.ndarray:
        return self._rows[~np.isnan(self._records.value[self._rows])]

    def _covariates(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        grids = {name: self._grid(columns[name][self._rows], 0, 1, name)[0] for name in sorted(columns)}
        covariates = completed(pd.DataFrame(grids, index=self._index))
        empty = [name for name, cells in covariates.items() if cells.isna().all()]
        if empty:
            self.notes.append(f"has no values for {listed(empty)}")
        return covariates

    def _grid(self, values: np.ndarray, line: np.ndarray | int, lines: int, covariate: str | None = None) -> np.ndarray:
        """Each record's value at (line, step). Two that meet there must agree."""
        steps = len(self._index)
        present = ~np.isnan(values)
        slots, values = (line * steps + self._positions)[present], values[present]
        values += 0.0  # -0.0 equals 0.0, so without this the order of two rows could choose between them
        grid = np.full(lines * steps, np.nan)
        grid[slots] = values
        clashes = slots[grid[slots] != values]
        if clashes.size:
            first = clashes[np.lexsort((clashes, clashes % steps))[0]]
            rows = self._rows[present][slots == first]
            raise conflicting_values(
                self._records, rows, self._name, self._index[first % steps], covariate, self._settings
            )
        return grid.reshape(lines, steps)


def _codes(labels: pd.Categorical, rows: np.ndarray) -> np.ndarray:
    """The distinct codes of the `labels` in these `rows`."""
    return np.flatnonzero(np.bincount(labels.codes[rows])) if len(labels.categories) > 1 else np.zeros(1, dtype=int)


def _labels(labels: pd.Categorical, rows: np.ndarray) -> list[str]:
    return sorted(filter(None, (labels.categories[code] for code in _codes(labels, rows))))
