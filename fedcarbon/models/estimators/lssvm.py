"""The least-squares support vector machine (Suykens and Vandewalle, 1999), with a Gaussian kernel K.

[0  1'       ] [b    ]   [0]
[1  K + I / C] [alpha] = [y]
"""

import numpy as np
from scipy.linalg import solve

from fedcarbon.models.estimators.formulas import Kernel
from fedcarbon.state import Array


def lssvm(x: Array, y: Array, c: float, gamma: float) -> Kernel:
    """Its time grows with the cube of the rows."""
    from sklearn.metrics.pairwise import rbf_kernel

    x = x.astype(np.float64)
    system = rbf_kernel(x, gamma=gamma)
    system[np.diag_indices(len(x))] += 1 / c
    of_ones, of_y = solve(system, np.column_stack([np.ones(len(x)), y]), assume_a="pos", overwrite_a=True).T
    constant = float(of_y.sum() / of_ones.sum())
    return Kernel(x, of_y - constant * of_ones, gamma, constant)
