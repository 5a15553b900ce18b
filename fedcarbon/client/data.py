"""What a participant holds. All that depends on the kind of its data is behind `ClientData`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from fedcarbon import state
from fedcarbon.aggregation.messages import Backtest, Forecast, Prepare, Readiness, Request, Scores, SiteInfo
from fedcarbon.client.site import Site, SiteFiles
from fedcarbon.common.errors import UserError
from fedcarbon.conf.algorithms import model_of
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.stored import StoredSeries, fingerprint
from fedcarbon.evaluation.intervals import Errors
from fedcarbon.job import Job, Task
from fedcarbon.models.base import Results
from fedcarbon.privacy.settings import privacy_of, protects
from fedcarbon.state import Arrays


@dataclass(frozen=True)
class Fitted:
    """A phase whose stages are done."""

    setup: Prepare
    sites: tuple[str, ...]  # those that had enough data
    learner: Any
    results: Results
    memory: Arrays  # the strategy's


class ClientData(Protocol):
    @property
    def sites(self) -> Collection[str]: ...

    @property
    def size(self) -> int:
        """How much work it is, in rows."""

    @property
    def fingerprint(self) -> str: ...

    def describe(self) -> tuple[SiteInfo, ...]: ...

    def training(self, setup: Prepare) -> tuple[dict[str, Any], dict[str, str]]:
        """By site: all that a learner may see in the phase, and why the other sites take no part."""

    def use(self, request: Request, fitted: Fitted) -> object:
        """Answers a request to test or apply the model."""


class SeriesData:
    def __init__(self, series: Sequence[SiteSeries], folder: Path, errors: Mapping[str, Errors]) -> None:
        """Each site writes below `folder`, which is the run's. `errors` are the sites' records from a saved run."""
        self.sites = {one.name: Site(one, SiteFiles(folder, one.name)) for one in series}
        self._errors = errors

    @property
    def size(self) -> int:
        return sum(len(site.series.values) + 200 for site in self.sites.values())

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint([site.series for site in self.sites.values()])

    def describe(self) -> tuple[SiteInfo, ...]:
        return tuple(site.describe() for site in self.sites.values())

    def training(self, setup: Prepare) -> tuple[dict[str, SiteSeries], dict[str, str]]:
        (job, task), cutoff = series_setup(setup), setup.phase.cutoff
        needed, histories, refused = model_of(job).rows_needed(task), {}, {}
        for name, site in self.sites.items():
            # The learner never holds what follows the cutoff, so no model can look at it.
            history = site.series.before(cutoff)
            rows = int(history.values.count())
            found = "fewer" if protects(privacy_of(job.privacy)) else rows
            if rows >= needed:
                histories[name] = history
            elif cutoff:
                refused[name] = f"not backtested: {needed} rows are needed before {cutoff:%Y-%m-%d}, {found} found"
            else:
                refused[name] = f"not forecast: {needed} rows are needed, {found} found"
        return histories, refused

    def use(self, request: Request, fitted: Fitted) -> Scores | Readiness:
        job, _ = series_setup(fitted.setup)
        sites = ((name, self.sites[name], fitted.learner.forecaster(name, fitted.results)) for name in fitted.sites)
        match request:
            case Backtest(window):
                scores = {name: site.backtest(forecaster, job, window) for name, site, forecaster in sites}
                return Scores({name: found for name, found in scores.items() if found})
            case Forecast():
                for name, site, forecaster in sites:
                    site.conclude(forecaster, job, fitted.memory, self._errors.get(name))
                for name in self.sites.keys() - {*fitted.sites}:  # too short today, but perhaps not at the next update
                    state.save(self.sites[name].files.history, StoredSeries.of(self.sites[name].series))
                return Readiness(fitted.sites, {})
        raise UserError(f"this site does not answer {request.route}")


def series_setup(setup: Prepare) -> tuple[Job, Task]:
    if not isinstance(setup.job, Job) or not isinstance(setup.task, Task):
        raise UserError("this site holds series, and the run is for tables")
    return setup.job, setup.task
