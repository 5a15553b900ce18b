"""Validation, stopping, and the history by round."""

import numpy as np
import pandas as pd
import pytest
from panels import single, table

import fedcarbon
from fedcarbon import UserError
from fedcarbon.models.windowed.objective import Split
from fedcarbon.models.windowed.windows import WindowExamples, WindowRows
from fedcarbon.report import run_page
from fedcarbon.strategies.ditto import Ditto

MLP = {"name": "mlp", "hidden": 8}
DATA = table(steps=160, parts=["all"])
# Nothing can be learned of a random walk, and this client has the means to learn its noise.
WALKS = pd.concat(single(100 + np.random.default_rng(at).normal(size=200).cumsum(), f"s{at}") for at in range(3))
OVERFIT = {"model": "mlp", "client": {"lr": 0.02, "epochs": 8, "schedule": "constant"}, "rounds": 5}


@pytest.fixture(autouse=True)
def no_page(monkeypatch):
    monkeypatch.setattr(run_page, "render", lambda *args, **kwargs: None)


def backtest_losses(run):
    return run.history.query("phase == 'backtest'").set_index("round")["validation_loss"]


def test_no_training_target_lies_after_the_first_validation_origin_of_its_site():
    leads = np.tile([1, 2, 5], (60, 1))
    split = Split.of(WindowExamples(WindowRows(None, None, None, leads), np.ones((60, 3))), [40, 20], 0.25)
    assert split.validation.tolist() == [*range(29, 40), *range(54, 60)]
    targets = np.where(np.isfinite(split.targets), np.arange(60)[:, None] + leads, 0)
    assert (targets[:29].max(), targets[40:54].max()) == (29, 54)


@pytest.mark.parametrize("mode", ["federated", "local", "centralized"])
def test_every_mode_keeps_its_best_round_rather_than_the_overfitted_last(quick_run, mode):
    stopped, last = (
        quick_run(WALKS.query("site == 's0'"), mode=mode, validation={"share": share}, **OVERFIT) for share in (0.15, 0)
    )
    assert stopped.info["summary"]["mase"] < 0.9 * last.info["summary"]["mase"]


class Derailing(Ditto):
    """Ruins its own weights from its third round on."""

    def train(self, broadcast, memory, trainer):
        (update, own), count = super().train(broadcast, memory, trainer), memory.get("count", 0) + 1
        return update, {"weights": own["weights"] + (count > 2), "count": count}


def test_going_back_to_the_best_round_restores_the_server_and_the_sites_as_they_were(quick_run):
    options = {"model": MLP, "strategy": Derailing(), "client": {"lr": 0.01}, "rounds": 4}
    whole = quick_run(DATA, **options)
    best = backtest_losses(whole).idxmin()
    assert best in (1, 2)
    short = quick_run(DATA, **options, on_round=lambda done: done.phase == "backtest" and done.round == best)
    assert backtest_losses(short).index.max() == best
    pd.testing.assert_frame_equal(whole.backtest, short.backtest, check_exact=True)
    for path in whole.folder.glob("model/**/*.safetensors"):
        assert path.read_bytes() == (short.folder / path.relative_to(whole.folder)).read_bytes()


@pytest.mark.parametrize("mode", ["federated", "local"])
def test_a_small_gain_on_less_than_a_horizon_of_validation_does_not_count(quick_run, mode):
    options = {"model": MLP, "mode": mode, "horizon": 30, "client": {"epochs": 4}}
    rising = single(100 + np.arange(70) + np.random.default_rng(0).normal(0, 1, 70))
    trained, untrained = quick_run(rising, **options), quick_run(rising, **options, on_round=lambda done: True)
    assert backtest_losses(trained).idxmin() > 0 and trained.history["validation_rows"].max() < 15
    pd.testing.assert_frame_equal(trained.backtest, untrained.backtest)


def test_patience_counts_checks_and_untrained_weights_are_noted(quick_run):
    run = quick_run(WALKS, **OVERFIT | {"rounds": 12}, validation={"patience": 2, "every": 2})
    assert backtest_losses(run).notna().tolist() == [True, False, True, False, True]
    assert "no round beat the untrained weights" in str(run.info["notes"])


@pytest.mark.parametrize("options", [{"mode": "local"}, {"strategy": "fedper", "compression": {"top": 0.2}}])
def test_an_interrupted_run_ends_with_the_same_bytes(quick_run, tmp_path, options):
    def stop(done):
        if done.round == 3:
            raise KeyboardInterrupt

    options = OVERFIT | options
    with pytest.raises(KeyboardInterrupt):
        quick_run(DATA, **options, on_round=stop, output=tmp_path / "broken")
    resumed, whole = quick_run(DATA, **options, output=tmp_path / "broken"), quick_run(DATA, **options)
    assert "resumed" in str(resumed.info["notes"])
    pd.testing.assert_frame_equal(resumed.forecast, whole.forecast, check_exact=True)
    pd.testing.assert_series_equal(resumed.history["validation_loss"], whole.history["validation_loss"])


def test_under_noise_no_loss_is_reported_and_each_site_still_stops(quick_run):
    options = OVERFIT | {"privacy": {"name": "dp", "epsilon": 0.01}}
    stopped, last = (quick_run(WALKS, validation={"share": share}, **options) for share in (0.15, 0))
    assert stopped.history[["train_loss", "validation_loss"]].isna().all(axis=None)
    assert stopped.info["summary"]["mase"] < 0.9 * last.info["summary"]["mase"]


def test_the_bytes_in_the_history_are_those_that_left_the_sites(quick_run):
    run = quick_run(DATA, model=MLP, strategy="scaffold")
    sent = pd.concat(pd.read_json(path, lines=True) for path in run.folder.glob("sites/*/sent.jsonl"))
    assert run.history["bytes_up"].sum() == sent.query("request == 'train.round'")["bytes"].sum()
    weights = sent.query("request == 'query.initialize'")["arrays"].iloc[0][0][0]
    assert 3 * 8 * weights < run.history["bytes_down"].iloc[2] < 3 * (8 * weights + 1500)
    assert run.history[["phase", "round"]].to_numpy().tolist() == [
        *(["backtest", number] for number in range(3)),
        *(["final", number] for number in range(2)),
    ]


def test_tensorboard_gets_the_history(quick_run, tmp_path):
    event = pytest.importorskip("tensorboardX.proto.event_pb2")
    run = quick_run(DATA, model=MLP, log={"tensorboard": tmp_path / "logs"})
    (path,) = (tmp_path / "logs").glob("mlp-fedavg-seed0-*/events*")
    raw, found = path.read_bytes(), []
    while raw:  # each record is its length, a checksum, its bytes and another checksum
        length = int.from_bytes(raw[:8], "little")
        values, raw = event.Event.FromString(raw[12 : 12 + length]).summary.value, raw[16 + length :]
        found += [value.simple_value for value in values if value.tag == "backtest/validation_loss"]
    assert found == pytest.approx(backtest_losses(run).tolist())


def test_mlflow_gets_the_history_and_the_settings(quick_run, tmp_path):
    mlflow = pytest.importorskip("mlflow", reason="needs the mlflow extra")
    run = quick_run(DATA, model=MLP, log={"mlflow": tmp_path / "logs"})
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/logs/mlflow.db")
    (logged,) = client.search_runs([client.get_experiment_by_name("fedcarbon").experiment_id])
    found = client.get_metric_history(logged.info.run_id, "backtest/validation_loss")
    assert [metric.value for metric in found] == pytest.approx(backtest_losses(run).tolist())
    assert (logged.info.status, logged.data.params["model.hidden"]) == ("FINISHED", "8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"client": {"loss": "mse"}}, "model=hybrid does not take client.loss"),
        ({"client": {"momentum": 0.9}}, "client.optimizer=sgd"),
        ({"compression": {"bits": 4}, "privacy": "secagg"}, "cannot be compressed"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        fedcarbon.run(DATA, workers=1, output=tmp_path / "out", **options)
