"""The unit of the values, from wherever a table states it."""

import re

from fedcarbon.datasets.tables.table import Column, Table

_MASS_OF_GAS = r"(?:[kMGg]|mm)?(?:t|g|tonnes?|tons?)[ _]?(?:of )?(?:CO[2\u2082]|GHG)"
_UNIT = re.compile(
    rf"\b(?:{_MASS_OF_GAS}\w*|[kmg]?(?:t|g|toe)|[kmgt]?(?:wh?|j)|(?:kilo|mega)?ton(?:ne)?s?|lbs?|pp[mb]|usd|eur|per|index)\b"
    r"|[%$\u20ac\u00b0]|\w/\w",
    re.IGNORECASE,
)
_BRACKETS = re.compile(r"\s*[(\[\uff08]([^()\[\]]+)[)\]\uff09]")
_BARE = re.compile(rf"(?:^|(?<=[ _])){_MASS_OF_GAS}.*|(?<=_)(?:[kmg]?t|kg|[kmgt]wh)$", re.IGNORECASE)
_IN_TITLE = re.compile(r"(?:\bin|\bunits?:?) ([^,;()]{1,40})$", re.IGNORECASE)


def heading_unit(column: Column) -> str | None:
    """From a row of units, or from a heading such as "Load [MWh]" or "emissions_ktco2"."""
    if _UNIT.search(column.unit):
        return column.unit.strip("()[] ")
    if unit := bracketed_unit(column.name):
        return unit
    return match[0] if (match := _BARE.search(column.name)) else None


def table_unit(table: Table) -> str | None:
    """From a column that describes the one indicator in the table, or from the title."""
    for _, column in sorted(table.columns.items()):
        if column.kind == "text" and len(set(column.sample)) == 1 and (unit := bracketed_unit(column.sample[0])):
            return unit
    if (match := _IN_TITLE.search(table.title)) and _UNIT.search(match[1]):
        return match[1]
    return bracketed_unit(table.title)


def bracketed_unit(text: str) -> str | None:
    return next((inner for inner in reversed(_BRACKETS.findall(text)) if _UNIT.search(inner)), None)


def without_unit(heading: str) -> str:
    return _BRACKETS.sub(lambda match: "" if _UNIT.search(match[1]) else match[0], heading) or heading
