"""All that a site has ever read from its file.

A file may hold only the newest rows. An update lays it over the history in the earlier run, and this supplies what came
between the two: the files that the site read for runs that it missed, or that were never finished.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedcarbon import state
from fedcarbon.client.site import SiteFiles
from fedcarbon.common.errors import UserError
from fedcarbon.datasets.extension import extend
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.stored import StoredSeries
from fedcarbon.deployment import runs
from fedcarbon.deployment.site.home import Home

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class History:
    """A site's observations, each as it was last read.

    Attributes:
        series: `None` before the site's first file.
        absent_is_zero: Whether a part that a file lacks has closed.
    """

    home: Home
    series: SiteSeries | None
    absent_is_zero: bool

    @classmethod
    def open(cls, home: Home, absent_is_zero: bool = False) -> "History":
        """Loads the history. If its file is damaged or missing, as in a kit of format 1, takes the latest run's."""
        with suppress(state.DamagedFile):
            return cls(home, state.load(_path(home), StoredSeries).series(), absent_is_zero)
        if _path(home).exists():
            log.warning("%s is damaged, so the history is taken from the latest run", _path(home))
        latest = runs.finished(home.runs)[-1:]
        return cls(home, saved_in(home.results(latest[0].name), home.name) if latest else None, absent_is_zero)

    def under(self, new: SiteSeries, notes: list[str], since: float = -np.inf, until: float = np.inf) -> SiteSeries:
        """`new`, laid over the history. If it begins no later than that, it is taken as it is.

        Args:
            notes: Gets a line for each thing that joining them had to assume.
            since: The time, as `seconds` counts it, before which the history is left out.
            until: The same, after which it is left out.

        Raises:
            UserError: The two cannot be joined, as when the unit has changed.
        """
        older = self.series and _between(self.series, since, until)
        if not older or seconds(new)[0] <= seconds(older)[0]:
            return new
        return extend(replace(older, country=new.country), new, self.absent_is_zero, notes)

    def add(self, new: SiteSeries, may_begin_again: bool = False) -> None:
        """Saves the history with `new` laid over it.

        Args:
            may_begin_again: Whether data that cannot be joined to it replaces it. If not, such data is left out.
        """
        try:
            joined = self.under(new, [])
        except UserError as error:
            log.warning("The data does not follow on from what this site read before: %s", error)
            if not may_begin_again:
                return
            joined = new
        try:
            state.save(_path(self.home), StoredSeries.of(joined), durable=True)
        except OSError as error:  # on a full disk the site must still start, to tell the server so
            log.error("Could not save %s: %s", _path(self.home), error)

    def add_later_times(self, new: SiteSeries) -> None:
        """As `add`, but it revises nothing, for a file that may turn out to be the wrong one."""
        later = _between(new, seconds(self.series)[-1] + 1, np.inf) if self.series else new
        if later:
            self.add(later)


def saved_in(run: Path, site: str) -> SiteSeries | None:
    """The site's observations in the folder of a finished `run`."""
    path = SiteFiles(run, site).history
    return state.load(path, StoredSeries).series() if path.exists() else None


def seconds(series: SiteSeries) -> np.ndarray:
    """The times of a series as it was read, in seconds since 1970, which compare across zones."""
    return pd.DatetimeIndex((series.readings or series).values.index).as_unit("s").asi8


def _between(series: SiteSeries, since: float, until: float) -> SiteSeries | None:
    """The series as it was read, from its first observation in these bounds to its last, if it has one there."""
    read, times = series.readings or series, seconds(series)
    inside = np.flatnonzero((since <= times) & (times <= until) & read.values.notna().to_numpy())
    if not len(inside):
        return None
    steps = slice(inside[0], inside[-1] + 1)
    return replace(read, **{name: getattr(read, name).iloc[steps] for name in ("values", "parts", "past", "future")})


def _path(home: Home) -> Path:
    return home.folder / "history.safetensors"
