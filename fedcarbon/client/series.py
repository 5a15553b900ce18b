"""A participant's series."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from fedcarbon import state
from fedcarbon.aggregation import scores
from fedcarbon.aggregation.messages import Conclude, Evaluate, Prepare, ShareSurprises, SiteInfo
from fedcarbon.aggregation.stage import Stage
from fedcarbon.algorithm import Algorithm, Resolver
from fedcarbon.client.data import Fitted
from fedcarbon.client.participant import Participant
from fedcarbon.client.site import SavedSite, Site, SiteFiles
from fedcarbon.common.errors import UserError
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.stored import StoredSeries, fingerprint
from fedcarbon.evaluation.intervals import Errors
from fedcarbon.evaluation.nowcast import Nowcaster
from fedcarbon.job import Task
from fedcarbon.state import Arrays, summed


class SeriesData:
    """The `ClientData` of sites that forecast."""

    task_type = Task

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

    @property
    def score_stage(self) -> Stage:
        return scores.score_stage({site: [site] for site in self.sites})

    def training(self, algorithm: Algorithm, setup: Prepare) -> tuple[dict[str, SiteSeries], dict[str, str]]:
        needed, cutoff = algorithm.model.rows_needed(setup.task), setup.phase.cutoff
        histories, refused = {}, {}
        for name, site in self.sites.items():
            # The learner never holds what follows the cutoff, so no model can look at it.
            history = site.history(cutoff)
            rows = int(history.values.count())
            found = "fewer" if algorithm.privacy.hides_sites else rows
            if rows >= needed:
                histories[name] = history
            elif cutoff:
                refused[name] = f"not backtested: {needed} rows are needed before {cutoff:%Y-%m-%d}, {found} found"
            else:
                refused[name] = f"not forecast: {needed} rows are needed, {found} found"
        return histories, refused

    def evaluate(self, request: Evaluate, fitted: Fitted) -> Arrays:
        if not request.window:
            raise UserError("a backtest needs a test window")
        job, found = fitted.algorithm.job, {}
        for name in fitted.sites:
            forecaster = fitted.model_of(name)
            if request.factors and name in job.delay:
                forecaster = Nowcaster(forecaster, request.factors, job.delay[name])
            found[name] = self.sites[name].backtest(forecaster, job, request.window)
        if fitted.algorithm.privacy.hides_sites:
            return summed(scores.addends(own) for own in found.values())
        return {name: scores.encode(own) for name, own in found.items() if own}

    def surprises(self, request: ShareSurprises, fitted: Fitted) -> Arrays:
        early = [name for name in fitted.sites if name not in request.without]
        seed = fitted.task.seed
        return summed(self.sites[name].surprises(fitted.model_of(name), request.factors, seed) for name in early)

    def conclude(self, request: Conclude, fitted: Fitted) -> None:
        algorithm = fitted.algorithm
        for name, site in self.sites.items():
            if name in fitted.sites:
                site.conclude(fitted.model_of(name), algorithm, fitted.memory, self._errors.get(name), request.factors)
            else:  # too short today, but perhaps not at the next update
                state.save(site.files.history, StoredSeries.of(site.series))


def series_participant(
    name: str, series: Sequence[SiteSeries], folder: Path, resolver: Resolver, saved: Mapping[str, SavedSite]
) -> Participant:
    """A participant that holds `series`, and goes on from its sites' `saved` parts of an earlier run."""
    earlier = [saved.get(site.name) for site in series]
    errors = {site.name: old.errors for site, old in zip(series, earlier, strict=True) if old and old.errors}
    memory = saved[name].memory if name in saved else {}
    return Participant(name, SeriesData(series, folder, errors), folder, resolver, memory)
