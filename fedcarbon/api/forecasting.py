"""`run`, `update` and `forecast`, given settings that have been checked and workers that have been started."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from fedcarbon import state
from fedcarbon.aggregation.federation import Ledger
from fedcarbon.aggregation.messages import PendingResults, Phase, Prepare
from fedcarbon.aggregation.reducers import Result
from fedcarbon.aggregation.stage import ROUNDS
from fedcarbon.algorithm import Algorithm, Given
from fedcarbon.api.record import Recorder
from fedcarbon.api.review import review
from fedcarbon.api.saved import SHARED, Continuation, resume
from fedcarbon.client.participant import Participant, ParticipantState
from fedcarbon.client.series import SeriesData
from fedcarbon.client.site import Site, SiteFiles
from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.conf.settings import Settings
from fedcarbon.datasets.load import load
from fedcarbon.datasets.series import Panel, SiteSeries
from fedcarbon.datasets.stored import StoredSeries
from fedcarbon.evaluation import hierarchy
from fedcarbon.server.forecasting import Outcome, SharedModel
from fedcarbon.simulation.federation import arrange, simulate
from fedcarbon.simulation.late import factors_among
from fedcarbon.simulation.partition import partitioned
from fedcarbon.simulation.workers import Worker
from fedcarbon.storage.folder import building, checkpoint_in
from fedcarbon.storage.results import Run
from fedcarbon.training import devices
from fedcarbon.training.threads import one_thread


@dataclass(frozen=True)
class Call:
    settings: Settings
    frame: pd.DataFrame | None
    workers: Sequence[Worker]
    progress: Progress
    started: float = field(default_factory=time.perf_counter)


def run(call: Call) -> Run:
    settings = call.settings
    panel, test_start = partitioned(load(settings.data, call.frame), settings.partition, settings)
    return _train(replace(call, settings=replace(settings, test_start=test_start)), "run", panel, None)


def update(call: Call) -> Run:
    call, continuation = _continuation(call, keep_absent=True)
    return _train(call, "update", continuation.panel, continuation)


def forecast(call: Call) -> Run:
    call, continuation = _continuation(call, keep_absent=False)
    settings = call.settings
    shared, ledger = replace(continuation.shared, job=settings.job), Ledger()
    hierarchy.check(settings.hierarchy, continuation.panel.sites)
    recorder = Recorder("forecast", settings, continuation.panel, call.started)
    algorithm = algorithm_of(settings.job)
    shared.account.check(algorithm.privacy)
    with building(recorder.target, recorder.work) as folder, one_thread(), devices.using(settings.device):
        known = {
            series.name: (Site(series, SiteFiles(folder, series.name)), algorithm.model.restore(saved.forecaster))
            for series in continuation.panel.sites
            if (saved := continuation.sites.get(series.name))
        }
        factors = factors_among(known, algorithm, shared.task)
        for done, series in enumerate(continuation.panel.sites):
            call.progress("forecast", done / len(continuation.panel.sites))
            if series.name in known:
                site, forecaster = known[series.name]
                site.forecast(forecaster, shared.job, continuation.sites[series.name].errors, factors)
            else:
                ledger.note(f"{series.name}: {_adopt(algorithm, shared, series, folder)}")
        if not any(SiteFiles(folder, site.name).result("forecast").exists() for site in continuation.panel.sites):
            raise UserError(f"no site could be forecast; {ledger.notes[0]}")
        recorder.extra = review(Path(str(settings.run)), continuation, folder)
        recorder.finish(folder, Outcome(shared, None, {}, ledger))
    return Run(recorder.target)


def _continuation(call: Call, keep_absent: bool) -> tuple[Call, Continuation]:
    """The saved run with the new data, and the call with its hierarchy under today's names."""
    earlier, output = Path(str(call.settings.run)).resolve(), call.settings.output
    if output and Path(output).expanduser().resolve().is_relative_to(earlier):
        raise UserError(f"output={call.settings.output} is the saved run or inside it; choose a new folder")
    shared = state.load(earlier / SHARED, SharedModel)
    data = replace(call.settings.data, frequency=shared.task.frequency)
    continuation = resume(earlier, shared, load(data, call.frame), data, keep_absent)
    renamed = {saved.name: name for name, saved in continuation.sites.items()}
    declared = {
        renamed.get(whole, whole): tuple(renamed.get(name, name) for name in names)
        for whole, names in call.settings.hierarchy.items()
    }
    return replace(call, settings=replace(call.settings, hierarchy=declared)), continuation


def _train(call: Call, command: str, panel: Panel, continuation: Continuation | None) -> Run:
    settings = call.settings
    hierarchy.check(settings.hierarchy, panel.sites)
    recorder = Recorder(command, settings, panel, call.started)
    with building(recorder.target, recorder.work, resumable=True) as folder:
        workflow, members = arrange(settings, panel.sites, folder, continuation.sites if continuation else {})
        workflow = replace(
            workflow, saved=continuation.shared if continuation else None, checkpoint=checkpoint_in(folder)
        )
        outcome = simulate(workflow, members, call.workers, call.progress)
        state.save(folder / SHARED, outcome.shared)
        for series in panel.sites:  # one that failed has not saved its history, and the next update will need it
            if not (path := SiteFiles(folder, series.name).history).exists():
                state.save(path, StoredSeries.of(series))
        if continuation:
            recorder.extra = review(Path(str(settings.run)), continuation, folder)
        call.progress("report", 0.0)
        recorder.finish(folder, outcome)
    return Run(recorder.target)


def _adopt(algorithm: Algorithm, shared: SharedModel, series: SiteSeries, folder: Path) -> str:
    """Forecasts a site that took no part in training, from its own fit beside the shared model. Says how it went."""
    stages, data = algorithm.stages(shared.task), SeriesData([series], folder, {})
    participant = Participant(series.name, data, folder, Given(algorithm))
    readiness = participant.restore(ParticipantState(Prepare(shared.job, shared.task, Phase("final", None, 1, 1.0))))
    if not readiness.sites:
        return readiness.refused[series.name]
    if stages and not algorithm.pools and not algorithm.model.keeps_rows:
        return "not forecast: a local run has no shared model for a site that it lacks; add it with `fedcarbon update`"
    results = dict(shared.results)
    if ROUNDS in stages:
        results[ROUNDS.name] = Result(algorithm.strategy.broadcast(shared.state, series.name))
    participant.catch_up(PendingResults({stage.name: results.get(stage.name, Result({})) for stage in stages}))
    data.sites[series.name].forecast(participant.fitted.model_of(series.name), shared.job, None)
    sources = "the shared model and its own local fit" if any(results.values()) else "its own local fit"
    return f"new to the model, so forecast from {sources}"
