"""A site's screened history and its leads on one axis, over which any period is a weighted sum."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from fedcarbon.datasets.schedule import closed_steps
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.periods import Span, Steps
from fedcarbon.evaluation.totals import step_weights
from fedcarbon.state import Array


@dataclass(frozen=True)
class Timeline:
    """A site's steps, past and to come.

    Attributes:
        series: For its calendar and its rules.
        history: (steps,), as the totals count it: gaps and suspect values filled in, and NaN at closed steps.
        horizon: The number of leads.
    """

    series: SiteSeries
    history: Array
    horizon: int

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.series, self.horizon)

    @cached_property
    def closed(self) -> Array:
        """A mask (steps + leads,) of the steps that the series never has, such as weekends."""
        return closed_steps(self.series, self.horizon)

    @property
    def observed(self) -> Span:
        """The span of the whole history."""
        return self.steps.span(0, len(self.history) - 1, "")

    def weights(self, span: Span) -> Array:
        """(steps + leads,), the weight of each in the span's total, or for a rate in its mean."""
        return step_weights(self.series, self.steps, self.steps.shares(span) * ~self.closed)

    def past_sum(self, weights: Array) -> float:
        """What the history adds to a weighted sum."""
        return float(weights[: len(self.history)] @ np.nan_to_num(self.history))

    def covers(self, span: Span) -> bool:
        """Whether the history holds all of the span. One with closed days may start on the first working day."""
        grace = timedelta(days=3 if self.closed.any() else 0)
        return self.observed.start <= span.start + grace and span.stop <= self.observed.stop
