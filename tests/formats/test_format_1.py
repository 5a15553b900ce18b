"""What the first release saved, from made-up data, opens whole. make_format_1.py says how the archive was made."""

import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deployment.test_runs import link  # noqa: F401

import fedcarbon
from fedcarbon.deployment.provisioning import keys
from fedcarbon.deployment.provisioning.kits import ServerKit, SiteKit
from fedcarbon.deployment.provisioning.rosters import signed_roster
from fedcarbon.deployment.site.home import Home

RUN = {"model": {"hidden": 4, "tree_exchanges": 3}, "horizon": 3, "rounds": 2, "workers": 1, "data": {"country": "FR"}}
SITES = {"East", "North", "South"}


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format_1.tar.gz")) as archive:
        archive.extractall(tmp_path / "saved", filter="data")
    monkeypatch.chdir(tmp_path / "saved")


def series(newer=False):
    table = pd.read_csv("series.csv")
    return table[(table["date"] >= "2022-06-01") == newer]


@pytest.mark.parametrize("name", ["naive", "arima", "ets", "grey", "mlp", "elm"])
def test_a_run_gives_its_forecast_again(name):
    then, now = fedcarbon.Run(Path(name)).forecast, fedcarbon.forecast(name, series(), output="again").forecast
    pd.testing.assert_frame_equal(now[["site", "time"]], then[["site", "time"]])
    np.testing.assert_allclose(now["forecast"], then["forecast"], rtol=1e-6)


@pytest.mark.parametrize("name", ["hybrid", "private"])
def test_a_hybrid_refits_its_regressions_from_the_observations_and_says_so(name):
    then, now = fedcarbon.Run(Path(name)).forecast, fedcarbon.forecast(name, series(), output="again")
    pd.testing.assert_frame_equal(now.forecast[["site", "time"]], then[["site", "time"]])
    np.testing.assert_allclose(now.forecast["forecast"], then["forecast"], rtol=0.01)
    assert "refitted from the observations" in str(now.info["notes"])


@pytest.mark.parametrize("name", ["hybrid", "private"])
def test_a_run_takes_in_a_site_that_it_never_saw(name):
    fresh = series().query("site == 'East'").tail(90).assign(site="West")
    ahead = fedcarbon.forecast(name, fresh, output="fresh").forecast
    assert ahead["forecast"].mean() == pytest.approx(fresh["value"].mean(), rel=0.2)


@pytest.mark.parametrize("name", ["hybrid", "private", "mlp"])
def test_an_update_keeps_the_history_the_earlier_forecast_and_the_privacy_spent(name):
    run = fedcarbon.update(name, series(newer=True), output="updated", workers=1)
    assert set(run.forecast["site"]) == SITES and run.info["review"]["points"] == 9
    assert run.info["privacy"]["epsilon"] == (pytest.approx(4, abs=1e-3) if name == "private" else None)
    # The newer rows alone would be too few for this, so the history must have come with the run.
    assert fedcarbon.forecast(run, series(newer=True).tail(1), output="later").forecast["forecast"].count() == 3


@pytest.mark.parametrize(
    ("name", "settings"), [("interrupted", {}), ("interrupted_private", {"privacy": {"name": "dp", "epsilon": 4}})]
)
def test_a_checkpoint_resumes_and_nothing_is_paid_for_twice(name, settings):
    run = fedcarbon.run(series(), output=name, **RUN | settings)
    assert "resumed" in str(run.info["notes"]) and set(run.backtest["site"]) == SITES
    assert run.info["privacy"]["epsilon"] == (pytest.approx(4, abs=1e-3) if settings else None)
    np.testing.assert_allclose(run.forecast["forecast"], fedcarbon.Run(Path("hybrid")).forecast["forecast"], rtol=0.05)


def test_a_regression_predicts_as_it_did():
    now = fedcarbon.predict("regression", "rows.csv", output="again").predictions
    np.testing.assert_allclose(now["predicted"], pd.read_csv("predicted/predictions.csv")["predicted"], rtol=1e-9)


def test_kits_open_and_their_federation_updates_its_clear_run_under_secure_sums(link):  # noqa: F811
    server, sites = ServerKit.open("kits/server"), [*map(SiteKit.open, sorted(Path("kits/sites").iterdir()))]
    for site in sites:
        assert keys.private_key(site.key).public_key() == keys.public_key(server.sites[site.name])
    homes = zip(link.homes.items(), sites, strict=True)
    link.homes = {node: replace(Home.of(kit), data=home.data) for (node, home), kit in homes}
    link.folder = server.folder
    link.hand_out(210)
    run = link.run({}, "second", earlier="first", roster=signed_roster(server))
    assert run.info["privacy"]["name"] == "secagg" and run.info["losses"]["final"]
    assert [fedcarbon.Run(home.results("second")).info["review"]["points"] for home in link.homes.values()] == [3] * 3
