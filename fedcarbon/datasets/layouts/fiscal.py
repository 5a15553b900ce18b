"""Years that need not start in January, and the months and quarters within them."""

import re
from typing import Literal, NamedTuple

import numpy as np

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.settings import DataSettings

# 2019; 2018-19, which runs over two calendar years; or FY2019, which does not say over which two.
Style = Literal["calendar", "span", "fiscal"]
_LABEL = re.compile(
    r"(?P<fy>fy ?'?)?(?P<first>\d{4}|\d\d)( ?[-/\u2013] ?(?P<second>\d{4}|\d\d))?(\.0)?"
    r"( ?\*+| ?[(\[][a-z. ]+[)\]]| ?[epr])?",  # provisional, revised and the like
    re.IGNORECASE,
)


class Years(NamedTuple):
    """Labels of years, all in one style."""

    numbers: np.ndarray  # floats; of a span, the first year. NaN where the label is blank
    style: Style


def parse_years(labels: list[str]) -> Years | None:
    """Reads labels such as 2019, 2018-19 or FY19. None unless all that are filled are years in one style."""
    numbers, styles = [], set[Style]()
    for text in labels:
        match = _LABEL.fullmatch(text)
        if not text:
            numbers.append(np.nan)
            continue
        if not match or (len(match["first"]) == 2 and not match["fy"] and not match["second"]):
            return None
        year = int(match["first"])
        if year < 100:
            year += 2000 if year < 69 else 1900
        if match["second"] and not str(year + 1).endswith(match["second"]):
            return None
        numbers.append(year)
        styles.add("span" if match["second"] else "fiscal" if match["fy"] else "calendar")
    return Years(np.array(numbers, float), styles.pop()) if len(styles) == 1 else None


def first_days(
    years: Years, within: np.ndarray | None, is_quarter: bool, settings: DataSettings, notes: list[str]
) -> np.ndarray:
    """The first day of each row's year, quarter or month, as datetime64[s]; NaT where the row lacks either number.

    `within` has each row's calendar month, or its quarter of the year as the table counts it; None for annual data.
    The month in which the year starts is `data.year_starts`, or else follows from the order of the months.
    """
    start = settings.year_starts
    if start is None and within is not None and not is_quarter:
        start = _start_by_order(years.numbers, within)
    if start is None and within is None and years.style != "calendar":
        notes.append(
            "Dated each fiscal year on 1 January of the first year in its name; "
            "data.year_starts gives the month in which it starts"
        )
    elif start is None and years.style != "calendar":
        named = "" if years.style == "span" or settings.year_named else " data.year_named=end"
        raise UserError(
            "The years are fiscal years, and the table does not show when they start; give the first month, "
            f"as in data.year_starts=4{named} for {'FY2019' if named else '2018-19'} from April 2018"
        )
    start = start or 1

    first_year = years.numbers
    if start > 1:
        if _is_named_for_its_end(years.style, start, settings):
            first_year = first_year - 1
        notes.append(f"Took the years to start in month {start}; data.year_starts overrides this")
    months = 12 * (first_year - 1970) + start - 1
    if within is not None:
        months = months + (3 * (within - 1) if is_quarter else (within - start) % 12)
    return (np.datetime64(0, "M") + months.astype("timedelta64[M]")).astype("datetime64[s]")


def _is_named_for_its_end(style: Style, start: int, settings: DataSettings) -> bool:
    if style != "span" and settings.year_named is None:
        raise UserError(
            f"The years start in month {start}, so each lies in two calendar years; set data.year_named=start if 2019 "
            "starts in 2019, or data.year_named=end if it ends then. For calendar years, set data.year_starts=1"
        )
    return style != "span" and settings.year_named == "end"


def _start_by_order(years: np.ndarray, months: np.ndarray) -> int | None:
    """The month that opens the year, where January follows December under one year's name; else None."""
    known = np.isfinite(years + months)
    for direction in (1, -1):  # some tables run newest first
        year, month = years[known][::direction], months[known][::direction]
        follows = np.diff(month) % 12 == 1
        same_year = np.diff(year) == 0
        into_january = follows & (month[1:] == 1)
        in_order = follows.sum() > 0.8 * np.count_nonzero(np.diff(month))
        if in_order and (into_january & same_year).sum() > (into_january & ~same_year).sum():
            openings = month[1:][follows & ~same_year]
            return int(np.bincount(openings.astype(int)).argmax() if len(openings) else month[0])
    return None
