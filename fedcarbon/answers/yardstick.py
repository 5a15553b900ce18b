"""The plain guesses that anyone could make without a model. A forecast is judged against the best of them."""

import numpy as np
import pandas as pd

from fedcarbon.common.frequency import DAY
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.periods import steps_in_a_year
from fedcarbon.features.signals import carry_forward
from fedcarbon.state import Array, Arrays

LAST_VALUE = "the last value"
LEAST_MEAN = 3  # steps


def guesses(series: SiteSeries, values: Array, origins: Array, horizon: int) -> Arrays:
    """By name, each guess as (origins, leads). Where the value that it needs is missing, it takes the last value.

    Args:
        series: For its calendar.
        values: (steps,), with NaN where there is none.
        origins: Positions among the steps.
    """
    frequency, leads = series.frequency, np.arange(1, horizon + 1)
    last = np.broadcast_to(carry_forward(values)[origins, None], (len(origins), horizon))
    recent = max(frequency.season, LEAST_MEAN)
    means = pd.Series(values).rolling(recent, min_periods=1).mean().to_numpy()
    found = {
        LAST_VALUE: last,
        f"the mean of the last {recent} values": np.broadcast_to(means[origins, None], last.shape),
    }
    for name, cycle in _cycles(series).items():
        steps = origins[:, None] + leads - cycle * -(-leads // cycle)
        found[name] = np.where(steps >= 0, values[steps.clip(0)], np.nan)
    return {name: np.where(np.isnan(guess), last, guess) for name, guess in found.items()}


def _cycles(series: SiteSeries) -> dict[str, int]:
    """The lengths in steps of the cycles that the data may have, by the name of the guess that repeats one."""
    frequency, year = series.frequency, steps_in_a_year(series)
    if frequency.seconds < DAY:
        day = frequency.season
        return {"the same time of day": day, "the same time of week": 7 * day, "the same time last year": year}
    if frequency.seconds == DAY:
        return {"the latest same weekday": 7, "the same weekday last year": year}
    return {"the same period last year": year} if year > 1 else {}
