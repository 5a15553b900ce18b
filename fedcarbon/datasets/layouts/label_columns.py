"""Which of a table's columns of labels name its sites and its parts."""

import math
import re

import numpy as np

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, setting
from fedcarbon.datasets.layouts.fields import field_of
from fedcarbon.datasets.tables.cells import TOTAL, filled, kind, words
from fedcarbon.datasets.tables.table import Column, Table, plain_code

# Words that head a column of sites, from the most particular to the most general.
_SITE_WORDS = (
    *("unique id", "site", "station", "plant", "facility", "installation", "building", "meter", "company", "firm"),
    *("city", "county", "province", "state", "grid", "zone", "location", "region"),
    *("country", "nation", "party", "entity", "geo", "area", "iso", "name", "id"),
)
_ATTRIBUTE = re.compile(r" (type|kind|group|class|category|level|size|status) ")  # "Area type" names no area
_PART = re.compile(r"\b(sector|subsector|part|fuel|category|scope)s?\b")
_SECTOR_WORDS = {
    *("power", "energy", "electricity", "industry", "industrial", "processes", "transport", "transportation"),
    *("residential", "commercial", "building", "buildings", "aviation", "shipping", "agriculture", "waste", "heating"),
    *("coal", "oil", "gas", "cement", "flaring", "other"),
}
_QUALIFIERS = {"domestic", "international", "ground", "road", "natural", "and", "sector", "emissions", "co2"}


def is_sector(name: str) -> bool:
    """Whether a name is a sector's, as "Ground transport" is. "Gas price" and "France power" are not."""
    telling = set(words(name).split()) - _QUALIFIERS
    return bool(TOTAL.fullmatch(name) or (telling and telling <= _SECTOR_WORDS))


def _site_rank(column: Column) -> int | None:
    name = f" {words(column.name)} "
    if _ATTRIBUTE.search(name):
        return None
    return next((rank for rank, word in enumerate(_SITE_WORDS) if f" {word} " in name), None)


def is_label(column: Column, rows: int, row_is_series: bool) -> bool:
    """Whether the column holds names. `row_is_series` says that the times are in the header."""
    if column.kind != "number":
        return column.kind in ("text", "marker") and field_of(column) is None
    # Numbers are names only under a heading such as "plant" or "site_id", and not where they merely count the rows.
    names = {words(column.name), re.sub(r" (id|code|no|number)$", "", words(column.name))}
    headed = any(name in _SITE_WORDS or _PART.fullmatch(name) for name in names)
    if names & {"fuel", "area"}:  # which are as often amounts
        is_code = all(map(str.isdecimal, column.sample))
    elif names & {"sector", "category"}:  # numbered like 1, 1.2 and 1.A
        is_code = all(re.fullmatch(r"\d+(\.\w{1,2})*", cell) or kind(cell) == "text" for cell in column.sample)
    else:
        is_code = headed and all(plain_code(cell).isdecimal() for cell in column.sample)
    return is_code and (row_is_series or len(column.distinct[1]) < rows)


def find_site(labels: list[Column], time: list[Column], table: Table) -> Column | None:
    """The one of the `labels` that names the sites, if any does."""
    # "Indicator Name" and the like hold a site word too, so the general words count only as the whole heading.
    candidates = [
        column
        for column in labels
        if _site_rank(column) is not None
        and (_SITE_WORDS[_site_rank(column) or 0] not in ("name", "id") or words(column.name) in ("name", "id"))
        and not (time and column.is_counter and len(column.distinct[1]) == len(table))
    ]
    if labels and not candidates and table.combinations(time) < len(table):
        varying = [column for column in labels if len(column.distinct[1]) > 1 and not _PART.search(words(column.name))]
        candidates = [c for c in varying if table.combinations([*time, c]) > table.combinations(time)]
    if len(candidates) < 2:
        return next(iter(candidates), None)

    def merit(column: Column) -> tuple[int, bool, int, float]:
        is_code = column.kind == "number" or bool({"code", "iso", "id"} & set(words(column.name).split()))
        length = np.mean([len(name) for name in column.labels.categories])
        return len(column.labels.categories), not is_code, -(_site_rank(column) or 0), float(length)

    # The finest column is the site if each of its names goes with one name in every other: a state's country, a code.
    finest = max(candidates, key=merit)
    if table.combinations(candidates) > table.combinations([finest]):
        names = [column.name for column in candidates]
        raise UserError(
            f"{table.name}: any of {listed(names)} could be the site; choose with {setting('site', finest.name)}"
        )
    return finest


def find_part(labels: list[Column], site: Column | None, time: list[Column], table: Table) -> list[Column]:
    """Those of the `labels` that name the parts of a site: none, one, or a sector and its subsector."""
    sites = [site] if site else []
    candidates = []
    for column in (column for column in labels if _PART.search(words(column.name))):
        slots = math.prod([len(key.distinct[1]) for key in [*sites, *time]])
        # A label that tells no two rows apart, such as a plant's fuel, is not a part.
        if len(column.distinct[1]) == 1:
            is_part = "sector" in words(column.name)
        else:
            is_part = len(table) > slots or _splits(column, [*sites, *time], table)
        if is_part:
            candidates.append(column)
    varying = [column for column in candidates if len(column.distinct[1]) > 1]
    if len(varying) > 1:
        varying = [column for column in varying if _splits(column, [*sites, *time], table)]
    if len(varying) < 2:
        return (varying or candidates)[:1]
    # Subsectors that all have names of their own need no sector beside them.
    finest = max(varying, key=lambda column: len(column.distinct[1]))
    if table.combinations(varying) == len(finest.distinct[1]) and filled(finest.cells).all():
        return [finest]
    names = [column.name for column in sorted(varying, key=lambda column: len(column.distinct[1]))]
    raise UserError(
        f"{table.name}: {listed(names)} all divide it into parts; "
        f"sum over them with {setting('part', ','.join(names))}, or choose rows with data.where"
    )


def _splits(column: Column, keys: list[Column], table: Table) -> bool:
    return table.combinations([*keys, column]) > table.combinations(keys)
