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
from fedcarbon.datasets.layouts.clocks import parse_clocks
from fedcarbon.datasets.layouts.fiscal import first_days, parse_years
from fedcarbon.datasets.settings import DataSettings

SECONDS = "datetime64[s]"
_DAY_AND_CLOCK = (
    r"^(?P<day>.*?)(?:(?:[ ,]+|T|:)"
    r"(?P<clock>(?:\d\d?(?:[AB]?:\d\d|h\d\d| ?[AaPp]\.? ?[Mm]\b)|(?i:(?:12 )?(?:noon|midnight))).*)"
    r"|T(?P<compact>\d\d.*))?$"
)
_YEAR_LAST = r"^([A-Za-z ]+\d\d?) (\d\d:\d\d[\d:]*(?: [A-Z]+)?) (\d{4})$"
_FISCAL_QUARTER = re.compile(
    r"(?:(?P<year>.+?)[- ]?q(?P<after>[1-4])|q(?P<before>[1-4])[- ]?(?P<later>.+))", re.IGNORECASE
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"(?<=.{8})( to | until | bis | - | ?\u2013 ?|/\d{4}-).*": "",  # a range counts by its start
        r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=^\d{4})\.0$": "",
        r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*": r"\1",
        r"[-\s/.,_年月日]+": "-",
        r"^-|-$": "",
        r"^(\d\d?)([a-z]{3})(\d+)$": r"\1-\2-\3",
        r"^(\d{4})(\d\d)(\d\d)$": r"\1-\2-\3",
        r"^(\d{4})(?:-?m(\d\d?)|(\d\d))$": r"\1-\2\3",
        r"^(\d{4})-?w(\d\d?)$": r"\1-w\2-1",
        r"^q(\d)-?(\d{4})$": r"\2-q\1",
        r"^(\d)q-?(\d{4})$": r"\2-q\1",
        r"^(\d)q-?(\d\d)$": r"20\2-q\1",
        r"^(\d{4})-?[hs]1$": r"\1-01",
        r"^(\d{4})-?[hs]2$": r"\1-07",
        r"^(\d{4})([0-3]\d\d)$": r"\1-d\2",
    }.items()
]
_QUARTER = re.compile(r"^(\d{4})-?q([1-4])$")
_FORMATS = (
    "%Y-%m-%d",
    "%Y-%m",
    "%Y",
    "%m-%Y",
    "%G-w%V-%u",
    "%d-%b-%Y",
    "%b-%d-%Y",
    "%Y-%b-%d",
    "%b-%Y",
    "%Y-%b",
    "%Y-d%j",
)
_SHORT_YEAR_FORMATS = ("%d-%b-%y", "%b-%d-%y", "%b-%y")
_EITHER_ORDER = re.compile(r"\d\d?-\d\d?-(\d\d|\d{4})")
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "s")


class Times(NamedTuple):
    """Times as a table writes them."""

    wall: np.ndarray  # datetime64[s] as written; NaT where there is none
    offset: np.ndarray  # seconds ahead of UTC; NaN where no zone is written
    zone: str | None = None  # the one that the table names

    def take(self, positions: np.ndarray | slice) -> "Times":
        """The times at these positions."""
        return Times(self.wall[positions], self.offset[positions], self.zone)


def naive(wall: np.ndarray) -> Times:
    """Times with no zone or offset."""
    return Times(wall.astype(SECONDS, copy=False), np.full(len(wall), np.nan, dtype=np.float32))


def parse_iso(cells: pa.Array) -> Times | None:
    """Reads cells quickly if all are ISO 8601 without a zone; else None."""
    for precision in ("s", "ns"):
        with suppress(pa.ArrowInvalid):
            cells[:20].cast(pa.timestamp(precision))  # a cast that fails on every cell is slow to say so
            exact = cells.cast(pa.timestamp(precision))
            return naive((exact if precision == "s" else pc.round_temporal(exact, unit="second")).to_numpy())
    return None


def parse_times(cells: pa.Array, settings: DataSettings, notes: list[str]) -> Times:
    """Reads distinct cells, which together settle whether day or month comes first. NaT where one is unreadable."""
    if settings.time_format:
        return _by_format(cells, settings.time_format)
    iso = parse_iso(cells)
    if iso is not None:
        return iso
    fiscal = None if ":" in cells[0].as_py() else _fiscal_periods(cells.to_pylist(), settings, notes)
    if fiscal is not None:
        return naive(fiscal)
    with suppress(pa.ArrowInvalid):
        counted = _from_counts(cells, notes)
        if counted is not None:
            return counted

    pieces = pc.extract_regex(_in_usual_order(cells), _DAY_AND_CLOCK)
    days = pieces.field("day").dictionary_encode()
    clocks = parse_clocks(
        pc.binary_join_element_wise(pieces.field("clock"), pieces.field("compact"), pa.scalar("", cells.type))
    )
    wall = _parse_days(days.dictionary.to_pylist(), settings.dayfirst, notes)[days.indices.to_numpy()]
    return Times(wall + clocks.since_midnight, clocks.offset, clocks.zone)


def _in_usual_order(cells: pa.Array) -> pa.Array:
    """Writes the clock straight after the date, as in neither "May 1, 2024 at 10:00" nor "May 1 10:00 PDT 2024"."""
    first = cells[0].as_py()
    cells = pc.replace_substring(cells, "\n", " ")
    if not first.isascii() or " at " in first:
        cells = pc.replace_substring_regex(cells, "[\u00a0\u202f]| at ", " ")
    if re.fullmatch(_YEAR_LAST, first):
        cells = pc.replace_substring_regex(cells, _YEAR_LAST, r"\1 \3 \2")
    return cells


def _by_format(cells: pa.Array, given: str) -> Times:
    texts, pattern = cells.to_pylist(), given
    if re.search("%[VWU]", pattern) and not re.search("%[uwaAd]", pattern):  # strptime needs the week's day too
        texts = [f"{text} {'Sun' if '%U' in pattern else 'Mon'}" for text in texts]
        pattern = f"{pattern.replace('%Y', '%G') if '%V' in pattern else pattern} %a"
    if "%p" in pattern:
        texts = [re.sub(r"(?i)\b([ap])\.m\.", r"\1m", text) for text in texts]
    clocks = None
    if pattern.endswith(" %Z"):  # strptime knows next to none of these names
        clocks = parse_clocks(pa.array([f"0 {text.rpartition(' ')[2]}" for text in texts]))
        texts, pattern = [text.rpartition(" ")[0] for text in texts], pattern.removesuffix(" %Z")
    try:
        parsed = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UserError(f"data.time_format={given} is not a strptime format; an example is %d/%m/%Y") from error
    times = naive(parsed.tz_localize(None).to_numpy())
    if clocks:
        return Times(times.wall, clocks.offset, clocks.zone)
    return Times(times.wall, np.zeros_like(times.offset)) if "%z" in pattern.lower() else times


def _from_counts(cells: pa.Array, notes: list[str]) -> Times | None:
    """Times written as one number. Years, 202401 and 20240131 are left to the other spellings."""
    cells[:20].cast(pa.float64())
    counts = cells.cast(pa.float64()).to_numpy()
    low, high = counts.min(), counts.max()
    if 10_000 <= low <= high < 100_000:
        notes.append("Took the times as a spreadsheet's day numbers, counted from 1900")
        return naive(_SPREADSHEET_EPOCH + (counts * DAY).round().astype("timedelta64[s]"))
    if 1700 <= low <= high < 2200 and pc.match_substring_regex(cells, r"\.(\d{3}|[27]5)").true_count:
        notes.append("Took the times as years with a fraction")
        return naive(_from_decimal_years(counts))
    for digits, pattern in ((10, "%Y%m%d%H"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 1.9 <= low / 10 ** (digits - 1) <= high / 10 ** (digits - 1) < 2.2:
            return _by_format(cells, pattern)
    for per_second in (1, 10**3, 10**6, 10**9):
        if 1e8 <= low / per_second <= high / per_second < 1e10:
            notes.append("Took the times as Unix timestamps")
            return Times((counts / per_second).round().astype(SECONDS), np.zeros(len(counts), dtype=np.float32))
    return None


def _from_decimal_years(years: np.ndarray) -> np.ndarray:
    """Months, where the steps are as long as one; else days."""
    if np.median(np.diff(np.unique(years))) > 0.9 / 12:
        return np.floor(12 * (years - 1970) + 0.1).astype(np.int64).astype("datetime64[M]")  # 0.083 is February
    starts = (np.floor(years) - 1970).astype(np.int64).astype("datetime64[Y]")
    days = (starts + 1).astype("datetime64[D]") - starts
    return starts + np.floor(years % 1 * days.astype(int) + 0.25).astype("timedelta64[D]")


def _fiscal_periods(cells: list[str], settings: DataSettings, notes: list[str]) -> np.ndarray | None:
    """The first days of years or quarters that may be fiscal, such as 2018-19 or FY19 Q1; None for other times."""
    matches = [match for match in map(_FISCAL_QUARTER.fullmatch, cells) if match]
    are_quarters = len(matches) == len(cells)
    years = parse_years([match["year"] or match["later"] for match in matches] if are_quarters else cells)
    if years is None or (years.style == "calendar" and settings.year_starts is None):
        return None
    if years.style == "span" and len(cells) == 1 and not are_quarters:  # by itself, 2011-12 is a December
        return None
    quarters = np.array([int(match["after"] or match["before"]) for match in matches]) if are_quarters else None
    return first_days(years, quarters, True, settings, notes)


def _parse_days(written: list[str], dayfirst: bool | None, notes: list[str]) -> np.ndarray:
    texts = np.array([_rewritten(text) for text in written], dtype=object)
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
    text = text.lower()
    if _EITHER_ORDER.fullmatch(text.replace("/", "-")):
        return text.replace("/", "-")
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return _QUARTER.sub(lambda match: f"{match[1]}-{3 * int(match[2]) - 2}", text)


def _first_match(texts: np.ndarray, formats: tuple[str, ...]) -> np.ndarray:
    days = np.full(len(texts), np.datetime64("NaT"), dtype=SECONDS)
    usable = (texts != "") & (texts != "now") & (texts != "today")  # pandas reads these words in any format
    for pattern in formats:
        left = np.isnat(days) & usable
        if left.any():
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
