"""Takes a series to a unit-free log scale, and removes what the calendar explains."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.features import ridge
from fedcarbon.features.calendar import WEEKDAYS, CalendarFeatures
from fedcarbon.features.signals import carry_forward
from fedcarbon.state import Array

PERSISTENCE = 0.9  # of the errors, which are whitened before the effects are estimated
PENALTY_COMMON, PENALTY_RARE, PENALTY_YOUNG = 0.3, 2.0, 5.0
TRUST_IN_PRIOR = 15
LIKE_WEEKEND, PRIOR_HOLIDAYS = 0.8, 2
KNEE = 0.2  # below this share of its base, the log scale goes on as a straight line, so that any value has a place
HALF_LIFE_YEARS = 2.0


def is_mature(steps: int, frequency: Frequency) -> bool:
    """Whether a history has been through every season."""
    return steps > 1.1 * frequency.per_year


def recency(steps: int, frequency: Frequency) -> Array:
    return 0.5 ** (np.arange(steps)[::-1] / max(HALF_LIFE_YEARS * frequency.per_year, 60))


@dataclass(frozen=True)
class Scale:
    """z = log((value + shift) / base). A larger shift makes it more nearly linear, which zeros and negatives need."""

    shift: float
    base: float

    @classmethod
    def fit(cls, values: Array, linear: bool = False) -> "Scale":
        size, least = float(np.nanmean(np.abs(values))) or 1.0, float(np.nanmin(values))
        shift = size - 3 * min(least, 0) if linear or least <= 0 else 0.05 * size
        return cls(shift, size + shift)

    def forward(self, values: Array) -> Array:
        ratio = (values + self.shift) / self.base
        return np.log(np.maximum(ratio, KNEE)) + np.minimum(ratio / KNEE - 1, 0)

    def backward(self, z: Array) -> Array:
        return self.slope(z) * (1 + np.minimum(z - np.log(KNEE), 0)) - self.shift

    def slope(self, z: Array) -> Array:
        """How much the value changes with z."""
        return self.base * np.exp(np.clip(z, np.log(KNEE), 50))


def calendar_effects(z: Array, calendar: CalendarFeatures, frequency: Frequency, prior: Array | None = None) -> Array:
    """Regression on the calendar's columns with AR(1) errors, by quasi-differences, less their slow drift."""
    columns = np.hstack([calendar.common[: len(z)], calendar.rare[: len(z)]])
    penalty = np.repeat([PENALTY_COMMON, PENALTY_RARE], [calendar.common.shape[1], calendar.rare.shape[1]])
    if len(z) < 50 * frequency.season and not is_mature(len(z), frequency):
        penalty = np.full(len(penalty), PENALTY_YOUNG)
    start = np.zeros(len(penalty)) if prior is None else prior
    table = np.column_stack([z - columns @ start, columns])
    table = table[1:] - PERSISTENCE * table[:-1]
    seen = np.isfinite(table[:, 0])
    if not seen.any() or not len(penalty):
        return start
    table = table[seen]
    table -= uniform_filter1d(table, frequency.season * max(2, 100 // frequency.season), axis=0)
    penalty = penalty * (1 if prior is None else TRUST_IN_PRIOR)
    weights = recency(len(seen), frequency)[seen]
    effects = start + ridge.solve(*ridge.normal_equations(table[:, 1:], table[:, 0], weights, penalty, bend=2), penalty)
    if prior is None and frequency.seconds <= DAY:
        effects[WEEKDAYS] = _holiday_effect(effects, columns, calendar.day_off[: len(z)], frequency)
    return effects


def _holiday_effect(effects: Array, columns: Array, day_off: Array, frequency: Frequency) -> float:
    """Until a history has had some holidays, one on a working day is taken to be much like a weekend."""
    holiday, by_weekday = columns[:, WEEKDAYS] > 0, columns[:, :WEEKDAYS] @ effects[:WEEKDAYS]
    if day_off.all() or not (day_off & ~holiday).any():
        return effects[WEEKDAYS]
    like_weekend = LIKE_WEEKEND * (by_weekday[day_off & ~holiday].mean() - by_weekday[~day_off].mean())
    seen = holiday.sum() * frequency.seconds / DAY
    return (seen * effects[WEEKDAYS] + PRIOR_HOLIDAYS * like_weekend) / (seen + PRIOR_HOLIDAYS)


def adjust(z: Array, calendar: CalendarFeatures, effects: Array) -> tuple[Array, Array]:
    """The calendar's effect at each step of the calendar, and z less that effect with gaps filled from the past."""
    common = calendar.common.shape[1]
    effect = (calendar.common * effects[:common]).sum(axis=1) + (calendar.rare * effects[common:]).sum(axis=1)
    return effect, carry_forward(z - effect[: len(z)])
