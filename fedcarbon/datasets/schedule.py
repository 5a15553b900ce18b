"""The steps that a series never has, such as weekends, nights and holidays. They are neither filled in nor forecast."""

import holidays
import numpy as np
import pandas as pd

from fedcarbon.common.frequency import DAY
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.state import Array

EXCEPTIONS = 0.1  # the share of its occurrences in which a closed time may have a value all the same
REGULAR = 0.7  # the share of the other steps that must have a value, for the absences to be a schedule and not chance


def closed_steps(series: SiteSeries, extra: int, known: int | None = None) -> Array:
    """Marks the steps that have no value, and that fall at a time when the series has none as a rule.

    Args:
        extra: Steps to go on for, past the series' end.
        known: How many of the first steps the rule is learned from. By default, all.

    Returns:
        A mask of the series' steps and the `extra` ones.
    """
    observed = np.r_[series.values.notna(), np.zeros(extra, bool)]
    seen, closed = observed[: known or len(series.values)], np.zeros(len(observed), bool)
    if seen.all() or series.frequency.per_year <= 1:
        return closed
    clock, seconds = series.times(extra).tz_localize(None), series.frequency.seconds
    instants, years = clock.as_unit("s").asi8, clock.year.to_numpy()
    day = instants // DAY
    # Each pattern is a step's place in a cycle, which cycle it is in, and how many cycles show a rule.
    patterns = []
    if seconds < DAY:
        patterns.append((instants % DAY, day, 7))
    if seconds <= DAY:
        patterns.append((instants % (7 * DAY), day // 7, 4))
    patterns.append((clock.month.to_numpy(), years, 2 if seconds <= 7 * DAY else 3))
    for place, cycle, least in patterns:
        closed |= _never(place, cycle, least, seen, closed)
    if seconds <= DAY and closed.any() and seen[~closed[: len(seen)]].mean() > 1 - EXCEPTIONS:
        date, is_holiday = _days_of_year(clock, series.country)
        closed |= _never(is_holiday, day // 7, 4, seen, closed)
        closed |= _never(date, years, 2, seen, closed)
    return closed & ~observed if seen[~closed[: len(seen)]].mean() >= REGULAR else np.zeros(len(observed), bool)


def _never(place: Array, cycle: Array, least: int, seen: Array, closed: Array) -> Array:
    """The steps whose `place` was empty in nearly all cycles, in at least `least` of them, and in the latest."""
    is_open = ~closed[: len(seen)]
    places, cycles, seen = place[: len(seen)][is_open], cycle[: len(seen)][is_open], seen[is_open]
    if (~seen).sum() < (1 - EXCEPTIONS) * least:
        return np.zeros(len(place), bool)
    steps = pd.DataFrame({"place": places, "cycle": cycles, "seen": seen})
    steps = steps[np.isin(cycles, cycles[seen])]  # a long gap says nothing about the schedule
    visits = steps.groupby(["place", "cycle"])["seen"].any().groupby("place")
    empty = (visits.size() >= least) & (visits.mean() <= EXCEPTIONS) & ~visits.last()
    return np.isin(place, empty.index[empty])


def _days_of_year(clock: pd.DatetimeIndex, country: str | None) -> tuple[Array, Array]:
    """By step: a number for its day of the year, which for a holiday goes by its name; and whether it is a holiday."""
    named = holidays.country_holidays(country, years=range(clock[0].year, clock[-1].year + 1)) if country else {}
    position, days = pd.factorize(clock.normalize())
    names = np.array([named.get(day.date(), f"{day:%m-%d}") for day in days])
    return pd.factorize(names)[0][position], np.array([day.date() in named for day in days])[position]
