from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fedcarbon
from fedcarbon import UserError
from fedcarbon.cli.main import main
from fedcarbon.drivers.regressors.stirpat import Growth
from fedcarbon.drivers.scenarios.backtest import backtest, scores
from fedcarbon.drivers.scenarios.history import History

PLANS = {"until": 2025, "Trend": {}, "=Cut<b>": {"energy": "-20% in total", "others": "flat"}}


def country(seed=0, years=20, noise=0.002):
    """Up to 2021. Emissions go with energy, at an elasticity of 1, and the sectors end two years early."""
    steps = np.random.default_rng(seed).normal([0.02, 0.02, 0], [0.04, 0.04, noise], (years, 3))
    gdp, energy, error = np.exp(steps.cumsum(axis=0)).T
    table = pd.DataFrame({"year": range(2022 - years, 2022), "gdp": 900 * gdp, "energy": 70 * energy})
    table["co2"] = 200 * energy * error
    power = (table["co2"] * (0.3 + 0.2 * gdp))[:-2]
    return table.assign(power=power, rest=table["co2"] - power)


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    def run(table, **options):
        return fedcarbon.scenario(table, **{"target": "co2", "output": tmp_path_factory.mktemp("s"), **options})

    return run


@pytest.fixture(scope="module")
def done(scenario):
    return scenario(country(), scenarios=PLANS)


def ends(run):
    return run.table("paths").query("series == 'co2'").groupby("scenario", sort=False).last()


def test_a_cut_in_the_driver_gives_the_known_cut_in_emissions(done):
    cut = ends(done).iloc[1]
    assert cut["q10"] < 0.8 * country()["co2"].iloc[-1] < cut["q90"] < 1.04 * cut["q10"]


def test_several_sites_are_each_projected_as_they_would_be_alone(scenario, done):
    tables = {"North": country(), "South": country(1), "Young": country(2, years=5)}
    together = scenario(pd.concat(tables, names=["site"]).reset_index("site").reset_index(drop=True), scenarios=PLANS)
    paths = together.table("paths").set_index("site")
    assert {*paths.index} == {"North", "South"} and "Young is left out" in " ".join(together.info["notes"])
    pd.testing.assert_frame_equal(paths.loc["North"].reset_index(drop=True), done.table("paths"))
    assert "lower than in its last known year at both sites" in " ".join(map(str, together.info["summary"]))


def test_only_a_driver_on_its_trend_widens_the_interval(done):
    found = ends(done)
    trend, cut = (found["q90"] - found["q10"]) / (found["model_q90"] - found["model_q10"])
    assert (trend > 5, cut) == (True, pytest.approx(1))


def test_sectors_are_found_and_add_up_from_their_own_last_year(done):
    paths = done.table("paths").pivot(index=["scenario", "year"], columns="series", values="value")
    observed = country().set_index("year")["co2"].reindex(paths.index, level="year")
    assert paths.index.unique("year").tolist() == list(range(2020, 2026))
    np.testing.assert_allclose(paths["power"] + paths["rest"], paths["co2"].fillna(observed))


def test_sectors_that_do_not_add_up_are_left_as_they_are(scenario):
    run = scenario(country(), features=["gdp", "energy"], sectors=["power"], until=2023)
    last = run.table("paths").groupby("series")["value"].last()
    assert last["power"] < 0.8 * last["co2"]
    assert any("do not add up" in note for note in run.info["notes"])


def test_sensitivity_finds_the_elasticities(done):
    moved = done.table("sensitivity").query("move_percent == -20").set_index("driver")["change_percent"]
    assert moved.to_dict() == pytest.approx({"energy": -20, "gdp": 0}, abs=0.7)


def test_an_effect_that_twin_drivers_cannot_pin_down_is_not_stated_as_sure(done, scenario):
    table = country(noise=0.03)[["year", "energy", "co2"]]
    table["twin"] = table["energy"] * np.random.default_rng(1).normal(1, 0.0005, len(table))
    assert "even of that direction" in scenario(table, model="linear").info["summary"][3]
    assert "direction" not in done.info["summary"][3]


def test_the_record_counts_its_outcomes_and_has_no_percentage_of_zero(scenario):
    run = scenario(country().assign(co2=0.0), features=["energy"])
    assert "held 9 of 9 outcomes with the drivers on their trends" in run.info["summary"][2]


def test_earlier_projections_stand_beside_what_happened(done):
    found = done.table("checks")
    assert found["start"].unique().tolist() == [2015, 2018]
    assert found["actual"].tolist() == pytest.approx(country().set_index("year")["co2"][found["year"]].tolist())


def test_names_stay_text(done):
    page = (done.folder / "report.html").read_text("utf-8")
    assert "=Cut&lt;b&gt;" in page
    assert "Cut<b>" not in page
    assert "\n'=Cut<b>," in (done.folder / "paths.csv").read_text("utf-8")


def test_the_command_gives_the_same_bytes_from_a_reversed_file(done, tmp_path, capsys):
    country()[::-1].to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "p.yaml").write_text("Trend:\n=Cut<b>:\n  energy: down 20% by 2025\n  gdp: flat\n")
    files = f"data.path={tmp_path}/t.csv", f"scenarios={tmp_path}/p.yaml", f"output={tmp_path}/out"
    assert main(["scenario", "target=co2", "until=2025", *files]) == 0
    assert "energy matters most" in capsys.readouterr().out
    assert (tmp_path / "out/paths.csv").read_bytes() == (done.folder / "paths.csv").read_bytes()


def test_known_years_of_a_driver_are_kept_and_missing_ones_follow_its_trend(scenario):
    table = pd.concat([country(), pd.DataFrame({"year": [2022], "energy": [50.0]})], ignore_index=True)
    table.loc[[5, 19], "gdp"] = np.nan
    run = scenario(table, features=["gdp", "energy"], scenarios={"A": {"energy": "10% a year"}}, until=2023)
    assert run.table("drivers").query("driver == 'energy'")["value"].tolist() == pytest.approx([50, 55])
    assert any(note.startswith("gdp ends in 2020") for note in run.info["notes"])


def test_a_driver_may_be_phased_out(scenario):
    run = scenario(country(), features=["energy"], scenarios={"Out": {"energy": "-100% in total"}})
    assert 0 < ends(run)["value"].item() < 0.5 * country()["co2"].iloc[-1]
    assert any("further beyond the data" in str(line) for line in run.info["summary"])


def test_emissions_that_were_never_negative_stop_at_zero(scenario):
    run = scenario(country(), features=["energy"], model="linear", scenarios={"Odd": {"energy": {2031: -50}}})
    assert run.table("paths")[["value", "q10"]].min().tolist() == [0, 0]
    assert any("below zero" in str(line) for line in run.info["summary"])


def test_a_tree_answers_only_within_the_range_that_it_has_seen(scenario):
    options = {"model": "decision_tree", "features": ["energy"], "until": 2024}
    with pytest.raises(
        UserError, match=r"decision_tree cannot project beyond .* 'Up' energy is \d+.* in 2022, outside"
    ):
        scenario(country(), scenarios={"Up": {"energy": "+30% a year"}}, **options)
    with pytest.raises(UserError, match="every year ahead is beyond them"):
        scenario(country(), **options | {"features": ["energy", "year"]})
    run = scenario(country(), scenarios={"Down": {"energy": "-10% in total"}}, **options)
    assert ends(run)["value"].item() == pytest.approx(0.9 * country()["co2"].iloc[-1], rel=0.05)
    assert run.table("sensitivity").set_index("move_percent")["value"].isna()[[0, 50]].tolist() == [False, True]


def test_a_regression_hands_on_its_table_columns_and_model_to_any_folder(scenario, tmp_path, monkeypatch):
    country().to_csv(tmp_path / "t.csv", index=False)
    options = {"target": "co2", "features": ["energy"]}
    monkeypatch.chdir(tmp_path)
    saved = fedcarbon.regress("t.csv", **options, models=["linear"], output="saved")
    monkeypatch.chdir(saved.folder)
    inherited = fedcarbon.scenario(run=saved, output=tmp_path / "out")
    assert inherited.table("paths").equals(scenario(country(), **options, model="linear").table("paths"))
    with pytest.raises(UserError, match="was not made by `regress`"):
        fedcarbon.scenario(run=inherited)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (country(years=8), {"features": ["gdp"]}, "has 8 years with 'co2' and every driver"),
        (country(), {"until": 2021}, "give a year from 2022 to 2121"),
        (country(), {"until": 9999}, "give a year from 2022 to 2121"),
        (country(), {"model": "lineer"}, "did you mean 'linear'"),
        (country(), {"scenarios": "absent.yaml"}, "cannot read scenarios=absent.yaml"),
        (country(), {"regressor": {"ridge": {"alpha": 2}}}, "regressor.ridge does nothing with model=growth"),
        (country(), {"sectors": ["pwer"]}, "sectors: .* no column 'pwer'"),
        (country().assign(co2=np.nan), {}, "fill in 'co2'$"),
        (country().assign(year=pd.date_range("2020", periods=20, freq="MS")), {}, "sum them to one row a year"),
        (country(), {"features": ["year"]}, "gives 0 drivers"),
        (country().drop(columns="year"), {}, "has no column of years"),
        (
            country().assign(gdp=-1.0),
            {"model": "stirpat", "features": ["gdp"]},
            "model=stirpat cannot fit co2: gdp has -1",
        ),
        (pd.concat([country()] * 2), {}, "rows 1, 21 are all for 2002"),
        (pd.concat([country(years=5).assign(site=name) for name in "AB"]), {}, "A has 3 years"),
    ],
)
def test_a_mistake_names_its_cause(scenario, table, options, message):
    with pytest.raises(UserError, match=message):
        scenario(table, **options)


def checks(history):
    return backtest(history, lambda drivers, emissions: Growth("year").fit(drivers, emissions).predict, [2016], 5, 0)


def history(seed):
    table = country(seed, 30, noise=0.02).set_index("year")
    return History(table[["gdp", "energy"]], table["co2"], pd.DataFrame(), "year")


def test_a_backtest_sees_nothing_after_its_origin():
    plain = history(0)
    later = 1 + (plain.total.index > 2016)
    changed = replace(plain, drivers=plain.drivers.mul(later, axis=0), total=plain.total * later)
    first, second = (checks(one).query("drivers == 'trend'").drop(columns="actual") for one in (plain, changed))
    assert first.equals(second)


def test_intervals_hold_about_as_often_as_they_say():
    for _, rows in pd.concat(checks(history(seed)) for seed in range(40)).groupby("drivers"):
        assert 0.68 < scores(rows)["coverage"] < 0.92


def test_the_turkey_study_scores_every_series_and_projects(tmp_path):
    names = {"co2": "total_mt", "energy": "energy_mtoe", "gdp": "gdp_per_capita_usd"}
    others = country(1)[["gdp", "energy"]].set_axis(["renewables_mtoe", "industry_pct_gdp"], axis=1)
    table = country().rename(columns=names).join(others).assign(population_million=np.linspace(60, 80, 20))
    options = {"models": ["linear", "growth"], "sectors": ["power", "rest"], "splits": 1, "workers": 1}
    run = fedcarbon.compare(table, experiment="turkey", **options, output=tmp_path)
    board = run.leaderboard.set_index(["case", "target", "name"])
    assert len(board) == 2 * 3 * 3
    assert board["published_mape"].dropna().to_dict() == {("random splits", "total_mt", "linear"): 1.391}
    assert board.at[("the latest years", "total_mt", "growth"), "mape"] < 1
    assert run.table("paths").groupby("scenario")["year"].max().tolist() == [2030] * 3
