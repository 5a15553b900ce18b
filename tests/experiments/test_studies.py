"""What studies call for, without running them."""

import pandas as pd
import pytest

from fedcarbon.conf import catalog
from fedcarbon.experiments.benchmark.cells import cells
from fedcarbon.experiments.benchmark.study import DATASETS, compose
from fedcarbon.experiments.benchmark.tasks import tasks_of

REGIONS = "Brazil,China,EU27 & UK,France,Germany,India,Italy,Japan,ROW,Russia,Spain,UK,US,WORLD".split(",")  # noqa: SIM905


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, provinces = tmp_path_factory.mktemp("data"), [*catalog.entry(DATASETS, "newcomers")["scored"], "Hainan"]
    for name, sites in {"global": REGIONS, "china": provinces, "newcomers": provinces, "renamed": REGIONS}.items():
        rows = pd.MultiIndex.from_product([sites, pd.date_range("2020", periods=10)], names=["site", "time"])
        pd.DataFrame({"value": range(len(rows))}, rows).to_csv(folder / f"{name}.csv")
    return folder


def planned(**given):
    study, settings = compose(given)
    return {task.name: cells(study, task) for task in tasks_of(study, settings, None)}


@pytest.mark.parametrize(
    "name", [n for n in catalog.entries("experiment") if "_target_" not in catalog.entry("experiment", n)]
)
def test_every_stored_study_plans_its_baselines_on_the_published_data(folder, name):
    cases = planned(experiment=name, seed=0, data={"path": str(folder / "global.csv")})
    assert cases
    assert all({"local", "centralized", "naive", "arima"} < {cell.name for cell in case} for case in cases.values())


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("", ["regions", "provinces"]),
        ("china.csv", ["provinces"]),
        ("renamed.csv", ["regions"]),
        ("newcomers.csv", ["other"]),
    ],
)
def test_the_data_decides_which_cases_run(folder, path, expected):
    assert list(planned(experiment="fresh_clients", data={"path": str(folder / path)})) == expected


def test_fresh_sites_are_each_held_out_once_and_the_other_runs_are_shared(folder):
    case = planned(experiment="fresh_clients", data={"path": str(folder / "global.csv")})["regions"]
    held = sorted(site for cell in case if cell.name == "fresh" for site in cell.settings.holdout)
    assert held == [site.name for site in case[0].task.panel.sites]
    assert len(held) == 8
    assert [len({cell.key for cell in case if cell.name == name}) for name in ("fresh", "member", "local")] == [4, 1, 1]


def test_the_user_moves_the_window_but_not_what_makes_a_case(folder):
    given = {"data": {"path": str(folder / "global.csv")}, "test_start": "2023", "conditions": {"faulty": 2}, "seed": 0}
    cases = planned(experiment="robustness", **given)
    assert [case[0].settings.conditions.faulty for case in cases.values()] == [0, 2, 2, 2]
    assert len({cell.key for case in cases.values() for cell in case if cell.name == "clean"}) == 1
    assert planned(experiment="ablation", **given)["global"][0].settings.test_start == "2023"


def test_a_case_picks_its_contenders_unless_the_user_names_others(folder):
    given = {"experiment": "strategies", "cases": ["attack"], "seed": 0, "data": {"path": str(folder / "global.csv")}}
    own, chosen = (
        {cell.name for cell in planned(**given | more)["attack"]} for more in ({}, {"strategies": ["fedprox"]})
    )
    assert {"krum", "local"} <= own and "fedprox" in chosen - own


def test_an_option_goes_to_the_strategies_that_take_it_and_fine_tuning_is_paid_for():
    strategies = ["fedavg", "fedprox", {"name": "median", "finetune": 2}]
    case = planned(strategies=strategies, strategy={"mu": 0.5}, rounds=5, data={"sites": 2, "days": 20})["all"]
    assert [cell.settings.strategy.options for cell in case[:3]] == [{}, {"mu": 0.5}, {"finetune": 2}]
    assert [(cell.settings.rounds, cell.rounds) for cell in case[:4]] == [(5, 5), (5, 5), (3, 5), (5, 5)]
