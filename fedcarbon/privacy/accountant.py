"""Between (epsilon, delta) and the cost of Gaussian releases, by dp-accounting.

A release with sensitivity s and noise sigma costs (s / sigma)^2. Releases compose exactly into one whose cost is the
sum of theirs, even if each is chosen after seeing the last, so an account is a single number.
"""

import math
from functools import cache

LARGEST_EPSILON = 700  # the exponential of which is still a float


@cache
def cost_of(epsilon: float, delta: float) -> float:
    """The most that can be spent within this bound."""
    from dp_accounting import accountant, common

    return accountant.get_smallest_gaussian_noise(common.DifferentialPrivacyParameters(epsilon, delta), 1) ** -2


def epsilon_of(cost: float, delta: float) -> float:
    from dp_accounting import common, privacy_loss_mechanism

    if not cost:
        return 0.0
    loss = privacy_loss_mechanism.GaussianPrivacyLoss(cost**-0.5)
    search = common.BinarySearchParameters(0, LARGEST_EPSILON)
    found = common.inverse_monotone_function(loss.get_delta_for_epsilon, delta, search)
    return math.inf if found is None else round(found, 5)


def within(cost: float, epsilon: float, delta: float) -> bool:
    """A budget that was divided up may add up to a rounding error more."""
    return cost <= cost_of(epsilon, delta) * (1 + 1e-9)
