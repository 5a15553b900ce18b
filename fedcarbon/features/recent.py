"""A regression on the last few seasons alone, in the series' own unit, refitted at every step.

A long history gives the shape of the response to the calendar and the weather, but not how strongly a site responds
just now: heating is switched on and off, and timetables change. This regression rescales that response as it goes.
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.features import ridge
from fedcarbon.features.signals import moving_mean, recurse
from fedcarbon.state import Array

PENALTY = 0.02  # on each slope, as a share of the rows' total weight
DELAY_STEPS, DELAY_HOURS = 2.5, 15  # the span of a covariate's moving mean, for daily and for finer data
COVARIATE_SCALE = 0.5  # against the effects, so that the covariates' own slopes are held back more


@dataclass(frozen=True)
class RecentFit:
    """Discounted least squares at every step, each on that step and those before it."""

    columns: Array  # (steps + horizon, columns), of which the first is the constant
    coefficients: Array  # (steps, columns)
    misses: Array  # (steps,): of each step's own fit

    @classmethod
    def of(cls, values: Array, weights: Array, columns: Array, span: float) -> "RecentFit":
        """For `values` without gaps, whose `weights` are (steps,). A row's weight fades over `span` steps."""
        steps, count = len(values), columns.shape[1]
        table = np.column_stack([columns[:steps], values])
        products = ((weights + 1e-6)[:, None] * table[:, :-1])[..., None] * table[:, None]
        sums = recurse(products.reshape(steps, -1), 1 - 1 / span).reshape(products.shape)
        coefficients = ridge.solve(sums[..., :-1], sums[..., -1], np.r_[1e-9, np.full(count - 1, PENALTY * span)])
        return cls(columns, coefficients, values - (coefficients * columns[:steps]).sum(axis=1))

    def level(self, origins: Array, leads: Array | int) -> Array:
        """The value that the fit at `origins` gives for `leads` later. The two broadcast."""
        return np.einsum("...c,...c->...", self.coefficients[origins], self.columns[origins + leads])


def recent_columns(day_off: Array, effects: list[Array], covariates: Array, known: int, frequency: Frequency) -> Array:
    """The columns of a `RecentFit`, each scaled by how it moved in the first `known` steps.

    Args:
        day_off: (steps + horizon,).
        effects: The long-run effects of the calendar and of the covariates, each (steps + horizon,) on the log scale.
        covariates: (steps + horizon, covariates). Their moving means are added, as buildings answer with a delay.
    """

    def scaled(column: Array) -> Array:
        moves = (column - moving_mean(column, 2 * frequency.season))[:known]
        return (column - column[:known].mean()) / (moves.std() + 1e-3)

    delay = DELAY_STEPS if frequency.seconds == DAY else max(DELAY_HOURS * 3600 / frequency.seconds, DELAY_STEPS)
    product = np.exp(np.sum(effects, axis=0).clip(-5, 5))
    columns = [np.ones(len(day_off)), day_off - day_off[:known].mean(), *map(scaled, [*effects, product])]
    drivers = [*covariates.T, *moving_mean(covariates, delay).T]
    return np.column_stack([*columns, *(COVARIATE_SCALE * scaled(driver) for driver in drivers)])
