"""A run as the operator asks for it. This is Flower's run config, which sites can read, so it names no path."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import Field, PositiveInt

from fedcarbon import api
from fedcarbon.common.errors import UserError, choices
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.conf.machines import MACHINE_KEYS
from fedcarbon.conf.settings import Settings, merge, parse
from fedcarbon.deployment.runs import automatic_name, finished
from fedcarbon.deployment.ticket import LATEST, RunName
from fedcarbon.job import Choice
from fedcarbon.server.checkpoint import FREE
from fedcarbon.state import digest

_WITH_SECURE_SUMS = {"none": "secagg", "dp": "secagg_dp"}
_NOT_HERE = {
    "data": "each site sets its own data, with `fedcarbon deploy site`",
    **dict.fromkeys(MACHINE_KEYS, "each site works on its own machine"),
    "hierarchy": "it needs the sites' forecasts in one place",
    "targets": "each site keeps its own (set totals=year here, then run `fedcarbon forecast run=DIR targets=N` there)",
    "conditions": "only a simulation makes up troubles",
    **dict.fromkeys(("clock", "partition"), "it is for a simulation"),
    "log": "the server writes only history.csv",
    "output": "a run's folder follows from its name",
    "run": "it is for `fedcarbon deploy update`",
}


@dataclass(frozen=True)
class RunConfig:
    """The run config of the Flower app. app/pyproject.toml describes each key."""

    settings: str = "{}"
    name: RunName | Literal[""] = ""
    earlier: RunName | Literal[""] = ""
    patience: Annotated[float, Field(ge=0, le=86_400)] = 60.0
    sites: PositiveInt = 2

    @property
    def command(self) -> str:
        return "update" if self.earlier else "run"

    def resolved(self, runs: Path) -> "RunConfig":
        """The same, with the name of a finished run in the folder `runs` in place of `latest`."""
        names = [run.name for run in finished(runs)]
        if not self.earlier or self.earlier in names:
            return self
        if not names:
            raise UserError("this federation has no run to update; make the first with `fedcarbon deploy run`")
        if self.earlier != LATEST:
            raise UserError(
                f"run={self.earlier} is not a run of this federation; {choices(self.earlier, [LATEST, *names])}"
            )
        return replace(self, earlier=names[-1])

    def parsed(self, runs: Path) -> Settings:
        """The run's settings. An update's are those of its earlier run in the folder `runs`, with its own changes."""
        tree = self._tree()
        for key, reason in _NOT_HERE.items():
            if key in tree:
                raise UserError(f"{key} cannot be set for a deployed run, as {reason}; leave it out")
        # Unless the operator names another, a run has secure sums, and so has the update of one that had none.
        before = api.continuing(runs / self.earlier, {}).privacy if self.earlier else Choice("none")
        tree = merge({"privacy": {"name": _WITH_SECURE_SUMS.get(before.name, before.name), **before.options}}, tree)
        settings = api.continuing(runs / self.earlier, tree) if self.earlier else parse(tree)
        if settings.mode == "centralized":
            raise UserError("mode=centralized needs all the data in one place; use federated or local")
        algorithm_of(settings).check()
        return settings

    def target(self, runs: Path) -> Path:
        """The run's folder. By default it is a new one, or that of an interrupted run with these settings."""
        if self.name == LATEST:
            raise UserError(f"{LATEST} stands for the run that finished last; give output another name")
        if self.name:
            if (runs / self.name).exists():
                raise UserError(f"this federation already has a run called {self.name}; give output another name")
            return runs / self.name
        fixed = {key: value for key, value in self._tree().items() if key not in FREE}
        mark = digest(json.dumps([self.earlier, fixed], sort_keys=True, default=str))
        return runs / automatic_name(runs, self.command, mark[:8])

    def _tree(self) -> dict[str, object]:
        try:
            return dict(yaml.safe_load(self.settings))
        except (yaml.YAMLError, TypeError, ValueError):
            raise UserError(f"cannot read settings={self.settings}; write them like {{rounds: 4}}") from None
