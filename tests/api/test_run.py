import gc
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from panels import single, table

import fedcarbon
from fedcarbon import UserError
from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import Contribution
from fedcarbon.aggregation.rounds import COUNTS
from fedcarbon.client.gate import Gate
from fedcarbon.models.base import Prediction
from fedcarbon.models.baselines import Repeater
from fedcarbon.models.estimators.arima import Arima


def test_one_and_two_workers_write_the_same_bytes(quick_run):
    one, two = (quick_run(table(), workers=workers).folder for workers in (1, 2))
    files = [
        path.relative_to(one)
        for path in (*one.glob("*.csv"), one / "results.xlsx", *one.glob("model/**/*.safetensors"))
    ]
    files = [name for name in files if name.name != "history.csv"]  # which holds times
    assert len(files) == 11
    for name in files:
        assert (one / name).read_bytes() == (two / name).read_bytes(), name


@pytest.mark.parametrize(("years", "freq"), [(9, "YS"), (10, "YE"), (10, "ME"), (10, "W")])
def test_the_usual_test_window_leaves_a_short_series_enough_to_be_fitted_on(quick_run, years, freq):
    done = quick_run(single(100 + np.arange(years) ** 1.5, freq=freq), model="grey", horizon=1)
    assert len(done.backtest) == done.info["window"]["steps"] == years - 8


def test_training_that_diverges_is_reported_with_its_cure(quick_run):
    notes = quick_run(table(), model={"name": "mlp", "learning_rate": 1e9}).info["notes"]
    assert "a lower learning rate" in notes[0]


def test_a_strategy_that_has_nothing_to_combine_is_reported(quick_run):
    assert "strategy=fedprox was not used" in quick_run(table(), model="elm", strategy="fedprox").info["notes"][0]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fedcarbon.run(data=table()), "goes first, without a keyword"),
        (lambda: fedcarbon.run(table(), model=["elm", "svr"]), "model= takes one name"),
        (lambda: fedcarbon.run(table(), **{"model.hidden": 8}), "written as model={'hidden': ...}"),
        (lambda: fedcarbon.inspect(np.arange(30)), "give a pandas DataFrame"),
        (lambda: fedcarbon.forecast(table(), "first"), "the saved run or its folder first"),
    ],
)
def test_a_slip_in_python_gets_one_line(call, words):
    with pytest.raises(UserError, match=words):
        call()


def test_a_path_may_stand_among_a_groups_keys(tmp_path):
    table().to_csv(tmp_path / "data.csv", index=False)
    assert len(fedcarbon.inspect(data={"path": tmp_path / "data.csv"}).sites) == 3


@pytest.mark.parametrize(("shape", "words"), [((), r"must be \(origins, leads\)"), ((7,), "not a finite number")])
def test_a_model_that_breaks_its_contract_is_refused_in_words(quick_run, monkeypatch, shape, words):
    def predict(self, series, origins):
        return Prediction(np.full((len(origins), *shape), np.nan), np.ones((len(origins), *shape)))

    monkeypatch.setattr(Repeater, "predict", predict)
    with pytest.raises(UserError, match=words):
        quick_run(table(), model="naive")


def test_a_long_gap_is_reported_and_the_headline_uses_the_weeks_after_it(quick_run):
    values = np.r_[np.arange(100.0), np.full(50, np.nan), np.full(15, 200.0)]
    done = quick_run(single(values).dropna(), model="naive", horizon=28)
    assert done.info["data"]["notes"][0].endswith("the longest is 50 steps at Plant, up to 2021-05-30")
    assert done.info["answer"][0].endswith("at Plant is 5,600, the same as in the period just before.")


@pytest.mark.parametrize(("unit", "summed"), [("MtCO2 per day", "MtCO2"), ("t/d", "t"), ("t/dwelling", "t/dwelling")])
def test_a_total_of_daily_rates_is_an_amount(quick_run, unit, summed):
    done = quick_run(table().assign(unit=unit), model="naive", horizon=31, totals="month")
    assert ({*done.totals["unit"]}, {*done.forecast["unit"]}) == ({summed}, {unit})


def test_another_seed_gives_another_result(quick_run):
    assert not quick_run(table(), seed=0).forecast.equals(quick_run(table(), seed=1).forecast)


@pytest.fixture
def sent(monkeypatch):
    """Every message that leaves a site."""
    messages, answer = [], Gate.answer
    monkeypatch.setattr(Gate, "answer", lambda *given: messages.append(answer(*given)) or messages[-1])
    return messages


def numbers_in(message):
    found = []
    for record in message.content.config_records.values():
        json.loads(record["json"], parse_float=lambda text: found.append(float(text)))
    return [np.array(found), *(a.numpy().ravel() for r in message.content.array_records.values() for a in r.values())]


def test_no_message_from_a_site_holds_its_observations(quick_run, sent):
    data = table(steps=560)
    data["value"] *= 1e6  # so that nothing unit-free can equal one by chance
    quick_run(data, data={"country": "FR"})
    arrays = [array.astype(float) for message in sent for array in numbers_in(message)]
    assert sum(map(len, arrays)) > 10_000
    assert np.nanmax(np.abs(np.concatenate(arrays))) < data["value"].min() / 10
    # Nor does any stretch of an array follow a month of the series, whatever its scale.
    total = np.log(data[data["site"] == "France"].groupby("date")["value"].sum().to_numpy())
    probes = np.array([total[100:130], np.diff(total[100:131])])
    probes = (probes - probes.mean(1, keepdims=True)) / probes.std(1, keepdims=True)
    for array in (array for array in arrays if len(array) >= 30):
        windows = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(array), 30)
        assert np.abs(windows @ probes.T / 30 / (windows.std(1, keepdims=True) + 1e-12)).max() < 0.97


def test_in_local_mode_no_statistics_or_updates_leave(quick_run, sent):
    quick_run(table(), mode="local")
    training = [message for message in sent if message.metadata.message_type.startswith("train")]
    sent_names = {key for message in training for key in wire.decode(message.content, "reply", Contribution).arrays}
    assert sent_names == COUNTS.keys()


def test_a_sites_log_has_a_line_for_each_reply(quick_run, sent):
    done = quick_run(table())
    lines = [
        json.loads(line) for log in done.folder.glob("sites/*/sent.jsonl") for line in log.read_text().splitlines()
    ]
    assert len(lines) == len(sent) and sum(line["bytes"] for line in lines) == done.info["bytes_from_sites"]


def test_a_failure_at_one_site_spares_the_others_and_quotes_no_data(quick_run, monkeypatch):
    fit = Arima.fit
    monkeypatch.setattr(Arima, "fit", lambda x, season: fit(x, season) if len(x) > 120 else float("secret 12.5"))
    data = table()
    done = quick_run(data[(data["site"] != "Japan") | (data["date"] > "2021-04-15")])
    assert set(done.forecast["site"]) == {"France", "Spain"}
    assert "Japan: train.step failed with ValueError" in done.info["notes"] and "secret" not in json.dumps(done.info)


def test_the_backtest_has_every_origin_and_lead_and_scores_nothing_in_a_gap(quick_run):
    data = table(names=["France"], parts=["all"])
    data = data[~data["date"].between("2021-06-10", "2021-06-17")]
    done = quick_run(data, test_start="2021-06-01", test_end="2021-06-30")
    origins = pd.date_range("2021-05-31", "2021-06-29")
    pairs = [(o, t) for o in origins for t in pd.date_range(o, periods=8)[1:] if t.month == 6]
    assert list(zip(done.backtest["origin"], done.backtest["time"], strict=True)) == pairs
    np.testing.assert_array_equal(done.backtest["actual"], done.backtest["time"].map(data.set_index("date")["value"]))
    assert done.metrics["n"][0] == 22
    after = done.backtest[done.backtest["origin"] == "2021-06-17"]
    assert np.corrcoef(after["forecast"], after["actual"])[0, 1] > 0.8  # the weekdays are still aligned


def test_a_site_with_five_rows_is_named_and_a_late_one_is_forecast_untested(quick_run):
    extra = single(range(5), "Tiny"), single(range(20), "Late", start="2021-06-30")
    done = quick_run(pd.concat([table(parts=["all"]), *extra]), test_start="2021-06-01")
    assert set(done.forecast["site"]) - set(done.backtest["site"]) == {"Late"} and done.backtest["site"].nunique() == 3
    assert "Tiny: not forecast: 8 rows are needed, 5 found" in done.info["notes"]


def test_sites_dated_on_month_starts_and_ends_keep_their_dates_and_share_a_window(quick_run):
    values = 10 + np.sin(np.arange(60))
    done = quick_run(pd.concat([single(values, "A", "MS"), single(values, "B", "ME")]), model="arima")
    starts, ends = (done.backtest[done.backtest["site"] == site] for site in "AB")
    assert starts["time"].dt.is_month_start.all() and ends["time"].dt.is_month_end.all()
    np.testing.assert_allclose(starts["forecast"], ends["forecast"])


def test_hourly_times_keep_their_zone_across_a_clock_change(quick_run):
    data = single(10 + np.sin(np.arange(400)), freq="h", start=pd.Timestamp("2021-10-16", tz="Europe/Berlin"))
    done = quick_run(data, data={"timezone": "Europe/Berlin"}, test_start="2021-10-30")
    assert "2021-10-30T00:00:00+02:00" in (done.folder / "backtest.csv").read_text().splitlines()[1]
    assert ((done.backtest["time"] - done.backtest["origin"]) == pd.to_timedelta(done.backtest["lead"], "h")).all()


def test_nixtlas_columns_chosen_quantiles_and_shuffled_rows_work(quick_run):
    data = table(parts=["all"]).set_axis(["unique_id", "ds", "y"], axis=1)
    first, second = (
        quick_run(rows, quantiles=[0.975, 0.025, 0.5]) for rows in (data, data.sample(frac=1, random_state=0))
    )
    assert list(first.forecast.columns[3:7]) == ["forecast", "q2.5", "q50", "q97.5"]
    assert first.backtest.equals(second.backtest)


def test_where_the_year_will_end_is_what_was_observed_plus_the_forecast(quick_run):
    data = table(steps=1000, names=["France"])
    done = quick_run(data, totals=["year", "quarter"], horizon=None)
    year = done.totals.set_index("period").loc["2023"]
    assert done.forecast["lead"].max() == 366
    assert year["observed"] == pytest.approx(data.loc[data["date"] >= "2023", "value"].sum())
    ahead = done.forecast.query("time < '2024'")["forecast"].sum()
    assert year["total"] - year["observed"] == pytest.approx(ahead, rel=0.02)
    assert year["previous"] == pytest.approx(data.loc[data["date"].dt.year == 2022, "value"].sum())
    assert year["q10"] < year["total"] < year["q90"]
    assert done.totals["period"].tolist() == ["2023", "2023Q3", "2023Q4", "2024Q1", "2024Q2"]


def test_sectors_and_a_declared_hierarchy_add_up(quick_run):
    data = table()
    data = pd.concat([data, data.groupby(["date", "sector"], as_index=False)["value"].sum().assign(site="WORLD")])
    done = quick_run(data, by_part=True, hierarchy={"WORLD": ["France", "Japan", "Spain"]})
    for rows in (done.forecast, done.backtest):
        wide = rows.pivot(index=["origin", "time"], columns="site", values="forecast")
        np.testing.assert_allclose(wide.drop(columns="WORLD").sum(axis=1), wide["WORLD"])
    np.testing.assert_allclose(done.parts.groupby(["site", "time"])["forecast"].sum(), done.forecast["forecast"])
    with pytest.raises(UserError, match="WORLD is not the sum of its members"):
        quick_run(data, hierarchy={"WORLD": ["France", "Japan"]})


def test_users_text_stays_text_in_tables_pages_and_file_names(quick_run):
    names = ["=1+1", "../../up", "</script><b>x", 'a,"b"', "日本"]
    done = quick_run(table(names=names), model="naive", data={"unit": "@t"})
    assert set(done.forecast["site"]) == set(names) and set(done.forecast["unit"]) == {"@t"}
    assert '"\'=1+1"' in (done.folder / "forecast.csv").read_text()
    assert "<b>x" not in (done.folder / "report.html").read_text()
    assert len(list(done.folder.glob("model/sites/*"))) == 5 and list(done.folder.parent.iterdir()) == [done.folder]


def test_an_output_folder_is_replaced_only_by_the_same_work_and_only_if_untouched(quick_run, tmp_path):
    options = {"model": "naive", "output": tmp_path / "out"}
    before = quick_run(table(), **options).backtest
    assert quick_run(table(), **options).backtest.equals(before)
    for other in ({"source": table(steps=199)}, {"source": table(), "horizon": 3}):
        with pytest.raises(UserError, match="already holds other work"):
            quick_run(**options | other)
    (mine := tmp_path / "out" / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="already holds other work"):
        quick_run(table(), **options)
    assert mine.read_text() == "mine" and fedcarbon.Run(mine.parent).backtest.equals(before)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="lists child processes through /proc")
def test_repeated_runs_leave_no_process_and_hold_no_more_memory(quick_run):
    def children():
        return [pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]

    before = children()
    quick_run(table(), model="naive", workers=2)
    assert children() == before
    quick_run(table())
    tracemalloc.start()
    held = []
    for seed in range(3):
        quick_run(table(names=["France"]), seed=seed)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[2] - held[0] < 300_000


def test_a_plain_script_needs_no_main_guard_and_opens_no_socket(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import sys\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and print(event))\n"
        "import fedcarbon\n"
        "done = fedcarbon.run(data={'sites': 2, 'days': 60}, model='naive', workers=2)\n"
        "from flwr.supercore import telemetry\n"
        "print(len(done.forecast), telemetry.FLWR_TELEMETRY_ENABLED, done.forecast['unit'][0])\n"
    )
    environment = {key: value for key, value in os.environ.items() if not key.startswith("FLWR")}
    done = subprocess.run([sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout == "56 0 MtCO2 per day (synthetic)\n", done.stderr
