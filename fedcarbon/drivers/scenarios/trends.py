"""A driver's smoothed trend: Holt's exponential smoothing with a damped slope, on logs if it is always positive."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.tsa.holtwinters import Holt

from fedcarbon.drivers.scenarios.history import RECENT
from fedcarbon.drivers.scenarios.spread import widening
from fedcarbon.state import Array


@dataclass(frozen=True)
class Smoothed:
    """A driver's trend in the years after its last known one. The values are logarithms if `logged`."""

    logged: bool
    floor: float  # zero, for a driver that was never negative
    centre: pd.Series
    widths: pd.Series  # in one-step deviations
    errors: pd.Series  # of past one-step forecasts

    def path(self, shocks: Array | float = 0.0) -> Array:
        """(years,), or (draws, years) from a one-step shock for each draw."""
        values = self.centre.to_numpy() + np.multiply.outer(shocks, self.widths.to_numpy())
        return np.exp(values) if self.logged else np.maximum(values, self.floor)


def smooth(driver: pd.Series, until: int) -> Smoothed:
    """Fits a driver's trend, and carries it on to `until`. `driver` has a row for every year; gaps are bridged."""
    known = driver.interpolate(limit_area="inside").dropna().tail(RECENT)
    logged, years = bool((known > 0).all()), range(known.index[-1] + 1, until + 1)
    values = np.log(known.to_numpy()) if logged else known.to_numpy()
    floor = 0.0 if (known >= 0).all() else -np.inf
    # In units of a typical step, so that the optimiser's tolerances mean the same for any driver.
    last, step = values[-1], np.abs(np.diff(values)).mean()
    if not step or not years:
        return Smoothed(
            False, floor, pd.Series(known.iloc[-1], years), pd.Series(0.0, years), pd.Series(0.0, known.index)
        )
    with warnings.catch_warnings(action="ignore"):  # a perfect line has no likelihood to converge on
        fit = Holt((values - last) / step, damped_trend=True, initialization_method="estimated").fit()
    level, slope, damping = (fit.params[key] for key in ("smoothing_level", "smoothing_trend", "damping_trend"))
    responses = np.r_[1.0, level * (1 + slope * np.cumsum(damping ** np.arange(1, len(years))))]
    centre, errors = last + step * fit.forecast(len(years)), pd.Series(step * fit.resid, known.index)
    return Smoothed(logged, floor, pd.Series(centre, years), pd.Series(widening(responses), years), errors)
