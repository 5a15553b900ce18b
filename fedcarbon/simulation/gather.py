"""Brings the sites' own files together. Only a simulation, where one person owns all the data, does this."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from fedcarbon import state
from fedcarbon.client.site import Kind, SiteFiles
from fedcarbon.evaluation import hierarchy, metrics
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.groups import group
from fedcarbon.evaluation.intervals import Errors

KINDS: tuple[Kind, ...] = ("backtest", "forecast")


def results(folder: Path, sites: Sequence[str], kind: Kind) -> Iterator[ForecastResult]:
    """The results of those of the sites that have one, loaded one at a time."""
    paths = (SiteFiles(folder, site).result(kind) for site in sites)
    return (state.load(path, ForecastResult) for path in paths if path.exists())


def reconcile(folder: Path, sites: Sequence[str], declared: hierarchy.Hierarchy) -> dict[str, dict[str, float]]:
    """Rewrites the members' files so that they add up, and writes those of the groups. Returns new backtest scores."""
    scores = {}
    parents, added = hierarchy.split(declared, sites)
    for kind in KINDS:
        found = {result.site: result for result in results(folder, hierarchy.members(parents), kind)}
        # Where a member is too young for a backtest, the others' backtests stay as they are.
        if found and (kind == "forecast" or len(found) == len(hierarchy.members(parents))):
            for site, result in hierarchy.reconcile(parents, found).items():
                SiteFiles(folder, site).publish(kind, result)
                if kind == "backtest":
                    scores[site] = metrics.scores(result)
    for name, inner in added.items():
        found = {result.site: result for result in results(folder, inner, "forecast")}
        if found:
            hierarchy.check_forecast(inner, found)
            paths = [SiteFiles(folder, site).errors for site in inner]
            records = [state.load(path, Errors) if path.exists() else None for path in paths]
            SiteFiles(folder, name).publish("forecast", group(name, list(found.values()), records))
    return scores


def concatenate(folder: Path, sites: Sequence[str]) -> None:
    """The run's tables, from the sites' own."""
    begun = set()
    for site in sites:
        for path in sorted(SiteFiles(folder, site).work.glob("*.csv")):
            with path.open("rb") as source, (folder / path.name).open("ab" if path.name in begun else "wb") as target:
                if path.name in begun:
                    source.readline()
                shutil.copyfileobj(source, target)
            begun.add(path.name)
