"""What a robust strategy does beyond its own rule: in the summed stages, and where the server sees only secure sums.

In a summed stage, sites that are far from the rest are left out. A median of each value would not do there: a stage's
arrays belong together, like the two sides of a regression's normal equations, and only a sum over sites keeps them so.

Under secure aggregation the sites are summed in small groups, and each group stands for one site.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce

from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.outliers import outliers
from fedcarbon.aggregation.path import Exchange, Proceed
from fedcarbon.aggregation.reducers import Result, Sum, Sums, TooFewSites
from fedcarbon.aggregation.rounds import ROWS, EachUpdate, MeanUpdate
from fedcarbon.state import Arrays, digest


def groups(sites: Collection[str], size: int) -> list[list[str]]:
    """Deals the sites into groups of at least `size`, by their names alone, so that they are the same in each stage."""
    shuffled, count = sorted(sites, key=digest), max(len(sites) // size, 1)
    return sorted(sorted(shuffled[first::count]) for first in range(count))


@dataclass(frozen=True)
class WithoutOutliers:
    """The server's innermost step under a robust strategy."""

    federation: Federation

    def __call__(self, exchange: Exchange, proceed: Proceed) -> Result:
        stage, reducer = exchange.stage, exchange.stage.reducer
        if isinstance(reducer, MeanUpdate):
            stage = replace(stage, reducer=EachUpdate(reducer.strategy, reducer.state))
            return proceed(replace(exchange, stage=stage, combine=partial(_mean_updates, exchange)))
        if isinstance(reducer, Sum) and stage.any_sites:
            return proceed(replace(exchange, combine=partial(self._sum_of_the_rest, exchange)))
        return proceed(exchange)

    def _sum_of_the_rest(self, original: Exchange, _: Exchange, valid: Mapping[str, Arrays]) -> Sums:
        sums = _sums_by_group(original, valid)
        means = {name: {key: one.arrays[key] / one.holders[key] for key in one.arrays} for name, one in sums.items()}
        for name in outliers(means):
            self.federation.ledger.note(f"{name}: left out of a sum, for statistics that were far from the others'")
            del sums[name]
        return reduce(Sum().merge, sums.values(), Sums())


def _mean_updates(original: Exchange, _: Exchange, valid: Mapping[str, Arrays]) -> dict[str, Arrays]:
    """Each group's mean update. Every group counts as one row, since a site can lie about its rows."""
    sums = {name: one.arrays for name, one in _sums_by_group(original, valid).items() if one.arrays.get(ROWS, 0) > 0}
    if not sums:
        raise TooFewSites(0)
    return {name: {key: array / arrays[ROWS] for key, array in arrays.items()} for name, arrays in sums.items()}


def _sums_by_group(exchange: Exchange, valid: Mapping[str, Arrays]) -> dict[str, Sums]:
    """The sums of each group that has enough valid replies, under the names of its sites."""
    sums = {}
    for group in groups(exchange.requests, exchange.group):
        present = {site: valid[site] for site in group if site in valid}
        if len(present) >= exchange.group:
            with suppress(TooFewSites):
                sums[", ".join(group)] = exchange.combine(replace(exchange, asked=len(group)), present)
    return sums
