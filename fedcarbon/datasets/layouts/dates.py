"""Dates and times in the spellings that people and programs write them."""

import re
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import DAY
from fedcarbon.common.wording import quoted
from fedcarbon.datasets.settings import DataSettings

SECONDS = "datetime64[s]"
_DAY_AND_CLOCK = r"^(?P<day>.*?)(?:(?:[ ,]+|T)(?P<clock>\d\d?(?::\d\d.*| ?[AaPp][Mm]))|T(?P<compact>\d\d.*))?$"
_CLOCK = re.compile(
    r"(?P<hour>[01]?\d|2[0-4])(:?(?P<minute>[0-5]\d)(:?(?P<second>[0-5]\d([.,]\d+)?))?)? ?(?P<half>[ap]m)?"
    r" ?(?P<utc>z|utc|gmt)?((?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?( [-\u2013] .*)?",  # a range: its start
    re.IGNORECASE,
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=^\d{4})\.0$": "",
        r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*": r"\1",
        r"[-\s/.,_年月日]+": "-",
        r"^-|-$": "",
        r"^(\d\d?)([a-z]{3})(\d+)$": r"\1-\2-\3",
        r"^(\d{4})(\d\d)(\d\d)$": r"\1-\2-\3",
        r"^(\d{4})(?:-?m(\d\d?)|(\d\d))$": r"\1-\2\3",
        r"^(\d{4})-?w(\d\d?)$": r"\1-w\2-1",
        r"^q(\d)-?(\d{4})$": r"\2-q\1",
    }.items()
]
_QUARTER = re.compile(r"^(\d{4})-?q([1-4])$")
_FORMATS = ("%Y-%m-%d", "%Y-%m", "%Y", "%m-%Y", "%G-w%V-%u", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%b-%Y", "%Y-%b")
_SHORT_YEAR_FORMATS = ("%d-%b-%y", "%b-%d-%y", "%b-%y")
_EITHER_ORDER = re.compile(r"\d\d?-\d\d?-(\d\d|\d{4})")
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "s")


class Times(NamedTuple):
    wall: np.ndarray  # datetime64[s] as written; NaT where there is none
    offset: np.ndarray  # seconds ahead of UTC; NaN where no zone is written

    def take(self, positions: np.ndarray) -> "Times":
        return Times(self.wall[positions], self.offset[positions])


def naive(wall: np.ndarray) -> Times:
    return Times(wall.astype(SECONDS, copy=False), np.full(len(wall), np.nan, dtype=np.float32))


def parse_iso(cells: pa.Array) -> Times | None:
    """The quick way, for cells that are all ISO 8601 without a zone."""
    for precision in ("s", "ns"):
        with suppress(pa.ArrowInvalid):
            cells[:20].cast(pa.timestamp(precision))  # a cast that fails on every cell is slow to say so
            exact = cells.cast(pa.timestamp(precision))
            return naive((exact if precision == "s" else pc.round_temporal(exact, unit="second")).to_numpy())
    return None


def parse_times(cells: pa.Array, settings: DataSettings, notes: list[str]) -> Times:
    """The times in distinct cells, which together settle whether day or month comes first."""
    if settings.time_format:
        return _by_format(cells, settings.time_format)
    if (times := parse_iso(cells)) is not None:
        return times
    with suppress(pa.ArrowInvalid):
        if (counted := _from_counts(cells, notes)) is not None:
            return counted

    pieces = pc.extract_regex(pc.replace_substring(cells, "\n", " "), _DAY_AND_CLOCK)
    days = pieces.field("day").dictionary_encode()
    clocks = pc.binary_join_element_wise(pieces.field("clock"), pieces.field("compact"), pa.scalar("", cells.type))
    seconds, offset = parse_clocks(clocks)
    wall = _parse_days(days.dictionary.to_pylist(), settings.dayfirst, notes)[days.indices.to_numpy()]
    return Times(wall + seconds, offset)


def parse_clocks(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Time since midnight (NaT where unreadable) and the offset from UTC."""
    encoded = cells.dictionary_encode()
    parsed = np.array([_clock(cell) for cell in encoded.dictionary.to_pylist()]).reshape(-1, 2)
    codes = encoded.indices.to_numpy()
    return parsed[:, 0].round().astype("timedelta64[s]")[codes], parsed[codes, 1].astype(np.float32)


def _clock(cell: str) -> tuple[float, float]:
    if not (match := _CLOCK.fullmatch(cell or "0")):
        return np.nan, np.nan
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    seconds = 3600 * hour + 60 * int(match["minute"] or 0) + float((match["second"] or "0").replace(",", "."))
    if match["sign"]:
        return seconds, int(match["sign"] + "1") * (3600 * int(match["hours"]) + 60 * int(match["minutes"] or 0))
    return seconds, 0 if match["utc"] else np.nan


def _by_format(cells: pa.Array, pattern: str) -> Times:
    try:
        parsed = pd.to_datetime(cells.to_pylist(), format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UserError(f"data.time_format={pattern} is not a strptime format; an example is %d/%m/%Y") from error
    times = naive(parsed.tz_localize(None).to_numpy())
    return Times(times.wall, np.zeros_like(times.offset)) if "%z" in pattern.lower() else times


def _from_counts(cells: pa.Array, notes: list[str]) -> Times | None:
    """Times written as one number. Years, 202401 and 20240131 are left to the other spellings."""
    cells[:20].cast(pa.float64())
    counts = cells.cast(pa.float64()).to_numpy()
    low, high = counts.min(), counts.max()
    if 10_000 <= low <= high < 100_000:
        notes.append("Took the times as a spreadsheet's day numbers, counted from 1900")
        return naive(_SPREADSHEET_EPOCH + (counts * DAY).round().astype("timedelta64[s]"))
    for digits, pattern in ((10, "%Y%m%d%H"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 1.9 <= low / 10 ** (digits - 1) <= high / 10 ** (digits - 1) < 2.2:
            return _by_format(cells, pattern)
    for per_second in (1, 10**3, 10**6, 10**9):
        if 1e8 <= low / per_second <= high / per_second < 1e10:
            notes.append("Took the times as Unix timestamps")
            return Times((counts / per_second).round().astype(SECONDS), np.zeros(len(counts), dtype=np.float32))
    return None


def _parse_days(written: list[str], dayfirst: bool | None, notes: list[str]) -> np.ndarray:
    texts = np.array([_rewritten(text) for text in written], dtype=object)
    if len(texts) > 1 and all(map(_spans_two_years, texts)):
        notes.append(f"Dated years such as {min(written)} on 1 January of the first")
        return _first_match(np.array([text[:4] for text in texts], dtype=object), ("%Y",))
    either = np.array([bool(_EITHER_ORDER.fullmatch(text)) for text in texts], dtype=bool)
    days = _first_match(np.where(either, "", texts), _FORMATS)
    short = _first_match(np.where(np.isnat(days) & ~either, texts, ""), _SHORT_YEAR_FORMATS)
    days = np.where(np.isnat(days), short, days)
    if either.any():
        days[either] = _in_either_order(texts[either], list(compress(written, either)), dayfirst, notes)
    if not np.isnat(short).all() or any(text[-3] == "-" for text in texts[either]):
        notes.append("Took the last two digits of dates as a year from 1969 to 2068; data.time_format overrides this")
    return days


def _rewritten(text: str) -> str:
    text = text.lower().replace("/", "-")
    if _EITHER_ORDER.fullmatch(text):
        return text
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return _QUARTER.sub(lambda match: f"{match[1]}-{3 * int(match[2]) - 2}", text)


def _spans_two_years(text: str) -> bool:
    """A financial year, such as 2019-20."""
    match = re.fullmatch(r"(\d{4})-(\d\d|\d{4})", text)
    return bool(match and str(int(match[1]) + 1).endswith(match[2]))


def _first_match(texts: np.ndarray, formats: tuple[str, ...]) -> np.ndarray:
    days = np.full(len(texts), np.datetime64("NaT"), dtype=SECONDS)
    usable = (texts != "") & (texts != "now") & (texts != "today")  # pandas reads these words in any format
    for pattern in formats:
        if (left := np.isnat(days) & usable).any():
            days[left] = pd.to_datetime(texts[left], format=pattern, errors="coerce").to_numpy()
    return days


def _in_either_order(texts: np.ndarray, written: list[str], dayfirst: bool | None, notes: list[str]) -> np.ndarray:
    readings = {
        True: _first_match(texts, ("%d-%m-%Y", "%d-%m-%y")),
        False: _first_match(texts, ("%m-%d-%Y", "%m-%d-%y")),
    }
    if dayfirst is not None:
        return readings[dayfirst]
    if np.array_equal(readings[True], readings[False], equal_nan=True):
        return readings[True]

    failures = {order: np.isnat(days).sum() for order, days in readings.items()}
    regular = [order for order, days in readings.items() if _is_unbroken(days)]
    if failures[True] != failures[False]:
        dayfirst, reason = bool(failures[True] < failures[False]), "some fit no other order"
    elif all("." in text for text in written):
        dayfirst, reason = True, "they have dots"
    elif len(regular) == 1:
        dayfirst, reason = regular[0], "only that order spaces them evenly"
    else:
        example = min(text for text, differs in zip(written, readings[True] != readings[False], strict=True) if differs)
        raise UserError(
            f"Dates such as {quoted(example)} can be read day first or month first; "
            "set data.dayfirst=true or data.dayfirst=false"
        )
    notes.append(f"Read dates {'day' if dayfirst else 'month'} first, since {reason}; data.dayfirst overrides this")
    return readings[dayfirst]


def _is_unbroken(days: np.ndarray) -> bool:
    steps = np.diff(np.unique(days)).astype(float)
    return len(steps) > 1 and bool(steps.max() < 1.2 * steps.min())  # months differ by a ninth
