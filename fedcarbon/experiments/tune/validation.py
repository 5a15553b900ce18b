"""Trials on the stretch before the test window. The sites that they run on have been cut off there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import pandas as pd

from fedcarbon import __version__
from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.common.wording import listed
from fedcarbon.conf.algorithms import code_of
from fedcarbon.conf.settings import Settings, parse, resolved
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.stored import fingerprint
from fedcarbon.experiments.logs import logged
from fedcarbon.experiments.runner import Runner
from fedcarbon.experiments.tune.request import TuneRequest
from fedcarbon.job import Job
from fedcarbon.report import wording
from fedcarbon.simulation.federation import arrange, simulate, window_start
from fedcarbon.simulation.workers import Worker
from fedcarbon.state import digest
from fedcarbon.storage.folder import WORK
from fedcarbon.tuning.search import Outcome
from fedcarbon.tuning.space import Values


@dataclass(frozen=True)
class Past:
    """The sites' data before the test window, and the validation window within it."""

    sites: tuple[SiteSeries, ...]
    start: datetime  # of the validation window
    stop: datetime  # where the test window starts

    @classmethod
    def of(cls, sites: Sequence[SiteSeries], job: Job, validation_start: str | None) -> "Past":
        stop = window_start(sites, job)
        cut = (site.before(stop) for site in sites)
        past = tuple(_trimmed(site) for site in cut if site.values.count())
        if not past:
            raise UserError("nothing comes before the test window to tune on; set a later test_start, or add data")
        if validation_start:
            start = past[0].frequency.floor(pd.Period(validation_start).start_time)
        else:
            start = window_start(past, Job())
        if not any(0 < site.position(start) < len(site.values) for site in past):
            raise UserError(
                f"validation_start={validation_start or moment(start)} needs data before it, and between it and "
                f"the test window, which starts on {moment(stop)}; move it, or test_start"
            )
        return cls(past, start, stop)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.sites)

    def key(self, settings: Settings) -> str:
        """A hash that is equal only for trials that give the same scores."""
        tree = resolved(replace(settings.anywhere(), output=None))
        return digest([__version__, self.fingerprint, moment(self.start), tree])


@dataclass(frozen=True)
class Summary:
    """What the server knows of a trial: the sites' unit-free scores, and its own notes."""

    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failure: str = ""

    @classmethod
    def failed(cls, error: UserError) -> "Summary":
        return cls(failure=str(error))


@dataclass
class Validation:
    """The objective of the search: backtests each trial on the validation window, and returns its mean error.

    The first trial that succeeds fixes the metric, and the sites that every trial must score.
    """

    request: TuneRequest
    past: Past
    runner: Runner[Summary]
    summaries: list[Summary] = field(default_factory=list)  # by trial
    metric: str = ""
    sites: list[str] = field(default_factory=list)

    def __call__(self, batch: Sequence[Values]) -> list[Outcome]:
        keys = [self._key(values) for values in batch]
        results = self.runner.run(self._backtest, dict(zip(keys, batch, strict=True)))
        self.summaries += [results[key] for key in keys]
        return [results[key].failure or self._loss(results[key]) for key in keys]

    def _key(self, values: Values) -> str:
        try:
            settings = parse(self.request.changed(values))
            return f"trial-{digest([self.past.key(settings), code_of(settings)])}"
        except UserError:  # the trial will fail in the same way
            return f"invalid-{digest(repr(values))}"

    def _backtest(self, values: Values, workers: Sequence[Worker], progress: Progress) -> Summary:
        work = self.runner.folder / WORK
        settings = replace(parse(self.request.changed(values)), test_start=self.past.start.isoformat(), test_end=None)
        with TemporaryDirectory(dir=work, ignore_cleanup_errors=True) as scratch:
            workflow, members = arrange(settings, self.past.sites, Path(scratch), {})
            # Only a model that comes up again can use its stages again; the others' would fill the disk.
            if settings.model == self.request.settings.model:
                prepared = work / f"prepared-{digest(code_of(self.request.settings))[:16]}"
                prepared.mkdir(exist_ok=True)
                for member in members:
                    member.stage_cache = prepared
            with logged(settings, progress) as told:
                outcome = simulate(replace(workflow, forecast=False), members, workers, told)
        return Summary(outcome.scores, outcome.ledger.notes)

    def _loss(self, summary: Summary) -> Outcome:
        if not self.sites:
            self.metric = self.request.options.metric or wording.metric({"scores": summary.scores})
            self.sites = [site for site, scores in summary.scores.items() if math.isfinite(scores[self.metric])]
        if not self.sites:
            return f"no site has a {self.metric} in the validation window; move validation_start, or set metric"
        errors = {site: summary.scores.get(site, {}).get(self.metric, math.nan) for site in self.sites}
        if missing := [site for site, error in errors.items() if not math.isfinite(error)]:
            return f"it left {listed(missing)} without a score"
        return fmean(errors.values())


def moment(time: datetime) -> str:
    return time.isoformat().removesuffix("T00:00:00")


def _trimmed(site: SiteSeries) -> SiteSeries:
    """Drops the missing values at the end of a series."""
    end = len(site.values) - int(site.values.notna().to_numpy()[::-1].argmax())
    return replace(site, **{name: getattr(site, name).iloc[:end] for name in ("values", "parts", "past")})
