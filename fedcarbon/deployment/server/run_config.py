"""A run as the operator asks for it. This is Flower's run config, which sites can read, so it names no path."""

import json
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import Field, PositiveInt

from fedcarbon import api
from fedcarbon.common.errors import UserError
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.conf.machines import MACHINE_KEYS
from fedcarbon.conf.settings import Settings, merge, parse
from fedcarbon.deployment.ticket import RunName
from fedcarbon.job import Choice
from fedcarbon.server.checkpoint import FREE
from fedcarbon.state import digest

_WITH_SECURE_SUMS = {"none": "secagg", "dp": "secagg_dp"}
_NOT_HERE = {
    "data": "each site sets its own data, with `fedcarbon deploy site`",
    **dict.fromkeys(MACHINE_KEYS, "each site works on its own machine"),
    "hierarchy": "it needs the sites' forecasts in one place",
    "conditions": "only a simulation makes up troubles",
    "output": "a run's folder follows from its name",
    "run": "it is for `fedcarbon deploy update`",
}


@dataclass(frozen=True)
class RunConfig:
    """See app/pyproject.toml."""

    settings: str = "{}"
    name: RunName | Literal[""] = ""
    earlier: RunName | Literal[""] = ""
    patience: Annotated[float, Field(ge=0, le=86_400)] = 60.0
    sites: PositiveInt = 2

    @property
    def command(self) -> str:
        return "update" if self.earlier else "run"

    def parsed(self, runs: Path) -> Settings:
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
        """By default the first folder for these settings that is not finished, so that the same command resumes."""
        if self.name:
            if (runs / self.name).exists():
                raise UserError(f"this federation already has a run called {self.name}; give output another name")
            return runs / self.name
        fixed = {key: value for key, value in self._tree().items() if key not in FREE}
        mark = digest(json.dumps([self.earlier, fixed], sort_keys=True, default=str))
        folders = (runs / f"{self.command}-{mark[:8]}-{number}" for number in count(1))
        return next(folder for folder in folders if not folder.exists())

    def _tree(self) -> dict[str, object]:
        try:
            return dict(yaml.safe_load(self.settings))
        except (yaml.YAMLError, TypeError, ValueError):
            raise UserError(f"cannot read settings={self.settings}; write them like {{rounds: 4}}") from None
