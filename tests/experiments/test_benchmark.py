import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fedcarbon
from fedcarbon import UserError
from fedcarbon.cli.main import main
from fedcarbon.datasets.demo import demo_panel
from fedcarbon.datasets.summary import observations
from fedcarbon.evaluation.significance import diebold_mariano
from fedcarbon.experiments.benchmark import schedule
from fedcarbon.models.baselines import Repeater
from fedcarbon.models.hybrid.learner import HybridLearner
from fedcarbon.report.benchmark_page import verdict

MODEL = {"hidden": 4, "garch": False, "arima": False, "head": "none"}
RUN = {"model": MODEL, "horizon": 3, "rounds": 2, "workers": 1}
DEMO = RUN | {"data": {"sites": 3, "days": 160}}
STUDY = DEMO | {"strategies": ["fedavg", "ditto", {"name": "krum", "faulty": 1}]}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return fedcarbon.compare(**STUDY, output=tmp_path_factory.mktemp("benchmark") / "out")


@pytest.fixture(scope="module")
def board(done):
    return done.leaderboard.set_index("name")


def test_the_baselines_are_always_there_and_a_refusal_comes_last(board):
    assert {*board.index} == {"fedavg", "ditto", "local", "centralized", "naive", "arima", "krum faulty=1"}
    assert board["mape"].dropna().is_monotonic_increasing
    assert "needs 5 sites" in board["refusal"].iloc[-1]
    assert board["rounds"][["fedavg", "local", "centralized", "naive"]].tolist() == [2, 2, 2, 0]
    assert board["bytes"]["local"] == 0 < board["bytes"]["fedavg"]


def test_a_row_holds_what_plain_runs_give(done, board, tmp_path):
    runs = {
        "mape": {"strategy": "ditto"},
        "network_mape": {"strategy": "ditto", "model": MODEL | {"blend": False}},
        "naive": {"model": "naive"},
    }
    errors = {}
    for name, settings in runs.items():
        rows = fedcarbon.run(**DEMO | settings, output=tmp_path / name).backtest
        errors[name] = rows.assign(error=100 * (rows["forecast"] / rows["actual"] - 1).abs())
    by_site = {name: rows.groupby("site")["error"].mean() for name, rows in errors.items()}
    row = board.loc["ditto"]
    assert [row["mape"], row["network_mape"]] == pytest.approx(
        [by_site[key].mean() for key in ("mape", "network_mape")]
    )
    assert row["mape"] != pytest.approx(row["network_mape"])
    assert (row["worst_site"], row["worst_error"]) == (by_site["mape"].idxmax(), pytest.approx(by_site["mape"].max()))
    assert row["skill"] == pytest.approx(1 - by_site["mape"].mean() / by_site["naive"].mean())
    assert row["skill_low"] < row["skill"] < row["skill_high"]
    first, second = (errors[name].groupby("origin")["error"].sum().to_numpy()[None] for name in ("mape", "naive"))
    pair = done.comparisons.query("first == 'ditto' and second == 'naive'").iloc[0]
    assert pair["p_alone"] == pytest.approx(diebold_mariano(first, second, 3).p)
    assert pair["p"] > pair["p_alone"]


def test_an_interrupted_benchmark_redoes_no_finished_cell_and_shares_features(done, tmp_path, monkeypatch):
    ran, features, attempt, step = [], [], schedule.attempt, HybridLearner.step
    monkeypatch.setattr(schedule, "attempt", lambda cell, *rest: ran.append(cell.name) or attempt(cell, *rest))
    monkeypatch.setattr(
        HybridLearner, "step", lambda self, stage, results: features.append(stage.name) or step(self, stage, results)
    )

    def stop(activity, _):
        if activity.startswith("2 of"):
            assert features.count("features") == 3 * 2  # for each site: with the blend, and without
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fedcarbon.compare(**STUDY, output=tmp_path / "out", progress=stop)
    resumed = fedcarbon.compare(**STUDY, output=tmp_path / "out")
    assert (sorted(ran), resumed.info["cells"]["reused"]) == (sorted(done.leaderboard["name"]), 2)
    pd.testing.assert_frame_equal(*(one.leaderboard.drop(columns="seconds") for one in (resumed, done)))
    assert fedcarbon.compare(**STUDY, output=tmp_path / "out").info["cells"]["reused"] == len(ran)


def test_the_verdict_names_the_best_and_only_the_significant():
    columns = {"name": [*"abcd"], "mape": [1, 2, 3, 4], "p_best_set": [1, 0.3, 0.01, 0], "p_1": np.nan}
    board = pd.DataFrame(
        columns | {"p": [0.01, 0.2, np.nan, 0.04], "ratio": np.array([1, 2, 3, 4]) / 3, "leaks": False}
    )
    words = verdict(board, "mape", "c")
    assert words.startswith("There is no clear winner: a and b are tied. a has the lowest MAPE, 1.000, but")
    assert words.endswith("Over the whole horizon, a did significantly better, and d did significantly worse than c.")
    assert verdict(board.assign(p_best_set=[1, 0, 0, 0]), "mape", "c").startswith("a has the lowest MAPE, 1.000.")
    assert "a and b share the lowest" in verdict(board.assign(mape=[1, 1, 3, 4]), "mape", "c")


def test_two_workers_give_the_same_results(done, tmp_path):
    other = fedcarbon.compare(**STUDY | {"workers": 2}, output=tmp_path / "out")
    for name in "sites.csv", "comparisons.csv":
        assert (other.folder / name).read_bytes() == (done.folder / name).read_bytes()


def test_with_folds_each_site_is_scored_in_the_run_that_held_it_out(tmp_path):
    cases = {"some": {"folds": 2, "scored": ["Brazil", "Japan"]}}
    sites = fedcarbon.compare(**DEMO, cases=cases, network=False, output=tmp_path / "out").sites.set_index(
        ["name", "site"]
    )
    alone = fedcarbon.run(**DEMO, holdout=["Japan"], output=tmp_path / "run").info["scores"]["Japan"]
    assert list(sites.loc["fedavg"].index) == ["Brazil", "Japan"]
    assert sites["mape"]["fedavg", "Japan"] == pytest.approx(alone["mape"])


def test_awkward_sites_stay_text_and_are_never_dropped_in_silence(tmp_path):
    names = {"Brazil": "=1+1", "Germany": "</script><b>", "Japan": "NA", "United States": "flat"}
    frame = observations(demo_panel(4, 160, 0)).replace({"site": names})
    frame.loc[frame["site"] == "flat", "value"] = 0.0
    frame = frame[(frame["site"] != "=1+1") | (frame["time"] < "2020-06-01")]
    done = fedcarbon.compare(
        frame, **RUN, before_after=["fedavg"], against="rounds", network=False, output=tmp_path / "out"
    )
    assert {*done.sites["site"]} == {"=1+1", "</script><b>", "NA"}
    assert any(note.startswith("flat: left out") for note in done.info["notes"])
    assert ",'=1+1," in (done.folder / "sites.csv").read_text()
    assert "</script><b>" not in (done.folder / "report.html").read_text()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_contender_whose_forecasts_overflow_costs_the_others_no_site(tmp_path, monkeypatch):
    def overflowing(self, series, origins, predict=Repeater.predict):
        made = predict(self, series, origins)
        return replace(made, point=made.point * np.inf) if self.period > 1 and series.name == "Japan" else made

    monkeypatch.setattr(Repeater, "predict", overflowing)
    settings = DEMO | {"model": "naive", "cells": {"ruined": {"model": "seasonal_naive"}}}
    done = fedcarbon.compare(**settings, output=tmp_path / "out")
    assert "not finite" in done.leaderboard["refusal"].iloc[-1]
    assert done.leaderboard["name"].iloc[-1] == "ruined"
    assert done.info["cases"]["all"]["sites"] == 3
    assert np.isfinite(done.leaderboard["p_best_set"].iloc[:-1]).all()


def test_the_command_prints_the_leaderboard_and_a_verdict(tmp_path, capsys):
    settings = "data.sites=3 data.days=120 model=seasonal_naive horizon=2 seeds=[0,1] workers=1"
    assert main(["benchmark", *settings.split(), f"output={tmp_path}/out"]) == 0
    assert "the lowest MAPE" in capsys.readouterr().out
    assert json.loads((tmp_path / "out" / "run.json").read_text())["cases"]["all"]["seeds"] == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategies": ["fedavg", "fedprocs"]}, "did you mean 'fedprox'"),
        ({"strategeis": ["fedavg"]}, "did you mean 'strategies'"),
        ({"strategies": [{"mu": 1}]}, "has no name"),
        ({"strategies": ["fedavg", "median"], "strategy": {"mu": 1}}, "unknown key 'strategy.mu'"),
        ({"experiment": "papers"}, "did you mean 'paper'"),
        ({"experiment": "paper"}, "needs the site 'China'"),
        ({"experiment": "robustness", "cases": ["flop"]}, "did you mean 'flip'"),
        ({"cases": {"a": {"fold": 2}}}, "did you mean 'cases.a.folds'"),
        ({"cells": {"local": {}}}, "both called 'local'"),
        ({"cells": {"far": {"horizon": 9}}}, "all cells must share"),
        ({"reference": "nobody"}, "no contender is called"),
        ({"against": "speed"}, "against=speed"),
        ({"seeds": []}, "seeds="),
        ({"mode": "local"}, "all three modes"),
        ({"strategy": {"finetune": 2}}, "raise rounds"),
        ({"test_start": "2031"}, "outside the data"),
    ],
)
def test_a_mistake_names_its_cause_and_leaves_nothing_behind(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        fedcarbon.compare(**DEMO | settings, output=tmp_path / "out")
    assert not list(tmp_path.iterdir())
