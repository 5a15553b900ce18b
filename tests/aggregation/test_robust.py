"""Sites that lie in the summed stages."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from panels import table

from fedcarbon import state
from fedcarbon.aggregation.outliers import LIMIT, outliers
from fedcarbon.api.saved import SHARED
from fedcarbon.server.forecasting import SharedModel

NAMES = [f"site {number}" for number in range(6)]
PLAIN = {"name": "hybrid", "lstm": False, "head": "none", "arima": False, "garch": False}


def equations(random):
    rows = random.normal(size=(random.integers(60, 200), 5))
    return {"gram": rows.T @ rows, "moments": rows.T @ (rows.sum(axis=1) + random.normal(size=len(rows)))}


@given(st.integers(0, 99), st.sampled_from([-1e6, -10, 12, 1e9]), st.sampled_from(["gram", "moments"]))
def test_five_of_thirty_one_sites_that_scale_one_array_are_found_and_no_others(seed, factor, key):
    random = np.random.default_rng(seed)
    sent = {f"{number:02}": equations(random) for number in range(31)}
    for liar in list(sent)[:5]:
        sent[liar][key] = sent[liar][key] * factor
    assert sorted(outliers(sent)) == list(sent)[:5]


@given(st.integers(0, 99), st.floats(-100, 100))
def test_a_lie_that_is_kept_is_no_further_from_the_others_than_a_few_times_their_size(seed, factor):
    random = np.random.default_rng(seed)
    sent = {name: equations(random) for name in NAMES}
    largest = max(np.linalg.norm(arrays["moments"]) for arrays in sent.values())
    sent["liar"] = sent[NAMES[0]] | {"moments": factor * sent[NAMES[0]]["moments"]}
    assert "liar" in outliers(sent) or np.linalg.norm(sent["liar"]["moments"]) <= (1 + LIMIT) * largest


def test_under_the_median_a_lying_site_is_named_and_changes_the_forecasts_little(quick_run):
    lies = {"conditions": {"faulty": 1, "fault": "flip", "fault_size": 10}}
    clean, robust = (quick_run(table(NAMES), model=PLAIN, **options) for options in ({}, lies | {"strategy": "median"}))
    assert sum("far from the others'" in note for note in robust.info["notes"]) == 1
    assert robust.info["summary"]["mase"] < 1.03 * clean.info["summary"]["mase"]


def test_with_every_site_dropping_out_nothing_is_shared_and_all_are_forecast(quick_run):
    run = quick_run(table(), conditions={"dropout": 1})
    results = state.load(run.folder / SHARED, SharedModel).results
    assert not any(array.size for result in results.values() for array in result.values())
    assert run.forecast["forecast"].count() == 3 * 7


def test_under_secure_sums_the_median_of_groups_withstands_a_site_that_ruins_the_mean(quick_run):
    data, options = table([f"site {number}" for number in range(9)], parts=["all"]), {"privacy": "secagg", "rounds": 4}
    options["validation"] = {"share": 0}  # which would go back to the untrained weights
    lies = {"conditions": {"faulty": 1, "fault": "flip", "fault_size": 300}}
    clean, ruined, robust = (
        state.load(quick_run(data, model="mlp", **options | more).folder / SHARED, SharedModel).state["weights"]
        for more in ({}, lies, lies | {"strategy": "median"})
    )
    assert np.abs(robust - clean).max() < 0.05 * np.abs(ruined - clean).max()


def test_under_secure_sums_only_the_lying_sites_group_is_left_out_of_a_summed_stage(quick_run):
    data = table([f"site {number}" for number in range(9)], parts=["all"])
    lies = {"conditions": {"faulty": 1, "fault": "scale", "fault_size": 100}}
    run = quick_run(data, model="elm", privacy="secagg", strategy="median", **lies)
    (note,) = [note for note in run.info["notes"] if "far from the others'" in note]
    assert note.count("site ") == 3
    assert run.info["summary"]["mase"] < 1.05 * quick_run(data, model="elm").info["summary"]["mase"]
