import shutil

import numpy as np
import pandas as pd
import pytest
from panels import QUICK, SMALL_HYBRID, single, sites, table

import fedcarbon
from fedcarbon import UserError, state
from fedcarbon.client.site import SiteFiles
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.stored import StoredSeries
from fedcarbon.deployment.site.history import History
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.site.intake import Intake
from fedcarbon.deployment.ticket import Ticket

ALL = table(names=["France", "Japan", "US", "Spain"], steps=230).assign(unit="kt")
NEW = ALL[ALL["site"] != "Spain"]
OLD = NEW[NEW["date"] < "2021-07-20"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return fedcarbon.run(OLD, **QUICK, model=SMALL_HYBRID, output=tmp_path_factory.mktemp("saved"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", [fedcarbon.forecast, fedcarbon.update])
def test_newer_data_moves_the_forecast_scores_the_last_and_leaves_the_old_run_whole(saved, command, tmp_path):
    before = contents(saved.folder)
    done = command(saved, NEW, output=tmp_path / "next", workers=1)
    assert contents(saved.folder) == before
    assert set(done.forecast["origin"]) == {NEW["date"].max()} and set(done.forecast["unit"]) == {"kt"}
    actual = NEW.groupby(["site", "date"])["value"].sum()[
        zip(saved.forecast["site"], saved.forecast["time"], strict=True)
    ]
    np.testing.assert_allclose(done.review["actual"], actual)
    assert done.info["review"]["mape"] == pytest.approx(
        100 * np.mean(abs(saved.forecast["forecast"] / actual.to_numpy() - 1))
    )


@pytest.mark.parametrize("command", [fedcarbon.forecast, fedcarbon.update])
def test_a_file_of_only_the_new_rows_gives_what_the_whole_file_gives(saved, command, tmp_path):
    whole = command(saved, NEW, output=tmp_path / "whole", workers=1)
    appended = command(saved, NEW[NEW["date"] >= "2021-07-20"], output=tmp_path / "appended", workers=1)
    pd.testing.assert_frame_equal(appended.forecast, whole.forecast, check_exact=True)


@pytest.mark.parametrize("path", ["data.csv", "d*.csv"])
def test_a_saved_run_finds_its_data_from_another_folder(path, tmp_path, monkeypatch):
    (home := tmp_path / "work [1]").mkdir()
    monkeypatch.chdir(home)
    OLD.to_csv("data.csv", index=False)
    first = fedcarbon.run(path, **QUICK, model="naive", output="first")
    NEW.to_csv("data.csv", index=False)
    monkeypatch.chdir(tmp_path)
    assert set(fedcarbon.forecast(first, output="next").forecast["origin"]) == {NEW["date"].max()}


def test_a_model_that_shares_nothing_is_never_said_to_be_federated(tmp_path):
    first = fedcarbon.run(OLD, **QUICK, model="grey", output=tmp_path / "first")
    assert (first.info["mode"], first.info["strategy"]) == ("local", None)
    assert "Each site trained alone" in (first.folder / "report.html").read_text("utf-8")
    later = fedcarbon.forecast(first, ALL, output=tmp_path / "next")
    assert "Spain: new to the model, so forecast from its own local fit" in later.info["notes"]


def test_a_forecast_is_as_sure_as_the_run_that_it_continues(saved, tmp_path):
    assert fedcarbon.forecast(saved, OLD, output=tmp_path / "same").info["answer"] == saved.info["answer"]
    updated = fedcarbon.update(saved, NEW, output=tmp_path / "updated", workers=1)
    later = fedcarbon.forecast(updated, NEW, output=tmp_path / "later")
    assert f"missed by {saved.info['summary']['mape']:.1f}%" in (later.folder / "report.html").read_text("utf-8")


def test_a_deployed_site_too_may_bring_one_new_day_with_a_part_closed(saved, tmp_path):
    day = NEW[NEW["date"] == "2021-07-20"].query("site == 'France' and sector == 'Power'")
    day.to_csv(tmp_path / "day.csv", index=False)
    home = Home(tmp_path / "site", "France", DataSettings(path=str(tmp_path / "day.csv"), absent_parts="zero"))
    shutil.copytree(saved.folder, home.results("first"))
    History.open(home).add(sites(OLD.query("site == 'France'"))[0])
    series = Intake.read(home, home.data, Ticket("second", "0" * 32, earlier="first")).series
    assert len(series.values) == 201 and series.values[-1] == pytest.approx(day["value"].item())


def test_revised_values_replace_the_saved_ones(saved, tmp_path):
    revised = fedcarbon.forecast(saved, OLD.assign(value=OLD["value"] * 1.2), output=tmp_path / "revised")
    np.testing.assert_allclose(revised.forecast["forecast"] / saved.forecast["forecast"], 1.2, rtol=0.03)


def test_a_renamed_country_stays_the_same_site(saved, tmp_path):
    same = fedcarbon.update(saved, NEW, output=tmp_path / "same", workers=1)
    recent = NEW[NEW["date"] >= "2021-07-20"].replace({"US": "United States"})
    renamed = fedcarbon.update(saved, recent, output=tmp_path / "renamed", workers=1)
    assert set(renamed.forecast["site"]) == set(renamed.review["site"]) == {"France", "Japan", "United States"}
    np.testing.assert_allclose(renamed.forecast["forecast"], same.forecast["forecast"], rtol=0.01)


def test_a_site_that_took_no_part_is_forecast_from_the_shared_model(saved, tmp_path):
    done = fedcarbon.forecast(saved, ALL[ALL["date"] < "2021-08-10"], output=tmp_path / "fresh")
    ahead = done.forecast[done.forecast["site"] == "Spain"]
    actual = ALL[ALL["site"] == "Spain"].groupby("date")["value"].sum()[ahead["time"]]
    np.testing.assert_allclose(ahead["forecast"], actual, rtol=0.12)
    assert done.info["insights"]["Spain"]["pooled"] > 0


def test_an_update_takes_in_new_sites_keeps_absent_ones_and_can_be_updated_in_turn(saved, tmp_path):
    second = fedcarbon.update(saved, ALL[ALL["site"] == "Spain"], output=tmp_path / "second", workers=1)
    third = fedcarbon.update(second, ALL, output=tmp_path / "third", workers=1)
    assert second.forecast["site"].nunique() == third.forecast["site"].nunique() == 4
    assert set(third.review["site"]) == {"France", "Japan", "US"}


def test_the_model_works_without_the_sites_histories(saved, tmp_path):
    shutil.copytree(
        saved.folder, tmp_path / "bare", ignore=lambda folder, _: ["sites"] if folder == str(saved.folder) else []
    )
    again = fedcarbon.forecast(tmp_path / "bare", OLD, output=tmp_path / "out").forecast
    # The backtest's errors stayed with the histories, so the bands are calibrated afresh.
    assert again["forecast"].to_numpy() == pytest.approx(saved.forecast["forecast"].to_numpy(), rel=1e-6)
    assert again[["q10", "q90"]].to_numpy() == pytest.approx(saved.forecast[["q10", "q90"]].to_numpy(), rel=0.05)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (NEW.assign(value=NEW["value"] * 1000), {}, "1e.03 times its earlier size"),
        (NEW.assign(unit="Mt"), {}, "was in kt and is now in Mt"),
        (NEW[NEW["date"].dt.day == 1], {}, "for daily data, and this is monthly"),
        (NEW[NEW["sector"] == "Power"], {}, "no longer has the part 'Industry'"),
        (NEW, {"horizon": 9}, "horizon is fixed by the saved run"),
        (NEW, {"data": {"country": "CN"}}, "data.country is fixed by the saved run"),
        (None, {}, "was made from a data frame"),
        (NEW.assign(date=NEW["date"] + pd.DateOffset(years=200)), {}, "check the years"),
        (NEW, {"model": "naive"}, "model is fixed by the saved run"),
    ],
)
def test_what_the_saved_model_cannot_bear_is_refused(saved, tmp_path, data, options, message):
    with pytest.raises(UserError, match=message):
        fedcarbon.forecast(saved, data, output=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_the_saved_run_cannot_be_the_output(saved):
    with pytest.raises(UserError, match="is the saved run"):
        fedcarbon.update(saved, NEW, output=saved.folder, workers=1)


def history(run, site):
    return state.load(SiteFiles(run.folder, site).history, StoredSeries).series()


def test_one_corrected_row_beside_the_new_ones_erases_nothing(saved, tmp_path):
    rows = NEW[(NEW["date"] >= "2021-07-20") | (NEW["date"] == "2021-01-10")]
    assert history(fedcarbon.update(saved, rows, output=tmp_path / "out", workers=1), "Japan").values.count() == 230


def test_a_part_that_the_first_new_rows_lack_leaves_a_gap(saved, tmp_path):
    rows = NEW[(NEW["date"] >= "2021-07-20") & ((NEW["sector"] != "Power") | (NEW["date"] >= "2021-07-23"))]
    done = fedcarbon.update(saved, rows, output=tmp_path / "out", workers=1)
    assert history(done, "Japan").values.isna().sum() == 3 and done.info["review"]["mape"] < 10


def test_a_month_on_its_own_in_a_file_of_another_name_continues_a_lone_site(quick_run, tmp_path):
    rows = single(50 + np.arange(41), freq="ME").drop(columns="site")
    rows[:40].to_csv(tmp_path / "april.csv", index=False)
    rows[40:].to_csv(tmp_path / "may.csv", index=False)
    done = fedcarbon.forecast(
        quick_run(tmp_path / "april.csv", model="naive"), tmp_path / "may.csv", output=tmp_path / "o"
    )
    assert set(done.forecast["forecast"]) == {90} and done.review["actual"].tolist() == [90]
    assert done.forecast["time"][0] == pd.Timestamp("2024-06-30")


def test_a_site_that_was_too_short_keeps_its_rows_until_it_has_enough(quick_run, tmp_path):
    tiny = single(range(10), "Tiny", start="2021-07-15")
    first = quick_run(pd.concat([table(parts=["all"]), tiny[:5]]), model="naive")
    assert "Tiny" in set(fedcarbon.update(first, tiny[5:], output=tmp_path / "o", workers=1).forecast["site"])


def test_saved_known_future_values_outlast_a_revision(quick_run, tmp_path):
    wind = np.random.default_rng(0).normal(size=207)
    rows = single(np.where(np.arange(207) < 200, 100 + 10 * wind, np.nan)).assign(wind=wind)
    first = quick_run(rows, data={"value": "value", "future": ["wind"]})
    assert fedcarbon.forecast(first, rows[100:120], output=tmp_path / "o").forecast.equals(first.forecast)


def test_a_saved_hierarchy_follows_a_rename_and_can_be_dropped(quick_run, tmp_path):
    rows = table(names=["US", "Canada"], parts=["all"])
    rows = pd.concat([rows, rows.groupby("date", as_index=False)["value"].sum().assign(site="Both")])
    first = quick_run(rows, model="arima", hierarchy={"Both": ["US", "Canada"]})
    renamed = fedcarbon.forecast(first, rows.replace({"US": "United States"}), output=tmp_path / "a")
    np.testing.assert_allclose(renamed.forecast["forecast"], first.forecast["forecast"])
    assert len(fedcarbon.forecast(first, rows[rows["site"] == "US"], hierarchy={}, output=tmp_path / "b").forecast) == 7
