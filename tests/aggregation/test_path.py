"""The aggregation path, against sites that send what they should not."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import SMALL_HYBRID, table

from fedcarbon import UserError, state
from fedcarbon.aggregation import path
from fedcarbon.aggregation.messages import Compute, Contribution
from fedcarbon.aggregation.reducers import InvalidResult, Sum
from fedcarbon.aggregation.schema import NOT_FINITE, OUT_OF_BOUNDS, WRONG_SHAPE, ArraySpec, Schema
from fedcarbon.common.progress import quiet
from fedcarbon.conf.settings import parse
from fedcarbon.datasets.load import load
from fedcarbon.server.checkpoint import Checkpoint
from fedcarbon.simulation.federation import arrange, simulate
from fedcarbon.simulation.local import InProcess

NAMES = ("East", "North", "South", "West")


@pytest.fixture
def run(tmp_path):
    """A backtest in which `spoil` changes the arrays that `liars` send in `stage`."""

    def backtest(stage, liars, spoil):
        settings = parse({"model": SMALL_HYBRID | {"lstm": False, "garch": False, "arima": False}, "horizon": 3})
        workflow, members = arrange(settings, load(settings.data, table(NAMES, 400)).sites, tmp_path, {})

        def step(request, spec, reply):
            if not isinstance(request, Compute) or request.stage != stage:
                return reply
            return Contribution({key: np.asarray(spoil(array)) for key, array in reply.arrays.items()})

        for member in members:
            member.gate = replace(member.gate, steps=(step,) if member.name in liars else ())
        workflow = replace(workflow, forecast=False, checkpoint=tmp_path / "checkpoint")
        return simulate(workflow, members, [InProcess()], quiet)

    return backtest


def test_the_quorum_counts_only_valid_replies(run, tmp_path):
    with pytest.raises(UserError, match=r"only 1 of 4 sites .* not finite"):
        run("dynamics", NAMES[1:], lambda array: array * np.nan)
    assert "dynamics" not in state.load(tmp_path / "checkpoint", Checkpoint).results


def test_sites_that_are_asked_in_blocks_give_the_same_sums_and_shapes(run, monkeypatch, tmp_path):
    whole = run("dynamics", NAMES[3:], lambda array: array[1:] if array.ndim else array)
    (tmp_path / "checkpoint").unlink()
    monkeypatch.setattr(path, "BLOCK", 3)
    blocks = run("dynamics", NAMES[3:], lambda array: array[1:] if array.ndim else array)
    assert blocks.ledger.notes == whole.ledger.notes == [f"West: {WRONG_SHAPE}"]
    for name, array in whole.shared.results["dynamics"].items():
        np.testing.assert_allclose(blocks.shared.results["dynamics"][name], array, rtol=1e-9, atol=1e-9)


def test_finite_values_that_would_sum_to_infinity_are_refused(run):
    outcome = run("blend", NAMES[:2], lambda array: np.full(array.shape, 1e308))
    assert outcome.ledger.notes == [f"{name}: {OUT_OF_BOUNDS}" for name in NAMES[:2]]
    assert all(np.isfinite(array).all() for array in outcome.shared.results["blend"].values())


def test_a_result_that_is_not_finite_is_not_checkpointed(run, tmp_path, monkeypatch):
    monkeypatch.setattr(ArraySpec, "holds", lambda *_: True)
    with pytest.raises(InvalidResult):
        run("blend", NAMES[:2], lambda array: np.full(array.shape, 1e308))
    assert "blend" not in state.load(tmp_path / "checkpoint", Checkpoint).results


@pytest.mark.parametrize("feature", [-1, 0.5, 250, 10**9])
def test_a_tree_with_a_bad_feature_index_is_refused_and_every_site_is_scored(run, feature):
    def spoil(splits):
        splits = splits.astype(float)
        splits[0, 0, 0] = feature
        return splits

    outcome = run("trees 0", ["North"], spoil)
    assert outcome.ledger.notes == [f"North: {OUT_OF_BOUNDS}"]
    assert [np.isfinite(outcome.scores[name]["mape"]) for name in NAMES] == [True] * 4


@pytest.mark.parametrize(
    ("arrays", "fault"),
    [
        ({"x": np.ones((2, 3))}, None),
        ({"x": np.ones((2, 3)), "own": np.ones(1)}, WRONG_SHAPE),
        ({"x": np.ones((2, 3)), "unknown": np.ones(1)}, WRONG_SHAPE),
        ({"x": np.ones((2, 4))}, WRONG_SHAPE),
        ({"x": np.ones(3)}, WRONG_SHAPE),
        ({}, WRONG_SHAPE),
        ({"x": np.full((2, 3), np.inf)}, NOT_FINITE),
        ({"x": np.full((2, 3), "1")}, NOT_FINITE),
        ({"x": -np.ones((2, 3), np.float32)}, OUT_OF_BOUNDS),
    ],
)
def test_a_schema_names_what_is_wrong_and_blames_only_its_sender(arrays, fault):
    schema = Schema({"x": ArraySpec((2, None), low=0, required=True), "own": ArraySpec((1,), sender="b")})
    sent = {"a": arrays, "b": {"x": np.ones((2, 3)), "own": np.ones(1)}, "c": {"x": np.ones((2, 3))}}
    assert schema.faults(sent) == ({"a": fault} if fault else {})


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(-99, 99)), min_size=2, max_size=8), st.data())
def test_merging_the_sums_of_any_two_groups_gives_the_sum_of_all(sites, data):
    reducer, cut = Sum(), data.draw(st.integers(1, len(sites) - 1))
    partials = [reducer.accumulate("", {key: np.array(value) for key, value in site.items()}) for site in sites]
    merged = reducer.merge(reduce(reducer.merge, partials[:cut]), reduce(reducer.merge, partials[cut:]))
    keys = {key for site in sites for key in site}
    assert dict(reducer.finalize(merged)) == {key: sum(site.get(key, 0) for site in sites) for key in keys}
    assert merged.holders == {key: sum(key in site for site in sites) for key in keys}
