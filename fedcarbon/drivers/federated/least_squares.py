"""Linear and ridge regression from one sum, Z'Z for Z = [1, X, y]. The fit is that of the pooled rows."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.schema import ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.drivers.federated.model import EncodedRows, TableModel
from fedcarbon.drivers.federated.scaling import Scaling
from fedcarbon.drivers.federated.task import TableTask
from fedcarbon.models.estimators.formulas import Linear
from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Strength

GRAM = "gram"
GRAM_STAGE = Stage(GRAM, Schema({GRAM: ArraySpec((None, None), required=True)}))
# A direction with less variation is taken for none: as a share of the largest, and above a secure sum's rounding.
LEAST_SHARE, LEAST = 1e-12, 1e-7


@dataclass(frozen=True, kw_only=True)
class LeastSquares(TableModel):
    """Linear regression, with the ridge penalty `alpha`, from the sum of the sites' Gram matrices."""

    alpha: Strength = 0.0

    def own_stages(self, task: TableTask) -> tuple[Stage, ...]:
        return (GRAM_STAGE,)

    def step(self, stage: Stage, task: TableTask, rows: EncodedRows, results: Results) -> Arrays:
        return gram(rows)

    def formula(self, task: TableTask, scaled: Scaling, results: Results) -> Linear:
        return solved(results, self.alpha)


def gram(rows: EncodedRows) -> Arrays:
    """The products Z'Z of a site's rows, where Z has a column of ones, the features and the target."""
    z = np.column_stack([np.ones(len(rows.y)), rows.x, rows.y])
    return {GRAM: z.T @ z}


def means(results: Results) -> Array:
    """The pooled means (columns + 1,) of the columns of X, and then of y."""
    count, *sums = results[GRAM][GRAM][0]
    return np.array(sums) / count


def solved(results: Results, alpha: float) -> Linear:
    """argmin |y - c - Xb|^2 + alpha |b|^2; where several b do, as with a full set of levels, the shortest."""
    products, mean = results[GRAM][GRAM], means(results)
    centred = products[1:, 1:] - products[0, 0] * np.outer(mean, mean)
    sizes, directions = np.linalg.eigh(centred[:-1, :-1])
    kept = sizes > max(LEAST_SHARE * sizes.max(initial=0), LEAST)
    weights = directions[:, kept] @ (centred[-1, :-1] @ directions[:, kept] / (sizes[kept] + alpha))
    return Linear(weights, float(mean[-1] - mean[:-1] @ weights))
