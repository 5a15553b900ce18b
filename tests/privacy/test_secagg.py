"""Whole runs under secure aggregation, against the same runs in the clear."""

import numpy as np
import pytest
from flwr.app import ConfigRecord
from flwr.common import bytes_to_ndarray
from scipy import stats

from fedcarbon import UserError, state
from fedcarbon.aggregation.messages import Compute, Mask, Train
from fedcarbon.aggregation.rounds import COUNTS, ROWS
from fedcarbon.api.saved import SHARED
from fedcarbon.privacy import masking, secagg_records
from fedcarbon.privacy.fixed_point import MODULUS
from fedcarbon.server.forecasting import SharedModel


def shared(run):
    return state.load(run.folder / SHARED, SharedModel)


def stage(heard):
    return secagg_records.from_array(heard.request.record)["stage"] if isinstance(heard.request, Mask) else None


def in_round(heard, number):
    return heard.pending.spec and heard.pending.spec.release == f"backtest fit, round {number}"


def test_it_matches_plain_fedavg_and_no_message_holds_a_sites_values(train, tap):
    plain = train(rounds=1)
    secrets = [array for one in tap.of(Compute | Train) for array in one.reply.arrays.values() if array.size > 30]
    tap.heard.clear()
    masked = train(rounds=1, privacy="secagg")
    assert np.abs(shared(masked).state["weights"] - shared(plain).state["weights"]).max() < 1e-5
    assert np.allclose(masked.backtest.forecast, plain.backtest.forecast, rtol=1e-6)
    assert masked.info["losses"]["backtest"] == pytest.approx(plain.info["losses"]["backtest"])

    assert all(array.size <= 3 for one in tap.of(Compute | Train) for array in one.reply.arrays.values())
    assert all(one.reply.arrays[count].size == 0 for one in tap.of(Train) for count in COUNTS)
    received = b"".join(array.tobytes() for one in tap.heard for array in state.pack(one.reply)[1].values())
    pieces = [array.ravel()[array.ravel() != 0][:2] for array in secrets if array.any()]
    assert pieces and not any(piece.astype(kind).tobytes() in received for piece in pieces for kind in "fd")
    vectors = [secagg_records.from_array(one.reply.record).get("masked_params") for one in tap.of(Mask)]
    vectors = [bytes_to_ndarray(vector[1]).ravel() for vector in vectors if vector]
    assert len(vectors) == 4 * 8
    assert all(stats.kstest(vector / MODULUS, "uniform").pvalue > 1e-10 for vector in vectors)


@pytest.mark.parametrize("lost", ["setup", "share_keys", "collect_masked_vectors", "unmask"])
def test_a_site_that_drops_out_leaves_the_mean_of_those_whose_values_arrived(train, tap, lost):
    tap.meddle = lambda heard: not (heard.site == "North" and in_round(heard, 1) and stage(heard) == lost)
    model = {"hidden": 4, "head": "none", "pool": False, "arima": False}
    train(privacy="secagg", model=model)
    masked = tap.of(Train, "East")[1].request.broadcast["weights"]

    tap.heard.clear()
    tap.meddle = lambda heard: None
    train(model=model)
    first = [one for one in tap.of(Train)[:4] if one.site != "North" or lost == "unmask"]
    mean = np.average([one.reply.arrays["delta"] for one in first], 0, [one.reply.arrays[ROWS] for one in first])
    assert np.abs(masked - first[0].request.broadcast["weights"] - mean).max() < 1e-8


def test_below_the_threshold_no_mask_comes_off_and_the_model_is_kept(train, tap):
    tap.meddle = lambda heard: not (heard.site < "South" and stage(heard) == "collect_masked_vectors")
    run = train(privacy="secagg", rounds=1, model={"hidden": 4, "head": "none", "pool": False})
    assert "unmask" not in map(stage, tap.heard)
    assert np.array_equal(shared(run).state["weights"], tap.of(Train)[0].request.broadcast["weights"])
    assert "needs 3 sites" in str(run.info["notes"])


def test_an_array_that_too_few_sites_still_hold_is_left_out_of_the_sum(train, tap):
    """Three sites are old enough to share a calendar, and one of them is lost."""
    tap.meddle = lambda heard: not (heard.site == "East" and stage(heard) == "collect_masked_vectors")
    sums = shared(train(privacy="secagg", model={"lstm": False, "head": "none"})).results
    assert tap.of(Compute, "North")[0].reply.arrays and not sums["calendar"] and sums["dynamics"]["/sites"] == 3


def test_a_sum_that_was_interrupted_as_its_masks_came_off_is_not_made_again(train, tap, tmp_path):
    def meddle(heard):
        if stage(heard) == "unmask":
            raise KeyboardInterrupt

    options = {"privacy": "secagg", "model": {"lstm": False, "head": "none"}, "output": tmp_path / "again"}
    tap.meddle = meddle
    with pytest.raises(KeyboardInterrupt):
        train(**options)
    opened = tap.heard[-1].pending.spec
    tap.heard, tap.meddle = [], lambda heard: None
    assert "not summed a second time" in str(train(**options).info["notes"])
    assert tap.of(Mask) and opened not in [one.pending.spec for one in tap.of(Mask)]


def test_an_update_beyond_the_range_is_kept_out_and_named_rather_than_clipped(train):
    run = train(privacy="secagg", rounds=1, conditions={"faulty": 1, "fault": "scale", "fault_size": 1e12})
    assert "kept out of the secure sum" in str(run.info["notes"])
    assert np.abs(shared(run).state["weights"]).max() < 10


@pytest.mark.parametrize(("noise", "draws"), [("shared", 4 / 2), ("site", 4), ("server", 1)])
def test_with_dp_the_sum_holds_at_least_the_whole_noise(train, tap, noise, draws):
    privacy = {"name": "secagg_dp", "noise": noise, "epsilon": 1, "network": 1, "clip": 0.5}
    run = train(privacy=privacy, model={"hidden": 24, "head": "none", "arima": False})
    first, second = tap.of(Train, "East")[:2]
    before, after = first.request.broadcast, second.request.broadcast
    total = 4 * (after["weights"] - before["weights"]) / before["trust"]
    assert np.std(total) == pytest.approx(np.sqrt(draws / first.pending.spec.cost), rel=0.07)
    assert run.info["privacy"]["epsilon"] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    "configs",
    [
        {"stage": "setup", "sample_num": 6, "share_num": 6, "threshold": 3, **secagg_records.RANGES},
        {"stage": "setup", "sample_num": 3, "share_num": 3, "threshold": 2, **secagg_records.RANGES, "mod_range": 2},
        {"stage": "unmask", "active_nids": [2, 3, 4], "dead_nids": [3]},
    ],
)
def test_a_site_refuses_a_sum_that_would_not_hide_it(tmp_path, configs):
    with pytest.raises(UserError, match="this site refuses"):
        masking.answer(Mask(2, secagg_records.to_array(ConfigRecord(configs)), {}), tmp_path / "keys", np.zeros)
