"""What kind of quantity a series holds: an amount, a rate or a running reading, and the bounds that it keeps to."""

import re
from dataclasses import replace

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.state import Array

_STEPS = {
    "hourly": "hour|hr?",
    "daily": "day|d",
    "weekly": "week|wk",
    "monthly": "month|mo",
    "quarterly": "quarter",
    "annual": "year|yr?|annum|a",
}
_PER = r"(?:\bper |/\s*)"
_PERCENT = re.compile(r"%|\b(?:per ?cent(?:age)?|pct)\b", re.IGNORECASE)
_FRACTION = re.compile(r"\b(?:fraction|share|proportion)\b", re.IGNORECASE)
_RATE_UNIT = re.compile(rf"{_PER}\w|\u00b0|= ?100\b|\b(?:index|ratio|pp[mbt]v?|[kmgt]?w)\b", re.IGNORECASE)
_RATE_NAME = re.compile(
    r"\b(?:intensity|index|ratio|factor|concentration|temperature|price|per capita)\b", re.IGNORECASE
)
LEAST_RISES = 24  # that show a series to be a running reading
MOST_FALLS = 0.02  # of a reading's steps, besides resets: mistakes in reading it


def quantity_of(series: SiteSeries) -> str:
    """`amount`, `rate` or `reading`, as far as the unit, the heading and the values make it plain."""
    values, name = series.values.dropna().to_numpy(), _words(series.measure)
    if _RATE_UNIT.search(_words(summed_unit(series))) or _RATE_NAME.search(name) or _natural_ceiling(series):
        return "rate"
    # Nothing but a percentage stops at exactly 100 time and again.
    if values.max() == 100 and 3 <= (values == 100).sum() < len(values) / 2 and not series.unit and _fine(values):
        return "rate"
    return "reading" if series.frequency.per_year > 1 and _only_rises(values) else "amount"


def summed_unit(series: SiteSeries) -> str | None:
    """The unit of a sum over steps: tonnes per day add up over days to tonnes."""
    step = _STEPS.get(str(series.frequency))
    return re.sub(rf"(?i)\s*{_PER}({step})\b", "", series.unit) if series.unit and step else series.unit


def bounds(series: SiteSeries, values: Array, origins: Array) -> tuple[Array, Array]:
    """The least and the greatest value that a forecast from each origin may take, as arrays of (origins, 1).

    Those that the user set come first. Otherwise, `values` that have never been negative up to the origin stay so,
    and a percentage or a fraction that has never passed its whole stays within it.
    """
    least, greatest = (extreme.accumulate(values)[origins, None] for extreme in (np.fmin, np.fmax))
    whole = _natural_ceiling(series) or (100 if series.rules.quantity == "rate" and not series.unit else None)
    low, high = np.where(least < 0, -np.inf, 0.0), np.full(least.shape, np.inf)
    if whole:
        reached = greatest <= whole if _natural_ceiling(series) else greatest == whole
        high = np.where(reached, whole, high)
    given_low, given_high = series.rules.bounds
    low = low if given_low is None else np.full(low.shape, given_low)
    return low, high if given_high is None else np.full(high.shape, given_high)


def in_steps(series: SiteSeries) -> SiteSeries:
    """Running readings as the amount of each step, which is the rise since the reading before. Others are unchanged.

    A step is a gap where either reading is missing, or the reading fell other than by a reset to zero.
    """
    if series.rules.quantity != "reading":
        return series
    rises, parts = series.values.diff(), series.parts.diff()
    reset = np.r_[False, _resets(series.values.to_numpy())]
    rises, parts.loc[reset] = rises.mask(reset, series.values), series.parts.loc[reset]
    rises = rises.where((rises >= 0) & ~(parts < 0).any(axis=1))
    known = np.flatnonzero(rises.notna())
    if not len(known):  # too short to forecast, unless it is joined to a saved run's readings
        first = series.head(1)
        return replace(first, values=0 * first.values, parts=0 * first.parts, readings=series)
    kept = slice(known[0], known[-1] + 1)
    frames = {"values": rises.iloc[kept], "parts": parts.iloc[kept], "past": series.past.iloc[kept]}
    return replace(series, **frames, future=series.future.iloc[known[0] :], readings=series)


def _words(label: str | None) -> str:
    return (label or "").replace("_", " ")


def _natural_ceiling(series: SiteSeries) -> float | None:
    label = f"{_words(series.unit)} {_words(series.measure)}"
    return 100 if _PERCENT.search(label) else 1 if _FRACTION.search(label) else None


def _fine(values: Array) -> bool:
    """Whether any value has a fraction, so that a repeated one is no accident."""
    return bool((values != values.round()).any())


def _resets(values: Array) -> Array:
    """For each step but the first, whether the reading began again from zero, as a year-to-date total does."""
    rises = np.diff(values)
    usual = np.quantile(rises[rises > 0], 0.9) if (rises > 0).any() else 0
    # After a mistaken zero, the next reading is back where it was.
    stays_low = np.r_[values[2:] < values[:-2], values[-1] > 0][: len(rises)]
    return (rises < 0) & (values[1:] >= 0) & (values[1:] <= 2 * usual) & stays_low


def _only_rises(values: Array) -> bool:
    """Whether the values grow as a sum of uneven amounts does, which a smooth or a noisy trend does not."""
    if len(values) <= LEAST_RISES or values.min() < 0:
        return False
    resets = _resets(values)
    rises = np.diff(values)[~resets]
    if resets.mean() > 0.1 or (rises < 0).mean() > MOST_FALLS or (rises > 0).sum() < max(LEAST_RISES, len(rises) / 3):
        return False
    rises = rises[(rises >= 0) & (rises <= 10 * np.median(rises[rises > 0]))]
    changes = np.diff(rises)
    uneven = np.median(np.abs(changes)) > 1e-3 * rises.mean() and (changes[1:] * changes[:-1] < 0).mean() > 0.1
    # Noise around a trend makes a large rise follow a small one: their correlation is -0.5.
    return bool(uneven and np.corrcoef(rises[1:], rises[:-1])[0, 1] > -0.5 + min(0.25, 0.01 * len(rises) ** 0.6))
