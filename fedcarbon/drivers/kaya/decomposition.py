"""Each site's change, factor by factor and year by year."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.drivers.kaya import lmdi
from fedcarbon.drivers.kaya.settings import KayaSettings

_USABLE = "a value in every column, none negative, and no emissions where a factor is zero"


def decompose(
    levels: pd.DataFrame,
    factors: Sequence[str],
    settings: KayaSettings,
    notes: list[str],
) -> pd.DataFrame:
    """`emissions` and each factor's effect since the first year, by site and year."""
    start, end = span = settings.start, settings.end
    keys = levels.index.to_frame(index=False)
    moments = [keys["site"], keys["year"]]
    sound = pd.Series(lmdi.sound(levels.to_numpy()))
    short = keys.groupby(moments)["part"].transform("size") < keys.groupby("site")["part"].transform("nunique")
    short &= settings.data.absent_parts == "gap"
    good = sound.groupby(moments).transform("all") & ~short
    wanted = keys["year"].between(start or -np.inf, end or np.inf)

    sites = {}
    for site, rows in levels[(good & wanted).to_numpy()].groupby("site"):
        years = rows.index.unique("year")
        if len(years) > 1 and {start, end} - {None} <= {*years}:
            sites[site] = _site(rows.droplevel("site"), factors, settings.chained)
    absent = "a part has no row; set data.absent_parts=zero if it then emits nothing"
    if not sites:
        ends, have = " and ".join(str(year) for year in span if year) or "two years", keys["year"][good]
        fix = f"those run from {have.min()} to {have.max()}" if len(have) else "no year has that"
        fix = f"in {_places(keys[short])} {absent}" if short.any() else f"{fix}, so check start, end and factors"
        raise UserError(f"a decomposition needs {ends} with {_USABLE}; {fix}")
    missing = [site for site in levels.index.unique("site") if site not in sites]
    if missing:
        notes.append(f"Left out {listed(missing)}: both ends of the period need {_USABLE}")
    odd = ~sound & levels.notna().all(axis=1).to_numpy()
    for marked, reason in (short, absent), (odd, f"a year needs {_USABLE}"):
        if (marked & wanted).any():
            notes.append(f"Passed over {_places(keys[marked & wanted])}: {reason}")
    return pd.concat(sites, names=["site"])


def _places(keys: pd.DataFrame) -> str:
    return listed(f"{site} {year}".strip() for site, year in keys[["site", "year"]].drop_duplicates().to_numpy())


def _site(rows: pd.DataFrame, factors: Sequence[str], chained: bool) -> pd.DataFrame:
    years, parts = (rows.index.unique(level).sort_values() for level in ("year", "part"))
    grid = rows.reindex(pd.MultiIndex.from_product([years, parts])).to_numpy().reshape(len(years), len(parts), -1)
    # The site's own columns, which come before the mix, hold for an absent part too.
    shared = rows.columns.get_loc("") + 1 if "" in rows else 0
    grid = np.nan_to_num(grid)
    grid[..., :shared] = grid[..., :shared].max(axis=1, keepdims=True)
    if chained:
        effects = lmdi.effects(np.concatenate([grid[:1], grid[:-1]]), grid).cumsum(axis=0)
    else:
        effects = lmdi.effects(np.broadcast_to(grid[0], grid.shape), grid)
    table = pd.DataFrame(effects + 0.0, years, list(factors))
    table.insert(0, "emissions", grid[..., -1].sum(axis=1), allow_duplicates=True)
    return table
