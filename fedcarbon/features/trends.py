"""The trend of a series at every step, measured causally and in a way that single jumps do not sway."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.features.signals import change, moving_mean
from fedcarbon.state import Array

MOVE_SPAN = 8  # years over which the typical move is measured
LARGEST_MOVE = 2.0  # in typical moves; the rest of a larger one is a jump, and no part of the trend
DAMPING = 0.93  # of the trend, a year


def mean_move(moves: Array, span: float) -> Array:
    """A moving mean that leaves out the first step, which has no move."""
    return np.r_[0, moving_mean(moves[1:], span)] if len(moves) > 1 else np.zeros(1)


@dataclass(frozen=True)
class Trend:
    """Arrays by step, on the scale of the series."""

    typical: Array  # the recent mean absolute move
    moves: Array  # with jumps cut down
    recent: Array  # their mean over some years
    lasting: Array  # and over some decades
    per_year: float

    @classmethod
    def of(cls, x: Array, per_year: float) -> "Trend":
        """For a series `x` without gaps or season, which has `per_year` steps in a year."""
        moves = change(x)
        typical = mean_move(np.abs(moves), MOVE_SPAN * per_year)
        moves = moves.clip(-LARGEST_MOVE * typical, LARGEST_MOVE * typical)
        return cls(typical, moves, mean_move(moves, 8 * per_year), mean_move(moves, 30 * per_year), per_year)

    def damped(self, origins: Array, leads: Array) -> Array:
        """The change from `origins` to `leads` later, along a trend that fades (Gardner and McKenzie, 1985)."""
        fade = DAMPING ** (1 / self.per_year)
        return (self.recent + self.lasting)[origins] / 2 * fade * (1 - fade**leads) / (1 - fade)
