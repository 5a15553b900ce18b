"""The forecasts that a site combines: its regressions with and without the other sites, and some plain ones."""

from collections.abc import Mapping

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.models.hybrid.component import Adjusted, Component, Context, values_of
from fedcarbon.models.hybrid.dynamics import Regression, Rows
from fedcarbon.models.hybrid.stages import TOTAL
from fedcarbon.state import Array, Arrays

TOTAL_WEIGHT = 0.3  # of the total's own forecast, against the sum of its parts'
LARGEST_MOVE = 5.0  # on the log scale
# The weights before any error is known. Only the first member uses anything from other sites.
PRIORS = {"shared": 0.45, "own": 0.15, "plain": 0.2, "last": 0.05, "theta": 0.12, "seasonal_naive": 0.03}
RECENT_PRIORS = {"recent": 0.15, "less_recent": 0.15}  # for a series that has such regressions
KEPT = 0.7  # of their miss at the origin, after each seventh of a season


class Members:
    """The members' forecasts of one series, on its total's log scale and in the order of `priors`.

    Args:
        own: The components as the site fits them alone.
        shared: Those that it fitted again with the other sites' calendar, if any.
        pooled: The pooled coefficients, by component.
    """

    def __init__(
        self,
        series: SiteSeries,
        context: Context,
        own: Mapping[str, Component],
        shared: Mapping[str, Component],
        pooled: Arrays,
    ) -> None:
        self.rows = Rows.of(series.values.notna().to_numpy(), context)

        def regressions(components: Mapping[str, Component]) -> dict[str, Regression]:
            adjusted = {name: Adjusted(values_of(series, name), one, context) for name, one in components.items()}
            return {name: Regression(one, self.rows) for name, one in adjusted.items()}

        self._own = regressions(own)
        self._shared = self._own | regressions(shared)
        self.total = self._own[TOTAL]
        self._own_solutions = {name: regression.solve() for name, regression in self._own.items()}
        self._shared_solutions = dict(self._own_solutions)
        for name, regression in self._shared.items():
            if name in pooled or name in shared:
                self._shared_solutions[name] = regression.solve(pooled.get(name))
        self.priors = PRIORS | (RECENT_PRIORS if self.total.series.recent else {})
        self.uses_others = bool(shared or pooled)

    def series(self, name: str) -> Adjusted:
        """The component `name`, as the site adjusts it alone."""
        return self._own[name].series

    def past_misses(self, start: int) -> Array:
        """(members, knots, steps from `start`): each member's error on the rows, and zero where it is unknown."""
        rows, sides = self.rows.since(start), []
        for regressions, solutions in (self._shared, self._shared_solutions), (self._own, self._own_solutions):
            changes = {name: one.past_changes(solutions[name], rows) for name, one in regressions.items()}
            sides.append(self._moves(changes, rows.origins))
        return (self.total.series.z[start:] - self._stack(sides, rows.origins, rows.leads)) * rows.usable

    def forecast(self, origins: Array, leads: Array) -> tuple[Array, list[Arrays]]:
        """For `origins` (n, 1) and `leads` (n, k).

        Returns the members' forecasts (members, n, k), and each component's move in the site's unit by the shared
        regressions and by its own.
        """
        shared, own = {}, {}
        for name, regression in self._own.items():
            solutions = [self._shared_solutions[name], self._own_solutions[name]]
            if self._shared[name] is regression:
                shared[name], own[name] = regression.changes(solutions, origins, leads)
            else:
                (shared[name],) = self._shared[name].changes(solutions[:1], origins, leads)
                (own[name],) = regression.changes(solutions[1:], origins, leads)
        sides = [self._moves(changes, origins) for changes in (shared, own)]
        return self._stack(sides, origins, leads), sides

    def _moves(self, changes: Arrays, origins: Array) -> Arrays:
        """From each component's log scale to the site's unit."""
        moves = {}
        for name, change in changes.items():
            series = self.series(name)
            scale, z = series.component.scale, series.z[origins]
            moved = scale.backward(z + change.clip(-LARGEST_MOVE, LARGEST_MOVE)) - scale.backward(z)
            moves[name] = np.where(series.still(origins), 0, moved)
        return moves

    def _stack(self, sides: list[Arrays], origins: Array, leads: Array) -> Array:
        total = self.total.series
        scale, z = total.component.scale, total.z[origins]
        regressed = []
        for moves in sides:
            bottom = sum(move for name, move in moves.items() if name != TOTAL) if len(moves) > 1 else moves[TOTAL]
            moved = TOTAL_WEIGHT * moves[TOTAL] + (1 - TOTAL_WEIGHT) * bottom
            regressed.append(scale.forward(scale.backward(z) + moved))
        last = z + total.known_change(origins, leads)
        theta = last + total.gaps[origins, 0] + (total.trend.lasting[origins] * leads / 2 if total.trend else 0)
        season_ago = total.z[(origins - (-leads % total.context.task.frequency.season)).clip(0)]
        kept = KEPT ** (7 * leads / total.context.task.frequency.season) if total.recent else 0.0
        recent = [z + total.recent_change(fit, origins, leads, kept) for fit in total.recent]
        return np.array([*regressed, z + total.plain_change(origins, leads), last, theta, season_ago, *recent])
