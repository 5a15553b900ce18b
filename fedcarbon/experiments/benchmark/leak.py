"""The mistake of decomposing a whole series before splitting it, made on purpose, to measure what it is worth.

A model is never handed the future, so this is no model: it has no entry in the catalog, goes round the federation, and
leaves only a backtest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fedcarbon.aggregation.messages import Describe, PendingResults, Phase, Prepare
from fedcarbon.algorithm import Algorithm
from fedcarbon.client.participant import Participant
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Task
from fedcarbon.models.windowed.base import WindowedForecaster
from fedcarbon.models.windowed.windows import WindowExamples, Windows, trailing
from fedcarbon.server import handshake
from fedcarbon.state import Array
from fedcarbon.training.threads import one_thread


@dataclass(frozen=True)
class LeakingWindows(Windows):
    whole: SiteSeries

    def window(self, x: Array, origins: Array) -> Array:
        assert self.decomposition
        window = trailing(self._components, origins, self.width)
        window[..., self.decomposition.slowest] -= x[origins, None]
        return window

    @cached_property
    def _components(self) -> Array:
        assert self.decomposition
        return self.decomposition(self.seasonality.split(self.whole)[1][None] / self.unit)[0].T


def backtest(algorithm: Algorithm, members: Sequence[Participant]) -> Task:
    """Backtests with inputs that know the future. The rule is still fitted to targets before the test window."""
    job = algorithm.job
    descriptions: dict[str, Any] = {member.name: member.handle(Describe(), PendingResults()) for member in members}
    task = handshake.agree(descriptions, algorithm, None)
    window = handshake.window(descriptions, job, task.frequency)
    model: Any = algorithm.model
    with one_thread():
        for member in members:
            sites: Any = member.data.sites
            histories, _ = member.data.training(algorithm, Prepare(job, task, Phase("backtest", window.start, 0, 1.0)))
            if not histories:
                continue
            windows = {
                name: LeakingWindows(**vars(model.windows(history, task)), whole=sites[name].series)
                for name, history in histories.items()
            }
            rule = model.rule(
                WindowExamples.join([windows[name].examples(histories[name]) for name in windows]), task.seed
            )
            for name in windows:
                sites[name].backtest(WindowedForecaster(windows[name], rule), job, window)
    return task
