"""What `predict` gives for new rows, and what the saved model gives away."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import fedcarbon
from fedcarbon.drivers import leaks
from fedcarbon.drivers.columns import respelt
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.intervals import fit_intervals
from fedcarbon.drivers.regressors import entries
from fedcarbon.drivers.saved import FILE, SavedModel
from fedcarbon.drivers.settings import RegressSettings
from fedcarbon.drivers.training import train
from fedcarbon.models.estimators.formulas import Trees

QUICK = {"target": "co2", "workers": 1, "splits": 2, "folds": 1}
CASE = Path(__file__).resolve().parents[3] / "shared" / "cases" / "14-predict-codes-and-negatives"


def plants(rows, seed):
    """Emissions are energy times a factor for each fuel, over three orders of magnitude."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"energy": random.lognormal(5.5, 1.4, rows), "fuel": random.integers(1, 4, rows)})
    return table.assign(
        co2=table["energy"] * table["fuel"].map({1: 0.9, 2: 0.2, 3: 0.5}) * random.lognormal(0, 0.1, rows)
    )


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return fedcarbon.regress(plants(600, 0), categories="fuel", output=tmp_path_factory.mktemp("r") / "a", **QUICK)


def test_codes_with_a_decimal_point_are_the_same_codes(done, tmp_path):
    (tmp_path / "new.csv").write_text("energy,fuel\n300,1.0\n300,2.0\n300,\n300,1\n300,02\n")
    result = fedcarbon.predict(done, tmp_path / "new.csv", output=tmp_path / "out")
    predicted = result.predictions["predicted"].to_numpy()
    assert predicted[:2] == pytest.approx([270, 60], rel=0.15)
    assert predicted[3:].tolist() == predicted[:2].tolist()
    assert not any("new or rare" in note for note in result.info["notes"])


def test_a_code_matches_as_a_spreadsheet_saves_it_but_an_exact_one_comes_first():
    given = pd.Series(["7", "007", "12", "1.1", "3", "4"])
    assert respelt(given, ["007", "7", "012", "1.10", "3.0"]).tolist() == ["7", "007", "012", "1.10", "3.0", "4"]


@pytest.mark.parametrize(("change", "least"), [(lambda co2: co2, 1e-9), (lambda co2: (co2 - 20).clip(lower=0), 0)])
def test_a_line_never_predicts_below_zero_what_never_was(change, least, tmp_path):
    table = plants(200, 0).assign(co2=lambda rows: change(rows["co2"]))
    run = fedcarbon.regress(table, categories="fuel", models="linear", output=tmp_path / "a", **QUICK)
    rows = fedcarbon.predict(run, plants(200, 1), output=tmp_path / "b").predictions
    assert min(rows[["predicted", "q10"]].min().min(), run.predictions["predicted"].min()) >= least


def test_a_target_that_has_been_negative_may_be_so_again(tmp_path):
    table = plants(100, 0).assign(co2=lambda rows: rows["energy"] - 100)
    run = fedcarbon.regress(table, models="linear", output=tmp_path / "a", **QUICK)
    new = pd.DataFrame({"energy": [1.0, 2.0], "fuel": 1})
    assert fedcarbon.predict(run, new, output=tmp_path / "b").predictions["predicted"].tolist() == pytest.approx(
        [-99, -98]
    )


def test_the_interval_holds_for_small_and_large_plants_alike(done, tmp_path):
    rows = fedcarbon.predict(done, plants(2000, 1), output=tmp_path / "out").predictions
    held = rows["co2"].between(rows["q10"], rows["q90"]).groupby(pd.qcut(rows["predicted"], 4)).mean()
    assert held.between(0.68, 0.92).all(), held


@pytest.mark.parametrize("spreads", [(1, 1), (1, 5)])
def test_the_interval_follows_a_label_whose_rows_are_noisier(spreads):
    random = np.random.default_rng(0)
    is_second, predicted = random.random(3000) < 0.5, random.uniform(50, 500, 3000)
    features = pd.DataFrame({"meter": pd.Categorical(np.where(is_second, "old", "new"))})
    actual = predicted + np.where(is_second, *spreads[::-1]) * random.normal(size=3000)
    size, (low, high) = fit_intervals(actual, predicted, features)
    widths = size(predicted, features) * (high - low)
    assert widths == pytest.approx(2 * 1.2816 * np.where(is_second, *spreads[::-1]), rel=0.2)


@pytest.mark.skipif(not CASE.is_dir(), reason="the cases are not in ../shared/cases")
def test_the_shared_case_of_codes_and_negatives(tmp_path):
    run = fedcarbon.regress(CASE / "train.csv", categories="fuel_code", output=tmp_path / "a", **QUICK)
    rows = fedcarbon.predict(run, CASE / "new_decimal_codes.csv", output=tmp_path / "b").predictions
    assert rows["predicted"][2:4].tolist() == pytest.approx([270, 60], rel=0.1)
    assert (rows[["predicted", "q10"]] > 0).all(axis=None)


def inventory():
    random = np.random.default_rng(0)
    names = ["people", "gdp", "power", "roads", "farms", "coal", "forests"]
    table = pd.DataFrame([60, 90, 50, 30, 20, 45, 15] * random.uniform(0.8, 1.2, (40, 7)), columns=names)
    return table, table["power"] + table["roads"] + table["farms"]


@pytest.mark.parametrize(
    ("added", "target", "left"),
    [
        (lambda t, total: {}, lambda t, total: total, "people gdp coal forests"),
        (lambda t, total: {}, lambda t, total: total / 1000, "people gdp coal forests"),
        (lambda t, total: {}, lambda t, total: total - t["forests"], "people gdp coal"),
        (lambda t, total: {"energy": t["power"] + t["roads"]}, lambda t, total: total, "people gdp coal forests"),
        (lambda t, total: {"other fuels": total - t["coal"]}, lambda t, total: total, "people gdp forests"),
        (lambda t, total: {}, lambda t, total: 0.7 * t["gdp"] + 0.4 * t["people"], "all"),
    ],
    ids=["plain", "another unit", "removals", "a subtotal", "two breakdowns", "true drivers"],
)
def test_columns_that_add_up_to_the_target_are_left_out(added, target, left):
    table, total = inventory()
    examples = Examples(table.assign(**added(table, total)).round(2), target(table, total).to_numpy())
    assert list(leaks.without_summands(examples, ()).features) == (list(table) if left == "all" else left.split())


def test_parts_of_the_target_stay_where_the_user_names_them(tmp_path):
    table, total = inventory()
    options = QUICK | {"models": "linear"}
    default = fedcarbon.regress(table.assign(co2=total), output=tmp_path / "a", **options)
    assert default.info["features"] == ["people", "gdp", "coal", "forests"]
    assert any("'power', 'roads', 'farms' add up" in note for note in default.info["notes"])
    named = fedcarbon.regress(table.assign(co2=total), features=["*", "power"], output=tmp_path / "b", **options)
    assert "power" in named.info["features"] and "roads" not in named.info["features"]
    with pytest.raises(fedcarbon.UserError, match="no other column is left"):
        fedcarbon.regress(table[["power", "roads", "farms"]].assign(co2=total), output=tmp_path / "c", **options)


def years(rows=60):
    """One series, with noise of known size, a cliff that only trees can follow, and a firm that has one row."""
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.uniform(10, 20, (rows, 2)), columns=["gdp", "people"])
    features["year"] = 1950.0 + np.arange(rows)
    features["owner"] = pd.Categorical(["Lone Firm", *random.choice(["State", "Private"], rows - 1)])
    target = 3 * features["gdp"] + 9 * (features["people"] > 15) + random.normal(0, 1, rows)
    return Examples(features, target.to_numpy(), time_name="year")


def saved_numbers(predictor, path):
    """Every number in the file, and its text."""
    SavedModel("any", "co2", predictor, (0, 0)).save(path)
    with safe_open(path / FILE, "numpy") as file:
        text = "".join(file.metadata().values())
        numbers = [file.get_tensor(key).astype(float).ravel() for key in file.keys()]  # noqa: SIM118
    json.JSONDecoder(parse_float=lambda one: numbers.append([float(one)])).raw_decode(text[text.index("{") :])
    return np.concatenate(numbers), text


def leaks_of(name, settings, path):
    """The ways in which a saved model gives its rows away."""
    examples = years()
    [fit] = train(examples, settings, 0, [name])
    numbers, text = saved_numbers(fit.predictor, path)
    cells = examples.features[["gdp", "people"]].assign(co2=examples.target)
    cells = np.r_[cells, (cells - cells.mean()) / cells.std(ddof=0)].ravel()
    found = {
        "cells": np.isclose(numbers[:, None], cells, rtol=3e-7, atol=0).sum() > 2,
        "label": "Lone Firm" in text,
        "recall": np.median(np.abs(fit.predictor(examples.features) - examples.target)) < 0.2,  # the noise is 1
    }
    trees = fit.predictor.formula.terms[0]
    if isinstance(trees, Trees):
        leaves = trees._leaves(fit.predictor.encoding(examples.features).astype(np.float32))
        found["leaves"] = min(np.unique(tree, return_counts=True)[1].min() for tree in leaves) < 3
    return {way for way, is_so in found.items() if is_so}


@pytest.mark.parametrize("name", entries.chosen((), 60))
def test_no_default_model_saves_a_row(name, tmp_path):
    assert leaks_of(name, RegressSettings(workers=1), tmp_path) == set()


@pytest.mark.parametrize(
    ("name", "ways"), [("svr", {"cells"}), ("xgboost", {"cells", "recall", "leaves"}), ("growth", {"recall"})]
)
def test_the_same_search_finds_the_rows_in_a_model_that_the_user_names(name, ways, tmp_path):
    assert leaks_of(name, RegressSettings(workers=1, models=(name,)), tmp_path) >= ways
    assert entries.Entry.named(name).holds_rows


def test_a_line_through_every_row_of_a_wide_table_is_not_the_one_saved(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 30))).add_prefix("x")
    table["co2"] = table.to_numpy() @ np.linspace(1, 2, 30)
    run = fedcarbon.regress(table, output=tmp_path / "a", **QUICK)
    again = fedcarbon.predict(run, table, output=tmp_path / "b").predictions
    assert (again["predicted"] - table["co2"]).abs().median() > 0.02 * table["co2"].std()


def test_no_file_that_is_passed_on_shows_the_authors_folders(tmp_path, monkeypatch):
    folder = tmp_path / "private folder"
    folder.mkdir()
    table = years(30).features.drop(columns="owner").assign(co2=years(30).target)
    table[:15].to_csv(folder / "a.csv", index=False)
    table[15:].to_csv(folder / "b.csv", index=False)
    monkeypatch.chdir(folder)
    run = fedcarbon.regress("*.csv", models="linear", output=tmp_path / "regress", **QUICK)
    monkeypatch.chdir(tmp_path)
    fedcarbon.predict(run, folder / "*.csv", output="predict")
    fedcarbon.kaya(folder / "*.csv", target="co2", factors=["people", "gdp"], output="kaya")
    assert len(fedcarbon.scenario(run=run, output="scenario").table("paths"))
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "paths.yaml"]
    assert [path for path in written if tmp_path.name.encode() in path.read_bytes()] == []
