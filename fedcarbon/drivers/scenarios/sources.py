"""From the user's table to one site's history."""

from dataclasses import replace

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, setting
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


def read(settings: ScenarioSettings, frame: pd.DataFrame | None) -> tuple[History, Examples]:
    """With the history come the drivers as they were read, which have the notes on the reading."""
    settings = replace(settings, data=annual.located(settings, frame))
    examples = reading.read(settings, frame, keep_blank=True)
    if examples.site is not None and len(sites := pd.unique(examples.site)) > 1:
        fix = setting("where", {str(examples.site_name): sites[0]})
        raise UserError(f"{examples.source} has {len(sites):,} sites, and a scenario is for one; choose it like {fix}")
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
    notes = [f"Not drivers, as they are not numbers: {listed(labels)}"] * bool(labels)
    examples = replace(examples, features=numbers, notes=(*examples.notes, *notes))
    timed = examples.time_name in features or "time" in Entry.named(settings.model).estimator().get_params()

    drivers, by_sector = _every_year(examples), _every_year(sectors).iloc[:, :-1]
    total = drivers.pop(examples.target_name)
    source = examples.source + ("" if examples.site is None else f", {listed(pd.unique(examples.site))}")
    history = History(drivers, total, by_sector, examples.time_name if timed else None, source)
    _check(history)
    return history, examples


def _every_year(examples: Examples) -> pd.DataFrame:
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
        if (count := len(table.dropna())) < FEWEST_YEARS:
            sparse = table.count().idxmin()
            fix = f"fill in {sparse!r}{', or leave it out' if sparse != history.total.name else ''}"
            fix = fix if len(table) >= FEWEST_YEARS else "add years"
            needed = f"and a projection needs {FEWEST_YEARS}"
            raise UserError(f"{source} has {count} years with {name!r} and every driver, {needed}; {fix}")
