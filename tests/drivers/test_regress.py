"""`regress`, `predict` and the stored studies, as a user meets them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression

import fedcarbon
from fedcarbon import UserError
from fedcarbon.cli.main import main
from fedcarbon.drivers.reading import read
from fedcarbon.drivers.settings import parse
from fedcarbon.drivers.studies import cases

QUICK = {"target": "co2", "models": ["linear", "knn"], "splits": 2}
SHARED = Path(__file__).parents[3] / "shared" / "data"


def fleet(rows=80):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"fuel": random.choice(["Diesel", "=Petrol"], rows), "use": random.uniform(4, 12, rows)})
    table["mass"] = random.uniform(-1, 1, rows)
    return table.assign(co2=23 * table["use"] + 20 * (table["fuel"] == "Diesel") + random.normal(0, 3, rows)).round(3)


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return fedcarbon.regress(fleet(), output=tmp_path_factory.mktemp("regress") / "first", **QUICK)


def test_the_leaderboard_has_each_measure_with_its_spread_over_the_splits(done):
    board, each = done.leaderboard.set_index("name"), done.table("splits").groupby("name")
    assert set(board.index) == {"chosen", "linear", "knn"}
    for measure in ("r2", "adjusted_r2", "rmse", "mae", "mape", "seconds"):
        np.testing.assert_allclose(board[measure], each[measure].mean()[board.index])
        np.testing.assert_allclose(board[f"{measure}_std"], each[measure].std()[board.index], atol=1e-12)
    assert (done.info["best"], board.at["linear", "grade"]) == ("linear", "high")
    assert done.table("importances")["feature"].tolist() == ["use", "fuel", "mass"]


def test_the_ols_table_is_statsmodels_own_in_the_columns_units(done):
    theirs = smf.ols("co2 ~ use + mass + fuel", fleet()).fit()
    order = ["Intercept", "use", "mass", "fuel[T.Diesel]"]
    expected = pd.concat([theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int()], axis=1)
    np.testing.assert_allclose(done.table("ols").iloc[:, 1:], expected.loc[order], rtol=1e-6)


def test_the_saved_model_is_trained_on_all_rows_and_predicts_new_ones(done, tmp_path):
    new = pd.DataFrame({"note": ["a", "b"], "mass": [-0.5, 0], "use": [5.0, 15], "fuel": ["DIESEL", "=Petrol"]})
    result = fedcarbon.predict(done, new, output=tmp_path / "new")
    x = fleet().assign(fuel=fleet()["fuel"] == "Diesel")[["mass", "use", "fuel"]].to_numpy(float)
    expected = LinearRegression().fit(x, fleet()["co2"]).predict([[-0.5, 5, 1], [0, 15, 0]])
    rows = result.predictions
    np.testing.assert_allclose(rows["predicted"], expected)
    assert (rows["q10"] < rows["predicted"]).all() and (rows["predicted"] < rows["q90"]).all()
    assert (tmp_path / "new" / "predictions.csv").read_text().splitlines()[2].startswith("b,0.0,15,'=Petrol,")
    assert [note[:35] for note in result.info["notes"]] == ["'use' is outside the training range"]
    with pytest.raises(UserError, match="no column 'mass'"):
        fedcarbon.predict(done, new.drop(columns="mass"), output=tmp_path / "none")


def test_a_tree_says_which_rows_are_beyond_its_range_and_a_line_gets_no_warning(done, tmp_path):
    new = pd.DataFrame({"fuel": "Diesel", "use": [8.0, 15, 20], "mass": [0, 0, 5]})
    tree = fedcarbon.regress(fleet(), target="co2", models="decision_tree", splits=1, output=tmp_path / "tree")
    flat, line = (fedcarbon.predict(run, new, output=tmp_path / f"{at}") for at, run in enumerate([tree, done]))
    assert flat.predictions["outside_training_range"].fillna("").tolist() == ["", "use", "use; mass"]
    assert "no projection for 2 rows" in flat.info["summary"][-1]
    assert "projection" not in str(line.info["summary"])


def test_new_rows_may_be_spelt_loosely_or_be_empty_or_have_an_unreadable_target(done, tmp_path):
    rows = "fuel,use,mass,CO2\nDiesel,8,0,204\ndiesel.,8,0,tbd\n\uff24iesel,8,0,\n,-,-,1\nDiesel,8,0,2\n"
    (tmp_path / "t.csv").write_text(rows, "utf-8")
    result = fedcarbon.predict(done, tmp_path / "t.csv", output=tmp_path / "new")
    predicted = result.predictions["predicted"]
    assert (predicted.nunique(), predicted.isna().tolist()) == (1, [False, False, False, True, False])
    assert [note[:20] for note in result.info["notes"][:1]] == ["Nothing is predicted"]
    assert any(note.startswith("Not scored: t.csv, row 3, column 'CO2'") for note in result.info["notes"])


def test_constants_and_dates_written_as_numbers_are_no_features():
    examples = read(parse({"target": "co2"}), fleet().assign(edition=2021, maker="Kia", date=43840 + np.arange(80)))
    assert (list(examples.features), examples.time_name) == (["fuel", "use", "mass"], "date")
    assert "Not features (the same in every row): 'edition', 'maker'" in examples.notes


def test_the_opening_quotes_the_choice_that_no_test_row_had_a_say_in(tmp_path):
    run = fedcarbon.regress(fleet(30), target="co2", models=["linear", "ridge", "lasso"], output=tmp_path)
    mae = run.leaderboard.set_index("name")["mae"].map("{:.4g}".format)
    assert mae["chosen"] != mae[run.info["best"]]
    assert f"misses co2 by {mae['chosen']} (" in run.info["summary"][2]


def test_noise_is_called_noise_though_features_are_chosen_from_many(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 101))).add_prefix("x")
    options = {"selector": {"name": "forward", "keep": 8}, "tuner": "grid", "trials": 3, "splits": 3}
    run = fedcarbon.regress(table, target="x0", models=["ridge", "knn"], **options, output=tmp_path)
    assert (run.leaderboard["r2"] < 0).all()
    assert run.info["summary"][2].startswith("On unseen rows, the model of x0 does no better than guessing the mean")
    assert "%" not in run.info["summary"][2]


def powers():
    use = np.random.default_rng(0).uniform(1, 9, 30)
    return pd.DataFrame({"year": range(1990, 2020), "use": use, "co2": use**2})


def test_a_last_year_of_zero_passes_the_saving_on_to_the_next_best_model(tmp_path):
    table = powers().assign(co2=lambda own: own["co2"].where(own["year"] < 2019, 0))
    run = fedcarbon.regress(table, target="co2", models=["stirpat", "ridge"], splits=1, output=tmp_path)
    assert (run.table("splits").at[0, "model"], run.info["best"]) == ("stirpat", "ridge")
    assert run.info["notes"][0].startswith("stirpat cannot be trained on all the rows")


def test_a_default_model_that_fails_only_on_test_rows_is_named(tmp_path):
    table = powers().assign(use=lambda own: own["use"].where(own["year"] < 2019, 0))
    notes = fedcarbon.regress(table, target="co2", splits=1, output=tmp_path).info["notes"]
    assert any(note.startswith("Left out stirpat: on test rows") for note in notes)


def test_a_model_in_logs_names_the_new_row_that_has_none(tmp_path):
    run = fedcarbon.regress(powers(), target="co2", models="stirpat", splits=1, output=tmp_path / "one")
    with pytest.raises(UserError, match=r"^row 2: use has -1"):
        fedcarbon.predict(run, pd.DataFrame({"year": 2020, "use": [99, -1]}), output=tmp_path / "new")


def test_a_model_saved_by_the_first_release_still_predicts_the_same(tmp_path):
    """The file holds one formula of each kind. If this fails, migrate old files; do not save the file again."""
    folder = Path(__file__).parent / "saved"
    rows = pd.read_csv(folder / "rows.csv")
    result = fedcarbon.predict(folder, rows.drop(columns="expected"), output=tmp_path / "new")
    np.testing.assert_allclose(result.predictions["predicted"], rows["expected"], rtol=1e-5)


def test_new_rows_have_the_same_marker_of_no_value(tmp_path):
    done = fedcarbon.regress(fleet(), output=tmp_path / "one", data={"empty": [-1000]}, **QUICK)
    new = pd.DataFrame({"fuel": "Diesel", "use": [-1000, np.nan], "mass": 0})
    assert fedcarbon.predict(done, new, output=tmp_path / "new").predictions["predicted"].nunique() == 1


def test_new_rows_need_only_the_selected_columns(tmp_path):
    selector = {"name": "correlation", "keep": 1}
    done = fedcarbon.regress(fleet(), output=tmp_path / "one", selector=selector, **QUICK)
    whole, bare = (
        fedcarbon.predict(done, fleet()[names], output=tmp_path / names[0]) for names in (["fuel", "use"], ["use"])
    )
    np.testing.assert_allclose(whole.predictions["predicted"], bare.predictions["predicted"])
    assert np.corrcoef(bare.predictions["predicted"], fleet()["co2"])[0, 1] > 0.95


def test_the_saved_settings_give_the_same_bytes_with_any_number_of_workers(done, tmp_path):
    config = done.settings | {"workers": 3, "output": tmp_path / "again"}
    again = fedcarbon.regress(fleet(), **config)
    for name in ("model/regressor.safetensors", "predictions.csv", "importances.csv", "rankings.csv"):
        assert (again.folder / name).read_bytes() == (done.folder / name).read_bytes()


def test_other_work_is_not_overwritten(done):
    with pytest.raises(UserError, match="already holds other work"):
        fedcarbon.regress(fleet(70), output=done.folder, **QUICK)


def test_the_command_splits_years_in_order_and_warns_of_sectors(tmp_path, capsys):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"year": range(1990, 2022), "power": random.uniform(50, 90, 32), "farms": random.uniform(9, 30, 32)}
    )
    table.assign(total=table["power"] + table["farms"]).iloc[::-1].to_csv(tmp_path / "t.csv", index=False)
    settings = ["target=total", "features=[year,power,farms]", f"output={tmp_path / 'o'}", "splits=1"]
    assert main(["regress", f"data.path={tmp_path / 't.csv'}", *settings]) == 0
    assert "'power', 'farms' add up to the target" in capsys.readouterr().out
    assert sorted(pd.read_csv(tmp_path / "o" / "predictions.csv")["time"].str[:4]) == list(map(str, range(2015, 2022)))
    total = (table["power"] + table["farms"]).to_numpy()
    guesses = {"mean": total[:25].mean(), "last value": total[24]}
    expected = {name: np.abs(total[25:] - guess).mean() for name, guess in guesses.items()}
    assert fedcarbon.Run(tmp_path / "o").info["guesses"] == pytest.approx(expected)
    assert "add up to the target" in (tmp_path / "o" / "report.html").read_text()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(use=t["use"].astype(str).where(t.index != 4, "lots")), {}, "row 6, column 'use': 'lots'"),
        (lambda t: t.assign(co2=t["co2"].astype(str).where(t.index != 0, "high")), {}, "row 2, column 'co2': 'high'"),
        (lambda t: t.assign(co2=t["co2"].where(t.index < 3)), {}, r"column 'co2'.* 3 distinct rows \(row 2, 3, 4\)"),
        (lambda t: t.assign(co2=5), {}, "'co2' is 5 in every row"),
        (lambda t: t, {"target": "fuel"}, "'fuel' holds text in most rows; choose a column of numbers: use, mass, co2"),
        (lambda t: t[["co2"]], {}, "no column to explain 'co2'"),
        (lambda t: t, {"target": "co"}, "no column 'co'; did you mean 'co2'"),
        (lambda t: t, {"target": None}, "target=COLUMN; the table has use, mass, co2"),
        (lambda t: t, {"features": ["co2"]}, "is the target"),
        (lambda t: t, {"features": ["uses"]}, "did you mean 'use'"),
        (lambda t: t, {"models": ["xgbost"]}, "did you mean 'xgboost'"),
        (lambda t: t, {"regressor": {"knn": {"neighbors": 3}}}, "did you mean 'n_neighbors'"),
        (lambda t: t, {"regressor": {"knn": {"n_neighbors": "-3"}}}, "knn cannot run.*n_neighbors"),
        (lambda t: t, {"privacy": "dp"}, "does nothing without mode="),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(change, options, message, tmp_path):
    change(fleet()).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(UserError, match=message):
        fedcarbon.regress(tmp_path / "t.csv", **QUICK | {"output": tmp_path / "out"} | options)
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_a_folder_is_stacked_without_its_legend_row_numbers_totals_and_blank_targets(tmp_path):
    table = fleet(20)
    table[:12].assign(co2=table["co2"].mask(table.index == 3)).to_csv(tmp_path / "a.csv")
    total = pd.DataFrame({"fuel": ["Total"], "co2": table["co2"][12:].sum()})
    pd.concat([table[12:], total]).iloc[:, ::-1].to_csv(tmp_path / "b.csv", sep=";", decimal=",")
    (tmp_path / "legend.csv").write_text("column,digits\nuse,3\nmass,3\n")
    examples = read(parse({"data": {"path": str(tmp_path), "site": "file"}, "target": "CO2"}))
    np.testing.assert_array_equal(examples.target, table["co2"].drop(3))
    assert list(examples.features) == ["fuel", "use", "mass"]
    assert examples.site.tolist() == ["a"] * 11 + ["b"] * 8
    assert "Left out 1 row where 'co2' is blank: a.csv, row 5" in examples.notes


def test_a_unit_beside_every_number_is_dropped_but_codes_and_mixed_units_are_labels():
    cells = {"size": ["2.4 L", "n/a"], "load": ["35%", "-4.5%"], "price": ["$1,200.5", "$3"]}
    cells |= {"drive": ["4WD", "2WD"], "mass": ["3 MW", "2 GW"], "make": ["Kia", "KIA."], "co2": ["1 t", "2 t"]}
    examples = read(parse({"target": "co2"}), pd.DataFrame(cells))
    np.testing.assert_array_equal(examples.features.select_dtypes(float), [[2.4, 35, 1200.5], [np.nan, -4.5, 3]])
    assert "Took as labels: 'drive' (2), 'mass' (2), 'make' (2)" in examples.notes
    assert any("'KIA.', 'Kia'" in note for note in examples.notes)


def test_rows_are_kept_and_dropped_by_label_and_codes_are_categories():
    table = fleet().assign(plant=np.arange(80) % 4)
    data = {"where": {"fuel": "diesel"}, "without": {"plant": [0, 1]}}
    examples = read(parse({"data": data, "target": "co2", "categories": "plant", "exclude": "m*"}), table)
    np.testing.assert_array_equal(examples.target, table.query("fuel == 'Diesel' and plant > 1")["co2"])
    assert list(examples.features.select_dtypes(float)) == ["use"]


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the published tables")
@pytest.mark.parametrize(
    ("path", "target", "shape", "timed"),
    [
        ("drivers/turkey.csv", "waste_mt", (30, 10), True),
        ("drivers/coal_plant", "DGS3", (1846, 98), True),
        ("drivers/gas_turbine", "CO", (36733, 10), False),
        ("exports/nrcan_vehicles_2021.csv", "CO2 Emissions (g/km)", (883, 13), False),
    ],
)
def test_published_tables_are_read_whole(path, target, shape, timed):
    examples = read(parse({"data": {"path": str(SHARED / path)}, "target": target}))
    assert (examples.features.shape, examples.time is not None) == (shape, timed)


def test_the_vehicle_study_sets_the_published_figure_beside_both_splits(tmp_path):
    table = fleet().rename(columns={"co2": "CO2 Emissions(g/km)"})
    options = {"experiment": "vehicles", "models": ["xgboost", "ridge"], "splits": 2, "output": tmp_path / "o"}
    study = fedcarbon.compare(table, **options)
    board = study.leaderboard.set_index(["case", "name"])
    again = fedcarbon.compare(table, **options, workers=1)
    assert again.leaderboard["rmse"].tolist() == board["rmse"].tolist()
    assert board["published_rmse"].dropna().to_dict() == {("random", "xgboost"): 2.655}
    assert board.loc[("grouped", "chosen"), "rmse"] == board.loc[("grouped", "ridge"), "rmse"]


def test_an_interrupted_study_redoes_no_finished_case(tmp_path, monkeypatch):
    def interrupt(activity, done):
        if activity.startswith("1 of"):
            raise KeyboardInterrupt

    table = fleet().rename(columns={"co2": "CO2 Emissions(g/km)"})
    options = {"experiment": "vehicles", "models": ["ridge"], "splits": 1}
    whole = fedcarbon.compare(table, **options, output=tmp_path / "whole").leaderboard
    with pytest.raises(KeyboardInterrupt):
        fedcarbon.compare(table, **options, output=tmp_path / "o", progress=interrupt)
    evaluate, ran = cases.evaluate, []
    monkeypatch.setattr(cases, "evaluate", lambda *given: ran.append(1) or evaluate(*given))
    resumed = fedcarbon.compare(table, **options, output=tmp_path / "o").leaderboard
    assert len(ran) == whole["case"].nunique() - 1
    pd.testing.assert_frame_equal(resumed.drop(columns="seconds"), whole.drop(columns="seconds"))


def test_the_plant_study_runs_the_cases_whose_table_it_is_given(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 7))).add_prefix("s")
    table["DGS3"] = 9 + table["s1"] + table["s2"] / 2
    cheap = {
        "models": ["ridge"],
        "splits": 1,
        "trials": 2,
        "arms": ["rfe_ridge"],
        "cases": ["coal_time", "turbine_time"],
    }
    study = fedcarbon.compare(table, experiment="plant", output=tmp_path / "o", **cheap)
    assert study.leaderboard["name"].tolist() == ["ridge", "xgboost (rfe_ridge)"]
    assert {"s1", "s2"} < set(study.info["cases"]["coal_time"]["facts"]["rfe_forest"]["selected"])
    assert study.info["summary"][2].endswith(f"{study.leaderboard.at[1, 'rmse']:.3f} for xgboost (rfe_ridge).")
    assert "Left out the case turbine_time" in study.info["notes"][0]
