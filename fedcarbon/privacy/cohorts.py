"""Which sites may be in a sum together: the rule that each site checks, and the server's plan that keeps to it.

Two sums of the same statistics over nearly the same sites have a difference, which belongs to the few sites that are
in only one of them. So a site remembers the cohorts that it has been in, and joins another only if `safe_together`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Set

from fedcarbon.aggregation.messages import Cohort, Offer
from fedcarbon.privacy.fixed_point import Layout

Sites = frozenset[str]


def safe_together(first: Set[str], second: Set[str], least: int) -> bool:
    """Whether the sums over two cohorts that share a site may both be known.

    They must be equal, or one must be a majority of the other and lack at least `least` of its sites. Two majorities
    of one cohort always share a site, which applies this rule to them too. So all cohorts that overlap form a chain,
    and no combination of their sums covers fewer than `least` sites.
    """
    small, large = sorted((first, second), key=len)
    return small == large or (small < large and len(large) - len(small) >= least and 2 * len(small) > len(large))


def acquainted(offers: Mapping[str, Offer]) -> list[str]:
    """The sites that all accept each other's keys, found by dropping those with the most conflicts first."""
    left = set(offers)
    while True:
        refusals = [(site, other) for site in left for other in left.intersection(offers[site].strangers)]
        if not refusals:
            return sorted(left)
        conflicts = Counter(site for pair in refusals for site in pair)
        refused = Counter(other for _, other in refusals)
        left.remove(max(sorted(conflicts), key=lambda site: (conflicts[site], refused[site])))


def plan(layouts: Mapping[str, Layout], least: Mapping[str, int], earlier: Collection[Cohort]) -> list[Cohort]:
    """Gives each array the largest cohort that its holders will accept. An array without one is left out.

    Args:
        layouts: The arrays that each site holds.
        least: The smallest cohort that each site accepts.
        earlier: The cohorts in which these statistics have been summed before.
    """
    holders = defaultdict(set)
    for site, layout in layouts.items():
        for entry in layout.items():
            holders[entry].add(site)
    shapes: dict[Sites, dict[str, tuple[int, ...]]] = defaultdict(dict)
    for (key, shape), sites in sorted(holders.items(), key=lambda item: item[0]):
        before = {frozenset(cohort.sites) for cohort in earlier if key in cohort.layout}
        chosen = _largest(_willing(sites, least), least, before)
        if chosen:
            shapes[chosen][key] = shape
    return [Cohort(tuple(sorted(sites)), layout) for sites, layout in shapes.items()]


def _willing(sites: Iterable[str], least: Mapping[str, int]) -> Sites:
    """Those of the `sites` that are left once each that demands a larger cohort has dropped out."""
    ranked = sorted(sites, key=least.__getitem__)
    while ranked and least[ranked[-1]] > len(ranked):
        ranked.pop()
    return frozenset(ranked)


def _largest(sites: Sites, least: Mapping[str, int], before: Set[Sites]) -> Sites:
    """The largest cohort that is safe beside those `before`: all the `sites`, an earlier one, or one cut down."""
    step = max((least[site] for site in sites), default=0)
    candidates = [sites, *(cohort for cohort in before if cohort <= sites)]
    candidates += [frozenset(sorted(sites & cohort)[: max(len(cohort) - step, 0)]) for cohort in before]
    allowed = [
        sorted(candidate)
        for candidate in candidates
        if _willing(candidate, least) == candidate
        and all(safe_together(candidate, cohort, step) for cohort in before if candidate & cohort)
    ]
    return frozenset(min(allowed, key=lambda names: (-len(names), names), default=()))
