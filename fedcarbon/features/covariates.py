"""A site's other columns, as the models' inputs."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.signals import carry_forward
from fedcarbon.job import Task
from fedcarbon.state import Array

LARGEST_SCORE = 6.0  # in deviations from the mean
IMPOSSIBLE_SCORE = 12.0


def impossible(values: Array, mean: Array | float, deviation: Array | float) -> Array:
    """Marks values such as -999 for "not measured": far outside both the covariate's spread and its size.

    So a steady plan may still fall to zero, and a covariate that has never varied may take any value.
    """
    far = np.abs(values - mean) > np.maximum(IMPOSSIBLE_SCORE * deviation, 1.5 * np.abs(mean))
    return far & (np.asarray(deviation) > 0)


def plausible_moments(values: Array) -> tuple[float, float]:
    """The mean and the deviation of a covariate's values without the impossible ones; NaN if it has none."""
    values = values[np.isfinite(values)]
    if not len(values):
        return np.nan, np.nan
    # Among distinct values, a code for "not measured" counts once however often it is used.
    low, middle, high = np.quantile(np.unique(values), [0.25, 0.5, 0.75])
    values = values[~impossible(values, middle, high - low)]
    if not np.ptp(values):
        return float(values[0]), 0.0
    # A flag that is rarely set has a small deviation, and must not look impossible when it is.
    return values.mean(), max(values.std(ddof=1), np.abs(values - values.mean()).max() / LARGEST_SCORE)


@dataclass(frozen=True)
class Covariates:
    """Standardised, with a column for each of the task's names; one that the site lacks is zero."""

    past: Array  # (steps, columns)
    future: Array  # (steps + horizon, columns)

    @staticmethod
    def moments(history: SiteSeries, task: Task) -> Array:
        """(mean and deviation, covariates)."""
        frames = history.past.reindex(columns=task.past), history.future.reindex(columns=task.future)
        columns = [column for frame in frames for column in frame.to_numpy(float).T]
        return np.reshape([plausible_moments(column) for column in columns], (-1, 2)).T

    @classmethod
    def of(cls, series: SiteSeries, task: Task, moments: Array) -> "Covariates":
        """With the training history's `moments`. Gaps and impossible values take the latest value before them."""
        steps = len(series.values) + task.horizon
        table = np.full((steps, moments.shape[1]), np.nan)
        past = series.past.reindex(columns=task.past).to_numpy(float)
        future = series.future.reindex(columns=task.future).to_numpy(float)[:steps]
        table[: len(past), : len(task.past)], table[: len(future), len(task.past) :] = past, future
        table[impossible(table, *moments)] = np.nan
        table = ((table - moments[0]) / np.where(moments[1] > 0, moments[1], np.nan)).clip(
            -LARGEST_SCORE, LARGEST_SCORE
        )
        for column in table.T:
            column[:] = carry_forward(column)
        return cls(table[: len(past), : len(task.past)], table[:, len(task.past) :])
