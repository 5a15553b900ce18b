"""Times of day, with the offset from UTC or the name of a zone that may follow them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fedcarbon.common.frequency import DAY

HOUR = 3600
# A zone with summer time: the names of its two times, and the hours by which the first is ahead of UTC.
_SEASONAL = [
    ("Europe/Lisbon", "WET", "WEST", 0),
    ("Europe/London", "GMT", "BST", 0),
    ("Europe/Berlin", "CET", "CEST", 1),
    ("Europe/Berlin", "MEZ", "MESZ", 1),
    ("Europe/Athens", "EET", "EEST", 2),
    ("America/New_York", "EST", "EDT", -5),
    ("America/Chicago", "CST", "CDT", -6),
    ("America/Denver", "MST", "MDT", -7),
    ("America/Los_Angeles", "PST", "PDT", -8),
    ("America/Anchorage", "AKST", "AKDT", -9),
    ("Australia/Sydney", "AEST", "AEDT", 10),
    ("Australia/Adelaide", "ACST", "ACDT", 9.5),
    ("Pacific/Auckland", "NZST", "NZDT", 12),
]
SEASONAL_ZONES = tuple(dict.fromkeys(zone for zone, *_ in _SEASONAL))
# A summer time shows which zone's clocks a table follows. So does Eastern (Prevailing) Time, and its like.
_NAMED_ZONES = {summer: zone for zone, _, summer, _ in _SEASONAL}
_NAMED_ZONES |= {f"{belt}{rest}": _NAMED_ZONES[f"{belt}DT"] for belt in "ECMP" for rest in ("T", "PT")}
_HOURS_AHEAD = {
    **{winter: hours for _, winter, _, hours in _SEASONAL},
    **{summer: hours + 1 for _, _, summer, hours in _SEASONAL},
    **{"Z": 0, "UTC": 0, "HST": -10, "SAST": 2, "MSK": 3, "AWST": 8, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9},
}
_NORTH_AMERICAN = {"EST", "EDT", "CDT", "MST", "MDT", "PST", "PDT"}
_CLOCK = re.compile(
    r"(?P<hour>[01]?\d|2[0-4])[ab]?([:h]?(?P<minute>[0-5]\d)(:?(?P<second>[0-5]\d([.,]\d+)?))?)?"
    r" ?((?P<half>[ap])\.? ?m\b\.?)?( ?(h|hrs|uhr)\b|\*)?"
    r" ?\(?(?P<name>z|utc|msk|mes?z|[a-z]{1,4}t(/[a-z]{2,4}t)?)?"
    r" ?((?P<sign>[-+])(?P<hours>\d\d?)(:?(?P<minutes>\d\d))?)?\)?(\[[\w/]+\])?"
    r"(( ?\u2013| -| to| bis|/\d{4}-).*|-\d\d?(:\d\d:\d\d|(:\d\d)? ?[ap]m))?",  # a range counts by its start
    re.IGNORECASE,
)


class Clocks(NamedTuple):
    """A column of times of day."""

    since_midnight: np.ndarray  # timedelta64[s]; NaT where a cell is unreadable
    offset: np.ndarray  # seconds ahead of UTC; NaN where none is written
    zone: str | None  # the one that the cells name, if they name one


def parse_clocks(cells: pa.Array) -> Clocks:
    """Reads cells such as 13:30, 1 p.m. PDT, 13:30+02:00 or 13:30 - 14:00. A blank one is midnight."""
    encoded = cells.dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    matches = [_CLOCK.fullmatch(_in_figures(cell)) for cell in distinct]
    names = {match["name"].upper() for match in matches if match and match["name"]}
    # CST is also China's time, so alone it says nothing. Nor does any other name that is not listed.
    known = {name: hours for name, hours in _HOURS_AHEAD.items() if name != "CST" or names & _NORTH_AMERICAN}
    seconds = np.array([_seconds(match) if match else np.nan for match in matches])
    offsets = np.array([_offset(match, known) if match else np.nan for match in matches], dtype=np.float32)
    if _are_ranges(seconds, offsets):
        offsets[:] = np.nan
    codes = encoded.indices.to_numpy()
    return Clocks(seconds.round().astype("timedelta64[s]")[codes], offsets[codes], named_zone(distinct))


def named_zone(texts: Iterable[str]) -> str | None:
    """The one zone with summer time that these texts name, as "01:00 PDT" or "Time (CET/CEST)" does; else None."""
    names = {name for text in texts for name in re.findall(r"(?<![^\s(/\d])[A-Z]{2,4}(?![^\s)/])", text)}
    zones = {_NAMED_ZONES[name] for name in names if name in _NAMED_ZONES}
    return zones.pop() if len(zones) == 1 else None


def _in_figures(cell: str) -> str:
    text = re.sub(r"(?i)^(12(:00)? )?noon", "12:00", " ".join(cell.split()) or "0")
    return re.sub(r"(?i)^(12(:00)? )?midnight", "00:00", text)


def _seconds(match: re.Match[str]) -> float:
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].lower() == "p" else 0)
    return HOUR * hour + 60 * int(match["minute"] or 0) + float((match["second"] or "0").replace(",", "."))


def _offset(match: re.Match[str], hours_ahead: dict[str, float]) -> float:
    if match["sign"]:
        return int(match["sign"] + "1") * (HOUR * int(match["hours"]) + 60 * int(match["minutes"] or 0))
    return HOUR * hours_ahead.get((match["name"] or "").upper(), np.nan)


def _are_ranges(seconds: np.ndarray, offsets: np.ndarray) -> bool:
    """Whether what look like offsets from UTC are the ends of ranges, as in 08:00-09:00, and so move with the start."""
    written = offsets <= 0
    lengths = (-offsets[written] - seconds[written]) % DAY
    return len(set(offsets[written])) > 2 and 2 * int(np.sum(lengths == np.median(lengths))) > len(seconds)
