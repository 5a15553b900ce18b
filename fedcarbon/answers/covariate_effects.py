"""What each covariate does to a forecast: the model is asked again, with that one as it was in the earlier period."""

from dataclasses import replace

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.calibration import predict
from fedcarbon.evaluation.covariates import filled_future
from fedcarbon.models.base import Forecaster
from fedcarbon.state import Array


def covariate_effects(forecaster: Forecaster, series: SiteSeries, weights: Array, lag: int) -> dict[str, float]:
    """By covariate, how much higher a weighted sum of the leads is than it would be with the values of `lag` steps ago.

    For a covariate that is known ahead, those are its values over the leads. For one that is not, they are its latest
    season of readings.

    Args:
        series: As the model sees it.
        weights: (leads,).
    """
    if series.future.columns.empty and series.past.columns.empty:
        return {}
    steps = len(series.values)
    future, _ = filled_future(series, len(weights))  # once here, and not again with each question to the model
    series = replace(series, future=future)
    others = {}
    for name, values in future.items():
        earlier = values.shift(lag).fillna(values)
        others[name] = replace(series, future=future.assign(**{name: values.where(_before(values, steps), earlier)}))
    for name, values in series.past.items():
        kept = _before(values, steps - series.frequency.season)
        others[name] = replace(
            series, past=series.past.assign(**{name: values.where(kept, values.shift(lag).fillna(values))})
        )
    usual = weights @ path_ahead(forecaster, series, len(weights))
    return {name: float(usual - weights @ path_ahead(forecaster, one, len(weights))) for name, one in others.items()}


def path_ahead(forecaster: Forecaster, series: SiteSeries, horizon: int) -> Array:
    """(leads,), the point forecast from the series' last step."""
    return predict(forecaster, series, np.array([len(series.values) - 1])).point[0, :horizon]


def _before(values: Array, step: int) -> Array:
    return np.arange(len(values)) < step
