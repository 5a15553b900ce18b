"""Why a forecast differs from last year: its change split among the sectors, and again among the causes.

Each split adds up to the change. Nothing here knows a model's insides. The covariates' shares come from asking the
model again, the calendar's from the site's own past, and the trend is what is left.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fedcarbon.answers.calendar_effects import calendar_effects
from fedcarbon.answers.covariate_effects import covariate_effects
from fedcarbon.answers.periods import AHEAD, dates, spelled
from fedcarbon.answers.timeline import Timeline
from fedcarbon.datasets.screening import Screening
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.periods import Span, period_at, steps_in_a_year
from fedcarbon.evaluation.totals import KNOWN, Total, filled_in
from fedcarbon.models.base import Forecaster
from fedcarbon.state import Array

YEAR_EARLIER, JUST_BEFORE = "a year earlier", "the period just before"
SO_FAR, TREND = "Observed so far", "Trend"
ROUNDING = 1e-9  # of the earlier total


@dataclass(frozen=True)
class Reasons:
    """What a site knows of its leading total's change. Reconciling may yet move the total, so the trend is left open.

    Attributes:
        against: The earlier period: its name, `YEAR_EARLIER` or `JUST_BEFORE`.
        earlier: Its total.
        causes: The shares of the change that are known, by name.
        parts: By part, its share of the earlier total, of what is observed in this period, and of the rest.
            Empty unless the model forecasts the parts.
    """

    against: str
    earlier: float
    causes: dict[str, float] = field(default_factory=dict)
    parts: dict[str, tuple[float, float, float]] = field(default_factory=dict)

    def by_cause(self, total: Total) -> dict[str, float]:
        """Splits the change to `total` among the causes. The trend takes whatever the others leave."""
        rest = total.total - self.earlier - sum(self.causes.values())
        return {**self.causes, TREND: self.causes.get(TREND, 0.0) + rest}

    def by_part(self, total: Total, totals: Mapping[str, Total]) -> dict[str, float]:
        """Splits the change to `total` among the parts. `totals` are their own for the period, if they have any."""
        if not self.parts:
            return {}
        earlier, observed, ahead = np.array(list(self.parts.values())).T
        if totals.keys() == self.parts.keys():
            ahead = np.array([totals[name].forecast for name in self.parts])
        now = spread_over(total.observed, observed) + spread_over(total.forecast, ahead)
        return dict(zip(self.parts, (now - spread_over(self.earlier, earlier)).tolist(), strict=True))


def reasons(
    forecaster: Forecaster, screening: Screening, timeline: Timeline, result: ForecastResult, total: Total
) -> Reasons | None:
    """Explains the change of `total` on the same period of the latest known year, or else on the period before.

    Returns:
        `None` if neither is known well enough.
    """
    settled, steps = screening.settled(), len(timeline.history)
    guessed = settled.values.isna().to_numpy() & ~timeline.closed[:steps]
    candidates = (one for one in _earlier_periods(timeline, total) if _is_known(timeline, one[1], guessed))
    against, span = next(candidates, ("", None))
    if span is None:
        return None
    then = timeline.weights(span)
    now = timeline.weights(Span("", total.start, total.stop))
    if against == JUST_BEFORE:  # it may be shorter
        then *= now.sum() / then.sum()
    ahead = np.r_[np.zeros(steps), now[steps:]]
    # The earlier period's steps that correspond to those still to come.
    rest = then * timeline.steps.shares(Span("", _same_point(timeline, total, span), span.stop))
    causes = {SO_FAR: timeline.past_sum(now) - timeline.past_sum(then - rest)} if now[:steps].any() else {}
    causes |= calendar_effects(timeline, ahead, rest)
    lag = round((total.start - span.start).total_seconds() / settled.frequency.seconds)
    for name, effect in covariate_effects(forecaster, settled, now[steps:], lag).items():
        causes[name] = causes.get(name, 0.0) + effect
    earlier = timeline.past_sum(then)
    causes = {name: float(effect) * (abs(effect) > ROUNDING * abs(earlier)) for name, effect in causes.items()}
    parts = {}
    repaired = screening.repaired()
    for name, path in result.part_points.items():
        history = np.nan_to_num(filled_in(repaired.part(name), timeline.closed[:steps]))
        parts[name] = (float(then[:steps] @ history), float(now[:steps] @ history), float(now[steps:] @ path))
    return Reasons(against, earlier, causes, parts)


def added(members: Sequence[Reasons | None]) -> Reasons | None:
    """The reasons of a group, as the sum of its `members`' reasons; `None` unless all are against one period."""
    known = [one for one in members if one]
    if len(known) < len(members) or len({one.against for one in known}) != 1:
        return None
    causes = pd.DataFrame([one.causes for one in known]).sum().to_dict()
    names = sorted({name for one in known for name in one.parts}) if all(one.parts for one in known) else []
    parts = {name: tuple(np.sum([one.parts.get(name, (0, 0, 0)) for one in known], axis=0)) for name in names}
    return Reasons(known[0].against, sum(one.earlier for one in known), causes, parts)


def spread_over(whole: float, values: Array, weights: Array | float = 1.0) -> Array:
    """The values, each moved in proportion to its size, so that their weighted sum is `whole`."""
    sizes = np.abs(values) if np.sum(weights * np.abs(values)) else np.ones(len(values))
    return values + (whole - np.sum(weights * values)) * sizes / (np.sum(weights * sizes) or 1)


def _earlier_periods(timeline: Timeline, total: Total) -> Iterator[tuple[str, Span]]:
    """What to compare with, best first: the name and the span."""
    series, steps, known = timeline.series, timeline.steps, len(timeline.history)
    if total.kind != AHEAD:
        end, per_year = timeline.observed.stop, {"month": 12, "quarter": 4, "year": 1}[total.kind]
        for periods in per_year, 1:
            span = period_at(series, total.kind, total.start, -periods)  # type: ignore[arg-type]
            while span.stop > end:
                span = period_at(series, total.kind, span.start, -periods)  # type: ignore[arg-type]
            yield spelled(span.label), span
        return
    year, cycle = steps_in_a_year(series), series.frequency.season
    if year == 1:
        span = steps.span(known - 1, known - 1, "")
        yield dates(span.start, span.stop, series.frequency), span
        return
    leads = min(timeline.horizon, year)
    if year <= known:
        yield YEAR_EARLIER, steps.span(known - year, known - year + leads - 1, "")
    cycle = cycle if cycle < year else 1
    cycles = -(-leads // cycle)
    for fewer in range(cycles.bit_length()):  # halved until the history has as many
        lag = cycle * (cycles >> fewer)
        if lag <= known:
            yield JUST_BEFORE, steps.span(known - lag, known - lag + min(leads, lag) - 1, "")


def _is_known(timeline: Timeline, span: Span, guessed: Array) -> bool:
    """Whether the history holds the span, with few of its steps `guessed`."""
    weights = timeline.weights(span)
    return bool(
        weights.any() and timeline.covers(span) and weights[: len(guessed)] @ guessed <= (1 - KNOWN) * weights.sum()
    )


def _same_point(timeline: Timeline, total: Total, earlier: Span) -> pd.Timestamp:
    """The time in the `earlier` period that corresponds to the end of the data in this one."""
    end = timeline.observed.stop
    if end <= total.start:
        return pd.Timestamp(earlier.start)
    months = 12 * (total.start.year - earlier.start.year) + total.start.month - earlier.start.month
    return end - pd.DateOffset(months=months)
