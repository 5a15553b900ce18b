"""Which period a forecast's answers are about, and how periods are written for people."""

from datetime import datetime, timedelta

from fedcarbon.common.frequency import Frequency
from fedcarbon.evaluation.periods import MONTHS
from fedcarbon.evaluation.totals import Total, Totals

AHEAD = "ahead"  # the kind of the total over the first leads


def leading(sums: Totals, last: bool) -> Total:
    """The total that the answers are about.

    It is of the longest kind that was asked for: the period under way, or the `last` one if the user set `until`.
    Where none was asked for, it is that of the first leads.
    """
    if not sums.periods:
        return sums.ahead
    longest = max((total.kind for total in sums.periods), key=MONTHS.__getitem__)
    return [total for total in sums.periods if total.kind == longest][-1 if last else 0]


def name_of(total: Total, frequency: Frequency) -> str:
    """A total's period in words, such as "2024", "April 2024" or "1 to 28 April 2024"."""
    return dates(total.start, total.stop, frequency) if total.kind == AHEAD else spelled(total.period)


def spelled(label: str) -> str:
    """The label of a month or a quarter in words. Any other stays as it is."""
    if len(label) == len("2024-04") and label[4] == "-":
        return f"{datetime.fromisoformat(f'{label}-01'):%B %Y}"
    return f"{label[4:]} {label[:4]}" if label[4:5] == "Q" else label


def dates(start: datetime, stop: datetime, frequency: Frequency) -> str:
    """The steps from `start` up to but not including `stop`, without saying a month or a year twice."""
    first, last = (_step(time, frequency).split() for time in (start, stop - timedelta(seconds=1)))
    while first and first[-1] == last[len(first) - 1]:
        first.pop()
    return " ".join([*first, "to", *last] if first else last)


def _step(time: datetime, frequency: Frequency) -> str:
    if frequency.unit != "month":
        return f"{time.day} {time:%B %Y}"
    if frequency.count == 3:
        return f"Q{(time.month + 2) // 3} {time.year}"
    return f"{time:%B %Y}" if frequency.count < 12 else str(time.year)
