"""Methods that replace the columns by a few combinations. A column scores the share of it that they hold."""

import warnings
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.exceptions import ConvergenceWarning

from fedcarbon.drivers.selection.base import Rows, Selection


@dataclass(frozen=True)
class Principal:
    """Replaces the columns by their principal components."""

    keep: PositiveInt | None = None
    variance: Annotated[float, Field(gt=0, lt=1)] = 0.95  # the share to explain, unless `keep` is given

    def select(self, rows: Rows) -> Selection:
        found = PCA(min(self.keep, *rows.x.shape) if self.keep else self.variance, svd_solver="full").fit(rows.x)
        held = found.explained_variance_ @ found.components_**2 / rows.x.var(axis=0, ddof=1)
        return Selection(held, np.ones(len(held), bool), weights=found.components_.T)


@dataclass(frozen=True)
class Factors:
    """Replaces the columns by factors, fitted by maximum likelihood with a varimax rotation."""

    keep: PositiveInt | None = None  # by default, one for each eigenvalue of the correlations above 1 (Kaiser)

    def select(self, rows: Rows) -> Selection:
        scale = rows.x.std(axis=0)
        # The fit depends on the rows only through their covariance, which these few have too.
        root = np.linalg.qr((rows.x - rows.x.mean(axis=0)) / scale, mode="r") * np.sqrt(min(rows.x.shape) / len(rows.x))
        x = np.vstack([root, -root])
        kaiser = max(1, int((np.linalg.eigvalsh(x.T @ x / len(x)) > 1).sum()))
        count = min(self.keep or kaiser, *rows.x.shape)
        found = FactorAnalysis(count, tol=1e-4 * len(x), max_iter=200, svd_method="lapack", rotation="varimax")
        # Where some columns add up to another the likelihood has no maximum, though the factors have long settled.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found.fit(x)
        weights = found.transform(np.diag(1 / scale))
        return Selection((found.components_**2).sum(axis=0), np.ones(len(scale), bool), weights=weights)
