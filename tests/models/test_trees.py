import numpy as np
import pytest
import xgboost

from fedcarbon.models.estimators import boosting
from fedcarbon.models.estimators.forest import BINS, DEPTH, Forest, binned
from fedcarbon.state import summed


def rows(seed, count=600):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 6))
    return binned(x), np.sin(2 * x[:, 0]) + (x[:, 1] > 0) * x[:, 2] + random.normal(size=count)


@pytest.mark.parametrize("fewest", [1, 150])
def test_a_forest_predicts_as_the_booster_that_it_came_from(fewest):
    bins, targets = rows(0)
    settings = {"max_depth": DEPTH, "base_score": 0.0, "min_child_weight": fewest, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(bins, targets), 10)
    unseen, _ = rows(1)
    np.testing.assert_allclose(
        Forest.from_json(booster.save_raw("json")).predict(unseen), booster.inplace_predict(unseen), atol=1e-5
    )


def federate(data, exchanges):
    names, results, forest = list(data), [], Forest.join([])
    for exchange in range(exchanges):
        sent = []
        for name, (bins, targets) in data.items():
            residuals = targets - forest.predict(bins)
            sent += [boosting.leaf_sums(bins, residuals, results[-1])] if results else []
            slots = [slot for slot, proposer in enumerate(boosting.in_turn(exchange, names)) if proposer == name]
            sent += [boosting.propose(bins, residuals, slot, exchange) for slot in slots]
        results.append(summed(sent))
        if exchange:
            forest = Forest.join([forest, boosting.grown(*results[-2:], exchanges)])
    return forest


def test_trees_grown_over_fourteen_sites_come_within_two_percent_of_pooled_xgboost():
    data = {f"site {seed}": rows(seed) for seed in range(14)}
    forest = federate(data, 10)
    bins, targets = map(np.concatenate, zip(*data.values(), strict=True))
    pooled = xgboost.XGBRegressor(n_estimators=80, max_depth=DEPTH, learning_rate=0.08, n_jobs=1).fit(bins, targets)
    unseen, truth = rows(99, 20_000)
    assert np.abs(truth - forest.predict(unseen)).mean() < 1.02 * np.abs(truth - pooled.predict(unseen)).mean()
    assert set(forest.thresholds.ravel()) <= set(range(BINS + 1))
