"""A site's other columns, as the models' inputs."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.signals import carry_forward
from fedcarbon.job import Task
from fedcarbon.state import Array


@dataclass(frozen=True)
class Covariates:
    """Standardised, with a column for each of the task's names; one that the site lacks is zero."""

    past: Array  # (steps, columns)
    future: Array  # (steps + horizon, columns)

    @staticmethod
    def moments(history: SiteSeries, task: Task) -> Array:
        """(mean and deviation, covariates)."""
        frames = history.past.reindex(columns=task.past), history.future.reindex(columns=task.future)
        return np.hstack([np.array([frame.mean(), frame.std()], float).reshape(2, -1) for frame in frames])

    @classmethod
    def of(cls, series: SiteSeries, task: Task, moments: Array) -> "Covariates":
        steps = len(series.values) + task.horizon
        table = np.full((steps, moments.shape[1]), np.nan)
        past = series.past.reindex(columns=task.past).to_numpy(float)
        future = series.future.reindex(columns=task.future).to_numpy(float)[:steps]
        table[: len(past), : len(task.past)], table[: len(future), len(task.past) :] = past, future
        table = ((table - moments[0]) / np.where(moments[1] > 0, moments[1], np.nan)).clip(-6, 6)
        for column in table.T:
            column[:] = carry_forward(column)
        return cls(table[: len(past), : len(task.past)], table[:, len(task.past) :])
