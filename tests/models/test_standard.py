"""What the standard models learn, and what they share in each mode."""

import sys
from typing import Any

import numpy as np
import pandas as pd
import pytest
from panels import single, sites, table

import fedcarbon
from fedcarbon import UserError, state
from fedcarbon.aggregation.stage import ROUNDS
from fedcarbon.conf import catalog
from fedcarbon.job import Choice, Task
from fedcarbon.models import chronos
from fedcarbon.models.windowed.windows import Windows, band
from fedcarbon.training.trainer import LocalTrainer

LEARNERS = {
    **{name: {"epochs": 12, "hidden": 12} for name in ("mlp", "lstm", "bilstm", "gru")},
    **{name: {} for name in ("elm", "svr", "lssvm")},
    "random_forest": {"trees": 10, "leaf": 2, "columns": 1},
}


def fitted(name, history, task, **options):
    model, results = catalog.build("model", Choice(name, options)), {}
    learner = model.learner(task, [history], None)
    for stage in model.stages(task):
        if stage == ROUNDS:
            trainer = LocalTrainer(learner.objective(), {}, 2.0, 0, ())
            results[stage.name] = {"weights": trainer.train(trainer.objective.initial_weights()).weights}
        else:
            results[stage.name] = learner.step(stage, results)
        # In deployment, each stage meets a fresh process.
        learner = model.learner(task, [history], state.unpack(Any, *state.pack(learner.state)))
    return learner.forecaster(history.name, results)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_finds_both_a_cycle_in_the_window_and_a_covariate_known_ahead(name):
    heat = np.random.default_rng(0).normal(size=500)
    values = 100 + 4 * np.sin(2 * np.pi * np.arange(500) / 5) + 3 * heat
    (series,) = sites(single(values).assign(heat=heat), value="value", future=("heat",))
    task, origins = Task(series.frequency, 3, future=("heat",)), np.arange(400, 496)
    forecaster = fitted(name, series.before(series.values.index[400]), task, **LEARNERS[name])
    errors = forecaster.predict(series, origins).point - values[origins[:, None] + [1, 2, 3]]
    assert errors.std() < 2.8  # what it would be at best without the cycle; without the covariate, 3


@pytest.mark.parametrize("name", ["ets", "grey"])
def test_a_short_annual_trend_is_continued(name):
    values = 50 * 1.04 ** np.arange(17)
    (series,) = sites(single(values[:12], freq="YS", start="2000"))
    point = fitted(name, series, Task(series.frequency, 5)).predict(series, np.array([11])).point
    np.testing.assert_allclose(point[0], values[12:], rtol=0.01)


def test_each_origin_gives_one_row_for_each_band_and_a_gap_is_neither_origin_nor_target():
    values = np.where(np.arange(60) % 10 == 5, np.nan, 9 + np.arange(60.0))
    (series,) = sites(single(values, freq="YS", start="1950"))
    examples = Windows.fit(series, Task(series.frequency, 10), 4, None).examples(series)
    leads, origins = examples.rows.leads, np.flatnonzero(np.isfinite(values))
    assert (band(leads) == np.arange(4)).all() and {*leads.ravel()} == {*range(1, 11)}
    ahead = np.r_[values, np.full(10, np.nan)][origins[:, None] + leads]
    np.testing.assert_array_equal(np.isnan(examples.targets), np.isnan(ahead))


def test_the_federated_elm_is_the_pooled_one_with_or_without_masks(quick_run):
    data, model = table(steps=120), {"name": "elm", "hidden": 8}
    federated, pooled, masked, local = (
        quick_run(data, model=model, **options).backtest["forecast"]
        for options in ({}, {"mode": "centralized"}, {"privacy": "secagg"}, {"mode": "local"})
    )
    np.testing.assert_allclose(federated, pooled, rtol=1e-9)
    np.testing.assert_allclose(federated, masked, rtol=1e-6)
    assert np.abs(federated / local - 1).mean() > 1e-4


def test_a_site_with_few_rows_sends_the_elm_nothing():
    model = catalog.build("model", Choice("elm"))
    for steps, sent in (25, []), (40, ["band 0"]):
        (series,) = sites(table(names=["France"], steps=steps))
        task = Task(series.frequency, 1)
        assert [*model.learner(task, [series], None).step(*model.stages(task), {})] == sent


def test_under_differential_privacy_the_elm_is_fitted_alone_and_says_so(quick_run):
    private, local = (quick_run(table(steps=90), model="elm", **one) for one in ({"privacy": "dp"}, {"mode": "local"}))
    pd.testing.assert_frame_equal(private.backtest, local.backtest)
    assert any("fitted alone" in note for note in private.info["notes"])


def test_a_model_that_cannot_be_federated_is_fitted_alone_and_says_so_but_can_be_pooled(quick_run):
    federated, local, pooled = (
        quick_run(table(steps=90), model="svr", mode=mode) for mode in ("federated", "local", "centralized")
    )
    pd.testing.assert_frame_equal(federated.backtest, local.backtest)
    assert (pooled.backtest["forecast"] != local.backtest["forecast"]).all()
    said = [any("cannot be federated" in note for note in run.info["notes"]) for run in (federated, local, pooled)]
    assert said == [True, False, False]


@pytest.mark.parametrize("model", ["gru", "elm"])
def test_a_shared_model_serves_a_new_site_and_trains_on(quick_run, model, tmp_path):
    data = table(steps=120)
    first = quick_run(data[data["site"] != "Spain"], model=model, strategy="fedper")
    for command in fedcarbon.forecast, fedcarbon.update:
        ahead = command(first, data, workers=1, output=tmp_path / command.__name__).forecast
        assert ahead["forecast"][ahead["site"] == "Spain"].mean() == pytest.approx(3 * 3 * 37.3, rel=0.1)


def test_chronos_gives_what_its_library_does_for_the_history_up_to_the_origin(tiny_chronos, tiny_checkpoint):
    from chronos import Chronos2Pipeline

    (series,) = sites(table(names=["France"], steps=100))
    forecaster = fitted("chronos", series.before(series.values.index[70]), Task(series.frequency, 4), covariates=False)
    point = forecaster.predict(series, np.arange(90)).point
    library = Chronos2Pipeline.from_pretrained(tiny_checkpoint)
    np.testing.assert_allclose(point[80], library.predict_quantiles([series.values.to_numpy()[:81]], 4)[1][0][0], 1e-5)
    assert np.isfinite(point[69:]).all() and np.isfinite(point[:69, 0]).sum() == 2


@pytest.mark.parametrize(
    ("module", "model"), [("chronos", "chronos"), ("PyEMD", {"name": "elm", "decomposition": "eemd"})]
)
def test_a_missing_extra_is_named(quick_run, monkeypatch, module, model):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=r"^\S+ needs an extra; .*pip install '\.\[\w+\]'$"):
        quick_run(table(steps=40), model=model)


def test_a_folder_without_the_checkpoint_is_named(quick_run, tiny_chronos, monkeypatch, tmp_path):
    monkeypatch.setenv(chronos.VARIABLE, str(tmp_path))
    with pytest.raises(UserError, match=f"could not be loaded.*set {chronos.VARIABLE}"):
        quick_run(table(steps=40), model="chronos")
