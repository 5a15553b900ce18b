"""Features that all but equal the target: alone, summed or multiplied. A model of these explains nothing."""

import numpy as np
import pandas as pd

from fedcarbon.common.wording import listed
from fedcarbon.drivers.examples import Examples
from fedcarbon.state import Array

CORRELATION = 0.999
TOLERANCE, MOST_ROWS = 0.01, 2 / 3  # the share of the target that may be left, and of the rows on which no more is
MOST_TERMS, MOST_COLUMNS, ROWS, BEAM = 12, 150, 100, 60


def warnings(examples: Examples) -> list[str]:
    found, target = [], repr(examples.target_name)
    for how, names in (("add up", summands(examples)), ("multiply", _factors(examples))):
        if len(names) > 1:
            found.append(f"{listed(map(repr, names), MOST_TERMS)} {how} to the target {target}")
    if twins := _twins(examples):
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


def _factors(examples: Examples) -> list[str]:
    """The same in logarithms, but in any unit: as emissions for each person and the number of people are."""
    numbers, target = _sample(examples, examples.target > 0)
    logs = np.log(numbers.where(numbers > 0)).to_numpy()
    enough = max(10, len(target) // 2)
    for at, name in enumerate(numbers):
        rest = pd.DataFrame(
            np.log(target)[:, None] - logs[:, [at]] - logs[:, at + 1 :], columns=numbers.columns[at + 1 :]
        )
        if len(rest := rest.loc[:, rest.count() >= enough]) and rest.shape[1]:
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
