"""GARCH(1, 1) (Bollerslev, 1986) on residuals scaled to unit variance.

v_(t+1) = 1 - alpha - beta + alpha e_t^2 + beta v_t
"""

import warnings
from dataclasses import dataclass

import numpy as np

from fedcarbon.features.signals import recurse
from fedcarbon.state import Array

FEWEST = 100  # residuals; below this, a fit that converges is still noise
LONGEST = 3000
_CLIP = 4.0  # deviations; one outlier should not widen the intervals for weeks


@dataclass(frozen=True)
class Garch:
    deviation: float
    alpha: float = 0.0
    beta: float = 0.0
    converged: bool = False  # if not, the variance is constant

    @classmethod
    def fit(cls, residuals: Array) -> "Garch":
        """`residuals` are NaN at gaps."""
        seen = residuals[np.isfinite(residuals)][-LONGEST:]
        limit = _CLIP * np.sqrt(np.mean(seen**2))
        plain = cls(float(np.sqrt(np.mean(np.clip(seen, -limit, limit) ** 2))) or 1.0)
        if len(seen) < FEWEST or not limit:
            return plain
        from arch.univariate import GARCH, ZeroMean

        # Rounded, so that the optimiser takes the same path whatever unit the data came in.
        scaled = np.clip(seen / plain.deviation, -_CLIP, _CLIP).round(4)
        with warnings.catch_warnings(action="ignore"):
            result = ZeroMean(scaled, volatility=GARCH(), rescale=False).fit(disp="off", show_warning=False)
        if result.convergence_flag or not np.isfinite(result.params).all():
            return plain
        alpha, beta = np.clip(result.params.to_numpy()[1:], 0, 1)
        damping = 0.995 / max(alpha + beta, 0.995)
        return cls(plain.deviation, float(alpha * damping), float(beta * damping), True)

    def next_variance(self, residuals: Array) -> Array:
        """At each step, the variance of the next residual, relative to the long-run one."""
        surprise = np.nan_to_num(np.clip(residuals / self.deviation, -_CLIP, _CLIP) ** 2 - 1)
        return 1 + recurse(self.alpha * surprise, self.beta)

    def mean_variance(self, next_variance: Array, leads: Array) -> Array:
        """The mean of the variances expected at leads 1 to `leads`."""
        persistence = self.alpha + self.beta
        return 1 + (next_variance - 1) * (1 - persistence**leads) / (leads * (1 - persistence))
