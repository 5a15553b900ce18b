"""The search for columns that add up to a target."""

import numpy as np

_BEAM = 64
_MANY = 12  # columns


def closest_subset(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Marks those of the `columns` (rows, columns) whose sum is nearest to `target` (rows), in least squares.

    This is K-best sphere decoding (Guo and Nilsson, 2006). After a QR factorisation the error is a sum of terms, each
    of which adds one more column to those that it depends on. So the columns are decided one by one, the largest
    first, and only the best choices so far are kept. Up to six columns, the search is exhaustive.
    """
    chosen = np.zeros(columns.shape[1], bool)
    order = np.argsort(np.abs(columns).sum(axis=0), kind="stable")
    if len(order) > max(_MANY, len(target) / 2):
        # With few rows, the first decisions would be blind. Weights that cannot be negative single out a few columns.
        from scipy.optimize import nnls  # which most tables never need

        order = order[nnls(columns[:, order], target, maxiter=100 * len(order))[0] > 0.1]
    if len(order):
        chosen[order] = _decoded(columns[:, order], target)
    return chosen


def _decoded(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Decides the columns from the last to the first."""
    count = columns.shape[1]
    # The distance of a 0 or a 1 from a half is the same, so these rows change no choice, and they give full rank.
    ridge = 1e-3 * np.linalg.norm(target) * np.c_[np.eye(count), np.full(count, 0.5)]
    triangle = np.asarray(np.linalg.qr(np.r_[np.c_[columns, target], ridge], mode="r"))

    chosen, errors = np.zeros((1, count)), np.zeros(1)
    for at in reversed(range(count)):
        rest = triangle[at, -1] - chosen @ triangle[at, :-1]
        errors = np.r_[errors + rest**2, errors + (rest - triangle[at, at]) ** 2]
        best = np.argsort(errors, kind="stable")[:_BEAM]
        is_taken = best >= len(chosen)
        chosen, errors = chosen[best % len(chosen)], errors[best]
        chosen[:, at] = is_taken
    return chosen[0].astype(bool)
