"""The rows of a table that `data.where` and `data.without` leave."""

from fnmatch import fnmatchcase

import numpy as np

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.wording import counted, listed, setting
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.table import Column, Table, UnusableTable, label, spelling


def selected(table: Table, settings: DataSettings) -> Table:
    """The rows that `data.where` keeps and `data.without` does not drop. The table's notes count them."""
    if table.fault:
        raise UnusableTable(table.fault)
    for key, conditions in (("where", settings.where), ("without", settings.without)):
        for name, wanted in conditions.items():
            column = table.find(name, f"data.{key}")
            texts = [label(text) for text in names_in(wanted)]
            matches = {text: _matching(column, text) for text in texts}
            absent = [text for text, rows in matches.items() if not rows.any()]
            _check_commas(column, texts, absent, key)
            if key == "where" and len(absent) == len(matches):
                given, present = ", ".join(texts), column.labels.categories
                raise UnusableTable(f"data.where: no row of {table.name} has {name}={given}; {choices(given, present)}")
            if absent:
                table.notes.append(f"data.{key}: no row has {name}={listed(absent)}")
            named = np.any([np.zeros(len(table), bool), *matches.values()], axis=0)
            rows = f"the {counted(int(named.sum()), 'row')} of {len(table):,} with {name}={listed(texts)}"
            table.notes.append(f"{'Kept' if key == 'where' else 'Left out'} {rows}")
            table = table.filter(named == (key == "where"))
    if not len(table):
        raise UnusableTable(f"{table.name} has no rows; give a table with data in it")
    return table


def names_in(condition: str | int | tuple[str | int, ...]) -> list[str]:
    """The one or several labels that a column has in `data.where` or `data.without`."""
    return [str(one) for one in (condition if isinstance(condition, tuple | list) else [condition])]


def _matching(column: Column, text: str) -> np.ndarray:
    """Marks the rows with this label, in any letter case. Failing that, it may be a glob. "" marks the blanks."""
    if not text:
        return column.labels.isna()
    names, wanted = column.labels.categories, spelling(text)
    alike = [name for name in names if spelling(name) == wanted]
    if not alike and "*" in text:
        alike = [name for name in names if fnmatchcase(name.casefold(), text.casefold())]
    return column.labels.isin(alike)


def _check_commas(column: Column, texts: list[str], absent: list[str], key: str) -> None:
    """Refuses a list that has cut a name such as Korea, Rep. in two, and says how to quote it."""
    for at in range(len(texts) - 1):
        whole = ", ".join(texts[at : at + 2])
        if {*texts[at : at + 2]} & {*absent} and _matching(column, whole).any():
            quoted = setting(key, {column.name: [*texts[:at], whole, *texts[at + 2 :]]})
            raise UserError(f"data.{key}: the name {whole!r} holds a comma, so it needs quotes: {quoted}")
