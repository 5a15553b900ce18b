"""From a table's columns to the chain of levels that LMDI takes, and the names of its factors."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import pandas as pd

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.wording import listed

_PER = re.compile(r"(?:^|[\W_])per[\W_]*(.+)|/\s*(.+)")
_PERSON = re.compile(r"cap(ita)?(?![a-z])|person|head|inhabitant")
_PEOPLE = re.compile(r"pop|people|person|inhabitant|resident")


def denominators(names: Sequence[str], given: Mapping[str, str] | None, notes: list[str]) -> dict[str, str]:
    """The columns that are already divided by an earlier one: those `given`, or else those whose names say so."""
    found = {}
    for at, name in enumerate(names):
        match = _PER.search(name.casefold())
        if given is not None or not match:
            continue
        below = match[1] or match[2]
        earlier = [
            other
            for other in names[:at]
            if without_per(other).casefold() in below or (_PERSON.match(below) and _PEOPLE.search(other.casefold()))
        ]
        if earlier:
            found[name] = earlier[0]
            notes.append(f"Took {name!r} as already divided by {earlier[0]!r}; `per` overrides this")
        elif at and _PERSON.match(below):
            raise UserError(f"{name!r} is per person; put the population before it in factors, or set per={{}}")
        elif at:
            notes.append(f"Took {name!r} as a total; if it is already divided by an earlier factor, see `per`")
    for name, below in (given or {}).items():
        if name not in names:
            raise UserError(f"per: {name!r} is neither a factor nor the target; {choices(name, names)}")
        if below not in names[: names.index(name)]:
            raise UserError(f"per: {name!r} can be divided only by a factor before it, and {below!r} is not one")
    return found | dict(given or {})


def chain(
    table: pd.DataFrame, per: Mapping[str, str], parted: bool, notes: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Returns the chain of levels, and the name of each one's factor.

    `table` has the factors and then the target, indexed by site, year and part. `per` is from `denominators`.
    A column that is the same for all of a site's parts is the site's. The first that is not is split in two: its sum,
    and the mix of parts in that sum.
    """
    levels, names = table.copy(), [*table.columns]
    for name in names:
        if name in per:
            levels[name] *= levels[per[name]]
    plain = {name: without_per(name) if name in per else name for name in names}
    factors = [names[0]] + [
        name if per.get(name) == before else f"{plain[name]} / {plain[before]}" for before, name in pairwise(names)
    ]
    if parted:
        moments = levels.groupby(["site", "year"])
        at = [*(moments.nunique().max() > 1).iloc[:-1], True].index(True)
        if at:
            notes.append(f"Took as the whole site's, being the same for every part: {listed(names[:at])}")
        levels.insert(at, "", moments[names[at]].transform("sum"))
        factors.insert(at + 1, f"mix of {plain[names[at]]}")
    return levels, factors


def without_per(name: str) -> str:
    """A column's name without a divisor such as "per capita"."""
    return re.sub(_PER.pattern, "", name, flags=re.IGNORECASE).strip() or name
