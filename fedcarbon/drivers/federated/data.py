"""A participant's rows of a table: some to train on, and some that only the finished model meets."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedcarbon import state
from fedcarbon.aggregation.messages import Conclude, Evaluate, Prepare, ShareSurprises, SiteInfo
from fedcarbon.aggregation.stage import ROUNDS
from fedcarbon.algorithm import Algorithm
from fedcarbon.client.data import Fitted
from fedcarbon.client.site import SiteFiles
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.federated import errors
from fedcarbon.drivers.federated.task import TableTask
from fedcarbon.state import Arrays

OVERHEAD = 2000  # rows that take as long as the messages of one participant


@dataclass(frozen=True)
class SiteRows:
    """One site's share of a split."""

    training: Examples
    test: Examples


@dataclass(frozen=True)
class TableData:
    """The `ClientData` of sites that hold rows of a table."""

    sites: Mapping[str, SiteRows]
    folder: Path  # the run's

    task_type = TableTask
    score_stage = errors.ERRORS
    fingerprint = ""  # a run on tables is never resumed

    @property
    def size(self) -> int:
        return OVERHEAD + sum(len(rows.training) for rows in self.sites.values())

    def describe(self) -> tuple[SiteInfo, ...]:
        return ()

    def training(self, algorithm: Algorithm, setup: Prepare) -> tuple[dict[str, Examples], dict[str, str]]:
        fewest = algorithm.model.rows_needed(setup.task)
        ready = {name: rows.training for name, rows in self.sites.items() if len(rows.training) >= fewest}
        return ready, {name: f"fewer than {fewest} training rows" for name in self.sites if name not in ready}

    def evaluate(self, request: Evaluate, fitted: Fitted) -> Arrays:
        pooled = fitted.algorithm.pools
        unit = errors.unit(pooled, fitted.task, fitted.results)
        total = errors.sums(np.zeros(0), np.zeros(0), unit)
        tests = {name: rows.test for name, rows in self.sites.items() if len(rows.test) >= fitted.task.fewest_rows}
        if tests and (pooled or fitted.sites):
            predictor = fitted.model_of(next(iter(tests)))  # a participant's sites all have the same
            total = sum((errors.sums(test.target, predictor(test.features), unit) for test in tests.values()), total)
        return {errors.ERRORS.name: total}

    def surprises(self, request: ShareSurprises, fitted: Fitted) -> Arrays:
        return {}

    def conclude(self, request: Conclude, fitted: Fitted) -> None:
        """Saves the sites' models where they may differ from the shared one."""
        mode = fitted.algorithm.job.mode
        if mode == "local" or (mode == "federated" and ROUNDS.name in fitted.results):
            for name in fitted.sites:
                state.save(SiteFiles(self.folder, name).model, fitted.model_of(name))
