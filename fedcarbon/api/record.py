"""What a run says about itself: `config.yaml`, `run.json`, the answers and the report."""

import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fedcarbon import __version__
from fedcarbon.aggregation.messages import Window
from fedcarbon.aggregation.stage import ROUNDS
from fedcarbon.answers import targets
from fedcarbon.api import answering
from fedcarbon.common.frequency import Frequency
from fedcarbon.common.wording import listed
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.conf.settings import Settings, resolved
from fedcarbon.datasets.series import Panel
from fedcarbon.datasets.stored import fingerprint
from fedcarbon.datasets.summary import gap_notes
from fedcarbon.evaluation import metrics
from fedcarbon.privacy.account import Account
from fedcarbon.report import run_page
from fedcarbon.server import checkpoint, history
from fedcarbon.server.forecasting import Outcome
from fedcarbon.simulation import gather
from fedcarbon.state import digest
from fedcarbon.storage.folder import destination
from fedcarbon.storage.paths import last_name
from fedcarbon.storage.provenance import identity, seal


@dataclass
class Recorder:
    command: str
    settings: Settings
    panel: Panel
    started: float
    extra: dict[str, Any] = field(default_factory=dict)
    remote: int = 0  # sites whose data is not in the panel, as it stays with them

    def __post_init__(self) -> None:
        if not self.settings.run:  # a saved run's targets may be for sites that the new data lacks
            targets.check(self.settings.targets, [*(site.name for site in self.panel.sites), *self.settings.hierarchy])
        self._data = fingerprint(self.panel.sites)
        self._seconds = {"reading": time.perf_counter() - self.started}

    @property
    def work(self) -> str:
        """Equal for two runs only if, with no site missing, they give the same results."""
        settings = resolved(replace(self.settings.anywhere(), output=None))
        fixed = {key: value for key, value in settings.items() if key not in checkpoint.FREE}
        run = self.settings.run
        saved = f" run={last_name(run)} ({digest(run)[:8]})" if run else ""
        return identity(self.command, __version__, self._data, fixed) + saved

    @property
    def target(self) -> Path:
        return destination(self.settings.output, self.command, self.work)

    def finish(self, folder: Path, outcome: Outcome) -> None:
        self._seconds["sites"] = time.perf_counter() - self.started - self._seconds["reading"]
        sites = [site.name for site in self.panel.sites]
        scores = outcome.scores
        if outcome.window and not scores:  # none were sent, but those of the sites in this folder are its owner's
            scores = {made.site: metrics.scores(made) for made in gather.results(folder, sites, "backtest")}
        scores = scores | gather.reconcile(folder, sites, self.settings.hierarchy)
        answers = answering.collect(folder, self.settings, self.panel.sites, self.extra.get("renamed", {}))
        forecasts = [answers.forecasts[site] for site in sites if site in answers.forecasts]
        remarks: dict[str, list[str]] = {}
        for forecast in forecasts:
            for note in forecast.notes:
                remarks.setdefault(note, []).append(forecast.site)
        notes = [f"{listed(names)}: {note}" for note, names in remarks.items()]
        task, ledger, account = outcome.shared.task, outcome.ledger, outcome.shared.account
        algorithm, strategy = algorithm_of(self.settings), self.settings.strategy
        stages = algorithm.stages(task)
        combined = algorithm.mode == "federated" and (ROUNDS in stages or (algorithm.robust and bool(stages)))
        if not combined and strategy != Settings().strategy and not self.settings.run:
            notes.append(f"strategy={strategy.name} was not used, as no weights are combined in this run")
        info = {
            "command": self.command,
            "data": {
                "source": self.panel.source,
                "synthetic": self.panel.synthetic,
                "citation": self.panel.citation,
                "fingerprint": self._data,
                "frequency": str(task.frequency),
                "sites": len(sites) + self.remote,
                "notes": [*gap_notes(self.panel), *self.panel.notes],
            },
            "mode": algorithm.mode,
            "model": self.settings.model.name,
            "strategy": strategy.name if combined else None,
            "privacy": {"name": self.settings.privacy.name, **account.describe()},
            "horizon": task.horizon,
            "quantiles": self.settings.quantiles,
            "window": outcome.window and _described(outcome.window, task.frequency),
            "summary": pd.DataFrame(list(scores.values())).mean().to_dict() or outcome.mean_scores,
            "scores": scores,
            "insights": {forecast.site: forecast.insights for forecast in forecasts},
            **asdict(ledger),
            "notes": [*_guarantee(account), *ledger.notes, *notes, *answering.notes(answers, self.settings)],
            **self.extra,
        }
        backtests = gather.results(folder, sites, "backtest")
        info |= run_page.write(folder / "report.html", info, backtests, answers)
        gather.concatenate(folder, list(dict.fromkeys([*sites, *self.settings.hierarchy])))
        answering.write(answers, folder, info)
        history.write(info.pop("history"), folder)
        info["seconds"] = self._seconds | {"total": time.perf_counter() - self.started}
        data = self.settings.data.anchored()
        seal(folder, self.work, info, resolved(replace(self.settings, data=data, horizon=task.horizon, output=None)))


def _described(window: Window, frequency: Frequency) -> dict[str, Any]:
    start, stop = window.start, window.stop
    return {"start": start.isoformat(), "stop": stop.isoformat(), "steps": frequency.steps(start, stop)}


def _guarantee(account: Account) -> list[str]:
    if not account.noise:
        return []
    whom = {"site": "everyone", "shared": "a server that follows the protocol", "server": "all but the server"}
    bound = f"epsilon={account.epsilon:g} at delta={account.delta:g}"
    return [f"the shared model has spent {bound}, for all of one site's values, against {whom[account.noise]}"]
