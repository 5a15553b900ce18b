"""Regression with a mode, against libraries that see the pooled rows."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fedcarbon
from fedcarbon import UserError, state
from fedcarbon.aggregation import wire
from fedcarbon.client.gate import Gate
from fedcarbon.drivers.encoding import Encoding
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.federated import scaling
from fedcarbon.drivers.federated.task import Columns, TableTask
from fedcarbon.drivers.federated.training import trainer
from fedcarbon.drivers.settings import parse
from fedcarbon.drivers.training import train
from fedcarbon.state import summed

NUMBERS = ["year", "gdp", "heat"]


def table(seed=0, sites=5, rows=60, bend=0.0):
    """Sites that differ in size and place, with a huge column and levels."""
    random, count = np.random.default_rng(seed), sites * rows
    site = np.sort(np.r_[np.arange(count // 2) % sites, random.integers(0, sites, count - count // 2) // 2])
    size, heat = random.normal(site / sites * 2, 0.5), random.normal(size=count)
    fuel = random.choice(["coal", "gas", "oil"], count)
    frame = pd.DataFrame({"year": random.integers(1990, 2020, count) * 1.0, "gdp": 1e12 * np.exp(size), "heat": heat})
    curve = np.sin(3 * size) + np.abs(heat) * (fuel == "gas")
    co2 = 50 + np.exp(size) + heat + 2 * (fuel == "coal") + bend * curve + random.normal(0, 0.5, count)
    return frame.assign(fuel=fuel, co2=co2, site=[f"plant {number}" for number in site])


def examples(frame):
    features = frame.drop(columns=["co2", "site"]).astype({"fuel": "category"})
    return Examples(features, frame["co2"].to_numpy(), "co2", frame["site"].to_numpy(object))


def fitted(frame, model, test=None, **options):
    chosen = parse({"mode": "federated", "workers": 1, "data": {"site": "site"}} | options)
    with trainer(chosen) as across:
        (fit,) = across(examples(frame), chosen, 0, [model], None if test is None else examples(test))
    return fit


def predicted(fit, frame):
    rows = examples(frame)
    return fit.predictor(rows.features, rows.site)


def pooled(estimator, frame):
    columns = make_column_transformer(
        (StandardScaler(), NUMBERS),
        (OneHotEncoder(sparse_output=False), ["fuel"]),
    )
    return make_pipeline(columns, estimator).fit(frame, frame["co2"])


def rmse(frame, values):
    return metrics.root_mean_squared_error(frame["co2"], values)


@pytest.fixture
def sent(monkeypatch):
    """The route and the decoded reply of all that leaves a site."""
    replies, answer = [], Gate.answer

    def tapped(gate, message, request, *rest):
        reply = answer(gate, message, request, *rest)
        replies.append((request, wire.decode(reply.content, "reply", request.reply)))
        return reply

    monkeypatch.setattr(Gate, "answer", tapped)
    return replies


@pytest.mark.parametrize("options", [{}, {"mode": "centralized"}, {"privacy": "secagg"}], ids=str)
@pytest.mark.parametrize(("model", "estimator"), [("linear", LinearRegression()), ("ridge", Ridge(30))])
def test_least_squares_and_its_summed_scores_equal_scikit_learns_on_the_pooled_rows(model, estimator, options):
    frame, test = table(), table(1)
    fit = fitted(frame, model, test, regressor={"ridge": {"alpha": 30}}, **options)
    expected, actual = pooled(estimator, frame).predict(test), test["co2"]
    np.testing.assert_allclose(predicted(fit, test), expected, rtol=1e-6 if "privacy" in options else 1e-11)
    r2, mape = metrics.r2_score(actual, expected), metrics.mean_absolute_percentage_error(actual, expected)
    scores = {"r2": r2, "adjusted_r2": 1 - (1 - r2) * 299 / 295, "rmse": rmse(test, expected), "mape": 100 * mape}
    assert fit.tested == pytest.approx(scores | {"mae": metrics.mean_absolute_error(actual, expected)}, rel=1e-5)


def test_blanks_are_filled_as_they_are_without_a_mode():
    frame, test = (one.assign(heat=one["heat"].mask(one.index % 9 == 0)) for one in (table(), table(1)))
    (plain,) = train(examples(frame), parse({"workers": 1}), 0, ["ridge"])
    np.testing.assert_allclose(predicted(fitted(frame, "ridge"), test), predicted(plain, test), rtol=1e-10)


def test_a_site_on_its_own_has_scikit_learns_fit_of_its_rows_and_sends_only_its_errors(sent):
    frame, test = table(rows=200), table(1)
    fit = fitted(frame, "linear", test, mode="local")
    for site, rows in test.groupby("site"):
        expected = pooled(LinearRegression(), frame[frame["site"] == site]).predict(rows)
        np.testing.assert_allclose(predicted(fit, rows), expected, rtol=1e-9)
    assert fit.tested["rmse"] == pytest.approx(rmse(test, predicted(fit, test)))
    assert {request.route for request, reply in sent if getattr(reply, "arrays", None)} == {"evaluate.backtest"}


@given(st.integers(0, 99), st.sampled_from([1e-9, 1, 1e15]), st.sampled_from([0, -3, 1e6]), st.integers(1, 6))
def test_the_summed_encoding_is_that_of_the_pooled_rows_however_they_are_dealt(seed, size, shift, sites):
    frame = table(seed, 2, 10).assign(same=7.3 * size, blank=np.nan, none=0.0)
    frame["heat"] = (size * (frame["heat"].round() + shift)).mask(frame.index % 7 == seed % 7)
    rows, task = examples(frame), TableTask(Columns("co2", (*NUMBERS, "same", "blank", "none"), ("fuel",)), 1)
    dealt, results = [rows.take(part) for part in np.array_split(np.arange(20), sites)], {}
    for stage in scaling.stages(task):
        results[stage.name] = summed([stage.compute(task, [site], results) for site in dealt])
    expected = Encoding.of(rows.features)(rows.features)
    np.testing.assert_allclose(scaling.Scaling.of(task, results).encoding(rows.features), expected, atol=1e-7)


@pytest.mark.parametrize("mode", ["federated", "centralized"])
def test_trees_come_close_to_pooled_xgboost(mode):
    frame, test = table(0, 8, 150, bend=3), table(1, 8, 300, bend=3)
    fit, reference = fitted(frame, "xgboost", test, mode=mode), pooled(xgboost.XGBRegressor(n_jobs=1), frame)
    assert fit.tested["rmse"] == pytest.approx(rmse(test, predicted(fit, test)))
    assert fit.tested["rmse"] < 1.1 * rmse(test, reference.predict(test))
    assert fit.tested["rmse"] < 0.5 * rmse(test, pooled(Ridge(), frame).predict(test))


@pytest.mark.parametrize(
    ("options", "own"),
    [
        ({}, 0),
        ({"strategy": "scaffold"}, 0),
        ({"strategy": "ditto"}, 3),
        ({"privacy": "secagg"}, 0),
        ({"mode": "local"}, 3),
    ],
    ids=str,
)
def test_a_network_learns_a_curve_and_only_personal_weights_are_kept_by_site(options, own):
    frame, test = table(0, 3, 200, bend=3), table(1, 3, 200, bend=3)
    fit = fitted(frame, "mlp", test, rounds=10, **options)
    assert len(fit.predictor.by_site) == own
    assert fit.tested["rmse"] == pytest.approx(rmse(test, predicted(fit, test)), rel=1e-5)
    assert fit.tested["rmse"] < 0.9 * rmse(test, pooled(Ridge(), frame).predict(test))


@pytest.mark.parametrize("mode", ["federated", "local"])
@pytest.mark.parametrize("model", ["linear", "xgboost", "gru"])
def test_sites_with_other_levels_and_blanks_than_the_rest_are_fitted_and_scored(model, mode):
    frame = table(sites=3, rows=20)
    frame.loc[frame["site"] == "plant 1", ["fuel", "heat", "co2"]] = "peat", np.nan, 50.0
    fit = fitted(frame, model, frame, mode=mode, rounds=1, regressor={"xgboost": {"exchanges": 3}})
    assert fit.tested["rmse"] == pytest.approx(rmse(frame, predicted(fit, frame)), rel=1e-5) and not fit.facts["notes"]


def test_the_worker_count_changes_no_byte(tmp_path):
    saved = []
    for workers in (1, 2):
        chosen = parse(
            {"mode": "federated", "workers": workers, "rounds": 2, "regressor": {"xgboost": {"exchanges": 4}}}
        )
        with trainer(chosen) as across:
            fits = across(examples(table()), chosen, 0, ["ridge", "xgboost", "mlp"], examples(table(1)))
        state.save(path := tmp_path / str(workers), [(fit.predictor, fit.tested, fit.validation) for fit in fits])
        saved.append(path.read_bytes())
    assert saved[0] == saved[1]


def test_test_rows_change_nothing_that_is_learnt():
    other = table(2).assign(fuel="peat", gdp=1e20)
    first, second = (
        fitted(table(), "xgboost", test, regressor={"xgboost": {"exchanges": 4}}) for test in (table(1), other)
    )
    assert np.array_equal(predicted(first, table(3)), predicted(second, table(3)))


def test_no_value_rare_level_or_sum_of_a_tiny_site_leaves(sent):
    frame, test = table(), table(1)
    frame.loc[:1, "fuel"] = "secret"
    frame.loc[298:, "site"] = test.loc[298:, "site"] = "tiny"
    fit = fitted(frame, "ridge", test)
    assert "secret" not in repr(sent) and "coal" in repr(sent)
    numbers = np.concatenate([array.ravel() for _, reply in sent for array in getattr(reply, "arrays", {}).values()])
    assert not np.isin(frame[[*NUMBERS, "co2"]], numbers).any()
    assert sum(reply.arrays["gram"][0, 0] for request, reply in sent if vars(request).get("stage") == "gram") == 298
    assert fit.tested["rmse"] == pytest.approx(rmse(test[:298], predicted(fit, test[:298])))
    assert [note[:19] for note in fit.facts["notes"]] == ["tiny: fewer than 3 ", "2 test rows not in "]
    assert "secret" in fitted(frame, "ridge", fewest_rows=1).predictor.encoding.labels[0].levels


def test_under_secure_aggregation_the_server_gets_shapes_in_place_of_sums(sent):
    fitted(table(), "ridge", table(1), privacy="secagg")
    arrays = [array for _, reply in sent for array in getattr(reply, "arrays", {}).values()]
    assert arrays and all(array.dtype.kind == "i" and array.size <= 2 for array in arrays)


def test_totals_among_countries_are_pointed_out():
    frame = table().replace(
        {f"plant {at}": name for at, name in enumerate(["France", "Chad", "Peru", "World", "Japan"])}
    )
    (note,) = fitted(frame, "linear").facts["notes"]
    assert note.startswith("World: not known as countries")
    assert not fitted(table(), "linear").facts["notes"]


@pytest.mark.parametrize("mode", ["federated", "local"])
def test_the_saved_model_predicts_new_rows(mode, tmp_path):
    frame, new = table(rows=200), table(1)
    options = {"target": "co2", "data": {"site": "site"}, "split": "grouped", "splits": 2, "workers": 1}
    run = fedcarbon.regress(frame, models=["linear", "knn"], mode=mode, output=tmp_path / "run", **options)
    assert list(run.leaderboard["name"]) == ["linear"]
    assert any("knn: it cannot be fitted from what sites share" in note for note in run.info["notes"])
    made = fedcarbon.predict(run, new.drop(columns="co2"), output=tmp_path / "new").predictions["predicted"]
    own = new["site"] == "plant 1"
    reference = pooled(LinearRegression(), frame if mode == "federated" else frame[frame["site"] == "plant 1"])
    np.testing.assert_allclose(made[own], reference.predict(new[own]), rtol=1e-6)


def test_trees_that_know_no_range_say_so_and_a_row_without_a_site_is_named(tmp_path):
    options = {"target": "co2", "data": {"site": "site"}, "split": "grouped", "splits": 1, "workers": 1}
    trees = {"models": "xgboost", "regressor": {"xgboost": {"exchanges": 3}}, "mode": "local"}
    run = fedcarbon.regress(table(rows=200), **trees, **options, output=tmp_path / "run")
    new = table(1)[:2].assign(site=["PLANT 1", None])
    notes = fedcarbon.predict(run, new, output=tmp_path / "new").info["notes"]
    assert any(note.startswith("'site' is blank") and "in 1 row" in note for note in notes)
    assert any(note.startswith("xgboost cannot be trusted beyond") for note in notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["svr"]}, "cannot be fitted from what sites share; with mode=, choose from .*ridge"),
        ({"privacy": "dp"}, "privacy=dp needs public bounds"),
        ({"privacy": "secagg", "models": ["xgboost"]}, "cannot hide the splits"),
        ({"privacy": "secagg", "mode": "centralized"}, "mode=centralized has no such step"),
        ({"privacy": "secagg", "strategy": "median"}, "3 or more groups"),
        ({"regressor": {"ridge": {"positive": True}}}, "regressor.ridge.positive does not apply"),
        ({"regressor": {"ridge": {"alpha": -1}}}, "regressor.ridge.alpha=-1"),
        ({"strategy": {"name": "fedprox", "muu": 1}}, "^unknown key 'strategy.muu'"),
        ({"tuner": "grid"}, "tuner= needs all the rows"),
        ({"data": {}}, "name the column with data.site"),
        ({"fewest_rows": 500}, "no site has enough data"),
        ({"fewest_rows": 40}, "no site has 40 test rows"),
    ],
)
def test_what_cannot_be_done_across_sites_is_refused_in_one_line(options, message, tmp_path):
    usual = {"target": "co2", "data": {"site": "site"}, "mode": "federated", "models": ["ridge"], "workers": 1}
    with pytest.raises(UserError, match=message) as refusal:
        fedcarbon.regress(table(), output=tmp_path / "run", split="grouped", **usual | options)
    assert "\n" not in str(refusal.value) and not (tmp_path / "run").exists()
