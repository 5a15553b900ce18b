import numpy as np
import pandas as pd
import pytest
import torch
from panels import SMALL_HYBRID, single, table

from fedcarbon.models.estimators.arima import Arima
from fedcarbon.models.estimators.garch import Garch
from fedcarbon.models.hybrid import network
from fedcarbon.training.optimizers import BETAS, EPSILON
from fedcarbon.training.trainer import LocalTrainer


def test_switching_off_any_part_changes_the_forecast(quick_run):
    data = table(steps=420)
    data["value"] *= np.exp(np.random.default_rng(0).normal(0, 0.1, len(data)) * (data["date"].dt.month % 3 == 0))
    whole = quick_run(data, model=SMALL_HYBRID).forecast["forecast"]
    for change in (
        {"arima": False},
        {"garch": False},
        {"lstm": False},
        {"head": "none"},
        {"head": "local"},
        {"pool": False},
    ):
        assert not np.allclose(quick_run(data, model=SMALL_HYBRID | change).forecast["forecast"], whole, rtol=1e-7), (
            change
        )


def test_arima_and_garch_are_fitted_once_a_phase_however_many_rounds(quick_run, monkeypatch):
    calls = []
    for kind in (Arima, Garch):
        monkeypatch.setattr(kind, "fit", lambda *given, fit=kind.fit: calls.append(fit) or fit(*given))
    quick_run(table(names=["France", "Spain"]), rounds=20)
    assert len(calls) == 2 * 2 * 2  # models, sites, phases


def test_in_local_mode_a_site_is_unmoved_by_the_others(quick_run):
    together, alone = (
        quick_run(table(names=names), mode="local").backtest for names in (["France", "Spain"], ["France"])
    )
    pd.testing.assert_frame_equal(together[together["site"] == "France"], alone, check_exact=True)


def test_a_newcomer_learns_the_season_from_the_others(quick_run):
    data = table(names=[*"ABCD"], steps=1000, parts=["all"], start="2019-01-01")
    data["value"] *= np.exp(0.5 * np.sin(6 * np.pi * data["date"].dt.day_of_year / 365.25))
    data = data[(data["site"] != "D") | (data["date"] >= "2021-02-01")]
    options = {"test_start": "2021-04-01", "horizon": 21, "model": {"lstm": False, "head": "none"}}
    options["data"] = {"country": "FR"}
    errors = {
        mode: quick_run(data, mode=mode, **options).info["scores"]["D"]["mape"] for mode in ("federated", "local")
    }
    assert errors["federated"] < 0.5 * errors["local"]


@pytest.mark.parametrize("kind", ["past", "future"])
def test_a_covariate_that_drives_the_series_lowers_the_error(quick_run, kind):
    driver = np.random.default_rng(0).normal(size=400)
    data = single(100 + 10 * (np.roll(driver, 1) if kind == "past" else driver)).assign(wind=driver)
    blind, informed = (quick_run(data, data={"value": "value", **extra}) for extra in ({}, {kind: ["wind"]}))
    assert informed.info["summary"]["mape_1"] < 0.6 * blind.info["summary"]["mape_1"]


def test_attention_in_pieces_equals_attention_at_once(monkeypatch):
    lstm, random = network.network(3, 2, 8), np.random.default_rng(0)
    weights, sequence = lstm.initial_weights(random), random.normal(size=(90, 3)).astype("f4")
    whole = lstm.read(weights, sequence)
    monkeypatch.setattr(network, "_QUERIES", 17)
    for pieces, expected in zip(lstm.read(weights, sequence), whole, strict=True):
        np.testing.assert_allclose(pieces, expected, atol=1e-6)


def test_the_training_loop_takes_the_steps_of_pytorchs_adamw():
    targets = np.random.default_rng(0).normal(size=(12, 5)).astype("f4")

    class Bowl:
        learning_rate, weight_decay, rows = 0.05, 0.5, 12

        def batches(self, random):
            return iter(targets)

        def gradient(self, weights, batch):
            return 0.0, weights - batch

    weights = torch.ones(5, requires_grad=True)
    optimizer = torch.optim.AdamW([weights], 0.05, BETAS, EPSILON, 0.5)
    for target in targets:
        weights.grad = weights.detach() - torch.from_numpy(target)
        optimizer.step()
    np.testing.assert_allclose(
        LocalTrainer(Bowl(), {}, 1.0, 0, ()).train(np.ones(5)).weights, weights.detach(), atol=1e-5
    )


NOISE = np.random.default_rng(0).normal(size=330)


def test_a_flat_stretch_before_the_test_window_does_not_blow_up_the_intervals(quick_run):
    ahead = quick_run(single(np.r_[[50] * 170, 60 + NOISE[:30]])).forecast
    assert ahead["q10"].min() > 40 and ahead["q90"].max() < 80


@pytest.mark.parametrize("model", [SMALL_HYBRID, "arima"])
def test_a_falling_series_is_followed_below_zero(quick_run, model):
    last = quick_run(single(100 - np.arange(120) + 0.3 * NOISE[:120], freq="MS"), model=model).backtest.iloc[-1]
    assert last["forecast"] == pytest.approx(last["actual"], abs=3)


def test_a_lasting_shift_is_followed_without_a_refit(quick_run):
    done = quick_run(single(np.r_[[100] * 300, [130] * 30] + 2 * NOISE), test_start="2021-10-01")
    assert done.backtest.query("lead == 1")["forecast"].tail(15).mean() > 118
