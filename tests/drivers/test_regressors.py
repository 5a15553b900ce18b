"""The contract that every entry of conf/regressor keeps, and what is particular to our own."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import check_estimator

from fedcarbon import state
from fedcarbon.conf import catalog
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.predictor import Predictor
from fedcarbon.drivers.regressors.boosted_linear import BoostedLinear
from fedcarbon.drivers.regressors.deep_forest import DeepForest, _out_of_bag
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.drivers.regressors.neural import NeuralRegressor
from fedcarbon.drivers.settings import RegressSettings
from fedcarbon.drivers.training import fit, train
from fedcarbon.models.estimators.exports import exported
from fedcarbon.tuning.space import space_of

NAMES = list(catalog.entries("regressor"))
SMALLER = {"trees": 20, "n_estimators": 30, "max_iter": 30, "epochs": 6}


def quick(name):
    known = Entry.named(name).estimator().get_params()
    return Entry.named(
        name, {key: size for key, size in SMALLER.items() if key in known and name not in ("lasso", "svr")}
    )


def table(rows=160):
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.uniform(1, 2, (rows, 2)).round(2), columns=["energy", "people"])
    features["year"] = 1850.0 + random.permutation(rows)
    target = 40 * features["energy"] + 10 * features["people"] + random.normal(0, 0.3, rows)
    return Examples(features, target.to_numpy(), time_name="year")


@pytest.mark.parametrize("name", NAMES)
def test_every_regressor_learns_repeats_itself_and_predicts_the_same_once_saved(name, tmp_path):
    known, new = table().take(np.arange(120)), table().take(np.arange(120, 160))
    predictor = fit(quick(name), known, seed=3)
    predicted = predictor(new.features)
    assert r2_score(new.target, predicted) > 0.7
    state.save(tmp_path / "first", predictor)
    state.save(tmp_path / "again", fit(quick(name), known, seed=3))
    assert (tmp_path / "first").read_bytes() == (tmp_path / "again").read_bytes()
    loaded = state.load(tmp_path / "first", Predictor)
    np.testing.assert_array_equal(loaded(new.features), predicted)
    np.testing.assert_allclose(loaded(new.features[5:6]), predicted[5:6], rtol=1e-5)


@pytest.mark.parametrize("name", [name for name in NAMES if not Entry.named(name).raw])
def test_a_formula_predicts_what_its_estimator_does_even_on_the_thresholds(name):
    random = np.random.default_rng(1)
    x = random.integers(-8, 8, (150, 4)) / 10
    new = random.integers(-20, 20, (300, 4)) / 20  # the training values, the midpoints between them, and beyond
    estimator = quick(name).estimator().fit(x, x[:, 0] * x[:, 1] + x[:, 2] + 3)
    np.testing.assert_allclose(exported(estimator)(new), estimator.predict(new), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_an_entry_is_a_regressor_whose_search_space_names_its_own_options(name):
    entry = Entry.named(name)
    estimator = clone(entry.estimator())
    assert is_regressor(estimator)
    assert space_of(entry.space, "").keys() <= estimator.get_params().keys()


@pytest.mark.parametrize(
    "estimator",
    [BoostedLinear(trees=5), DeepForest(forests=1, trees=8, most_layers=2), NeuralRegressor(sizes=(8,), epochs=4)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_our_own_regressors_pass_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_an_option_that_no_formula_matches_competes_but_cannot_be_saved():
    settings = RegressSettings(regressor={"svr": {"kernel": "poly"}})
    svr, ridge = train(table(), settings, 0, ["svr", "ridge"])
    assert (svr.facts["can_save"], ridge.facts["can_save"]) == (False, True)
    assert r2_score(table().target, svr.predictor(table().features)) > 0.5


def test_boosted_linear_finds_a_factor_for_each_fuel_and_follows_it_beyond_the_range():
    random = np.random.default_rng(0)
    fuel, use = random.integers(0, 2, 600), random.uniform(1, 3, 600)
    x, y = np.column_stack([use, fuel]), use * np.where(fuel, 2.7, 2.3)
    predicted = BoostedLinear(trees=30).fit(x, y).predict([[2, 0], [2, 1], [3.5, 0], [3.5, 1]])
    np.testing.assert_allclose(predicted, [4.6, 5.4, 8.05, 9.45], rtol=0.015)


def test_deep_forests_out_of_bag_predictions_are_scikit_learns():
    x, y = table().features.to_numpy(), table().target
    forest = RandomForestRegressor(40, oob_score=True, random_state=0).fit(x, y)
    np.testing.assert_allclose(_out_of_bag(forest, x, 0.0), forest.oob_prediction_)


def test_deep_forest_is_not_fooled_by_noise_even_where_rows_are_repeated():
    random = np.random.default_rng(0)
    x, y = np.tile(random.normal(size=(100, 3)), (4, 1)), np.tile(random.normal(size=100), 4)
    assert min(DeepForest(trees=20, most_layers=2).fit(x, y).errors_) > 0.7 * y.var()


def test_deep_forests_later_layers_improve_on_its_first_on_new_rows():
    x = np.random.default_rng(0).uniform(-1, 1, (900, 6))
    y = x.sum(axis=1)
    shallow, deep = (DeepForest(1, 30, layers).fit(x[:500], y[:500]) for layers in (1, 3))
    assert len(deep.errors_) > len(shallow.errors_)
    assert 1 - deep.score(x[500:], y[500:]) < 0.8 * (1 - shallow.score(x[500:], y[500:]))
