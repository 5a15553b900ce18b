"""XGBoost across sites, by `models.boosting`, on what a pooled ridge regression leaves.

Sites' tables differ far more than their unit-free series do: a country's rows may fill one small corner of the
columns' ranges. So the trees start from a line, which spans the corners; a site proposes trees the more often the
more of the error is its own; and it grows them against made-up rows that stand for everyone else.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.schema import ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.common.seeds import generator
from fedcarbon.drivers.federated import least_squares
from fedcarbon.drivers.federated.least_squares import GRAM, GRAM_STAGE
from fedcarbon.drivers.federated.model import EncodedRows, TableModel
from fedcarbon.drivers.federated.scaling import Scaling
from fedcarbon.drivers.federated.task import TableTask
from fedcarbon.models.estimators import boosting, formulas
from fedcarbon.models.estimators.forest import LEAVES, Forest, TreeGrowth
from fedcarbon.state import Array, Arrays, convert

GROWTH = TreeGrowth(bins=255, fewest_rows=3, penalty=1.0, total_rate=np.inf, fewest_columns=10_000)
GRID = np.sinh(np.linspace(-2.6, 2.6, 127))  # in deviations from the mean; finest near it
ALPHA = 1.0  # of the ridge regression
PROPOSERS = 6  # in an exchange, on average
TREES_ALONE, RATE_ALONE = 100, 0.3  # XGBoost's own defaults
ALONE = Stage("trees", Schema({key: ArraySpec((None, None)) for key in ("features", "thresholds", "values")}))


@dataclass
class _Progress:
    bins: Array
    residuals: Array
    error: float = 0.0  # their sum of squares, as last sent


@dataclass(frozen=True, kw_only=True)
class FederatedTrees(TableModel):
    """Boosted trees whose splits the sites propose, and whose leaves come from their summed residuals."""

    unmasked = "the splits that each site proposes"

    exchanges: Annotated[int, Field(ge=3, le=1000)] = 30
    n_jobs: Annotated[int, Field(ge=1, le=1)] = 1  # sites work side by side, each on one thread

    def own_stages(self, task: TableTask) -> tuple[Stage, ...]:
        """The ridge fit's stage, and then the exchanges of trees; or for a lone participant, plain XGBoost."""
        if len(task.participants) <= 1:
            return GRAM_STAGE, ALONE
        exchanges = (
            boosting.BoostingStage(
                boosting.stage_name(number),
                Schema({"error": ArraySpec((), low=0, required=True)}),
                number=number,
                proposers=task.participants if number < self.exchanges - 1 else (),
                inputs=_inputs,
                growth=GROWTH,
            )
            for number in range(self.exchanges)
        )
        return GRAM_STAGE, *exchanges

    def step(self, stage: Stage, task: TableTask, rows: EncodedRows, results: Results) -> Arrays:
        if stage.name == GRAM:
            return least_squares.gram(rows)
        if rows.kept is None:
            bins = [np.searchsorted(edges, x) - 1 for edges, x in zip(_edges(rows.scaling), rows.x.T, strict=True)]
            rows.kept = _Progress(np.array(bins, np.uint8).T, rows.y - least_squares.solved(results, ALPHA)(rows.x))
        if isinstance(stage, boosting.BoostingStage):
            return self._exchange(stage.number, task, rows, results)
        return vars(Forest.boost(rows.kept.bins, rows.kept.residuals, TREES_ALONE, RATE_ALONE, task.seed, 1, GROWTH))

    def formula(self, task: TableTask, scaled: Scaling, results: Results) -> formulas.Sum:
        if ALONE.name in results:
            forest = convert(Forest, results[ALONE.name].arrays)
        else:
            forest = Forest.join([self._grown(number, results) for number in range(1, self.exchanges)])
        return formulas.Sum((least_squares.solved(results, ALPHA), _exported(forest, _edges(scaled))), (1.0, 1.0))

    def _exchange(self, number: int, task: TableTask, rows: EncodedRows, results: Results) -> Arrays:
        own: _Progress = rows.kept
        share, statistics = 1 / len(task.participants), {}
        if number > 1:
            own.residuals = own.residuals - self._grown(number - 1, results).predict(own.bins)
        if number > 0:
            last = results[boosting.stage_name(number - 1)]
            share = own.error / (float(last["error"]) or 1)
            statistics = boosting.leaf_sums(own.bins, own.residuals, last)
        random = generator(task.seed, "trees", number, rows.site)
        if number < self.exchanges - 1 and random.random() < PROPOSERS * share:
            others = _made_up(
                len(rows.y), len(rows.scaling.encoding.numbers), least_squares.means(results)[:-1], random
            )
            bins, residuals = np.r_[own.bins, others], np.r_[own.residuals, np.zeros(len(others))]
            slot = task.participants.index(rows.site)
            statistics |= boosting.propose(bins, residuals, slot, int(random.integers(2**31)), GROWTH)
        own.error = float(own.residuals @ own.residuals)
        return statistics | {"error": np.array(own.error)}

    def _grown(self, number: int, results: Results) -> Forest:
        return boosting.grown(
            results[boosting.stage_name(number - 1)], results[boosting.stage_name(number)], self.exchanges, GROWTH
        )


def _inputs(results: Results) -> int:
    return len(least_squares.means(results)) - 1


def _edges(scaled: Scaling) -> Array:
    """The bins' edges (columns, bins + 1), from the pooled moments. Half are spaced by ratio, for long tails."""
    edges = np.full((len(scaled.encoding.columns), GROWTH.bins + 1), np.inf)
    edges[:, :2] = -np.inf, 0.5
    for at, (number, (mean, deviation)) in enumerate(zip(scaled.encoding.numbers, scaled.logs.T, strict=True)):
        by_ratio = (np.exp(np.minimum(mean + deviation * GRID, 700)) - number.centre) / number.scale
        edges[at, 1:-1] = np.sort(np.r_[GRID, by_ratio])
    return edges


def _made_up(count: int, numbers: int, means: Array, random: np.random.Generator) -> Array:
    """The bins of rows that are spread like the pooled ones, column by column."""
    spread = random.normal(GROWTH.bins / 2, GROWTH.bins / 6, (count, numbers)).clip(0, GROWTH.bins - 1)
    return np.c_[spread, random.random((count, len(means) - numbers)) < means[numbers:]].astype(np.uint8)


def _exported(forest: Forest, edges: Array) -> formulas.Trees:
    features, thresholds = forest.features.astype(np.int32), forest.thresholds.astype(np.int32)
    roots = np.arange(len(features)) * (2 * LEAVES - 1)
    children = np.full((len(roots), 2 * LEAVES - 1, 2), -1, np.int32)
    children[:, : LEAVES - 1] = roots[:, None, None] + np.arange(1, 2 * LEAVES - 1).reshape(-1, 2)
    return formulas.Trees(
        roots,
        np.pad(features, ((0, 0), (0, LEAVES))).ravel(),
        np.c_[edges[features, thresholds], forest.values].ravel(),
        children.reshape(-1, 2),
        single=False,
    )
