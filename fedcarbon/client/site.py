"""One site's series, and the files that it writes for itself."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fedcarbon import state
from fedcarbon.aggregation.factors import Factors, contribution
from fedcarbon.aggregation.messages import SiteInfo, Window
from fedcarbon.common.seeds import generator
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.stored import StoredSeries
from fedcarbon.evaluation import forecasts, metrics, nowcast, tables
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.intervals import Errors
from fedcarbon.job import Job
from fedcarbon.models.base import Forecaster
from fedcarbon.state import Arrays
from fedcarbon.storage.folder import WORK

Kind = Literal["backtest", "forecast"]
_TABLES = {"backtest": tables.backtest_tables, "forecast": tables.forecast_tables}


@dataclass(frozen=True)
class SavedSite:
    """A site's own part of the saved model."""

    name: str
    forecaster: Any
    memory: Arrays  # the strategy's
    errors: Errors | None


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
    def history(self) -> Path:
        return self.folder / "history.safetensors"

    def result(self, kind: Kind) -> Path:
        return self.work / f"{kind}.safetensors"

    def publish(self, kind: Kind, made: ForecastResult) -> None:
        state.save(self.result(kind), made)
        tables.write(_TABLES[kind](made), self.work)


@dataclass(frozen=True)
class Site:
    series: SiteSeries
    files: SiteFiles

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
        made, errors = forecasts.backtest(forecaster, self.series, job, start, stop)
        self.files.publish("backtest", made)
        state.save(self._record, errors)
        return metrics.scores(made)

    def surprises(self, forecaster: Forecaster, factors: Factors, seed: int) -> Arrays:
        """Its part of the next `factors`."""
        own = nowcast.surprises(forecaster, self.series, factors)
        return contribution(own, factors, generator(seed, "surprises", self.series.name))

    def forecast(self, forecaster: Forecaster, job: Job, errors: Errors | None, factors: Factors | None = None) -> None:
        """Writes its forecast, corrected by the `factors` if its data ends before they do."""
        if factors:
            forecaster = nowcast.caught_up(forecaster, self.series, factors)
        self.files.publish("forecast", forecasts.forecast(forecaster, self.series, job, errors))

    def conclude(
        self, forecaster: Forecaster, job: Job, memory: Arrays, inherited: Errors | None, factors: Factors | None
    ) -> None:
        """Forecasts, and saves all that the site needs to do so again."""
        errors = state.load(self._record, Errors) if self._record.exists() else inherited
        self.forecast(forecaster, job, errors, factors)
        state.save(self.files.model, SavedSite(self.series.name, forecaster, memory, errors))
        state.save(self.files.history, StoredSeries.of(self.series))

    @property
    def _record(self) -> Path:
        return self.files.work / "errors.safetensors"
