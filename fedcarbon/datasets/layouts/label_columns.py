"""Which of a table's columns of labels name its sites and its parts."""

import math
import re

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, setting
from fedcarbon.datasets.layouts.time_columns import FIELDS
from fedcarbon.datasets.tables.cells import words
from fedcarbon.datasets.tables.table import Column, Table

# Words that head a column of sites, from the most particular to the most general.
_SITE_WORDS = (
    *("unique id", "site", "station", "plant", "facility", "installation", "building", "meter", "company", "firm"),
    *("city", "county", "province", "state", "grid", "zone", "location", "region"),
    *("country", "nation", "party", "entity", "geo", "area", "iso", "name", "id"),
)
_ATTRIBUTE = re.compile(r" (type|kind|group|class|category|level|size|status) ")  # "Area type" names no area
_PART = re.compile(r"\b(sector|subsector|part|fuel|category|scope)s?\b")


def _site_rank(column: Column) -> int | None:
    name = f" {words(column.name)} "
    if _ATTRIBUTE.search(name):
        return None
    return next((rank for rank, word in enumerate(_SITE_WORDS) if f" {word} " in name), None)


def is_label(column: Column, rows: int, row_is_series: bool) -> bool:
    if column.kind != "number":
        return column.kind in ("text", "marker") and words(column.name) not in FIELDS
    # Numbers are names only under a heading such as "plant" or "site_id", and not where they merely count the rows.
    names = {words(column.name), re.sub(r" (id|code|no|number)$", "", words(column.name))}
    headed = any(name in _SITE_WORDS or _PART.fullmatch(name) for name in names)
    is_code = headed and all(map(str.isdecimal, column.sample))
    return is_code and (row_is_series or len(column.distinct[1]) < rows)


def find_site(labels: list[Column], time: list[Column], table: Table) -> Column | None:
    # "Indicator Name" and the like hold a site word too, so the general words count only as the whole heading.
    candidates = [
        column
        for column in labels
        if (rank := _site_rank(column)) is not None
        and (_SITE_WORDS[rank] not in ("name", "id") or words(column.name) in ("name", "id"))
        and not (time and column.is_counter and len(column.distinct[1]) == len(table))
    ]
    if labels and not candidates and _combinations(time, table) < len(table):
        varying = [column for column in labels if len(column.distinct[1]) > 1 and not _PART.search(words(column.name))]
        candidates = [c for c in varying if _combinations([*time, c], table) > _combinations(time, table)]
    if len(candidates) < 2:
        return next(iter(candidates), None)

    def merit(column: Column) -> tuple[int, bool, int, float]:
        is_code = column.kind == "number" or bool({"code", "iso", "id"} & set(words(column.name).split()))
        length = np.mean([len(name) for name in column.labels.categories])
        return len(column.labels.categories), not is_code, -(_site_rank(column) or 0), float(length)

    # The finest column is the site if each of its names goes with one name in every other: a state's country, a code.
    finest = max(candidates, key=merit)
    if _combinations(candidates, table) > _combinations([finest], table):
        names = [column.name for column in candidates]
        raise UserError(
            f"{table.name}: any of {listed(names)} could be the site; choose with {setting('site', finest.name)}"
        )
    return finest


def find_part(labels: list[Column], site: Column | None, time: list[Column], table: Table) -> list[Column]:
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
    if len(varying) > 1 and _combinations(varying, table) > min(len(column.distinct[1]) for column in varying):
        names = [column.name for column in varying]
        raise UserError(
            f"{table.name}: any of {listed(names)} could be the part; "
            f"choose with {setting('part', names[0])}, or sum over all with {setting('part', ','.join(names))}"
        )
    return (varying or candidates)[:1]


def _splits(column: Column, keys: list[Column], table: Table) -> bool:
    return _combinations([*keys, column], table) > _combinations(keys, table)


def _combinations(columns: list[Column], table: Table) -> int:
    """How many distinct rows these columns have."""
    if len(columns) == 1:
        return len(columns[0].distinct[1])
    key = np.zeros(len(table), dtype=np.int64)
    for column in columns:
        codes, cells = column.distinct
        key = pd.factorize(key * len(cells) + codes)[0]
    return int(key.max(initial=0)) + 1
