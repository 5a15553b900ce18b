"""How errors grow with the years ahead."""

import numpy as np

from fedcarbon.state import Array

LEVELS = (0.1, 0.9)
DRAWS = 2000
_FREEDOM = 5  # of the errors' t distribution: real series have shocks, and a spread is estimated from few years
_MEMORY = 30  # trends change, so a drift is known only as well as this many years would show it


def widening(responses: Array) -> Array:
    """The standard deviation (leads,) of a forecast's error, in one-step deviations, with an uncertain drift.

    A shock has moved the series by `responses[j]` after j years. All ones make a random walk.
    """
    leads = np.arange(1, len(responses) + 1)
    return np.sqrt(np.cumsum(responses**2) + leads**2 / _MEMORY)


def shocks(errors: Array, random: np.random.Generator) -> Array:
    """(DRAWS, series) from a joint t distribution with the variance and correlation of past errors, (years, series).

    Every draw has its mirror image, so that the intervals do not lean by chance.
    """
    normal = random.standard_normal((DRAWS // 2, len(errors))) @ errors / np.sqrt(len(errors))
    half = normal / np.sqrt(random.chisquare(_FREEDOM, (DRAWS // 2, 1)) / (_FREEDOM - 2))
    return np.concatenate([half, -half])
