"""Late sites, corrected by what the early ones have seen."""

import numpy as np
import pandas as pd
import pytest
from panels import single

import fedcarbon
from fedcarbon import UserError

STEPS, NUMBERS = 400, ["forecast", "q10", "q90"]
BACKTEST = {"model": "naive", "horizon": 4, "test_start": "2021-10-01"}
LATE = {"delay": {"site 0": 3}}


def walks(shared, freq="D", start="2021-01-01"):
    """Seven random walks, whose steps have the share `shared` of their variance in common."""
    random = np.random.default_rng(0)
    steps = shared**0.5 * random.normal(size=STEPS) + (1 - shared) ** 0.5 * random.normal(size=(7, STEPS))
    return pd.concat(single(500 + walk, f"site {at}", freq, start) for at, walk in enumerate(steps.cumsum(axis=1)))


def late_site(table):
    return table[table["site"] == "site 0"].reset_index(drop=True)


def error(run, lead):
    return late_site(run.metrics).set_index("lead")["mae"][lead]


@pytest.mark.parametrize("options", [{}, {"privacy": "secagg"}, {"mode": "centralized"}], ids=str)
def test_a_late_site_comes_near_the_least_error_that_its_peers_allow_with_honest_narrower_bands(quick_run, options):
    alone, helped = (quick_run(walks(0.8), **BACKTEST, **more) for more in ({}, LATE | options))
    # The mean of six peers explains 0.8^2 / (0.8 + 0.2 / 6) of a step's variance, which leaves 0.48 of the error.
    assert 0.35 < error(helped, 3) / error(alone, 3) < 0.65
    before, after = (late_site(run.backtest).query("lead == 3") for run in (alone, helped))
    assert (after["q90"] - after["q10"]).mean() < 0.7 * (before["q90"] - before["q10"]).mean()
    assert 0.65 < after["actual"].between(after["q10"], after["q90"]).mean() < 0.95
    early = alone.backtest["site"] != "site 0"
    pd.testing.assert_frame_equal(helped.backtest[early], alone.backtest[early])


def test_unrelated_sites_cost_nothing(quick_run):
    alone, helped = (quick_run(walks(0), **BACKTEST, **more) for more in ({}, LATE))
    assert error(helped, 3) == pytest.approx(error(alone, 3), rel=0.005)


@pytest.mark.parametrize("origin", ["2021-09-30", "2021-11-15"])
def test_no_peers_value_after_the_origin_plus_the_delay_is_used_and_no_own_value_after_the_origin(quick_run, origin):
    data, origin = walks(0.8), pd.Timestamp(origin)
    days_ahead, own = (data["date"] - origin).dt.days, data["site"] == "site 0"

    def forecasts(peers_known):
        changed = data["value"] + 9 * (days_ahead > np.where(own, 0, peers_known))
        backtest = late_site(quick_run(data.assign(value=changed), **BACKTEST, **LATE).backtest)
        return backtest.loc[backtest["origin"] <= origin, NUMBERS]

    clean = late_site(quick_run(data, **BACKTEST, **LATE).backtest).query("origin <= @origin")[NUMBERS]
    pd.testing.assert_frame_equal(forecasts(3), clean, check_exact=True)
    assert not forecasts(2).equals(clean)


@pytest.mark.parametrize("freq", ["D", "h", "W", "MS", "ME"])
def test_run_forecast_and_update_all_follow_the_peers_where_a_sites_data_ends_early(quick_run, tmp_path, freq):
    data = walks(0.95, freq, "1985-01-01")
    hidden = (data["site"] == "site 0") & (data["date"] > data["date"].unique()[-4])
    ragged, truth = data[~hidden], data.loc[hidden, "value"].to_numpy()
    run, alone = (quick_run(ragged, model="naive", horizon=4, mode=mode) for mode in ("federated", "local"))
    again = fedcarbon.forecast(run, ragged, output=tmp_path / "again")
    updated = fedcarbon.update(run, ragged, output=tmp_path / "updated", workers=1)
    misses = [np.abs(late_site(one.forecast)["forecast"][:3] - truth).mean() for one in (run, alone)]
    assert misses[0] < 0.5 * misses[1]
    for other in again, updated:
        np.testing.assert_allclose(other.forecast["forecast"], run.forecast["forecast"], rtol=1e-12)


@pytest.mark.parametrize("options", [{"privacy": "dp"}, {"holdout": ["site 1", "site 2", "site 3"]}], ids=str)
def test_without_enough_early_sites_or_under_noise_nothing_is_corrected_and_the_run_says_so(quick_run, options):
    run = quick_run(walks(0.8), **BACKTEST, **LATE, **options)
    assert "late sites were not corrected" in str(run.info["notes"])
    assert error(run, 3) == error(quick_run(walks(0.8), **BACKTEST), 3)


def test_a_misspelt_site_is_named(quick_run):
    with pytest.raises(UserError, match="delay names 'sit 0'"):
        quick_run(walks(0), model="naive", delay={"sit 0": 1})
