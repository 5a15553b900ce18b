"""One name for each site and part: from file names where tables give none, and across differing spellings."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fedcarbon.common.wording import listed
from fedcarbon.datasets.countries import identity
from fedcarbon.datasets.layouts.records import Records
from fedcarbon.datasets.tables.table import label, spelling

_YEAR_IN_NAME = re.compile(r"[-_ .]*(?<!\d)(\d{4})(?:[-_]?(?:\d\d|Q\d)){0,2}(?!\d)")


def name_after_files(pieces: list[Records], notes: list[str]) -> list[Records]:
    """Names the site of each table that has no column of sites."""
    unnamed = {at: piece.tables[0].path for at, piece in enumerate(pieces) if list(piece.site.categories) == [""]}
    if not unnamed:
        return pieces
    names = {at: path.name for at, path in unnamed.items()}
    if len(unnamed) > 1:
        # power_2022.csv and power_2023.csv are one site, provided that the numbers are the years of their data.
        undated = {at: _without_own_year(name, pieces[at]) for at, name in names.items()}
        counts = Counter(undated.values())
        names = {at: name if counts[name] > 1 else names[at] for at, name in undated.items()}
        # In north/data.csv and south/data.csv, and in north/2022.csv, the folder is the site.
        alike = len({path.name for path in unnamed.values()}) == 1
        folders = {at: _without_own_year(path.parent.name, pieces[at]) for at, path in unnamed.items()}
        names = {at: (folders[at] if alike or not name else name) or name or "site" for at, name in names.items()}
    notes.append(f"With no column of sites, named after the source: {listed(sorted(set(names.values())))}")
    return [
        replace(piece, site=piece.site.rename_categories([label(names[at])])) if at in names else piece
        for at, piece in enumerate(pieces)
    ]


def unify_names(records: Records, rename: Mapping[str, str], notes: list[str]) -> Records:
    """Applies `data.rename`, and gives each site and part one spelling of its name."""
    wanted = {identity(old): label(new) for old, new in rename.items()}
    renamed = {name: wanted[identity(name)] for name in records.site.categories if identity(name) in wanted}
    idle = [old for old in rename if identity(old) not in map(identity, renamed)]
    if idle:
        notes.append(f"data.rename: no site is called {listed(idle)}")
    site = _relabelled(records.site, renamed)
    site = _merged(site, identity, records.part, records, notes)
    return replace(records, site=site, part=_merged(records.part, spelling, site, records, notes))


def _without_own_year(name: str, piece: Records) -> str:
    middle = np.datetime64(int(np.median(piece.time)), "s")
    year = str(middle.astype("datetime64[Y]"))
    return _YEAR_IN_NAME.sub(lambda match: "" if match[1] == year else match[0], name).strip("-_ .")


def _merged(
    labels: pd.Categorical, key: Callable[[str], str], within: pd.Categorical, records: Records, notes: list[str]
) -> pd.Categorical:
    """Gives names with the same key the spelling that is used latest."""
    groups = defaultdict(list)
    for code, name in enumerate(labels.categories):
        groups[key(name)].append(code)
    several = [codes for codes in groups.values() if len(codes) > 1]
    if not several:
        return labels

    columns = {"code": labels.codes, "table": records.table, "within": within.codes, "time": records.time}
    group = np.full(len(labels.categories), -1)
    for number, codes in enumerate(several):
        group[codes] = number
    rows = pd.DataFrame(columns).assign(group=group[labels.codes]).query("group >= 0").drop_duplicates()
    spellings: dict[str, str] = {}
    for _, used in rows.groupby("group"):
        if used.duplicated(["table", "within", "time"]).any():
            continue  # one table gives both at once, so it means two things by them
        use = used.groupby("code")["time"].agg(["max", "size"]).sort_values(["max", "size"], kind="stable")
        *others, chosen = labels.categories[use.index]
        spellings |= dict.fromkeys(others, chosen)
    if spellings:
        notes.append(f"Took as the same: {listed(f'{old!r} and {new!r}' for old, new in sorted(spellings.items()))}")
    return _relabelled(labels, spellings)


def _relabelled(labels: pd.Categorical, names: Mapping[str, str]) -> pd.Categorical:
    if not names:
        return labels
    return pd.Categorical([names.get(name, name) for name in labels.categories]).take(labels.codes)
