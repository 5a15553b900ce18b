"""The numbered periods of a day, by which electricity markets date their rows: 1 to 48, or hours 1 to 24."""

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import DAY
from fedcarbon.common.wording import moment
from fedcarbon.datasets.layouts.clocks import HOUR
from fedcarbon.datasets.layouts.dates import SECONDS, Times, naive
from fedcarbon.datasets.layouts.zones import local_seconds, zone_advice

PER_DAY = (24, 48, 96, 144, 288)


def periods_per_day(count: float) -> int | None:
    """The periods of an ordinary day, if a day of 23 to 25 hours can have this many."""
    return next((usual for usual in PER_DAY if 23 * usual <= 24 * count <= 25 * usual), None)


def period_times(
    days: np.ndarray, numbers: np.ndarray, has_value: np.ndarray, is_hour: bool, zone: str | None, notes: list[str]
) -> Times:
    """The time of each row, from its local day (datetime64[s]) and the number of its period.

    A period is dated at its start, and the first starts at midnight. An hour (`is_hour`) is dated by its number, so
    hour 1 is 01:00. When the clocks change, the numbers mostly run on, to 46 or to 50, and so count the time since
    midnight. Where such a day ends on the usual number, they follow the clock.
    """
    first = min(np.nanmin(numbers), 1)
    counts = np.where(has_value, numbers - first + 1, 0)
    per_day = 24 if is_hour else periods_per_day(np.nanmax(numbers) - first + 1)
    if per_day is None:
        raise UserError(
            f"data.time: periods up to {np.nanmax(numbers):g} are not the hours, half hours or quarter hours of a day; "
            "name only the date there, and sum over the periods with data.part"
        )
    step = DAY // per_day
    seconds = ((numbers - (0 if is_hour else first)) * step).round().astype("timedelta64[s]")
    times = naive(days + seconds)
    if not is_hour:
        notes.append(f"Took the periods as {per_day} in a day, each dated at its start, and the first at midnight")

    length = np.full(len(days), DAY)
    if zone:
        midnight, next_midnight = (_midnights(days + np.timedelta64(later, "D"), zone) for later in (0, 1))
        length = np.where(np.isnat(days), DAY, next_midnight - midnight)
        most = pd.Series(counts).groupby(days, dropna=False).transform("max").to_numpy()
        follows_clock = (most == per_day) | (is_hour and first == 0 and most < per_day)
        running = (length != DAY) & ~follows_clock & ~np.isnat(times.wall)
        utc = midnight[running] + seconds[running].astype(np.int64)
        times.wall[running] = local_seconds(utc, zone).astype(SECONDS)
        times.offset[running] = times.wall[running].astype(np.int64) - utc
        length = np.where(running, length, DAY)

    beyond = (numbers - first) * step >= length + (HOUR if is_hour and first == 0 else 0)
    if (beyond & has_value).any():
        at = (beyond & has_value).argmax()
        raise UserError(
            f"{moment(days[at])} has {'an hour' if is_hour else 'a period'} {numbers[at]:g}, which is past its end"
            f"{f' in {zone}' if zone else ''}; {zone_advice(days[at] + np.array([90, 150], 'timedelta64[m]'))}"
        )
    times.wall[beyond] = np.datetime64("NaT")
    return times


def _midnights(days: np.ndarray, zone: str) -> np.ndarray:
    """The seconds in UTC at which these days start."""
    local = pd.DatetimeIndex(days).tz_localize(zone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward")
    return local.as_unit("s").asi8
