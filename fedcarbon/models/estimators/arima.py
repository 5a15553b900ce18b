"""ARIMA(p, d, q), with the order chosen for each series, and forecasts from every origin in one filter pass.

w_t = (1 - B)^d x_t - mean,    w_t = sum_i ar_i w_(t-i) + e_t + sum_j ma_j e_(t-j)
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fedcarbon.features.signals import change, recurse
from fedcarbon.state import Array

ORDERS = ((1, 0), (2, 0), (1, 1), (2, 1), (3, 1))
LONGEST = 3000  # steps that are fitted on; more would cost time and add little
ROWS_PER_COEFFICIENT = 20  # at least, for an order to be tried
_STABLE = 0.995


@dataclass(frozen=True)
class Arima:
    ar: Array
    differences: int
    ma: Array
    mean: float

    @classmethod
    def fit(cls, x: Array, season: int) -> "Arima":
        """Hannan-Rissanen estimates of each order; the lowest BIC of the one-step errors wins."""
        from statsmodels.tsa.arima.estimators.hannan_rissanen import hannan_rissanen

        x = x[-LONGEST:]
        steps = np.diff(x)
        drifts = abs(steps.mean()) > 2 * steps.std() / np.sqrt(len(steps))
        walk = cls(np.zeros(0), 1, np.zeros(0), float(steps.mean()) if drifts else 0.0)
        candidates = [walk]
        orders = [*ORDERS, (season + 1, 1)] if 1 < season <= 24 else ORDERS
        for differences, w, mean in ((0, x, float(x.mean())), (1, steps, walk.mean)):
            for p, q in orders:
                if len(w) < ROWS_PER_COEFFICIENT * (p + q + 1 - differences) or steps.std() < 1e-9:
                    continue
                longest = min(max(20, 2 * p), len(w) // 3)
                with warnings.catch_warnings(action="ignore"), suppress(ValueError, np.linalg.LinAlgError):
                    found, _ = hannan_rissanen(w - mean, p, q, demean=False, initial_ar_order=longest, unbiased=False)
                    if _stable(-found.ar_params) and _stable(found.ma_params):
                        candidates.append(cls(found.ar_params, differences, found.ma_params, mean))
        return min(candidates, key=lambda candidate: candidate._bic(x))

    @property
    def order(self) -> tuple[int, int, int]:
        return len(self.ar), self.differences, len(self.ma)

    def residuals(self, x: Array) -> Array:
        return recurse(np.convolve(self._centred(x), np.r_[1, -self.ar])[: len(x)], -self.ma)

    def impulse_response(self, steps: int) -> Array:
        response = recurse(np.r_[1, self.ma, np.zeros(steps)][:steps], self.ar)
        return response.cumsum() if self.differences else response

    def filter(self, x: Array, horizon: int) -> "ArimaPaths":
        p, q = len(self.ar), len(self.ma)
        w, e = self._centred(x), self.residuals(x)
        lagged = [np.pad(v, (k, 0))[: len(x)] for v, count in ((w, p), (e, q)) for k in range(count)]
        # Each forecast of w is linear in the state (the last p of w, the last q of e), so recurse on coefficients.
        state = np.eye(p + q)
        rows = list(state[:p][::-1])
        for lead in range(horizon):
            shocks = self.ma[lead:] @ state[p : p + max(q - lead, 0)]
            rows.append(shocks + sum(self.ar[i] * rows[-1 - i] for i in range(p)))
        loadings = np.reshape(rows[p:], (horizon, p + q))
        states = np.reshape(lagged, (p + q, len(x))).T
        if self.differences:
            return ArimaPaths(states, loadings.cumsum(axis=0), np.zeros(len(x)), self.mean)
        return ArimaPaths(states, loadings, -w, 0.0)

    def _centred(self, x: Array) -> Array:
        return (change(x) if self.differences else x) - self.mean

    def _bic(self, x: Array) -> float:
        errors = self.residuals(x)[min(30, len(x) // 4) :]
        size = len(self.ar) + len(self.ma) + 1 - self.differences
        return len(errors) * np.log(np.mean(errors**2) + 1e-18) + size * np.log(len(errors))


@dataclass(frozen=True)
class ArimaPaths:
    states: Array  # (steps, p + q)
    loadings: Array  # (horizon, p + q)
    offsets: Array  # (steps,)
    drift: float

    def change(self, origins: Array, leads: Array) -> Array:
        """The forecast of x[origin + lead] - x[origin], for `origins` and `leads` that broadcast together."""
        moving = np.einsum("...s,...s->...", self.states[origins], self.loadings[leads - 1])
        return moving + self.offsets[origins] + self.drift * leads


def _stable(coefficients: Array) -> bool:
    return bool(np.isfinite(coefficients).all() and np.all(np.abs(np.roots(np.r_[1, coefficients])) < _STABLE))
