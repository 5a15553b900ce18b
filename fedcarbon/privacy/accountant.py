"""Converts between (epsilon, delta) and the cost of Gaussian releases, by dp-accounting.

A release with sensitivity s and noise sigma costs (s / sigma)^2. Releases compose exactly into one whose cost is the
sum of theirs, even if each is chosen after seeing the last, so an account is a single number.
"""

from functools import cache


@cache
def cost_of(epsilon: float, delta: float) -> float:
    """The greatest total cost of releases that keeps within (`epsilon`, `delta`)."""
    from dp_accounting import get_sigma_gaussian  # on demand, as it takes a second to import

    return float(get_sigma_gaussian(epsilon, delta) ** -2)


@cache
def epsilon_of(cost: float, delta: float) -> float:
    """The epsilon that releases of this total `cost` have at `delta`, to five decimals."""
    from dp_accounting import get_epsilon_gaussian

    return round(float(get_epsilon_gaussian(cost**-0.5, delta)), 5) if cost else 0.0


def within(cost: float, epsilon: float, delta: float) -> bool:
    """Whether `cost` keeps to the bound. A budget that was divided up may add up to a rounding error more."""
    return cost <= cost_of(epsilon, delta) * (1 + 1e-9)
