"""Features that all but equal the target: alone, summed or multiplied. A model of these explains nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.drivers.examples import Examples
from fedcarbon.state import Array

CORRELATION = 0.999
TOLERANCE, MOST_ROWS = 0.01, 2 / 3  # the share of the target that may be left, and of the rows on which no more is
MOST_TERMS, MOST_COLUMNS, ROWS, BEAM = 12, 150, 100, 60
UNITS = (1, 1e3, 1e-3, 1e6, 1e-6)  # in which the parts may be, as multiples of the target's
STRICT_TOLERANCE = 0.001  # where parts are in another unit or are subtracted, which gives chance many more sums


def without_summands(examples: Examples, named: Sequence[str]) -> Examples:
    """The examples without the columns that add up to the target, or to one of those, but for the `named` ones.

    A table may break its total down in several ways, and into subsectors, so the search goes on until none is left.
    """
    numbers, target = _sample(examples, examples.target != 0)
    numbers, kept = numbers.fillna(0), {name.casefold() for name in named}
    parts: list[str] = []
    wholes = [target]
    while wholes:
        rest = numbers.drop(columns=parts)
        found = _summands_in_any_unit(rest, wholes[0])
        if not found:  # a subtotal is left behind where its own parts were found first
            wholes.pop(0)
            found = [name for name in rest if not wholes and _plain_summands(numbers[parts], rest[name].to_numpy())]
        parts += found
        wholes += [numbers[name].to_numpy() for name in found]
    parts = [name for name in examples.features if name in parts and name.casefold() not in kept]
    if not parts:
        return examples
    fact = f"{listed(map(repr, parts), MOST_TERMS)} add up to the target {examples.target_name!r}"
    if len(parts) == examples.features.shape[1]:
        raise UserError(f"{fact}, and no other column is left; add its drivers, or name them in features=[...]")
    note = f"Not features: {fact}, or to parts of it; features=[...] keeps those that it names"
    return replace(examples, features=examples.features.drop(columns=parts), notes=(note, *examples.notes))


def warnings(examples: Examples) -> list[str]:
    """A warning for each way in which the features all but equal the target."""
    found, target = [], repr(examples.target_name)
    for how, names in (("add up", summands(examples)), ("multiply", _factors(examples))):
        if len(names) > 1:
            found.append(f"{listed(map(repr, names), MOST_TERMS)} {how} to the target {target}")
    twins = _twins(examples)
    if twins:
        verb = "equals" if len(twins) == 1 else "equal"
        found.append(f"{listed(map(repr, twins))} all but {verb} the target, up to a unit")
    return [
        f"{line}, which flatters every score; name the drivers with features=[...], or use exclude=[...]"
        for line in found
    ]


def summands(examples: Examples) -> list[str]:
    """Columns whose sum is the target, or none. A blank counts as zero."""
    numbers, target = _sample(examples, examples.target != 0)
    return _terms(numbers.fillna(0), target, TOLERANCE * np.abs(target))


def _plain_summands(numbers: pd.DataFrame, whole: Array, tolerance: float = TOLERANCE) -> list[str]:
    """Two or more columns whose sum is the whole, or none."""
    numbers, whole = numbers[whole != 0], whole[whole != 0]
    if len(whole) < 10:
        return []
    shares = numbers.abs().div(np.abs(whole), axis=0).median()
    numbers = numbers.loc[:, shares < 5]  # a part is larger than the whole only where another is negative
    found = _terms(numbers, whole, tolerance * np.abs(whole)) if shares[shares < 5].sum() > 0.5 else []
    # A column too small to matter fits into any sum.
    return found if sum(numbers[name].abs().mean() > tolerance * np.abs(whole).mean() for name in found) > 1 else []


def _summands_in_any_unit(numbers: pd.DataFrame, whole: Array) -> list[str]:
    """As `_plain_summands`, but the parts may be in thousands or millions of the whole's unit, or be subtracted."""
    for unit in UNITS:
        found = _plain_summands(unit * numbers, whole, TOLERANCE if unit == 1 else STRICT_TOLERANCE)
        if found:
            return found
    signed = pd.concat([numbers, -numbers], axis=1, ignore_index=True)
    return list(
        {numbers.columns[int(at) % numbers.shape[1]] for at in _plain_summands(signed, whole, STRICT_TOLERANCE)}
    )


def _factors(examples: Examples) -> list[str]:
    """Two columns whose product is the target in any unit, as emissions for each person and the people are."""
    numbers, target = _sample(examples, examples.target > 0)
    logs = np.log(numbers.where(numbers > 0)).to_numpy()
    enough = max(10, len(target) // 2)
    for at, name in enumerate(numbers):
        rest = pd.DataFrame(
            np.log(target)[:, None] - logs[:, [at]] - logs[:, at + 1 :], columns=numbers.columns[at + 1 :]
        )
        rest = rest.loc[:, rest.count() >= enough]
        if rest.size:
            misses = (rest - rest.median()).abs().quantile(MOST_ROWS)
            if misses.min() < min(TOLERANCE / 2, 0.01 * np.log(target).std()):
                return [name, str(misses.idxmin())]
    return []


def _twins(examples: Examples) -> list[str]:
    numbers = examples.features.select_dtypes(float).reset_index(drop=True)
    numbers = numbers.loc[:, (numbers.count() >= 10) & (numbers.max() > numbers.min())]
    with np.errstate(invalid="ignore", divide="ignore"):
        return list(numbers.columns[numbers.corrwith(pd.Series(examples.target)).abs() >= CORRELATION])


def _sample(examples: Examples, usable: Array) -> tuple[pd.DataFrame, Array]:
    rows = np.flatnonzero(usable & np.isfinite(examples.target))
    rows = rows[np.linspace(0, len(rows) - 1, min(ROWS, len(rows))).astype(int)]
    numbers = examples.features.iloc[rows].select_dtypes(float)
    return numbers.loc[:, numbers.max() > numbers.min()].iloc[:, :MOST_COLUMNS], examples.target[rows]


def _terms(numbers: pd.DataFrame, target: Array, allowed: Array) -> list[str]:
    """A beam search over sets of columns, for the one that leaves least of the target."""
    if len(target) < 10 or not numbers.shape[1]:
        return []
    columns = numbers.to_numpy().T / allowed
    beam: dict[frozenset[int], Array] = {frozenset(): target / allowed}
    best, least = frozenset[int](), np.inf
    for _ in range(min(MOST_TERMS, len(columns))):
        grown = {
            terms | {at}: rest - column
            for terms, rest in beam.items()
            for at, column in enumerate(columns)
            if at not in terms
        }
        misses = np.quantile(np.abs(list(grown.values())), MOST_ROWS, axis=1)
        sets, order = list(grown), np.argsort(misses, kind="stable")
        beam = {sets[at]: grown[sets[at]] for at in order[:BEAM]}
        if misses[order[0]] < 0.9 * least:
            best, least = sets[order[0]], misses[order[0]]
    # Among many columns some sum comes near a target that hardly varies, so it must follow the variation too.
    close = least <= 1 and least * np.median(allowed) < 0.05 * target.std()
    return [numbers.columns[at] for at in sorted(best)] if close else []
