"""Keeps a forecast honest where its known-future covariates are missing, impossible or unlike any seen before.

It works for every model, since it only changes the covariates that the model is given and the spread that comes back.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.covariates import LARGEST_SCORE, impossible, plausible_moments
from fedcarbon.features.signals import carry_forward
from fedcarbon.models.base import Forecaster, Prediction
from fedcarbon.state import Array, Arrays

SEASONS, LEAST_STEPS = 8, 30  # of a covariate's latest values, from which it is continued
UNKNOWN_EFFECT = 0.6  # the share of a covariate's relative change by which the series may follow it, if that is unknown
_MEAN_ERROR = np.sqrt(2 / np.pi)  # of a standard normal


def predict_despite_covariates(forecaster: Forecaster, series: SiteSeries, origins: Array) -> Prediction:
    """The forecaster's prediction. That from the series' last step allows for covariates that cannot be relied on."""
    prediction, steps = forecaster.predict(series, origins), len(series.values)
    has_covariates = len(series.future.columns) or len(series.past.columns)
    if origins[-1] != steps - 1 or not has_covariates or prediction.point.shape[:-1] != origins.shape:
        return prediction
    horizon = prediction.point.shape[1]
    notes = _impossible_notes(series)
    future, errors = filled_future(series, horizon)
    for name in errors:
        notes.append(f"{name} is not known for all of the horizon, so it was estimated and the bands were widened")
    unexplained = np.zeros(horizon)
    for name, column in future.items():
        values = column.to_numpy()
        mean, deviation = plausible_moments(values[:steps])
        beyond = np.nan_to_num(np.abs(values[steps:] - mean) - LARGEST_SCORE * deviation).clip(0)
        if (beyond > 1e-9 * (abs(mean) + deviation)).any():
            unexplained = np.maximum(unexplained, beyond / np.maximum(abs(mean), beyond + 1e-300))
            how = "goes far outside its history" if deviation else "never varied before and changes"
            notes.append(f"{name} {how} in the horizon; the effect of that is unknown, so the bands were widened")

    if errors:
        prediction = forecaster.predict(replace(series, future=future), origins)
    point, spread = prediction.point[-1], np.array(prediction.spread)
    doubts = [UNKNOWN_EFFECT * unexplained * point]
    for name, error in errors.items():
        shifted = replace(series, future=future.assign(**{name: future[name] + error}))
        doubts.append(forecaster.predict(shifted, origins[-1:]).point[-1] - point)
    if np.any(doubts):
        spread[-1] = np.linalg.norm([spread[-1], *doubts], axis=0)
    return replace(prediction, spread=spread, notes=(*prediction.notes, *notes))


def filled_future(series: SiteSeries, horizon: int) -> tuple[pd.DataFrame, Arrays]:
    """The known-future covariates to the end of the horizon, with estimates where they are missing or impossible there.

    Also returns the expected absolute error at each step, for each covariate that had to be estimated.
    """
    future, errors, steps = series.future.reindex(series.times(horizon)), {}, len(series.values)
    for name in series.future.columns:
        values = future[name].to_numpy(copy=True)
        mean, deviation = plausible_moments(values[:steps])
        values[impossible(values, mean, deviation)] = np.nan
        if np.isnan(values[steps:]).any() and np.isfinite(mean):
            errors[name] = _continue(values, steps, series.frequency.season)
        future[name] = values
    return future, errors


def _continue(values: Array, start: int, season: int) -> Array:
    """Fills the gaps of `values` from `start` on, in place. Returns the expected absolute error of each value.

    A gap returns from the last known value to the recent mean at that point of the season, as an AR(1) process would.
    """
    missing = start + np.flatnonzero(np.isnan(values[start:]))
    known = np.flatnonzero(np.isfinite(values))
    latest = known[np.searchsorted(known, missing) - 1]
    steps = np.arange(latest[0] + 1)[-max(SEASONS * season, LEAST_STEPS) :]
    recent, period = carry_forward(values)[steps], season if len(steps) >= 3 * season else 1
    usual = np.bincount(steps % period, recent) / np.bincount(steps % period)
    departures = recent - usual[steps % period]
    variance = departures @ departures / max(len(steps) - period, 1)
    persistence = np.clip(departures[1:] @ departures[:-1] / (departures @ departures + 1e-300), 0, 0.98)
    fading = persistence ** (missing - latest)
    values[missing] = usual[missing % period] + fading * (values[latest] - usual[latest % period])
    errors = np.zeros(len(values))
    errors[missing] = _MEAN_ERROR * np.sqrt(variance * (1 - fading**2))
    return errors


def _impossible_notes(series: SiteSeries) -> list[str]:
    notes = []
    for name, column in (*series.past.items(), *series.future.items()):
        values = column.to_numpy()
        wrong = column[impossible(values, *plausible_moments(values[: len(series.values)]))]
        if len(wrong):
            example = f"{wrong.iloc[-1]:g} on {wrong.index[-1]:%Y-%m-%d}"
            notes.append(f"{name} has impossible values, which were not used: {len(wrong)}, such as {example}")
    return notes
