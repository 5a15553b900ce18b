"""Brings the sites' own files together. Only a simulation, where one person owns all the data, does this."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from fedcarbon import state
from fedcarbon.client.site import Kind, SiteFiles
from fedcarbon.evaluation import hierarchy, metrics
from fedcarbon.evaluation.forecasts import ForecastResult

KINDS: tuple[Kind, ...] = ("backtest", "forecast")


def results(folder: Path, sites: Sequence[str], kind: Kind) -> Iterator[ForecastResult]:
    paths = (SiteFiles(folder, site).result(kind) for site in sites)
    return (state.load(path, ForecastResult) for path in paths if path.exists())


def reconcile(folder: Path, declared: hierarchy.Hierarchy) -> dict[str, dict[str, float]]:
    """Rewrites the members' files so that they add up, and returns their new backtest scores."""
    scores = {}
    for kind in KINDS:
        found = {result.site: result for result in results(folder, hierarchy.members(declared), kind)}
        # Where a member is too young for a backtest, the others' backtests stay as they are.
        if found and (kind == "forecast" or len(found) == len(hierarchy.members(declared))):
            for site, result in hierarchy.reconcile(declared, found).items():
                SiteFiles(folder, site).publish(kind, result)
                if kind == "backtest":
                    scores[site] = metrics.scores(result)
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
