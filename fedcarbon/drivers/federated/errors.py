"""Test scores from sums, which are all that a site says of its test rows."""

import numpy as np

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.schema import ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.drivers.encoding import Number
from fedcarbon.drivers.federated.scaling import Scaling
from fedcarbon.drivers.federated.task import TableTask
from fedcarbon.drivers.scores import adjusted
from fedcarbon.state import Array

ERRORS = Stage("errors", Schema({"errors": ArraySpec((7,), required=True)}), any_sites=False)  # see `sums`
CONSTANT = 1e-12  # a target whose variance is less than this share of its mean square


def unit(pooled: bool, task: TableTask, results: Results) -> Number:
    """The centre and scale of the target in the sums, which make them fit a secure sum. Sites alone use 0 and 1."""
    return Scaling.of(task, results).target if pooled else Number("", 0.0, 1.0)


def sums(actual: Array, predicted: Array, unit: Number) -> Array:
    """The seven sums over a site's test rows from which the pooled scores follow. `unit` scales the target."""
    misses, values, zero = np.abs(actual - predicted), (actual - unit.centre) / unit.scale, actual == 0
    relative = misses / np.where(zero, np.inf, np.abs(actual))
    return np.sum(
        [np.ones(len(actual)), zero, values, values**2, misses / unit.scale, (misses / unit.scale) ** 2, relative],
        axis=1,
    )


def scores(total: Array, unit: Number, inputs: int) -> dict[str, float]:
    """The measures of `drivers.scores.scores`, from the `total` (7,) of the sites' `sums`."""
    rows, zeros = np.rint(total[:2])
    mean, square, absolute, squared, relative = total[2:] / rows
    r2 = 1 - squared / (square - mean**2) if square - mean**2 > CONSTANT * square else np.nan
    return {
        "r2": float(r2),
        "adjusted_r2": adjusted(r2, int(rows), inputs),
        "rmse": float(unit.scale * np.sqrt(squared)),
        "mae": float(unit.scale * absolute),
        "mape": np.nan if zeros else float(100 * relative),
    }
