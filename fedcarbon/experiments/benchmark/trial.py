"""One cell's backtest, boiled down to what the leaderboard needs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fedcarbon.aggregation.stage import ROUNDS
from fedcarbon.common.progress import Progress
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.conf.objects import options_of
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.metrics import measure
from fedcarbon.experiments.benchmark.cells import Cell
from fedcarbon.experiments.logs import logged
from fedcarbon.job import Choice
from fedcarbon.server.history import Columns
from fedcarbon.simulation import gather
from fedcarbon.simulation.federation import arrange, simulate
from fedcarbon.simulation.workers import Worker
from fedcarbon.state import Array, Arrays

METRICS = ("mape", "mase", "r2", "rmse", "mae", "pinball", "coverage")
# The hybrid weighs a poor network down, which hides what a strategy did to it. These options show it bare.
BARE = {"blend": False, "head": "none"}


@dataclass(frozen=True)
class SiteResult:
    """One site's backtest scores, and its forecasts at lead 1. Every array has the shape (origins,)."""

    scores: dict[str, float]  # over all leads, and with the suffix `_1` at lead 1
    terms: Arrays  # of MAPE and MASE, likewise: each origin's part of the score
    times: list[str]  # these three at lead 1
    actual: Array
    forecast: Array

    @classmethod
    def of(cls, result: ForecastResult) -> "SiteResult":
        overall, by_lead = measure(result, by_lead=False), measure(result, by_lead=True)
        scores = {name: float(overall[name]) for name in METRICS}
        scores |= {f"{name}_1": float(by_lead[name][0]) for name in METRICS}
        actual, seen, terms = result.actual, np.isfinite(result.actual), {}
        for name, unit in ("mape", np.abs(actual) / 100), ("mase", np.array(result.seasonal_step)):
            errors = np.where(seen, np.abs(actual - result.band.point) / np.where(unit == 0, np.nan, unit), 0)
            terms[name] = errors.sum(axis=1) / (seen.sum() or np.nan)
            terms[f"{name}_1"] = errors[:, 0] / (seen[:, 0].sum() or np.nan)
        times = [result.times[at] for at in result.targets[:, 0]]
        return cls(scores, terms, times, actual[:, 0].copy(), result.band.point[:, 0].copy())


@dataclass(frozen=True)
class CellResult:
    """What a cell's backtest found, by site; or why the cell could not run."""

    sites: dict[str, SiteResult] = field(default_factory=dict)
    network: dict[str, SiteResult] = field(default_factory=dict)  # with the network's correction alone, added whole
    horizon: int = 0
    losses: list[float] = field(default_factory=list)  # in training, by round
    history: Columns = field(default_factory=dict)
    bytes_down: int = 0
    bytes_up: int = 0
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    refusal: str = ""  # of the model, the strategy or privacy


def attempt(cell: Cell, prepared: Path, workers: Sequence[Worker], progress: Progress) -> CellResult:
    """Backtests one cell. Cells that are given the same folder `prepared` share the work before training."""
    if cell.refusal:
        return CellResult(refusal=cell.refusal)
    started, settings, sites = time.perf_counter(), cell.settings, cell.task.panel.sites
    names = [site.name for site in sites]
    prepared.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=prepared, ignore_cleanup_errors=True) as scratch:
        workflow, members = arrange(settings, sites, Path(scratch), {})
        if cell.leaks:
            from fedcarbon.experiments.benchmark import leak

            task = leak.backtest(workflow.algorithm, members)
            return CellResult(_results(Path(scratch), names), {}, task.horizon, seconds=time.perf_counter() - started)
        for member in members:
            member.stage_cache = prepared
        workflow = replace(workflow, forecast=False)
        with logged(settings, progress) as told:
            outcome = simulate(workflow, members, workers, told)
        seconds, results = time.perf_counter() - started, _results(Path(scratch), names)
        network = {}
        if bare := _bare(cell):
            if bare != settings.model:
                # The sites' own layers are still in the folder, so nothing is trained twice.
                workflow, members = arrange(replace(settings, model=bare), sites, Path(scratch), {})
                for member in members:
                    member.stage_cache = prepared
                simulate(replace(workflow, forecast=False, trained=outcome.shared.state), members, workers, progress)
            network = _results(Path(scratch), names)
    ledger = outcome.ledger
    rounds = ledger.losses.get("backtest", []), ledger.history.get("backtest", {})
    sent = ledger.bytes_to_sites, ledger.bytes_from_sites
    return CellResult(results, network, outcome.shared.task.horizon, *rounds, *sent, seconds, ledger.notes)


def _bare(cell: Cell) -> Choice | None:
    """The cell's model with the options that expose its network, or `None` if that is not to be scored alone."""
    model = cell.settings.model
    options = options_of(algorithm_of(cell.settings).model).keys()
    exposed = cell.network and ROUNDS in cell.stages and BARE.keys() <= options
    return Choice(model.name, model.options | BARE) if exposed else None


def _results(folder: Path, sites: Sequence[str]) -> dict[str, SiteResult]:
    return {result.site: SiteResult.of(result) for result in gather.results(folder, sites, "backtest")}
