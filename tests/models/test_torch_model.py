"""A user's own module, through whole runs."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from panels import single, table
from torch import nn

import fedcarbon
from fedcarbon import TorchModel, UserError, state
from fedcarbon.client.site import SavedSite
from fedcarbon.report import run_page

DATA = table(steps=160, parts=["all"])
LAST = {"validation": {"share": 0}}  # so that the trained weights are kept, however poor


@pytest.fixture(autouse=True)
def no_page(monkeypatch):
    monkeypatch.setattr(run_page, "render", lambda *args, **kwargs: None)


def plain(window, horizon):
    return nn.Sequential(nn.Linear(window, 8), nn.ReLU(), nn.Linear(8, horizon))


def normalized(window, horizon):
    return nn.Sequential(nn.Linear(window, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.3), nn.Linear(8, horizon))


def saved(run):
    sites = (state.load(path, SavedSite) for path in sorted(run.folder.glob("model/sites/*")))
    return {site.name: site.forecaster["rule"] for site in sites}


def test_the_module_keeps_its_initialisation_and_sends_only_trainable_weights(quick_run):
    def frozen(window, horizon):
        module = normalized(window, horizon)
        module[0].requires_grad_(False)
        nn.init.constant_(module[-1].weight, 0.25)
        return module

    rounds, before = [], torch.random.get_rng_state()
    run = quick_run(DATA, model=TorchModel(frozen, window=14), on_round=rounds.append)
    np.testing.assert_array_equal(rounds[0].weights[: 16 + 56], [1] * 8 + [0] * 8 + [0.25] * 56)
    logs = [json.loads(line) for path in run.folder.glob("sites/*/sent.jsonl") for line in path.open()]
    assert {tuple(shape) for entry in logs if entry["request"] == "train.round" for shape in entry["arrays"]} == {
        (16 + 56 + 7,),
        (),
    }
    assert torch.equal(before, torch.random.get_rng_state())


def test_it_trains_in_train_mode_forecasts_in_eval_mode_and_carries_its_buffers(quick_run):
    class Counting(nn.Linear):
        def __init__(self, window, horizon):
            super().__init__(window, horizon)
            self.register_buffer("steps", torch.zeros(()))

        def forward(self, x):
            assert self.training == torch.is_grad_enabled()
            self.steps += self.training
            return super().forward(x)

    run = quick_run(DATA, model=TorchModel(Counting), client={"batch": 1000}, rounds=3, **LAST)
    assert [rule["buffers"]["steps"] for rule in saved(run).values()] == [3 + 1] * 3  # the refit is one more round


def test_batch_norm_and_dropout_learn_a_cycle_even_for_a_site_that_never_trained(quick_run, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.2, (3, 240))
    data = pd.concat(
        single(50 + 4 * np.sin(2 * np.pi * np.arange(240) / 5) + one, f"s{at}") for at, one in enumerate(noise)
    )
    model = TorchModel(normalized, window=10)
    run = quick_run(data, model=model, rounds=6, holdout=["s2"], client={"lr": 0.03, "batch": 16})
    assert min(scores["skill"] for scores in run.info["scores"].values()) > 0.6
    again = fedcarbon.forecast(run, data, model=model, output=tmp_path / "again")
    pd.testing.assert_frame_equal(again.forecast, run.forecast, check_exact=True)


@pytest.mark.parametrize(
    ("strategy", "personal", "own"),
    [("fedper", None, slice(104, 167)), ("fedper", ["0"], slice(0, 88)), ("fedbn", None, slice(88, 104))],
)
def test_only_the_personal_layers_differ_between_sites(quick_run, strategy, personal, own):
    run = quick_run(DATA, model=TorchModel(normalized, window=10, personal=personal), strategy=strategy, **LAST)
    differs = np.ptp([rule["weights"] for rule in saved(run).values()], axis=0) > 0
    assert differs[own].mean() > 0.9 and differs.sum() == differs[own].sum()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"model": TorchModel(plain, personal=[]), "strategy": "fedper"}, "no personal layers"),
        ({"model": TorchModel(plain), "strategy": "fedbn"}, "no normalisation layers"),
        ({"model": TorchModel(plain), "strategy": "clustered"}, "warm_up=8"),
    ],
)
def test_a_strategy_that_comes_down_to_fedavg_says_so(quick_run, options, reason):
    assert [note for note in quick_run(DATA, **options).info["notes"] if reason in note and "FedAvg" in note]


def test_covariates_come_on_request(quick_run):
    class Heated(nn.Module):
        def __init__(self, window, horizon, past, future):
            super().__init__()
            self.own, self.ahead = nn.Linear(window + past, horizon), nn.Linear(future, 1)

        def forward(self, window, past, future):
            return self.own(torch.cat([window, past], dim=1)) + self.ahead(future)[..., 0]

    heat = np.random.default_rng(0).normal(size=300)
    frame = single(100 + 3 * heat).assign(heat=heat)
    options = {"data": {"value": "value", "future": ["heat"]}, "client": {"lr": 0.05, "batch": 16}, "rounds": 6}
    blind, seeing = (
        quick_run(frame, model=model, **options).info["summary"]["mape"]
        for model in (TorchModel(nn.Linear), TorchModel(Heated, covariates=True))
    )
    assert seeing < 0.6 * blind


def test_what_follows_an_origin_changes_no_forecast_up_to_it(quick_run):
    other = DATA.assign(value=DATA["value"].mask(DATA["date"] > "2021-05-09", 1.0))
    first, second = (
        quick_run(one, model=TorchModel(normalized), test_start="2021-05-10").backtest.query("origin <= '2021-05-09'")
        for one in (DATA, other)
    )
    assert len(first) and first["forecast"].tolist() == second["forecast"].tolist()


def test_a_saved_run_needs_the_same_module_again(quick_run, tmp_path):
    run = quick_run(DATA, model=TorchModel(plain, window=10), privacy="secagg")
    with pytest.raises(UserError, match="pass it again in Python, as model="):
        fedcarbon.forecast(run, DATA, output=tmp_path / "out")

    def edited(window, horizon):
        return nn.Sequential(nn.Linear(window, 8), nn.Tanh(), nn.Linear(8, horizon))

    edited.__name__ = "plain"
    for command in fedcarbon.forecast, fedcarbon.update:
        with pytest.raises(UserError, match="not the one that the run was trained with"):
            command(run, DATA, model=TorchModel(edited, window=10), workers=1, output=tmp_path / "out")
    newer = table(steps=170, parts=["all"])
    later = fedcarbon.update(run, newer, model=TorchModel(plain, window=10), workers=1, output=tmp_path / "out")
    assert later.forecast["origin"].min() == newer["date"].max()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (plain, r"fedcarbon.TorchModel\(your_module\)"),
        (TorchModel(plain, window=1), "model.window=1"),
        (TorchModel(lambda window, horizon: nn.Linear(window, 2)), r"gave \(4, 2\); make it give \(4, 7\)"),
        (TorchModel(nn.Linear(3, 7)), r"on inputs of the shape \(4, 14\)"),
        (TorchModel(plain, personal=["head"]), "choose from 0, 2"),
    ],
)
def test_a_mistake_names_its_cause(quick_run, model, message):
    with pytest.raises(UserError, match=message):
        quick_run(DATA, model=model)


SCRIPT = """
import fedcarbon, pandas as pd
from torch import nn
from fedcarbon.strategies.base import mean_delta

def net(window, horizon):
    return nn.Sequential(nn.Linear(window, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, horizon))

class Half(fedcarbon.Strategy):
    def aggregate(self, state, updates):
        return {"weights": state["weights"] + mean_delta(updates) / 2}

one, two = (
    fedcarbon.run(
        data={"sites": 3, "days": 120}, model=fedcarbon.TorchModel(net), strategy=Half(), horizon=3, rounds=2,
        validation={"share": 0}, compression={"top": 0.5, "bits": 6}, workers=workers, output=str(workers),
    )
    for workers in (1, 2)
)
pd.testing.assert_frame_equal(one.forecast, two.forecast, check_exact=True)
print(two.info["model"], two.info["strategy"], two.history["train_loss"].count())
"""


def test_objects_that_have_no_file_reach_the_workers_and_give_the_same_bytes(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["net", "Half", "3"], done.stderr
