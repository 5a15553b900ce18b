"""One site's series, and the files that it writes for itself."""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from fedcarbon import state
from fedcarbon.aggregation.factors import Factors, contribution
from fedcarbon.aggregation.messages import SiteInfo, Window
from fedcarbon.algorithm import Algorithm
from fedcarbon.answers.facts import facts_of
from fedcarbon.common.seeds import generator
from fedcarbon.datasets.screening import Screening, screen
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.stored import StoredSeries
from fedcarbon.evaluation import forecasts, metrics, nowcast, tables
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.intervals import Errors
from fedcarbon.evaluation.leap_days import without_leap_days
from fedcarbon.job import Job
from fedcarbon.models.base import Forecaster
from fedcarbon.state import Arrays
from fedcarbon.storage.folder import WORK

Kind = Literal["backtest", "forecast"]
_TABLES = {"backtest": tables.backtest_tables, "forecast": tables.forecast_tables}


@dataclass(frozen=True)
class SavedSite:
    """A site's own part of the saved model.

    Attributes:
        memory: The strategy's.
        errors: Its backtest's. The series could be rebuilt from them, so they are saved beside it and not in `model/`,
            which only format 1 did. They are joined to the rest when a run is opened.
    """

    name: str
    forecaster: Any
    memory: Arrays
    errors: Errors | None = None


@dataclass(frozen=True)
class SiteFiles:
    """Where a site's things are in a run's folder."""

    run: Path
    name: str

    @property
    def key(self) -> str:
        """Safe as a file name on any system, and distinct for names that differ only in case or script."""
        readable = re.sub(r"[^a-z0-9]+", "-", self.name.lower()).strip("-")[:40]
        return f"{readable or 'site'}-{hashlib.sha256(self.name.encode()).hexdigest()[:10]}"

    @property
    def folder(self) -> Path:
        return self.run / "sites" / self.key

    @property
    def work(self) -> Path:
        """What is needed only until the run is finished."""
        return self.run / WORK / self.key

    @property
    def model(self) -> Path:
        return self.run / "model" / "sites" / f"{self.key}.safetensors"

    @property
    def private_model(self) -> Path:
        """In place of `model`, for a fit that holds rows of the site's data."""
        return self.folder / "model.safetensors"

    @property
    def history(self) -> Path:
        return self.folder / "history.safetensors"

    @property
    def errors(self) -> Path:
        """The errors of the site's backtest."""
        return self.folder / "errors.safetensors"

    @property
    def facts(self) -> Path:
        """What the site worked out for the answers."""
        return self.work / "facts.safetensors"

    def result(self, kind: Kind) -> Path:
        return self.work / f"{kind}.safetensors"

    def publish(self, kind: Kind, made: ForecastResult) -> None:
        state.save(self.result(kind), made)
        tables.write(_TABLES[kind](made), self.work)


@dataclass(frozen=True)
class Site:
    """A site's series as it was read, and its files. Models are only ever handed the screened series."""

    series: SiteSeries
    files: SiteFiles

    @cached_property
    def screening(self) -> Screening:
        return screen(self.series)

    def history(self, cutoff: datetime | None) -> SiteSeries:
        """What a model may learn from: the steps before the `cutoff`, as they were believed then."""
        steps = len(self.series.values) if cutoff is None else self.series.position(cutoff)
        return without_leap_days(self.screening.seen_from(steps - 1).before(cutoff)) if steps else self.series.head(0)

    def describe(self) -> SiteInfo:
        series = self.series
        first, last = series.values.index[[0, -1]].tz_localize(None).to_pydatetime()
        names = (tuple(frame.columns) for frame in (series.parts, series.past, series.future))
        return SiteInfo(series.name, series.frequency, first, last, series.country or "", *names)

    def backtest(self, forecaster: Forecaster, job: Job, window: Window) -> dict[str, float]:
        """Its unit-free scores, or none if the series ends before the window."""
        start, stop = self.series.position(window.start), self.series.position(window.stop)
        if start >= stop:
            return {}
        made, errors = forecasts.backtest(forecaster, self.screening, job, start, stop)
        self.files.publish("backtest", made)
        state.save(self._record, errors)
        return metrics.scores(made)

    def surprises(self, forecaster: Forecaster, factors: Factors, seed: int) -> Arrays:
        """Its part of the next `factors`."""
        # Each value as it was judged when it came, since a backtest's factors are used from every origin.
        own = nowcast.surprises(forecaster, without_leap_days(self.screening.seen_from(0)), factors)
        return contribution(own, factors, generator(seed, "surprises", self.series.name))

    def forecast(self, forecaster: Forecaster, job: Job, errors: Errors | None, factors: Factors | None = None) -> None:
        """Writes its forecast, corrected by the `factors` if its data ends before they do, and keeps its `errors`."""
        if factors:
            forecaster = nowcast.caught_up(forecaster, self.series, factors)
        if errors is not None:
            state.save(self.files.errors, errors)
        made = forecasts.forecast(forecaster, self.screening, job, errors)
        state.save(self.files.facts, facts_of(forecaster, self.screening, made, job))
        self.files.publish("forecast", made)

    def conclude(
        self,
        forecaster: Forecaster,
        algorithm: Algorithm,
        memory: Arrays,
        inherited: Errors | None,
        factors: Factors | None,
    ) -> None:
        """Forecasts, and saves all that the site needs to do so again."""
        errors = state.load(self._record, Errors) if self._record.exists() else inherited
        self.forecast(forecaster, algorithm.job, errors, factors)
        path = self.files.private_model if algorithm.model.keeps_rows else self.files.model
        state.save(path, SavedSite(self.series.name, forecaster, memory))
        state.save(self.files.history, StoredSeries.of(self.series))

    @property
    def _record(self) -> Path:
        return self.files.work / "errors.safetensors"
