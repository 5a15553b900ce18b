"""Tables with a row for each year, site and part, as `scenario` and `kaya` take them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.datasets.layouts.label_columns import find_site, is_label
from fedcarbon.datasets.layouts.time_columns import find_time_columns
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.drivers import columns
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.settings import TableSettings


def located(settings: TableSettings, frame: pd.DataFrame | None) -> DataSettings:
    """The `data` settings, with the columns of the time and the site found if they were not named."""
    data = settings.data
    table = max(columns.tables(data, frame, []), key=len)
    time = find_time_columns(table, replace(data, value=settings.target))
    if not time:
        raise UserError(f"{table.name} has no column of years; add one, or name it with data.time=COLUMN")
    taken = {name.casefold() for name in (data.part or "", settings.target or "", *(column.name for column in time))}
    others = (column for column in table.columns.values() if column.name.casefold() not in taken)
    labels = [column for column in others if is_label(column, len(table), row_is_series=False)]
    site = None if data.site else find_site(labels, time, table)
    return replace(data, time=data.time or ",".join(one.name for one in time), site=site.name if site else data.site)


def by_year(examples: Examples, fix: str, part: str | None = None) -> pd.DataFrame:
    """The features and then the target, indexed and sorted by site, year and part. A missing site or part is "".

    `fix` is what the command offers for several rows of one time.
    """
    table = examples.features.assign(**{examples.target_name: examples.target})
    none = np.full(len(table), "")
    keys = {
        "site": none if examples.site is None else examples.site,
        "year": pd.DatetimeIndex(examples.time).year.astype(int),
        "part": none if part is None else table.pop(part).astype(object).fillna(""),
    }
    index = pd.MultiIndex.from_arrays([*keys.values()], names=[*keys])
    if index.has_duplicates:
        key = index[index.duplicated()][0]
        rows, which = examples.take(np.flatnonzero(index.isin([key]))), " ".join(map(str, key)).strip()
        fix = "sum them to one row a year" if pd.Index(rows.time).is_unique else f"give one row a year, or {fix}"
        raise UserError(f"{examples.source}, rows {listed(rows.features.index)} are all for {which}; {fix}")
    return table.set_axis(index).sort_index()
