"""The seconds on which calendars are built: UTC where sub-daily data has a zone, and otherwise as written."""

from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.frequency import DAY
from fedcarbon.common.wording import counted, moment
from fedcarbon.datasets.layouts.clocks import HOUR, SEASONAL_ZONES
from fedcarbon.datasets.layouts.dates import SECONDS, Times

NEVER = np.iinfo(np.int64).min  # NaT as a number: the seconds of a local time that the clocks skip


class _Instants(NamedTuple):
    """The seconds in UTC that local times can mean. The two differ in the hour that is repeated."""

    earlier: np.ndarray
    later: np.ndarray


def check_zone(zone: str | None) -> None:
    """Refuses a `data.timezone` that is unknown."""
    if zone is None:
        return
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UserError(f"data.timezone={zone} is unknown; {choices(zone, sorted(available_timezones()))}") from None


def resolve(
    times: Times, keys: list[np.ndarray], values: np.ndarray, zone: str | None, notes: list[str]
) -> tuple[np.ndarray, str | None]:
    """Each row's seconds, and the zone in which to show them: `zone`, or else the one that the table names.

    `keys` tell the rows' series apart. A row in the hour that the clocks skip gets `NEVER`, if it is blank or zero.
    """
    wall = times.wall.view(np.int64)
    written = ~np.isnan(times.offset)
    if (zone or times.zone) is None and not written.any():
        return wall, None
    if not (wall % DAY).any():  # dates, whatever zone their midnight is in
        return wall, None

    utc = wall - np.nan_to_num(times.offset).astype(np.int64)
    if np.median(np.diff(np.unique(wall), append=wall.max() + DAY)) >= DAY - HOUR:
        return np.where(written, local_seconds(utc, zone), wall) if zone else wall, None
    if zone is None and times.zone:
        zone = times.zone
        notes.append(f"Took the zone that the table names as {zone}; data.timezone overrides this")
    if zone is None:
        if not written.all():
            raise UserError("Some times have a UTC offset and others have none; set data.timezone for the others")
        notes.append("Times are in UTC; data.timezone puts days and holidays in local time")
        return utc, "UTC"
    if not written.all():
        series = np.ravel_multi_index(keys, [int(key.max()) + 1 for key in keys])
        utc[~written] = _localize(wall[~written], series[~written], np.nan_to_num(values[~written]) != 0, zone, notes)
    return utc, zone


def local_seconds(utc: np.ndarray, zone: str) -> np.ndarray:
    """Seconds in UTC as the zone's clocks show them."""
    return pd.DatetimeIndex(utc.astype(SECONDS), tz="UTC").tz_convert(zone).tz_localize(None).asi8


def zone_advice(repeated: np.ndarray) -> str:
    """The end of a message about local times (datetime64) that a clock change may have repeated."""
    wall = repeated.astype(SECONDS).astype(np.int64)
    for zone in SEASONAL_ZONES[1:]:  # Lisbon's changes are London's
        instants = _instants(wall, zone, 0)
        if (instants.earlier != instants.later).any():
            return f"the clocks went back then, so name the table's zone, as in data.timezone={zone}"
    return "if the clocks went back then, name the table's zone in data.timezone, else remove the wrong row"


def _instants(wall: np.ndarray, zone: str, shift: int) -> _Instants:
    """The seconds in UTC that local times can mean. With a `shift` of 1, each is read as the end of an interval."""
    index = pd.DatetimeIndex((wall - shift).astype(SECONDS))
    summer, winter = (
        index.tz_localize(zone, ambiguous=np.full(len(index), is_dst), nonexistent="NaT").asi8
        for is_dst in (True, False)
    )
    exists = summer != NEVER
    return _Instants(np.minimum(summer, winter) + shift * exists, np.maximum(summer, winter) + shift * exists)


def _localize(wall: np.ndarray, series: np.ndarray, has_value: np.ndarray, zone: str, notes: list[str]) -> np.ndarray:
    starts, ends = (_instants(wall, zone, shift) for shift in (0, 1))
    near = np.flatnonzero((starts.earlier != ends.earlier) | (starts.later != ends.later))
    repeats = pd.DataFrame({"series": series[near], "wall": wall[near]}).duplicated().to_numpy()

    def faults(instants: _Instants) -> int:
        skipped, once = instants.earlier[near] == NEVER, instants.earlier[near] == instants.later[near]
        return int(np.count_nonzero(skipped & has_value[near]) + np.count_nonzero(repeats & once))

    utc, later = min(starts, ends, key=faults)
    skipped = utc == NEVER
    if (skipped & has_value).any():
        raise UserError(_skipped_time(np.datetime64(int(wall[skipped & has_value].min()), "s"), zone))
    if skipped.any():
        notes.append(f"Skipped {counted(int(skipped.sum()), 'empty value')} in the hour that the clocks skip")

    twice = np.flatnonzero(utc != later)
    if len(twice):
        # Only the order of the rows tells the two passes of the hour apart, and some files run newest first.
        steps = np.diff(wall[np.argsort(series, kind="stable")])
        keep = "last" if (steps < 0).sum() > (steps > 0).sum() else "first"
        second = twice[pd.DataFrame({"series": series[twice], "wall": wall[twice]}).duplicated(keep=keep)]
        utc[second] = later[second]
        notes.append("Told apart the hour that a clock change repeats by the order of its rows")
    return utc


def _skipped_time(time: np.datetime64, zone: str) -> str:
    winter = (time.astype(datetime) - timedelta(days=1)).replace(tzinfo=ZoneInfo(zone)).utcoffset() or timedelta()
    hours = winter / timedelta(hours=1)
    fixed = f"Etc/GMT{-int(hours):+d}" if hours.is_integer() else "UTC"  # these names have the opposite sign
    return (
        f"{moment(time)} does not exist in {zone}, whose clocks skip it, yet has a value; "
        f"if the table keeps winter time all year, set data.timezone={fixed}"
    )
