"""Finds the values that depart from all that a series had done before them. Nothing here reads a later value.

A departure is the log of a value over its reference: the median of the three values at the same point of the season,
scaled to the latest level. It starts an episode if it is large in itself, large beside the series' usual departures,
unlike any recent value, and rare. The values after it then show whether it lasts.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.state import Array

MILD = np.log(1.5)  # the least departure that is doubted
GROSS = np.log(3)  # from here on, a departure that does not last is taken for a mistake
SHOCK = np.log(7.5)  # but a storm or a feast can cut a day or an hour by up to this; a slipped decimal point does more
ABSURD = np.log(100)
LARGEST = np.log(1000)  # what a zero or a change of sign counts as
ALIKE = np.log(1.25)
WINDING_DOWN = 0.1  # after a year that fell by this, a year of next to nothing is a closure
NOISE_MULTIPLE = 4.5  # of the departures' 90th percentile: over seven standard deviations of normal noise
GIANT_MULTIPLE = 30  # of the non-zero values' 90th percentile, for series that are too erratic to have a reference
LEAST_HISTORY = 5  # departures
PRECEDENTS = 0.01  # a departure that starts this share of the steps, or three if that is more, is a habit


@dataclass(frozen=True)
class Episode:
    """Values in a row that depart in one direction.

    Attributes:
        positions: Of the values that were in doubt when they came.
        estimates: What each of them was expected to be.
        settled: The position of the value that settled the doubt; `None` while it lasts.
        believed: Whether it turned out to be real: it lasted, or was no more than a storm or a strike might cause.
    """

    positions: list[int]
    estimates: list[float]
    settled: int | None
    believed: bool


def patience(frequency: Frequency) -> int:
    """How many grossly departing values in a row are a real change, and no longer a late or a mistaken return."""
    if frequency.seconds < DAY:
        return frequency.season + 1
    return 7 if frequency.seconds == DAY else 3 if frequency.per_year > 4 else 2


class Departures:
    """One series' values beside their references.

    Attributes:
        reference: By step, what the earlier values suggest. NaN where there are none.
    """

    def __init__(self, values: Array, frequency: Frequency) -> None:
        self._values, self._frequency = values, frequency
        self._window = int(np.clip(2 * frequency.per_year, 60, 2000))
        self._shape, self._level = _seasonal_reference(values, frequency.season)
        self._recent = _median_before(values)
        self.reference = np.where(np.isnan(self._shape), self._recent, self._shape * self._level)
        self._sizes = _departure(values, self.reference)

    def episodes(self, trusted: Array, stake: Array | None = None) -> list[Episode]:
        """The runs of departing values, in order of time.

        Args:
            trusted: Marks the steps that are never doubted.
            stake: By step, the least difference from the reference that makes a mild departure worth doubting.
        """
        giant, mild = self._giants(), np.abs(self._sizes) < GROSS
        starts = self._beyond_noise()
        if stake is not None:
            starts &= ~mild | (np.abs(self._values - self.reference) >= stake)
        found, accepted, free_from = [], self._values.copy(), 0
        for start in np.flatnonzero((starts | giant) & ~trusted).tolist():
            if start < free_from or self._is_familiar(start, accepted, giant[start]):
                continue
            episode = self._follow(start, trusted, giant[start])
            found.append(episode)
            if not episode.believed:
                accepted[episode.positions] = np.nan
            free_from = episode.positions[-1] + 1
        return found

    def _beyond_noise(self) -> Array:
        sizes = np.abs(self._sizes)
        if not (sizes >= MILD).any():
            return np.zeros(len(sizes), bool)
        earlier = pd.Series(sizes).shift().rolling(self._window, min_periods=LEAST_HISTORY)
        # A few departures understate the noise, and one mistake among them would be their 90th percentile.
        usual = np.minimum(earlier.quantile(0.9), earlier.quantile(0.75) * 4) * (1 + 3 / earlier.count())
        return sizes >= np.maximum(MILD, NOISE_MULTIPLE * usual.to_numpy())

    def _giants(self) -> Array:
        sizes = np.abs(self._values)
        sizes = np.where(sizes > 0, sizes, np.nan)
        if not (sizes > GIANT_MULTIPLE * np.fmin.accumulate(sizes)).any():
            return np.zeros(len(sizes), bool)
        earlier = pd.Series(sizes).shift().rolling(self._window, min_periods=LEAST_HISTORY)
        return sizes > GIANT_MULTIPLE * earlier.quantile(0.9, interpolation="higher").to_numpy()

    def _is_familiar(self, at: int, accepted: Array, giant: bool) -> bool:
        """Whether an accepted value nearby went as far, a closure was under way, or such departures are a habit."""
        near = accepted[_neighbours(at, self._frequency)]
        if giant:
            return bool((np.abs(near) >= abs(self._values[at]) / 3).any())
        size = self._sizes[at]
        if self._frequency.per_year <= 1 and size < -SHOCK and self._sizes[at - 1] < -WINDING_DOWN:
            return True
        if size < 0 and self._frequency.seconds == DAY and at > 366:  # a feast's first fall may have been dismissed
            near = np.r_[near, self._values[at - 366 : at - 364]]
        side, far = np.sign(size), abs(size)
        if (side * _departure(near, self.reference[at]) >= far - max(ALIKE, far / 5)).any():
            return True
        like = side * self._sizes[max(at - self._window, 0) : at] >= far / 1.5
        precedents = int((like[1:] & ~like[:-1]).sum())
        if far < GROSS:
            return precedents >= 2
        absurd = far >= ABSURD and self._values[at] != 0
        return precedents >= max(3, PRECEDENTS * len(like)) * (3 if absurd else 1)

    def _follow(self, start: int, trusted: Array, giant: bool) -> Episode:
        """Compares the values after `start` with the level before it, until the departure ends or has lasted."""
        values, first = self._values, LARGEST if giant else self._sizes[start]
        shock = abs(first) < GROSS or (self._frequency.seconds <= DAY and -SHOCK < first < 0)
        needed = 2 if abs(first) < GROSS else 3 if shock else patience(self._frequency)
        least = np.clip(abs(first) / 2, ALIKE, GROSS)
        positions, estimates = [start], [float(np.nan_to_num(self.reference[start]))]
        for at in range(start + 1, len(values)):
            if np.isnan(values[at]):
                continue
            estimate = self._recent[start] if np.isnan(self._shape[at]) else self._shape[at] * self._level[start]
            if giant:
                lasts = abs(values[at]) >= abs(values[start]) / 10
            elif estimate == 0 and values[at] == 0:  # a day on which the site is always shut shows nothing
                continue
            else:
                lasts = np.sign(first) * _departure(values[at], estimate) >= least
            if not lasts or trusted[at] or len(positions) + 1 == needed:
                return Episode(positions, estimates, at, believed=bool(lasts or shock))
            positions.append(at)
            estimates.append(float(estimate))
        return Episode(positions, estimates, None, believed=False)


def _departure(values: Array | float, reference: Array | float) -> Array:
    """The log of `values` over `reference`, no lower than `-LARGEST`. NaN where either is missing, or over zero."""
    ratio = values / np.where(reference == 0, np.nan, reference)
    return np.log(np.maximum(ratio, np.exp(-LARGEST)))


def _seasonal_reference(values: Array, season: int) -> tuple[Array, Array]:
    """By step: the median at its point of the last three seasons, and how the latest values stood against theirs."""
    if season == 1:
        return np.full(len(values), np.nan), np.ones(len(values))
    shape = _median_of_lags(values, season)
    level = _median_before(values / np.where(shape == 0, np.nan, shape))
    return shape, np.nan_to_num(level, nan=1.0)


def _median_before(values: Array) -> Array:
    """By step, the median of the three latest values before it, however far back they are."""
    known = np.isfinite(values)
    return _median_of_lags(np.r_[values[known], np.nan], 1)[np.cumsum(known) - known]


def _median_of_lags(values: Array, lag: int) -> Array:
    """The median of those of `values[t - lag]`, `values[t - 2 lag]` and `values[t - 3 lag]` that there are."""
    padded = np.r_[np.full(3 * lag, np.nan), values]
    low, middle, high = np.sort([padded[at * lag : at * lag + len(values)] for at in range(3)], axis=0)  # NaN last
    return np.where(np.isnan(middle), low, np.where(np.isnan(high), (low + middle) / 2, middle))


def _neighbours(at: int, frequency: Frequency) -> Array:
    """The earlier steps that a value may be expected to resemble: the latest, and those at its point of the season."""
    if frequency.seconds <= DAY:
        days = np.r_[1:29, 364:367]  # a holiday is like a Sunday, or like the same date a year earlier
        lags = np.r_[1:4, days * round(DAY / frequency.seconds)]
    else:
        lags = np.r_[1:4, np.arange(1, 4) * frequency.season]
    return at - lags[lags <= at]
