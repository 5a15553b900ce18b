"""The seconds on which calendars are built: UTC where sub-daily data has a zone, and otherwise as written."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.frequency import DAY
from fedcarbon.common.wording import moment
from fedcarbon.datasets.layouts.dates import SECONDS, Times


def check_zone(zone: str | None) -> None:
    if zone is None:
        return
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UserError(f"data.timezone={zone} is unknown; {choices(zone, sorted(available_timezones()))}") from None


def resolve(times: Times, keys: list[np.ndarray], zone: str | None, notes: list[str]) -> tuple[np.ndarray, str | None]:
    """Each row's seconds and the zone in which to show them. `keys` tell the rows' series apart."""
    wall = times.wall.view(np.int64)
    written = ~np.isnan(times.offset)
    if zone is None and not written.any():
        return wall, None
    if not (wall % DAY).any():  # dates, whatever zone their midnight is in
        return wall, None

    utc = wall - np.nan_to_num(times.offset).astype(np.int64)
    if np.median(np.diff(np.unique(wall), append=wall.max() + DAY)) >= DAY - 3600:
        return np.where(written, _local(utc, zone), wall) if zone else wall, None
    if zone is None:
        if not written.all():
            raise UserError("Some times have a UTC offset and others have none; set data.timezone for the others")
        notes.append("Times are in UTC; data.timezone puts days and holidays in local time")
        return utc, "UTC"
    if not written.all():
        series = np.ravel_multi_index(keys, [int(key.max()) + 1 for key in keys])
        utc[~written] = _localize(wall[~written], series[~written], zone, notes)
    return utc, zone


def _local(utc: np.ndarray, zone: str) -> np.ndarray:
    return pd.DatetimeIndex(utc.astype(SECONDS), tz="UTC").tz_convert(zone).tz_localize(None).asi8


def _localize(wall: np.ndarray, series: np.ndarray, zone: str, notes: list[str]) -> np.ndarray:
    index = pd.DatetimeIndex(wall.astype(SECONDS))
    summer, winter = (
        index.tz_localize(zone, ambiguous=np.full(len(index), is_dst), nonexistent="NaT") for is_dst in (True, False)
    )
    if summer.hasnans:
        skipped = moment(index[summer.isna()].min())
        raise UserError(f"{skipped} does not exist in {zone}, whose clocks skip it; check data.timezone")
    utc, later = np.minimum(summer.asi8, winter.asi8), np.maximum(summer.asi8, winter.asi8)
    twice = np.flatnonzero(utc != later)
    if len(twice):
        # Only the order of the rows tells the two passes of the hour apart, and some files run newest first.
        steps = np.diff(wall[np.argsort(series, kind="stable")])
        keep = "last" if (steps < 0).sum() > (steps > 0).sum() else "first"
        second = twice[pd.DataFrame({"series": series[twice], "wall": wall[twice]}).duplicated(keep=keep)]
        utc[second] = later[second]
        notes.append("Told apart the hour that a clock change repeats by the order of its rows")
    return utc
