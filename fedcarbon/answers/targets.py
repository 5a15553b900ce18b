"""Whether a period is on track: the chance of meeting its target, and what the rest of it would have to do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from fedcarbon.common.errors import UserError, choices
from fedcarbon.datasets.countries import identity
from fedcarbon.evaluation.totals import Total

Targets = Mapping[str, float | str | None]  # by site: a budget, or a change such as "-5%"
EVERY_SITE = "*"


@dataclass(frozen=True)
class Track:
    """A total against its target. These are columns of `totals.csv`.

    Attributes:
        chance: Of ending at or under the target.
        needed_rate: The mean value that the steps still to come must stay under. Negative if the budget is spent.
        forecast_rate: The mean value that is forecast for them.
    """

    target: float
    chance: float
    needed_rate: float
    forecast_rate: float


def check(targets: Targets, names: Collection[str]) -> None:
    """Raises `UserError` if a target is for none of the `names` of sites and groups."""
    known = {identity(name) for name in names}
    for name in targets:
        if name != EVERY_SITE and identity(name) not in known:
            raise UserError(f"targets names {name!r}, which is not a site; {choices(name, sorted(names))}")


def by_site(targets: Targets, names: Collection[str]) -> dict[str, float | str]:
    """The target of each of the `names` that has one. A country may be spelled in any of its usual ways."""
    given = {identity(name): target for name, target in targets.items() if name != EVERY_SITE}
    found = {name: targets.get(name, given.get(identity(name), targets.get(EVERY_SITE))) for name in names}
    return {name: target for name, target in found.items() if target is not None}


def track(target: float | str, total: Total, earlier: float | None) -> Track | None:
    """Sets a total against its target. Returns `None` if that is a change on an `earlier` total that is unknown."""
    if isinstance(target, str):
        if earlier is None:
            return None
        target = earlier + abs(earlier) * float(target.removesuffix("%")) / 100
    left = total.weights.sum() or float("nan")
    return Track(target, min(total.chance(target), 1.0), (target - total.observed) / left, total.forecast / left)
