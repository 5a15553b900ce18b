"""Our server rules beside Flower's, on the same updates."""

from unittest import mock

import numpy as np
import pytest
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import strategy as flower
from flwr.supercore.task_identity import TaskIdentity
from hypothesis import given, settings
from hypothesis import strategies as st

from fedcarbon.conf import catalog
from fedcarbon.job import Choice
from fedcarbon.strategies.base import Update

SITES, SIZE = 11, 5
ADAPTIVE = {"server_rate": 0.3, "tau": 0.02}
BETAS = {"beta_1": 0.7, "beta_2": 0.9}


class UncorrectedAdam(flower.FedAdam):
    """Flower adds a bias correction that the paper lacks, and that vanishes in late rounds."""

    def aggregate_train(self, server_round, replies):
        return super().aggregate_train(10**6, replies)


PAIRS = {
    "fedavg": ({}, flower.FedAvg, {}),
    "fedprox": ({}, flower.FedProx, {"proximal_mu": 0.1}),
    "fedavgm": (
        {"server_rate": 0.7, "momentum": 0.6},
        flower.FedAvgM,
        {"server_learning_rate": 0.7, "server_momentum": 0.6},
    ),
    "fedadam": (ADAPTIVE | BETAS, UncorrectedAdam, {"eta": 0.3, "tau": 0.02} | BETAS),
    "fedyogi": (ADAPTIVE | BETAS, flower.FedYogi, {"eta": 0.3, "tau": 0.02} | BETAS),
    "fedadagrad": (ADAPTIVE, flower.FedAdagrad, {"eta": 0.3, "tau": 0.02}),
    "qfedavg": ({"q": 2, "lipschitz": 0.5}, flower.QFedAvg, {"q": 2, "client_learning_rate": 2}),
    "median": ({}, flower.FedMedian, {}),
    "trimmed_mean": ({"faulty": 2}, flower.FedTrimmedAvg, {"beta": 0.2}),
    "krum": ({"faulty": 2}, flower.Krum, {"num_malicious_nodes": 2}),
    "multi_krum": ({"faulty": 2}, flower.MultiKrum, {"num_malicious_nodes": 2, "num_nodes_to_select": 9}),
    "bulyan": ({"faulty": 2}, flower.Bulyan, {"num_malicious_nodes": 2}),
}


@pytest.fixture(scope="module", autouse=True)
def without_collections():
    """Flower runs a full garbage collection for each record that it empties, which takes minutes here."""
    with mock.patch("gc.collect"):
        yield


class Nodes:
    def get_node_ids(self):
        return range(2, SITES + 2)


def reply(request, weights, update):
    metrics = MetricRecord({"num-examples": update.rows, "train_loss": update.loss})
    return Message(
        RecordDict({"arrays": ArrayRecord([weights + update.arrays["delta"]]), "metrics": metrics}), reply_to=request
    )


@pytest.mark.parametrize("name", PAIRS)
@settings(max_examples=4, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32))
def test_three_rounds_end_at_the_weights_that_flower_reaches(name, seed):
    TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
    options, kind, theirs = PAIRS[name]
    ours, other, random = catalog.build("strategy", Choice(name, options)), kind(**theirs), np.random.default_rng(seed)
    state = ours.start(weights := random.normal(size=SIZE))
    for number in 1, 2, 3:
        deltas, rows = random.normal(size=(SITES, SIZE)), random.integers(1, 100, SITES)
        if name == "multi_krum":
            rows[:] = 1  # Flower weighs the chosen by their rows; the paper does not
        if name == "bulyan":
            # Flower picks all at once and the paper one at a time; they agree where the outliers are plain.
            deltas[:4] += 100 * np.eye(4, SIZE)
        updates = {
            str(at): Update({"delta": deltas[at]}, int(rows[at]), 1, random.uniform(0.5, 2)) for at in range(SITES)
        }
        requests = other.configure_train(number, ArrayRecord([weights]), ConfigRecord(), Nodes())
        replies = [reply(request, weights, update) for request, update in zip(requests, updates.values(), strict=True)]
        (weights,) = other.aggregate_train(number, replies)[0].to_numpy_ndarrays()
        state = ours.aggregate(state, updates)
        np.testing.assert_allclose(state["weights"], weights, atol=1e-7)
