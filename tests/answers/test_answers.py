"""The answers as a user gets them: targets, changes, scenarios, the workbook and a notebook's view."""

from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from panels import single, table

import fedcarbon
from fedcarbon import UserError
from fedcarbon.cli.main import main

SITES = ("=France", "Japan", "Spain")
MONTHS = table(SITES, steps=54, freq="MS", start="2020-01-01")  # to June 2024
MARCH = MONTHS[MONTHS["date"] < "2024-04"]
PLAIN = {"model": "seasonal_naive", "workers": 1, "data": {"unit": "kt"}}


@pytest.fixture(scope="module")
def march(tmp_path_factory):
    settings = {"targets": {"Spain": 4000, "Japan": "-5%"}, "hierarchy": {"Both": ["Japan", "Spain"]}}
    return fedcarbon.run(MARCH, **PLAIN, **settings, output=tmp_path_factory.mktemp("march"))


def summed(frame, site, year, sector=None):
    rows = frame[(frame["site"] == site) & (frame["date"].dt.year == year)]
    return rows["value"][(rows["sector"] == sector) | (sector is None)].sum()


def test_targets_are_in_the_totals_with_the_rate_that_would_meet_them(march):
    totals = march.totals.set_index("site")
    assert totals["target"].dropna().to_dict() == pytest.approx(
        {"Japan": 0.95 * summed(MARCH, "Japan", 2023), "Spain": 4000}
    )
    assert summed(MARCH, "Spain", 2024) + 9 * totals.at["Spain", "needed_rate"] == pytest.approx(4000)
    assert (
        "at Both is" in march.info["answer"][0]
        and "Japan has a chance of" in march.info["questions"]["Are we on track?"]
    )


def test_the_chance_of_a_target_at_a_quantile_is_that_quantile(march, tmp_path):
    edge = march.totals.set_index("site").at["Spain", "q90"]
    again = fedcarbon.forecast(march, MARCH, targets={"Spain": edge}, output=tmp_path / "again")
    assert again.totals.set_index("site").at["Spain", "chance"] == pytest.approx(0.9)
    assert not again.changes[["revisions", "actuals", "outlook"]].any(axis=None) and again.revisions.empty


@pytest.mark.parametrize(
    ("targets", "words"),
    [({"Span": 1}, "did you mean 'Spain'"), ({"Spain": "5%"}, "'-5%' for a fall"), ("x", "like 250")],
)
def test_a_mistaken_target_is_refused_with_advice(targets, words, tmp_path):
    with pytest.raises(UserError, match=words):
        fedcarbon.run(MARCH, **PLAIN, targets=targets, output=tmp_path / "out")


def test_each_split_of_the_why_adds_up_to_the_change_in_the_totals(march):
    totals = march.totals.set_index("site")
    sums = march.why.groupby("site")["effect"].sum()
    assert sums.to_dict() == pytest.approx((totals["total"] - totals["previous"]).to_dict())


@pytest.mark.parametrize("command", [fedcarbon.forecast, fedcarbon.update])
def test_a_revised_sector_is_named_and_the_changes_add_up(march, tmp_path, command):
    revised = MONTHS.copy()
    revised.loc[
        (revised["site"] == "Spain") & (revised["sector"] == "Power") & (revised["date"] < "2024-04"), "value"
    ] *= 1.15
    june = command(march, revised, workers=1, output=tmp_path / "june")
    assert "Power at Spain by +15.0% (51 values" in june.info["questions"]["What changed since the earlier run?"]
    changes = june.changes.set_index(["period", "site"])
    assert changes[["before", "revisions", "actuals", "outlook"]].sum(axis=1).tolist() == pytest.approx(
        changes["after"].tolist()
    )
    for column, run in ("before", march), ("after", june):
        assert changes.loc["2024", column].to_dict() == pytest.approx(run.totals.set_index("site")["total"].to_dict())
    for year in 2023, 2024:
        assert changes.at[(str(year), "Spain"), "revisions"] == pytest.approx(
            0.15 * summed(MARCH, "Spain", year, "Power")
        )
    assert changes.at[("2024", "Japan"), "revisions"] == 0


def test_without_totals_the_earlier_forecast_is_the_period(tmp_path):
    first = fedcarbon.run(single([10] * 60), model="naive", horizon=7, workers=1, output=tmp_path / "first")
    later = fedcarbon.forecast(first, single([10] * 60 + [11] * 3), output=tmp_path / "later")
    assert later.changes.iloc[0, 1:7].tolist() == ["2 to 8 March 2021", 70, 0, 3, 4, 77]


def test_an_event_halves_its_sector_from_its_date_and_its_group_follows(march, tmp_path):
    events = {"Half": {"part": "Power", "change": "-50%", "start": "2024-10", "sites": "Spain"}, "Shut": {"value": 0}}
    done = fedcarbon.whatif(march, scenarios=events, output=tmp_path / "whatif")
    parts = fedcarbon.forecast(march, MARCH, by_part=True, output=tmp_path / "parts").parts
    power = parts.query("site == 'Spain' and part == 'Power'").set_index("time")["forecast"]
    moved = done.forecast.pivot(index="time", columns=["scenario", "site"], values="difference")
    for site in "Spain", "Both":
        assert moved["Half"][site].tolist() == pytest.approx((-power / 2).where(power.index >= "2024-10", 0).tolist())
    totals, saved = done.totals.set_index(["scenario", "site"]), march.totals.set_index("site")
    for column in "total", "q10":
        assert totals.loc["Baseline", column].to_dict() == pytest.approx(saved[column].to_dict())
    for column in "total", "q10", "q90":
        assert totals.loc["Shut", column].to_dict() == pytest.approx(saved["observed"].to_dict())
    assert totals.at[("Shut", "Spain"), "chance"] == 1 and "Japan" not in moved["Half"]


def test_a_colder_winter_moves_the_forecast_by_the_true_response(tmp_path, quick_run):
    random, days = np.random.default_rng(0), np.arange(507)
    temperature = 10 + np.convolve(random.normal(0, 2, 507), 0.7 ** np.arange(20))[:507]
    data = single(np.where(days < 500, 200 - 4 * temperature + random.normal(0, 1, 507), np.nan)).assign(
        temperature=temperature
    )
    first = quick_run(data, data={"future": ["temperature"]}, rounds=1)
    events = {"Cold": {"covariate": "temperature", "change": -3}, "Again": {"covariate": "temperature", "like": 2021}}
    moved = fedcarbon.whatif(first, scenarios=events, output=tmp_path / "whatif").forecast.groupby("scenario")[
        "difference"
    ]
    assert moved.mean()["Cold"] == pytest.approx(12, rel=0.3)
    assert np.corrcoef(moved.get_group("Again"), temperature[500:] - temperature[135:142])[0, 1] > 0.9
    assert "temperature" in first.why["name"].tolist()


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ("part:Powr,change:-5%", "did you mean 'Power'"),
        ("covariate:wind,change:1", "name it in data.future"),
        ("change:-5%,start:2031", "outside the forecast, which is from 2024-04-01"),
        ("change:-5%,sites:[Both]", "is the sum of Japan, Spain"),
        ("change:-150%", "'-100%' for a closure"),
        ("part:Power", "exactly one of change, value and like"),
    ],
)
def test_an_event_that_would_do_nothing_is_refused_with_advice(march, event, words, capsys, tmp_path):
    assert main(["whatif", f"run={march.folder}", f"scenarios={{A:{{{event}}}}}", f"output={tmp_path}"]) == 2
    assert words in capsys.readouterr().err


def test_the_workbook_has_real_dates_and_percentages_and_no_formula(march):
    book = openpyxl.load_workbook(march.folder / "results.xlsx")
    assert book.sheetnames[:2] == ["Summary", "Totals"] and book["Summary"]["B1"].value.startswith(
        march.info["answer"][0]
    )
    forecast, totals = (
        {column[0].value: column[1] for column in book[name].columns} for name in ("Forecast", "Totals")
    )
    assert (forecast["site"].value, forecast["time"].value, forecast["unit"].value) == (
        "=France",
        datetime(2024, 4, 1),
        "kt",
    )
    assert totals["period"].value == "2024" and totals["change"].number_format == "0.0%"
    assert totals["total"].value == pytest.approx(march.totals["total"][0])
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)


def test_a_notebook_gets_the_answer_and_a_plot_of_the_very_forecast(march):
    assert "Are we on track?" in march._repr_html_() and "<table" in march._repr_html_()
    traces = {trace.name: trace for trace in march.plot("Japan").data}
    assert list(traces["Forecast"].y) == march.forecast.query("site == 'Japan'")["forecast"].tolist()
    assert pd.Timestamp(traces["Actual"].x[-1]) == pd.Timestamp("2024-03-01")
    with pytest.raises(UserError, match="did you mean 'Japan'"):
        march.plot("Japn")
