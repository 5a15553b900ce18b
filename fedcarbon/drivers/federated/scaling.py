"""The encoding of the sites' columns, from a few sums over their training rows. No minimum or maximum is sent.

Each sum is in a unit that the one before has found. So none loses digits to a large mean, and a column of national
products fits in a secure sum like any other.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.schema import ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.drivers.encoding import Encoding, Label, Number, levels_of, passes, precision_of
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.federated.task import TableTask
from fedcarbon.drivers.predictor import Predictor
from fedcarbon.models.estimators.formulas import Formula, Sum
from fedcarbon.state import Array, Arrays, summed

CONSTANT = 1e-12  # a column whose deviation is less than this share of its size


@dataclass(frozen=True, kw_only=True)
class ScalingStage(Stage):
    """A stage of the scaling. `compute` makes a participant's arrays from the task, its sites and earlier results."""

    compute: Callable[[TableTask, Sequence[Examples], Results], Arrays]
    any_sites: bool = False  # one stage's sums are divided by another's counts


def stages(task: TableTask) -> tuple[ScalingStage, ...]:
    """The stages of the scaling. The first three sum a column for each of the task's numbers, and the target."""
    numbers = len(task.columns.numbers)

    def sums(*shape: int) -> Schema:
        return Schema({"sums": ArraySpec(shape, required=True)})

    level_counts = ArraySpec((), low=0, whole=True)
    return (
        ScalingStage("sizes", replace(sums(3, numbers + 1), others=level_counts), compute=_size_sums),
        ScalingStage("means", sums(2, numbers + 1), compute=_mean_sums),
        ScalingStage("spreads", sums(2, numbers + 1), compute=_spread_sums),
        *(ScalingStage(name, sums(numbers, numbers), compute=_product_sums) for name in _product_stages(task)),
    )


def _product_stages(task: TableTask) -> list[str]:
    """The names of the stages that sum the numbers' products, from which blanks are estimated."""
    return [f"products {number}" for number in range(passes(len(task.columns.numbers), task.columns.blanks))]


def _values(task: TableTask, sites: Sequence[Examples]) -> tuple[Array, Array]:
    """The numbers and the target as (rows, columns), and the logarithms of their sizes."""
    values = np.vstack([np.column_stack([site.features[[*task.columns.numbers]], site.target]) for site in sites])
    return values, np.log(np.where(values == 0, np.nan, np.abs(values)))


def _size_sums(task: TableTask, sites: Sequence[Examples], results: Results) -> Arrays:
    values, logs = _values(task, sites)
    levels = summed(_levels(task, site) for site in sites)
    return {"sums": np.nansum([~np.isnan(values), ~np.isnan(logs), logs], axis=1), **levels}


def _mean_sums(task: TableTask, sites: Sequence[Examples], results: Results) -> Arrays:
    values, _ = _values(task, sites)
    return {"sums": np.nansum([values, np.abs(values)], axis=1) / np.exp(_mean_log(results))}


def _spread_sums(task: TableTask, sites: Sequence[Examples], results: Results) -> Arrays:
    (values, logs), (centre, size) = _values(task, sites), _means(results)
    return {"sums": np.nansum([((values - centre) / size) ** 2, (logs - _mean_log(results)) ** 2], axis=1)}


def _product_sums(task: TableTask, sites: Sequence[Examples], results: Results) -> Arrays:
    numbers = Scaling.of(replace(task, columns=replace(task.columns, categories=())), results).encoding
    whole = np.vstack([numbers(site.features) for site in sites])[:, : len(task.columns.numbers)]
    return {"sums": whole.T @ whole}


@dataclass(frozen=True)
class Scaling:
    """What `Encoding.of` would find in the pooled rows, but for the ranges, and the levels that no site named."""

    encoding: Encoding
    target: Number
    logs: Array  # (2, numbers): the mean and the deviation of log |value|

    @classmethod
    def of(cls, task: TableTask, results: Results) -> "Scaling":
        filled, nonzero, _ = np.rint(results["sizes"]["sums"])
        centres, sizes = _means(results)
        spreads, log_spreads = np.sqrt(results["spreads"]["sums"].clip(0) / np.maximum([filled, nonzero], 1))
        scales = sizes * np.where(spreads > CONSTANT, spreads, 1.0)
        *numbers, target = (
            Number(name, float(centres[at]), float(scales[at]), bool(0 < filled[at] < filled[-1]))
            for at, name in enumerate([*task.columns.numbers, task.columns.target])
        )
        labels = (Label(name, _named(results["sizes"], at)) for at, name in enumerate(task.columns.categories))
        products = [results[name]["sums"] for name in _product_stages(task) if name in results]
        encoding = Encoding(tuple(numbers), tuple(labels), precision_of(products[-1], filled[-1]) if products else None)
        return cls(encoding, target, np.stack([_mean_log(results), log_spreads])[:, :-1])

    def inputs(self, sites: Sequence[Examples]) -> tuple[Array, Array]:
        """The sites' encoded matrix (rows, columns), and their standardised target (rows,)."""
        target = np.concatenate([site.target for site in sites])
        x = np.vstack([self.encoding(site.features) for site in sites])
        return x, (target - self.target.centre) / self.target.scale

    def predictor(self, formula: Formula) -> Predictor:
        return Predictor(self.encoding, Sum((formula,), (self.target.scale,), self.target.centre))


def _levels(task: TableTask, site: Examples) -> Arrays:
    """Counts a site's rows of each level. A rare level could point at one row, and is left out."""
    return {
        f"level {at} {level}": np.array(count)
        for at, name in enumerate(task.columns.categories)
        for level, count in site.features[name].value_counts().sort_index().items()
        if count >= task.fewest_rows
    }


def _named(sums: Mapping[str, Array], column: int) -> tuple[str, ...]:
    prefix = f"level {column} "
    counts = {key.removeprefix(prefix): round(float(count)) for key, count in sums.items() if key.startswith(prefix)}
    return levels_of(pd.Series(counts, dtype=int))


def _mean_log(results: Results) -> Array:
    _, nonzero, logs = results["sizes"]["sums"]
    return logs / np.maximum(nonzero, 1)


def _means(results: Results) -> tuple[Array, Array]:
    """The pooled means of each column's values, and of their absolute values."""
    centres, sizes = results["means"]["sums"] * np.exp(_mean_log(results)) / np.maximum(results["sizes"]["sums"][0], 1)
    return centres, np.where(sizes > 0, sizes, 1.0)
