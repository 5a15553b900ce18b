"""All that a site has ever read from its file.

A file may hold only the newest rows. An update lays it over the history in the earlier run, and this fills in what came
between the two: the files that the site read for runs that it missed, or that were never finished.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fedcarbon import state
from fedcarbon.client.site import SiteFiles
from fedcarbon.common.errors import UserError
from fedcarbon.datasets.extension import extend
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.stored import StoredSeries
from fedcarbon.deployment import runs
from fedcarbon.deployment.site.home import Home

_FRAMES = ("values", "parts", "past", "future")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class History:
    """The site's observations as it last read each of them, or `None` before its first file."""

    home: Home
    series: SiteSeries | None

    @classmethod
    def open(cls, home: Home) -> "History":
        """Without a sound file of its own, as in a kit of format 1, it starts from the latest run's."""
        with suppress(state.DamagedFile):
            return cls(home, state.load(_path(home), StoredSeries).series())
        if _path(home).exists():
            log.warning("%s is damaged, so the history is taken from the latest run", _path(home))
        latest = runs.finished(home.runs)[-1:]
        return cls(home, saved_in(home.results(latest[0].name), home.name) if latest else None)

    def completed(self, new: SiteSeries, absent_is_zero: bool, after: SiteSeries | None = None) -> SiteSeries:
        """`new`, led by the observations of the history from before its start and from after the end of `after`.

        Raises:
            UserError: They cannot be joined to it, as when the unit has changed.
        """
        if self.series is None:
            return new
        times = self.series.values.index.asi8
        wanted = (times < new.values.index.asi8[0]) & self.series.values.notna().to_numpy()
        if after:
            wanted &= times > after.values.index.asi8[-1]
        if not wanted.any():
            return new
        first, last = np.flatnonzero(wanted)[[0, -1]]
        frames = {name: getattr(self.series, name).iloc[first : last + 1] for name in _FRAMES}
        return extend(replace(self.series, **frames, country=new.country), new, absent_is_zero, [])

    def add(self, new: SiteSeries, absent_is_zero: bool, may_begin_again: bool) -> "History":
        """Saves and returns the history with `new` in the place of all that it held from the start of `new` on.

        Args:
            may_begin_again: Whether data that does not follow on, as in another unit, replaces it or is left out.
        """
        try:
            joined = self.completed(new, absent_is_zero)
        except UserError as error:
            log.warning("The data does not follow on from what this site read before: %s", error)
            if not may_begin_again:
                return self
            joined = new
        try:
            state.save(_path(self.home), StoredSeries.of(joined), durable=True)
        except OSError as error:  # on a full disk the site must still start, to tell the server so
            log.error("Could not save %s: %s", _path(self.home), error)
        return History(self.home, joined)


def saved_in(run: Path, site: str) -> SiteSeries | None:
    """The site's observations in the folder of a finished `run`."""
    path = SiteFiles(run, site).history
    return state.load(path, StoredSeries).series() if path.exists() else None


def _path(home: Home) -> Path:
    return home.folder / "history.safetensors"
