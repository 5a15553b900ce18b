"""A participant's rows of a table: some to train on, and some that only the finished model meets."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedcarbon import state
from fedcarbon.aggregation.messages import Prepare, Request, Score, SiteInfo, Statistics
from fedcarbon.client.data import Fitted
from fedcarbon.client.site import SiteFiles
from fedcarbon.common.errors import UserError
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.federated import errors
from fedcarbon.job import TableJob, TableTask
from fedcarbon.models.base import ROUNDS

OVERHEAD = 2000  # rows that take as long as the messages of one participant


@dataclass(frozen=True)
class SiteRows:
    training: Examples
    test: Examples


@dataclass(frozen=True)
class TableData:
    sites: Mapping[str, SiteRows]
    folder: Path  # the run's

    fingerprint = ""  # a run on tables is never resumed

    @property
    def size(self) -> int:
        return OVERHEAD + sum(len(rows.training) for rows in self.sites.values())

    def describe(self) -> tuple[SiteInfo, ...]:
        return ()

    def training(self, setup: Prepare) -> tuple[dict[str, Examples], dict[str, str]]:
        fewest = _job(setup)[1].fewest_rows
        ready = {name: rows.training for name, rows in self.sites.items() if len(rows.training) >= fewest}
        return ready, {name: f"fewer than {fewest} training rows" for name in self.sites if name not in ready}

    def use(self, request: Request, fitted: Fitted) -> Statistics:
        """Sums its errors, and saves the model if it may differ from the shared one."""
        if not isinstance(request, Score):
            raise UserError(f"this site does not answer {request.route}")
        job, task = _job(fitted.setup)
        alone, unit = job.mode == "local", errors.unit(job, task, fitted.results)
        total = errors.sums(np.zeros(0), np.zeros(0), unit)
        own = fitted.sites if alone or (ROUNDS in fitted.results and job.mode == "federated") else ()
        tests = [rows.test for rows in self.sites.values() if len(rows.test) >= task.fewest_rows]
        if own or (tests and not alone):
            predictor = fitted.learner.model.predictor(task, fitted.results)
            for name in own:
                state.save(SiteFiles(self.folder, name).model, predictor)
            total = sum((errors.sums(test.target, predictor(test.features), unit) for test in tests), total)
        return Statistics({request.name: total})


def _job(setup: Prepare) -> tuple[TableJob, TableTask]:
    if not isinstance(setup.job, TableJob) or not isinstance(setup.task, TableTask):
        raise UserError("this site holds a table, and the run is for series")
    return setup.job, setup.task
