"""Each site's leading total, with what it is compared with, its target and its reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields

import numpy as np
import pandas as pd

from fedcarbon.answers import targets
from fedcarbon.answers.periods import AHEAD, leading, name_of
from fedcarbon.answers.targets import Targets, Track
from fedcarbon.answers.why import Reasons
from fedcarbon.common.frequency import Frequency
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.totals import Total


@dataclass(frozen=True)
class Outlook:
    """Where one site, or one group, is heading.

    Attributes:
        period: The name of the total's period.
        against: What the headline compares it with: the period before if that is over, or else as in `reasons`.
        earlier: The total then. Both are `None` if there is nothing to compare with.
        low: The total's outermost quantile on that side, like `high`.
        causes: The shares of its change on `reasons.earlier`, like `parts`.
    """

    site: str
    total: Total
    period: str
    against: str | None
    earlier: float | None
    low: float
    high: float
    track: Track | None
    reasons: Reasons | None
    causes: dict[str, float]
    parts: dict[str, float]

    @property
    def changes(self) -> tuple[float, float, float]:
        """The total and the ends of its range, as changes on the earlier total; NaN if that is zero or unknown."""
        earlier = self.earlier or np.nan
        middle, low, high = (np.array([self.total.total, self.low, self.high]) - earlier) / abs(earlier)
        return middle, low, high

    @property
    def direction(self) -> int:
        """1 for a rise, -1 for a fall, and 0 for a change too small to show."""
        now, earlier = self.total.total, self.earlier or 0.0
        return 0 if np.isclose(now, earlier, rtol=5e-4, atol=0) else int(np.sign(now - earlier))

    @property
    def clear(self) -> bool:
        """Whether the whole range lies on one side of the earlier total."""
        return self.earlier is not None and self.low < self.high and not self.low <= self.earlier <= self.high


def outlooks(
    results: Sequence[ForecastResult],
    reasons: Mapping[str, Reasons | None],
    frequency: Frequency,
    wanted: Targets,
    last: bool,
) -> list[Outlook]:
    """An `Outlook` for each of the `results`, the largest first. `last` is as in `leading`."""
    own = targets.by_site(wanted, [result.site for result in results])
    found = [outlook(one, reasons.get(one.site), frequency, own.get(one.site), last) for one in results]
    return sorted(found, key=lambda one: -abs(one.total.total) / (1 if one.total.is_mean else _seconds(one.total)))


def outlook(
    result: ForecastResult, reasons: Reasons | None, frequency: Frequency, target: float | str | None, last: bool
) -> Outlook:
    """The `Outlook` of one site's forecast, with its `target` if it has one. `last` is as in `leading`."""
    assert result.sums
    total = leading(result.sums, last)
    against, earlier = (reasons.against, reasons.earlier) if reasons else (None, None)
    if total.kind not in (AHEAD, "year") and total is leading(result.sums, False) and total.previous is not None:
        against, earlier = f"the {total.kind} before", total.previous
    parts = {name: leading(sums, last) for name, sums in result.part_sums.items()}
    return Outlook(
        site=result.site,
        total=total,
        period=name_of(total, frequency),
        against=against,
        earlier=earlier,
        low=total.quantile(result.levels[0]),
        high=total.quantile(result.levels[-1]),
        track=None if target is None or total.kind == AHEAD else targets.track(target, total, earlier),
        reasons=reasons,
        causes=reasons.by_cause(total) if reasons else {},
        parts=reasons.by_part(total, parts) if reasons else {},
    )


def why_table(found: Sequence[Outlook]) -> pd.DataFrame:
    """The rows of `why.csv`. For each site, those of one `split` add up to the change."""
    rows = [
        (
            one.site,
            one.period if one.total.kind == AHEAD else one.total.period,
            one.reasons.against,
            one.reasons.earlier,
            split,
            name,
            effect,
            effect / (abs(one.reasons.earlier) or np.nan),
            one.total.unit,
        )
        for one in sorted(found, key=lambda one: one.site)
        if one.reasons
        for split, effects in (("sector", one.parts), ("cause", one.causes))
        for name, effect in effects.items()
    ]
    return pd.DataFrame(
        rows, columns=["site", "period", "against", "earlier", "split", "name", "effect", "change", "unit"]
    )


def track_table(found: Sequence[Outlook]) -> pd.DataFrame:
    """The columns that targets add to `totals.csv`, by site and period."""
    rows = [{"site": one.site, "period": one.total.period, **asdict(one.track)} for one in found if one.track]
    return pd.DataFrame(rows, columns=["site", "period", *(column.name for column in fields(Track))])


def _seconds(total: Total) -> float:
    return (total.stop - total.start).total_seconds()
