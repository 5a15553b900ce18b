"""From the user's table to each site's history."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.drivers import annual, leaks, reading
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.drivers.scenarios.history import History
from fedcarbon.drivers.scenarios.response import FEWEST_YEARS
from fedcarbon.drivers.scenarios.settings import ScenarioSettings
from fedcarbon.drivers.settings import TableSettings

MOST_DRIVERS, MOST_SECTORS = 15, 30


class _Sectors(TableSettings):
    features_key = "sectors"


@dataclass(frozen=True)
class Source:
    """The table as it was read, for all its sites."""

    drivers: Examples  # with the notes on the reading
    sectors: Examples
    timed: bool  # whether the model sees the year

    @property
    def sites(self) -> list[str]:
        """In name order; none if the table has no column of sites."""
        return [] if self.drivers.site is None else sorted(set(self.drivers.site))

    def history(self, site: str | None) -> History:
        """The history of `site`, which is `None` in a table without sites. Raises `UserError` if it is unusable."""
        drivers, sectors = (_every_year(rows, site) for rows in (self.drivers, self.sectors))
        total = drivers.pop(self.drivers.target_name)
        source = self.drivers.source + ("" if site is None else f", {site}")
        history = History(drivers, total, sectors.iloc[:, :-1], self.drivers.time_name if self.timed else None, source)
        _check(history)
        return history


def read(settings: ScenarioSettings, frame: pd.DataFrame | None) -> Source:
    """Reads the table, and tells its drivers from its sectors."""
    settings = replace(settings, data=annual.located(settings, frame))
    examples = reading.read(settings, frame, keep_blank=True)
    if settings.sectors:
        named = _Sectors(data=settings.data, target=settings.target, features=settings.sectors)
        sectors = reading.read(named, frame, keep_blank=True)
    else:
        parts = leaks.summands(examples) if settings.sectors is None else []
        sectors = replace(examples, features=examples.features[parts if len(parts) > 1 else []])
    if texts := [*sectors.features.select_dtypes(exclude=float)]:
        raise UserError(f"sectors: {texts[0]!r} holds names and not numbers; leave it out")

    # The year is the model's to see, never a scenario's to set.
    features = examples.features.drop(columns=[*sectors.features], errors="ignore")
    numbers = features.select_dtypes(float).drop(columns=examples.time_name, errors="ignore")
    labels = [name for name, cells in features.select_dtypes(exclude=float).items() if cells.nunique() > 1]
    notes = [f"Not drivers, as they are not numbers: {listed(labels)}"] if labels else []
    examples = replace(examples, features=numbers, notes=(*examples.notes, *notes))
    timed = examples.time_name in features or "time" in Entry.named(settings.model).estimator().get_params()
    return Source(examples, sectors, timed)


def _every_year(examples: Examples, site: str | None) -> pd.DataFrame:
    if site is not None:
        examples = examples.take(np.flatnonzero(examples.site == site))
    table = annual.by_year(examples, "choose among them with data.where={COLUMN:VALUE}").droplevel(["site", "part"])
    return table.reindex(range(table.index[0], table.index[-1] + 1)) if len(table) else table


def _check(history: History) -> None:
    source, drivers, sectors = history.source, history.drivers.shape[1], history.sectors.shape[1]
    if not 0 < drivers <= MOST_DRIVERS:
        raise UserError(f"{source} gives {drivers} drivers; name from 1 to {MOST_DRIVERS} with features=[...]")
    if sectors > MOST_SECTORS:
        raise UserError(f"{sectors} sectors are over the limit of {MOST_SECTORS}; name fewer with sectors=[...]")
    for name, values in history.emissions.items():
        table = history.drivers.join(values)
        count = len(table.dropna())
        if count < FEWEST_YEARS:
            sparse = table.count().idxmin()
            fix = f"fill in {sparse!r}{', or leave it out' if sparse != history.total.name else ''}"
            fix = fix if len(table) >= FEWEST_YEARS else "add years"
            needed = f"and a projection needs {FEWEST_YEARS}"
            raise UserError(f"{source} has {count} years with {name!r} and every driver, {needed}; {fix}")
