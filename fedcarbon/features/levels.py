"""Finds lasting changes of level, such as a plant that closes or halves its output, as soon as they have lasted."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.features.signals import lag, moving_mean, window_mean
from fedcarbon.state import Array

LEAST_SHIFT = 5.0  # in typical moves over the window


@dataclass(frozen=True)
class LevelShifts:
    """The shifts of one series. What is known of them at a step depends on no later step."""

    window: int  # the steps that a shift must last
    found: Array  # the step at which each had lasted that long
    sizes: Array

    @classmethod
    def find(cls, x: Array, frequency: Frequency) -> "LevelShifts":
        """A shift is a window of values that all lie far to one side of the mean of the two windows before it."""
        window = 2 * frequency.season if frequency.seconds <= DAY else max(frequency.season // 4, 3)
        recent = sliding_window_view(np.r_[np.full(window - 1, x[0]), x], window)
        before = lag(window_mean(x, 2 * window), window)
        usual = lag(moving_mean(np.abs(x - lag(x, window)), 25 * window), window)
        nearest = np.maximum(recent.min(axis=1) - before, before - recent.max(axis=1))
        found: list[int] = []
        for step in np.flatnonzero(nearest > LEAST_SHIFT * usual + 1e-6):
            if step >= 4 * window and (not found or step >= found[-1] + window):
                found.append(int(step))
        steps = np.array(found, int)
        return cls(window, steps, recent[steps].mean(axis=1) - before[steps])

    def mean(self, x: Array, span: float) -> Array:
        """The moving mean of `x`, which starts again from the new level whenever a shift is found."""
        means = moving_mean(x, span)
        for step in self.found:
            fading = (1 - 1 / span) ** np.arange(min(len(x) - step, round(20 * span)))
            means[step : step + len(fading)] += fading * (x[step + 1 - self.window : step + 1].mean() - means[step])
        return means

    def removed(self, x: Array) -> Array:
        """`x` as if no shift had happened. An entry depends on the `window` steps after it."""
        return x - np.cumsum(np.bincount(self.found + 1 - self.window, self.sizes, len(x)))
