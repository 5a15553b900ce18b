"""What a paper needs of a benchmark, and the habits of a Hydra user."""

import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest
from panels import table
from torch import nn

import fedcarbon
from fedcarbon.cli.main import main
from fedcarbon.conf.code import Fingerprint
from fedcarbon.experiments.benchmark import cells

SMALL = {"data": {"sites": 2, "days": 90}, "horizon": 2, "rounds": 2, "workers": 1, "validation": {"share": 0}}
STRATEGY = """
from dataclasses import dataclass
from fedcarbon.strategies.base import Strategy, mean_delta

SHARE = {share}

def step(updates):
    return SHARE * mean_delta(updates)

@dataclass(frozen=True)
class Mine(Strategy):
    def aggregate(self, state, updates):
        return dict(weights=state["weights"] + step(updates))
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cells, "BASELINE_MODELS", ("naive",))  # ARIMA would be most of the time


def typed_in(code):
    names = {"__name__": "__main__"}
    exec(code, names)
    return names


@pytest.mark.parametrize("as_entry", [False, True])
def test_after_an_edit_a_repeated_benchmark_runs_that_strategy_again_and_no_other(monkeypatch, tmp_path, as_entry):
    Path("strategy").mkdir()
    Path("strategy/mine.yaml").write_text("_target_: edited_rule.Mine")
    monkeypatch.setenv("FEDCARBON_CONF", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)

    def errors(share):
        Path("edited_rule.py").write_text(STRATEGY.format(share=share))
        sys.modules.pop("edited_rule", None)
        mine = "mine" if as_entry else typed_in(STRATEGY.format(share=share))["Mine"]()
        done = fedcarbon.compare(
            **SMALL, model=fedcarbon.TorchModel(nn.Linear), strategies=["fedavg", mine], output="out"
        )
        board = done.leaderboard.set_index(done.leaderboard["name"].str.lower())
        return board["mape"]["mine"] / board["mape"]["fedavg"], done.info["cells"]["reused"]

    assert [errors(1), errors(1)] == [(1, 0), (1, 5)]
    ratio, reused = errors(-300)
    assert ratio > 1.2 and reused == 4


@pytest.mark.parametrize(
    "code",
    [
        "def made(x, size={}): return size",
        "def outer(size):\n  return lambda: size\nmade = outer({})",
        "class Base:\n  @property\n  def size(self): return {}\nclass Own(Base): pass\nmade = Own()",
        "import functools\n@functools.cache\ndef size(): return {}\ndef made(): return [size() for _ in 'a']",
        "import torch\n@torch.no_grad()\ndef made(): return {}",
        "import torch\nmade = torch.nn.Linear(1, 1, bias=False)\ntorch.nn.init.constant_(made.weight, {})",
        "import types\nsettings = types.SimpleNamespace(size={})\ndef made(): return settings.size",
    ],
)
def test_a_fingerprint_changes_with_whatever_the_code_refers_to_and_with_nothing_else(code):
    first, again, other = (
        Fingerprint(typed_in(text)["made"]).text
        for text in (code.format(1), "\n# moved\n" + code.format(1), code.format(2))
    )
    assert first == again != other


def test_the_example_study_ends_in_a_table_and_a_figure(capsys):
    study = runpy.run_path(Path(__file__).parents[2] / "examples" / "study.py")["study"]
    done = study(table(steps=90, parts=["all"]), rounds=2, seeds=[0, 1], workers=1)
    board, runs = done.leaderboard.set_index("name"), done.runs.set_index("name")
    assert runs.loc["Clipped", ["seed", "strategy.factor", "client.optimizer"]].to_numpy().tolist() == [
        [0, 1.0, "sgd"],
        [1, 1.0, "sgd"],
    ]
    pd.testing.assert_series_equal(runs.groupby("name")["mape"].mean(), board["mape"].sort_index())
    assert f"{board['mape']['Clipped']:.3f}" in next(
        row for row in done.latex.splitlines() if row.startswith("Clipped &")
    )
    assert r"fedavg, 4 bits \& top 25\%" in done.latex
    assert (board["bytes_up"] + board["bytes_down"]).equals(board["bytes"])
    (line,) = done.curves("bytes_up", names=["fedavg"]).axes[0].lines
    own = done.history.query("name == 'fedavg'").groupby("round")[["bytes_up", "validation_loss"]].mean()
    assert line.get_xydata().tolist() == own.assign(bytes_up=own["bytes_up"].cumsum()).to_numpy().tolist()
    assert Path("clipping.pdf").read_bytes().startswith(b"%PDF")


def test_a_sweep_runs_every_combination_from_a_file_of_ones_own():
    Path("mine.yaml").write_text("defaults: [{model: naive}, _self_]\ndata: {sites: 2, days: 60}\nworkers: 1")
    assert (
        main(
            [
                "run",
                "model=naive,seasonal_naive",
                "-m",
                "-cn",
                "mine",
                "horizon=range(1,3)",
                "quantiles=[0.2,0.8]",
                "output=all",
            ]
        )
        == 0
    )
    jobs = pd.read_csv("all/sweep.csv")
    assert jobs[["model", "horizon"]].to_numpy().tolist() == [
        [m, h] for m in ("naive", "seasonal_naive") for h in (1, 2)
    ]
    last = fedcarbon.Run("all/3")
    assert jobs["mape"][3] == pytest.approx(last.info["summary"]["mape"])
    assert (last.info["model"], last.info["horizon"], last.info["quantiles"]) == ("seasonal_naive", 2, [0.2, 0.8])


def test_a_mistake_in_a_sweeps_last_job_is_refused_before_the_first(capsys):
    assert main(["run", "--multirun", "model=naive,niave", "output=all"]) == 2
    assert "did you mean 'naive'" in capsys.readouterr().err and not Path("all").exists()


SERIES, ROWS = "data.path=series.csv horizon=2 workers=1", "data.path=rows.csv target=co2"


@pytest.mark.parametrize(
    ("commands", "result"),
    [
        ([f"run {SERIES} model=naive", "update run=0 workers=1", "forecast run=1"], "forecast"),
        ([f"benchmark {SERIES} experiment=./study.yaml"], "sites"),
        ([f"tune {SERIES} model=grey trials=2 tuner=grid tuner.levels=2"], "trials"),
        ([f"regress {ROWS} models=[ridge] splits=2 workers=1", "predict run=0 data.path=rows.csv"], "predictions"),
        ([f"kaya {ROWS} factors=[people]"], "effects"),
        ([f"scenario {ROWS} scenarios=plans.yaml"], "paths"),
    ],
)
def test_a_command_is_repeated_from_its_saved_config_in_another_folder(monkeypatch, commands, result):
    table(["a", "b"], steps=60, parts=["all"]).to_csv("series.csv", index=False)
    people = table(["a"], steps=30, parts=["all"])["value"]
    pd.DataFrame({"year": range(1990, 2020), "people": people, "co2": people**0.8}).to_csv("rows.csv", index=False)
    Path("study.yaml").write_text("settings: {model: naive}\ncells: {weekly: {model: seasonal_naive}}")
    Path("plans.yaml").write_text("scenarios: {Trend: {}}")
    Path("elsewhere").mkdir()
    for number, command in enumerate(commands):
        assert main([*command.split(), f"output={number}"]) == 0
        with monkeypatch.context() as moved:
            moved.chdir("elsewhere")
            assert main([command.split()[0], "--config", f"../{number}/config.yaml", f"output={number}"]) == 0
        first, again = (fedcarbon.Run(folder).table(result) for folder in (str(number), f"elsewhere/{number}"))
        pd.testing.assert_frame_equal(again, first)
