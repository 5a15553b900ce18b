"""Strategies as objects, compression and the simulated clock, in the backtest of a linear model."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from flwr.server.strategy import FedAvg as LegacyFedAvg
from flwr.serverapp import strategy as flower
from hypothesis import given
from hypothesis import strategies as st
from panels import sites, table
from torch import nn

from fedcarbon import Strategy, TorchModel, UserError
from fedcarbon.aggregation.compression import Codec
from fedcarbon.conf.settings import parse
from fedcarbon.job import Choice, Compression
from fedcarbon.simulation.federation import arrange, simulate
from fedcarbon.simulation.local import InProcess
from fedcarbon.strategies.base import mean_delta
from fedcarbon.strategies.fedavg import FedAvg
from fedcarbon.strategies.krum import Krum

SGD = {"optimizer": "sgd", "lr": 0.1, "batch": 32, "schedule": "constant"}
RUN = {"model": TorchModel(nn.Linear, window=100), "horizon": 4, "rounds": 3, "client": SGD, "validation": {"share": 0}}


@pytest.fixture(scope="module")
def backtest(tmp_path_factory):
    root, numbers = tmp_path_factory.mktemp("backtests"), count()
    series = sites(table([*"abcd"], steps=150, parts=["all"]))

    def run(**settings):
        workflow, members = arrange(parse(RUN | settings), series, root / str(next(numbers)), {})
        return simulate(replace(workflow, forecast=False), members, [InProcess()], lambda *_: None)

    return run


def weights(outcome):
    return outcome.shared.state["weights"]


def column(outcome, name):
    return np.array(outcome.ledger.history["backtest"][name])


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (flower.FedProx(proximal_mu=0.5), {"name": "fedprox", "mu": 0.5}),
        (flower.FedAvgM(server_momentum=0.5), "fedavgm"),
        (flower.FedYogi(eta=0.02, beta_1=0.5, tau=0.01), "fedyogi"),
    ],
)
def test_a_stock_flower_strategy_trains_as_ours_does_and_is_left_untouched(backtest, theirs, ours):
    before = dict(vars(theirs))
    np.testing.assert_allclose(weights(backtest(strategy=theirs)), weights(backtest(strategy=ours)), atol=1e-5)
    assert vars(theirs) == before


def test_flowers_own_sampling_is_heeded_and_follows_the_seed(backtest):
    first, again = (backtest(strategy=flower.FedAvg(fraction_train=0.5)) for _ in range(2))
    assert column(first, "sites").tolist() == [2, 2, 2]
    np.testing.assert_array_equal(weights(first), weights(again))


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (flower.FedAvg(min_available_nodes=9), "waits for 9 nodes"),
        (LegacyFedAvg(), "flwr.serverapp.strategy"),
        (FedAvg, "give an instance"),
    ],
)
def test_a_strategy_that_cannot_run_is_refused(backtest, strategy, message):
    with pytest.raises(UserError, match=message):
        backtest(strategy=strategy)


def test_an_instance_of_ours_becomes_its_entry_which_a_saved_run_can_build():
    assert parse({"strategy": Krum(faulty=1, keep=None)}).strategy == Choice("multi_krum", {"faulty": 1})


def test_a_strategy_chooses_its_sites_by_their_losses(backtest):
    heard = []

    class Worst(FedAvg):
        def select(self, state, cohort):
            heard.append(cohort.losses(cohort.names))
            return [max(heard[-1], key=heard[-1].get)]

        def aggregate(self, state, updates):
            assert [*updates] == [max(heard[-1], key=heard[-1].get)]
            return super().aggregate(state, updates)

    done = backtest(strategy=Worst())
    assert [sorted(losses) for losses in heard] == [[*"abcd"]] * 3
    assert (column(done, "bytes_down") > 5 * 4 * len(weights(done))).all()  # four asked, and one trained


def test_a_strategy_may_keep_and_send_plain_numbers(backtest):
    class Counting(FedAvg):
        def broadcast(self, state, participant):
            return {"weights": state["weights"], "step": 2}

        def train(self, broadcast, memory, trainer):
            update, _ = super().train(broadcast, memory, trainer)
            count = memory.get("count", 0) + broadcast["step"]
            return replace(update, loss=float(count)), {"count": count}

    assert column(backtest(strategy=Counting()), "train_loss").tolist() == pytest.approx([2, 4, 6])


@given(size=st.integers(1, 700), top=st.none() | st.floats(0.01, 1), bits=st.none() | st.integers(1, 16))
def test_the_codec_keeps_the_largest_values_to_within_one_level(size, top, bits):
    random, codec = np.random.default_rng(size), Codec(Compression(top, bits), size)
    values = random.normal(size=size).astype("f4")
    largest = np.abs(values) >= np.sort(np.abs(values))[-max(1, round((top or 1) * size))]
    level = 2 * np.abs(values).max() / (2**bits - 1) if bits else 0
    np.testing.assert_allclose(codec.unpack(codec.pack(values, random)), values * largest, atol=1.001 * level)
    assert codec.unpack(codec.pack(values, random)[:-1]) is None


def test_quantisation_has_no_bias():
    random, codec = np.random.default_rng(0), Codec(Compression(bits=1), 4)
    values = np.array([1, 0.3, 0, -0.6], "f4")
    np.testing.assert_allclose(
        np.mean([codec.unpack(codec.pack(values, random)) for _ in range(2000)], 0), values, atol=0.07
    )


@pytest.mark.parametrize(("strategy", "arrays"), [("fedavg", 1), ("scaffold", 2), (flower.FedMedian(), 1)])
def test_compression_saves_the_bytes_that_it_should_under_any_strategy(backtest, strategy, arrays):
    whole, small = (backtest(strategy=strategy, compression=one) for one in ({}, {"bits": 8}))
    saved = (column(whole, "bytes_up") - column(small, "bytes_up")) / (4 * arrays)
    np.testing.assert_allclose(saved, 3 * 404, atol=30)
    np.testing.assert_allclose(weights(small), weights(whole), atol=2e-3)


def test_error_feedback_brings_top_k_nearer_to_whole_updates(backtest):
    options = {"rounds": 10, "client": SGD | {"lr": 0.005}}
    whole, fed, unfed = (
        weights(backtest(compression=one, **options)) for one in ({}, {"top": 0.2}, {"top": 0.2, "feedback": False})
    )
    assert np.linalg.norm(fed - whole) < 0.5 * np.linalg.norm(unfed - whole)


class Signs(Strategy):
    """Sends whole numbers, and not under the name `delta`."""

    def shapes(self, state):
        return {"signs": state["weights"].shape}

    def train(self, broadcast, memory, trainer):
        trained = trainer.train(broadcast["weights"])
        signs = np.sign(trained.weights - broadcast["weights"]).astype(np.int8)
        return replace(trained.update(), arrays={"signs": signs}), memory

    def aggregate(self, state, updates):
        deltas = {site: replace(one, arrays={"delta": one.arrays["signs"] / 300}) for site, one in updates.items()}
        return {"weights": state["weights"] + mean_delta(deltas)}


@pytest.mark.parametrize(
    "options", [{"compression": {"bits": 4}}, {"compression": {"top": 0.3}}, {"strategy": Signs()}]
)
def test_a_faulty_site_does_its_harm_through_any_compression(backtest, options):
    clean, attacked = (backtest(conditions={"faulty": n, "fault": "flip", "fault_size": 50}, **options) for n in (0, 1))
    assert attacked.ledger.notes == []  # so the harm is not that of a refused update
    assert column(attacked, "train_loss")[-1] > 2 * column(clean, "train_loss")[-1]


def test_the_median_withstands_that_site_under_compression(backtest):
    faults = {"faulty": 1, "fault": "flip", "fault_size": 50}
    losses = column(backtest(strategy="median", compression={"bits": 4}, conditions=faults), "train_loss")
    assert losses[-1] < losses[0]


def test_a_round_takes_as_long_as_its_slowest_site_unless_it_is_buffered(backtest):
    free = {"step_seconds": 1, "megabits": 1e9, "latency": 0, "spread": 64}  # a step takes 1/8, 1/2, 2 or 8 s
    np.testing.assert_allclose(column(backtest(clock=free), "simulated_seconds"), 4 * 8)
    buffered = backtest(clock=free, strategy={"name": "fedbuff", "buffer": 2})
    np.testing.assert_allclose(column(buffered, "simulated_seconds"), 4 / 2)


def test_compression_shortens_a_round_by_the_bytes_that_it_saves(backtest):
    slow = {"step_seconds": 1e-12, "megabits": 8e-6, "latency": 0, "spread": 1}  # a byte a second
    whole, small = (column(backtest(clock=slow, compression=one), "simulated_seconds") for one in ({}, {"bits": 8}))
    np.testing.assert_allclose([whole[0], small[0]], [8 * 404 + 24, 5 * 404 + 8 + 24])
