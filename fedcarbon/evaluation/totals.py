"""Totals over a month, quarter or year: what has been observed so far, plus the expected value of the rest."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from fedcarbon.datasets.quantity import summed_unit
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.expectation import Expectation
from fedcarbon.evaluation.periods import MONTHS, Span, Steps, ends_its_week, period_at, steps_in_a_year
from fedcarbon.job import Period
from fedcarbon.state import Array

KNOWN = 0.8  # of an earlier period's steps must have been observed, for it to be compared with
# While a value is in doubt: how much of the change that it suggests may come to pass, and the chance of each.
_LASTING, _CHANCES = np.array([0, 0.25, 0.5, 0.75, 1]), np.array([0.8, 0.05, 0.05, 0.05, 0.05])


@dataclass(frozen=True)
class Sum:
    """A weighted sum of a site's steps: the part that is past, and the weight of each lead."""

    observed: float
    weights: Array

    def value(self, expected: Array) -> float:
        return float(self.observed + self.weights @ expected)


@dataclass(frozen=True)
class Total:
    """A period's total, or for a rate its mean. Its error is Student's t, and more while a value is in doubt.

    Attributes:
        period: Such as `2024-06`, `2024Q2`, `2024` or `FY2024/25`.
        kind: `month`, `quarter` or `year`; or `ahead` for the first leads of the forecast.
        start: On the site's local clock, like `stop`, which is not part of the period.
        is_mean: Whether the steps are averaged. Then `observed` and `forecast` are their shares of the mean.
        observed: With gaps and suspect values filled in.
        forecast: The expected value of the rest.
        previous: The period before, which may itself be partly forecast; for `ahead`, the same steps a year earlier.
            `None` where too little of it is known.
        filled: Steps that were filled in.
        scale: Of Student's t, whose degrees of `freedom` follow.
        doubt: What the total would gain or lose if the values in doubt began a lasting change.
        limits: The least and the greatest that the total can be.
        sums: How the total and `previous` follow from the site's expected values.
    """

    period: str
    kind: str
    start: datetime
    stop: datetime
    unit: str | None
    is_mean: bool
    observed: float
    forecast: float
    previous: float | None
    filled: int
    scale: float
    freedom: float
    doubt: float
    limits: tuple[float, float]
    sums: tuple[Sum, Sum | None]

    @property
    def total(self) -> float:
        return self.observed + self.forecast

    @property
    def change(self) -> float | None:
        """On the previous period, as a share of it."""
        return (self.total - self.previous) / abs(self.previous) if self.previous else None

    @property
    def weights(self) -> Array:
        """By lead, the weight of its expected value. They add up to the steps left, or for a mean their share."""
        return self.sums[0].weights

    def quantile(self, level: float) -> float:
        """The value that the period ends at or under, with the chance `level`."""
        value = self.total + self.scale * stdtrit(self.freedom, level)
        if self.doubt:
            low, high = sorted([value, value + self.doubt])
            for _ in range(50):  # bisection, as the chance moves in steps where the scale is zero
                value = (low + high) / 2
                low, high = (value, high) if self._chance(value) < level else (low, value)
        return float(np.clip(value, *self.limits))

    def chance(self, target: float) -> float:
        """Of ending at or under the `target`."""
        return self._chance(target) if self.limits[0] <= target < self.limits[1] else float(target >= self.limits[1])

    def _chance(self, target: float) -> float:
        margins = target - self.total - self.doubt * _LASTING
        return float(_CHANCES @ (stdtr(self.freedom, margins / self.scale) if self.scale else margins >= 0))

    def following(self, expected: Array) -> "Total":
        """The same total from other expected values, by lead."""
        now, before = self.sums
        return replace(
            self, forecast=float(now.weights @ expected), previous=before.value(expected) if before else None
        )


@dataclass(frozen=True)
class Totals:
    """The expected value at each lead of a site or a part, and the totals that follow from them.

    Attributes:
        expected: By lead; zero at steps that the series never has.
        periods: Those that were asked for, and that the horizon completes.
        ahead: The first year of leads, or all if they are fewer. For annual data, the last lead.
    """

    expected: Array
    periods: list[Total]
    ahead: Total

    def following(self, expected: Array) -> "Totals":
        return Totals(expected, [one.following(expected) for one in self.periods], self.ahead.following(expected))


def step_weights(series: SiteSeries, steps: Steps, shares: Array) -> Array:
    """Each step's weight in a period's total, given its share in the period. A rate's weights give its mean."""
    if series.rules.quantity != "rate":
        return shares
    weights = shares * (steps.stops - steps.starts)
    return weights / (weights.sum() or 1)


def filled_in(values: Array, closed: Array) -> Array:
    """The values with gaps interpolated, but NaN at the `closed` steps, which the series never has."""
    filled = np.full(len(values), np.nan)
    filled[~closed] = pd.Series(values[~closed]).interpolate(limit_direction="both")
    return filled


@dataclass(frozen=True)
class Accounts:
    """All that goes into one series' totals.

    Attributes:
        series: For its calendar, unit and rules.
        history: (steps,), from `filled_in`.
        guessed: (steps,), marks those that were filled in.
        closed: (steps + leads,), marks those that the series never has.
        bounds: The least and the greatest value of a step to come.
        doubt: The share by which the level would move, if the values in doubt were real.
    """

    series: SiteSeries
    history: Array
    guessed: Array
    closed: Array
    expectation: Expectation
    bounds: tuple[float, float]
    doubt: float = 0.0

    def totals(self, kinds: tuple[Period, ...]) -> tuple[Totals, list[str]]:
        """For each period of these kinds that the forecast completes; and notes on those that it cannot."""
        steps = Steps.of(self.series, len(self.expectation.values))
        whole, now = steps.span(0, -1, ""), steps.span(len(self.history), -1, "").start
        periods, notes = [], []
        for kind in kinds:
            if self.series.frequency.per_year < 12 / MONTHS[kind]:
                notes.append(f"{self.series.frequency} data has no total by {kind}")
                continue
            span = period_at(self.series, kind, now)
            if span.stop > whole.stop:
                notes.append(f"the horizon ends before this {kind} does, so it has no total; run with a longer one")
            while span.stop <= whole.stop:
                if self._covers(steps, span):
                    before = period_at(self.series, kind, span.start, -1)
                    earlier = self._sum(steps, steps.shares(before)) if self._knows(steps, before) else None
                    periods.append(self._total(steps, span, kind, earlier))
                else:
                    notes.append(f"the data starts after this {kind} does, so it has no total")
                span = period_at(self.series, kind, span.stop)
        if periods and self.series.frequency.unit == "day" and self.series.frequency.count > 1:
            dated = "last" if ends_its_week(self.series) else "first"
            notes.append(f"a step is taken to be dated by its {dated} day, and is split by days between two periods")
        return Totals(self._expected, periods, self._ahead(steps)), notes

    @property
    def _expected(self) -> Array:
        return np.where(self.closed[len(self.history) :], 0, self.expectation.values.clip(*self.bounds))

    def _ahead(self, steps: Steps) -> Total:
        known, horizon, year = len(self.history), len(self.expectation.values), steps_in_a_year(self.series)
        first, last = (horizon - 1, horizon - 1) if year == 1 else (0, min(horizon, year) - 1)
        span, lag = steps.span(known + first, known + last, ""), horizon if year == 1 else year
        earlier = None
        if known + first >= lag:
            before = steps.span(known + first - lag, known + last - lag, "")
            earlier = self._sum(steps, steps.shares(before)) if self._knows(steps, before) else None
        return self._total(steps, span, "ahead", earlier)

    def _covers(self, steps: Steps, span: Span) -> bool:
        """Whether the data starts in time. One that has closed days may start on the first working day."""
        grace = pd.Timedelta(days=3 * bool(self.closed.any()))
        return bool(steps.span(0, 0, "").start <= span.start + grace)

    def _knows(self, steps: Steps, span: Span) -> bool:
        shares = steps.shares(span) * ~self.closed
        return self._covers(steps, span) and shares[: len(self.history)] @ self.guessed <= (1 - KNOWN) * shares.sum()

    def _weights(self, steps: Steps, shares: Array) -> Array:
        return step_weights(self.series, steps, shares * ~self.closed)

    def _sum(self, steps: Steps, shares: Array) -> Sum:
        past, leads = np.split(self._weights(steps, shares), [len(self.history)])
        return Sum(float(past @ np.nan_to_num(self.history)), leads)

    def _total(self, steps: Steps, span: Span, kind: str, earlier: Sum | None) -> Total:
        shares, expected = steps.shares(span), self._expected
        now, gaps = self._sum(steps, shares), self._weights(steps, shares)[: len(self.history)] * self.guessed
        scale, freedom = self.expectation.error_of(now.weights)
        scale = float(np.hypot(scale, self._error_of_gaps(gaps)))
        certain, unknown = now.observed - gaps @ np.nan_to_num(self.history), now.weights.sum() + gaps.sum()
        low, high = (float(certain + (unknown and bound * unknown)) for bound in self.bounds)
        is_mean = self.series.rules.quantity == "rate"
        return Total(
            period=span.label,
            kind=kind,
            start=span.start,
            stop=span.stop,
            unit=self.series.unit if is_mean else summed_unit(self.series),
            is_mean=is_mean,
            observed=now.observed,
            forecast=float(now.weights @ expected),
            previous=earlier.value(expected) if earlier else None,
            filled=int(np.count_nonzero(gaps)),
            scale=scale,
            freedom=freedom,
            doubt=float(self.doubt * (now.weights @ np.abs(expected))),
            limits=(low, high),
            sums=(now, earlier),
        )

    def _error_of_gaps(self, weights: Array) -> float:
        """Each stretch that was filled in is taken to be as uncertain as a forecast of its length."""
        starts, stops = np.flatnonzero(np.diff(np.r_[0, weights > 0, 0])).reshape(-1, 2).T
        leads = np.arange(len(self.expectation.values))
        per_step = {n: self.expectation.error_of((leads < n) / min(n, len(leads)))[0] for n in set(stops - starts)}
        errors = [per_step[stop - start] * weights[start:stop].sum() for start, stop in zip(starts, stops, strict=True)]
        return float(np.linalg.norm(errors))
