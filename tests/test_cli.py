import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from panels import table

import fedcarbon
from fedcarbon.cli.main import main
from fedcarbon.cli.menu import COMMANDS, DEPLOY


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table().rename(columns={"value": "CO2 [kt]"}).to_csv("my data (1).csv", index=False)


DATA = "data.path=my data (1).csv"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "data.path=absent.csv"], "absent.csv"),
        (["run", "horizn=3"], "did you mean 'horizon'?"),
        (["run", "data.vlaue=x"], "did you mean 'data.value'?"),
        (["run", "model.hiden=3"], "did you mean 'model.hidden'?"),
        (["run", "model=naive", "model.hidden=3"], "unknown key 'model.hidden'"),
        (["run", "model=hybird"], "did you mean 'hybrid'?"),
        (["run", "model._target_=os.system"], "unknown key"),
        (["run", "progress=1"], "unknown key 'progress'"),
        (["run", "+progress.bar=1"], "unknown key 'progress'"),
        (["benchmark", DATA, "targets=-5%"], "targets= does not apply"),
        (["run", "mode=global"], "'federated', 'local' or 'centralized'"),
        (["run", "horizon=0"], "horizon=0"),
        (["run", "horizon.x=1"], "horizon="),
        (["run", "quantiles=[0.1"], "cannot read"),
        (["run", "test_start=01/02/2021"], "write a date like"),
        (["run", "file.csv"], "write key=value"),
        (["run", DATA, "data.value=gas"], "gas"),
        (["run", DATA, "test_start=2030-01-01"], "the data runs from 2021-01-01 to 2021-07-19"),
        (["run", DATA, "test_start=2020"], "is outside the data"),
        (["run", DATA, "test_start=2021-06", "test_end=2021-05-01"], "before the test window starts"),
        (["run", DATA, "test_start=2021-01-04"], "8 rows are needed before 2021-01-04, 3 found"),
        (["run", DATA, "output=my data (1).csv"], "already holds other work"),
        (["forecast"], "run=DIR"),
        (["update", "run=nowhere"], "holds no saved model"),
        (["rnu"], "did you mean 'run'?"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(capsys, arguments, message):
    assert main([*arguments, "workers=1"]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["my data (1).csv"]


def test_a_run_prints_its_errors_beside_the_plain_guesses_and_a_forecast_follows(capsys):
    assert main(["run", DATA, "data.value=CO2 [kt]", "model=seasonal_naive", "workers=1", "output=001"]) == 0
    printed = capsys.readouterr().out
    assert "The forecast total of CO2 for 20 July to 16 August 2021 is" in printed
    assert "Best plain guess" in printed and "Results in 001" in printed and "\x1b" not in printed
    assert main(["forecast", "run=001", "totls=month"]) == 2 and "did you mean 'totals'?" in capsys.readouterr().err
    assert main(["forecast", "run=001", "totals=month", "output=next"]) == 0
    assert pd.read_csv("next/totals.csv")[["period", "unit"]].to_numpy().tolist() == [["2021-07", "kt"]] * 3


def test_the_demo_is_labelled_synthetic_wherever_it_shows(capsys):
    assert main(["run", "data=demo", "data.sites=2", "data.days=60", "model=naive", "workers=1", "output=out"]) == 0
    assert "Synthetic" in capsys.readouterr().out
    for name in ("backtest.csv", "forecast.csv", "metrics.csv", "report.html", "run.json"):
        assert "synthetic" in Path("out", name).read_text()


def test_inspect_describes_the_sites_and_writes_their_summed_series(capsys):
    assert main(["inspect", DATA, "output=seen"]) == 0
    assert "3 sites, 600 points, daily" in capsys.readouterr().out
    series = pd.read_csv("seen/series.csv")
    assert list(series.columns) == ["site", "time", "value"] and series["time"][0] == "2021-01-01"
    assert series["value"].sum() == pytest.approx(table()["value"].sum())


@pytest.mark.parametrize("command", [*COMMANDS, *(f"deploy {action}" for action in DEPLOY)])
def test_every_command_has_help_with_an_example(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    assert f"example:\n  fedcarbon {command} " in capsys.readouterr().out


@pytest.mark.parametrize("command", ["run", "inspect", "benchmark", "tune", "regress", "scenario", "kaya"])
def test_a_command_suggests_the_key_that_was_meant(capsys, command):
    assert main([*command.split(), "outptu=x"]) == 2
    assert "did you mean 'output'?" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["--help"], ["run", "horizn=3"]])
def test_help_and_a_mistyped_key_import_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fedcarbon", *arguments]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "fedcarbon.cli.main" in imported and not imported & {"torch", "pandas", "flwr", "scipy"}


def test_forecasts_that_sites_hand_over_are_reconciled_by_their_widths(capsys):
    for site, point, width in (("All", 16, 1), ("North", 4, 1), ("South", 6, 2)):
        row = f"{site},2024-01-01,2024-01-02,{point},{point - width}.0,{point + width}.0,1,kt"
        Path(f"{site}.csv").write_text(f"site,origin,time,forecast,q10,q90,lead,unit\n{row}\n")
    declared = "hierarchy={All:[North,South]}"
    assert main(["reconcile", "forecasts=[South.csv,All.csv,North.csv]", declared, "output=added"]) == 0
    added = pd.read_csv("added/forecast.csv")
    assert [*added["forecast"], *added["q90"]] == pytest.approx([10, 15, 5, 11, 17, 5.5], rel=1e-5)
    assert main(["reconcile", "forecasts=[All.csv,North.csv]", declared]) == 2
    assert "'South', which is not a site" in capsys.readouterr().err


def test_the_package_lists_a_function_for_every_command():
    functions = {"compare" if command == "benchmark" else command for command in COMMANDS} - {"deploy"}
    assert functions < set(dir(fedcarbon))
    assert {getattr(fedcarbon, name).__module__ for name in functions} == {"fedcarbon.api"}
