"""The encoding of the sites' columns, from a few sums over their training rows. No minimum or maximum is sent.

Each sum is in a unit that the one before has found. So none loses digits to a large mean, and a column of national
products fits in a secure sum like any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fedcarbon.drivers.encoding import Encoding, Label, Number, levels_of, passes, precision_of
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.predictor import Predictor
from fedcarbon.job import TableTask
from fedcarbon.models.base import Results
from fedcarbon.models.estimators.formulas import Formula, Sum
from fedcarbon.state import Array, Arrays, summed

CONSTANT = 1e-12  # a column whose deviation is less than this share of its size


def stages(task: TableTask) -> tuple[str, ...]:
    """The products of the numbers are what blanks are filled from."""
    products = range(passes(len(task.columns.numbers), task.columns.blanks))
    return "sizes", "means", "spreads", *(f"products {number}" for number in products)


def statistics(stage: str, task: TableTask, sites: Sequence[Examples], results: Results) -> Arrays:
    """The first three stages' sums have a column for each of the task's numbers, and one more for the target."""
    if stage.startswith("products"):
        numbers = Scaling.of(replace(task, columns=replace(task.columns, categories=())), results).encoding
        whole = np.vstack([numbers(site.features) for site in sites])[:, : len(task.columns.numbers)]
        return {"sums": whole.T @ whole}
    values = np.vstack([np.column_stack([site.features[[*task.columns.numbers]], site.target]) for site in sites])
    logs = np.log(np.where(values == 0, np.nan, np.abs(values)))
    if stage == "sizes":
        levels = summed(_levels(task, site) for site in sites)
        return {"sums": np.nansum([~np.isnan(values), ~np.isnan(logs), logs], axis=1), **levels}
    typical = _mean_log(results)
    if stage == "means":
        return {"sums": np.nansum([values, np.abs(values)], axis=1) / np.exp(typical)}
    centre, size = _means(results)
    return {"sums": np.nansum([((values - centre) / size) ** 2, (logs - typical) ** 2], axis=1)}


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
        products = [
            results[stage]["sums"] for stage in stages(task) if stage.startswith("products") and stage in results
        ]
        encoding = Encoding(tuple(numbers), tuple(labels), precision_of(products[-1], filled[-1]) if products else None)
        return cls(encoding, target, np.stack([_mean_log(results), log_spreads])[:, :-1])

    def inputs(self, sites: Sequence[Examples]) -> tuple[Array, Array]:
        """The matrix, and the standardised target."""
        target = np.concatenate([site.target for site in sites])
        x = np.vstack([self.encoding(site.features) for site in sites])
        return x, (target - self.target.centre) / self.target.scale

    def predictor(self, formula: Formula) -> Predictor:
        return Predictor(self.encoding, Sum((formula,), (self.target.scale,), self.target.centre))


def _levels(task: TableTask, site: Examples) -> Arrays:
    """A rare level could point at one row, so a site names only those that enough of its rows have."""
    return {
        f"level {at} {level}": np.array(count)
        for at, name in enumerate(task.columns.categories)
        for level, count in site.features[name].value_counts().sort_index().items()
        if count >= task.fewest_rows
    }


def _named(sums: Arrays, column: int) -> tuple[str, ...]:
    prefix = f"level {column} "
    counts = {key.removeprefix(prefix): round(float(count)) for key, count in sums.items() if key.startswith(prefix)}
    return levels_of(pd.Series(counts, dtype=int))


def _mean_log(results: Results) -> Array:
    _, nonzero, logs = results["sizes"]["sums"]
    return logs / np.maximum(nonzero, 1)


def _means(results: Results) -> tuple[Array, Array]:
    """Of the values, and of their absolute values."""
    centres, sizes = results["means"]["sums"] * np.exp(_mean_log(results)) / np.maximum(results["sizes"]["sums"][0], 1)
    return centres, np.where(sizes > 0, sizes, 1.0)
