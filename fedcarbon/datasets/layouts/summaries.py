"""Periods that sum up others of the same table: a year or a "month 13" among months, a month among days."""

import re

import numpy as np
import pyarrow as pa

from fedcarbon.common.wording import counted, listed
from fedcarbon.datasets.layouts.fields import MONTHS, WEEKLY, field_of
from fedcarbon.datasets.layouts.fiscal import parse_years
from fedcarbon.datasets.tables.cells import filled, lengths, matching
from fedcarbon.datasets.tables.table import Column, Table

_WORDS = r"(?i)total|annual|average|\b(sum|avg|mean|year|ytd|all)\b"
_MONTH = f"({'|'.join(MONTHS)})"
_LENGTHS = {  # in months, by how the period is written
    12: r"\d{4}|\d{4}[-/ ]?m?(13|00)|\d{4}[- ]?q0?5",
    3: r"\d{4}[- ]?q[1-4]|q[1-4][- /]?\d{4}",
    1: rf"\d{{4}}([-/]|[- ]?m)(0?[1-9]|1[0-2])|\d{{4}}(0[1-9]|1[0-2])|{_MONTH}[- ]\d{{4}}|\d{{4}}[- ]{_MONTH}",
}
_BEYOND_THE_YEAR = {"month": r"(?i)^(m?(13|00?)(\.0)?|q[1-4])$", "quarter": r"(?i)^q?0?5$"}
_WEEK = r"^\d{4}[-/ ]?(1[4-9]|[2-5]\d)$"


def without_summaries(table: Table, time: list[Column], time_format: str | None) -> Table:
    """The table without the rows whose period, in the columns `time`, sums up other rows. A note names them."""
    for column in time:
        sizes = lengths(column.cells)
        if sizes.min() == sizes.max() >= len("2024-01-31"):  # spares most large tables the patterns
            continue
        codes, cells = column.distinct
        field = field_of(column)
        if field in _BEYOND_THE_YEAR:
            is_summary = matching(cells, _BEYOND_THE_YEAR[field]) | matching(cells, _WORDS)
        elif WEEKLY.search(f"{column.name} {time_format}"):  # where 13 is a week like any other
            is_summary = matching(cells, _WORDS)
        else:
            is_summary = summaries(cells) if field in (None, "year") else np.zeros(len(cells), bool)
        if is_summary.any() and not is_summary[filled(cells)].all():
            rows = is_summary[codes]
            periods = listed(cells.filter(is_summary).to_pylist(), 3)
            table.notes.append(f"Skipped {counted(int(rows.sum()), 'row')} for periods that sum up others: {periods}")
            return table.filter(~rows)
    return table


def summaries(periods: pa.Array) -> np.ndarray:
    """Marks those of the distinct `periods` that are called totals, or are longer than the table's usual period."""
    is_summary = matching(periods, _WORDS)
    months = np.zeros(len(periods))
    for length, pattern in _LENGTHS.items():
        months[matching(periods, f"(?i)^({pattern})$")] = length
    dated = filled(periods) & ~is_summary
    if len(set(months[dated])) < 2 or matching(periods, _WEEK).any() or parse_years(periods.filter(dated).to_pylist()):
        return is_summary
    usual = min(length for length in set(months[dated]) if 5 * np.sum(months[dated] == length) >= dated.sum())
    # Years may be written now as 2019 and now as 2020-01-01. Then no year has two of the shorter periods.
    shorter = periods.filter(dated & (months == usual))[:1000].to_pylist()
    years = {year for text in shorter for year in re.findall(r"\d{4}", text)[:1]}
    return is_summary | (dated & (months > usual)) if len(shorter) > len(years) else is_summary
