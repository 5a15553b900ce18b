"""Whole simulated runs under secure aggregation, against the same runs in the clear."""

import numpy as np
import pytest
from panels import table
from scipy import stats

from fedcarbon import state
from fedcarbon.aggregation.messages import Compute, Mask, Measure, Train
from fedcarbon.aggregation.rounds import COUNTS, ROWS
from fedcarbon.api.saved import SHARED
from fedcarbon.server.forecasting import SharedModel

MLP = {"name": "mlp", "hidden": 4}
STATISTICAL = {"lstm": False, "head": "none", "arima": False, "garch": False}


def shared(run):
    return state.load(run.folder / SHARED, SharedModel)


def in_first_round(heard):
    return heard.pending.spec.release == "backtest fit, round 1"


def second_weights(tap):
    return next(one.request.broadcast["weights"] for one in tap.of(Train) if one.request.round == 2)


def mean_after_first_round(tap, sites):
    first = [tap.of(Train, site)[0] for site in sites]
    mean = np.average([one.reply.arrays["delta"] for one in first], 0, [one.reply.arrays[ROWS] for one in first])
    return first[0].request.broadcast["weights"] + mean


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
    vectors = [vector for one in tap.of(Mask) for vector in one.reply.vectors]
    assert vectors and all(stats.kstest(vector / 2.0**64, "uniform").pvalue > 1e-10 for vector in vectors)


def test_a_sum_takes_one_more_exchange_and_a_stage_that_sends_nothing_takes_none(train, tap):
    plain = train(model=STATISTICAL)
    tap.heard.clear()
    masked = train(model=STATISTICAL, privacy="secagg")
    offers = {one.pending.spec.release for one in tap.heard if getattr(one.reply, "offer", None)}
    assert offers == {one.pending.spec.release for one in tap.of(Mask)}
    assert masked.info["exchanges"] == plain.info["exchanges"] + len(offers)
    assert any(one.pending.spec.release not in offers for one in tap.of(Compute))


@pytest.mark.parametrize(("lost_at", "summed"), [(Train, "ABDEFGHI"), (Mask, "ABDEFG")])
def test_a_lost_site_leaves_a_mean_that_differs_from_any_other_by_three_sites(train, tap, lost_at, summed):
    tap.names = "ABCDEFGHI"
    options = {"source": table(tap.names, 120, parts=("Power",)), "test_start": "2021-04-01", "model": MLP}
    train(**options)
    expected = mean_after_first_round(tap, summed)
    tap.heard.clear()
    tap.meddle = lambda heard: not (heard.site == "C" and in_first_round(heard) and isinstance(heard.request, lost_at))
    train(privacy="secagg", **options)
    assert np.abs(second_weights(tap) - expected).max() < 1e-6  # a broadcast is in single precision


def test_a_sum_that_loses_one_of_four_sites_is_not_made_again_and_the_model_is_kept(train, tap):
    tap.meddle = lambda heard: not (heard.site == "East" and in_first_round(heard) and isinstance(heard.request, Mask))
    run = train(privacy="secagg", model=MLP)
    assert np.array_equal(second_weights(tap), tap.of(Train)[0].request.broadcast["weights"])
    assert len([one for one in tap.of(Mask, "North") if in_first_round(one)]) == 1
    assert "left out of some secure sums" in str(run.info["notes"])


def test_the_loss_of_the_same_weights_is_not_summed_again_without_one_site(train, tap):
    """The round is lost, so the weights stay as they were when all four sites measured them."""
    missed = {("backtest fit, round 1", Mask), ("backtest fit, validation 1", Measure)}
    tap.meddle = lambda heard: heard.site != "East" or (heard.pending.spec.release, type(heard.request)) not in missed
    train(privacy="secagg", model=MLP)
    summed = {one.pending.spec.release for one in tap.of(Mask)}
    assert [f"backtest fit, validation {number}" in summed for number in range(3)] == [True, False, True]


def test_below_the_threshold_no_site_is_asked_for_its_values(train, tap):
    tap.meddle = lambda heard: not (heard.site < "South" and isinstance(heard.request, Train))
    run = train(privacy="secagg", rounds=1, model=MLP)
    assert not any(map(in_first_round, tap.of(Mask)))
    assert "needs 3 sites" in str(run.info["notes"])


def test_an_array_that_too_few_sites_hold_is_left_out_of_the_sum(train, tap, two_years):
    """Three sites are old enough to share a calendar, and one of them is lost."""
    tap.meddle = lambda heard: not (heard.site == "East" and isinstance(heard.request, Compute))
    sums = shared(train(two_years, privacy="secagg", model=STATISTICAL)).results
    offered = [one.reply.arrays for one in tap.of(Compute, "North") if one.request.stage == "calendar"]
    assert offered[-1] and not sums["calendar"] and sums["dynamics"]["/sites"] == 3


def test_a_server_that_is_interrupted_during_a_sum_resumes_to_the_same_bytes(train, tap, tmp_path):
    def interrupt(heard):
        if isinstance(heard.request, Mask) and in_first_round(heard):
            raise KeyboardInterrupt

    options = {"privacy": "secagg", "model": MLP}
    unbroken = train(**options)
    tap.meddle = interrupt
    with pytest.raises(KeyboardInterrupt):
        train(output=tmp_path / "again", **options)
    tap.meddle = lambda heard: None
    resumed = train(output=tmp_path / "again", **options)
    assert (resumed.folder / SHARED).read_bytes() == (unbroken.folder / SHARED).read_bytes()


def test_an_update_beyond_the_range_is_kept_out_and_named_rather_than_clipped(train):
    run = train(privacy="secagg", rounds=1, conditions={"faulty": 1, "fault": "scale", "fault_size": 1e12})
    assert "kept out of the secure sum" in str(run.info["notes"])
    assert np.abs(shared(run).state["weights"]).max() < 10


def test_simulated_stragglers_are_summed_as_in_the_clear(train):
    options = {"model": MLP, "conditions": {"stragglers": 0.5}}
    plain, masked = (shared(train(privacy=privacy, **options)).state["weights"] for privacy in ("none", "secagg"))
    assert np.abs(masked - plain).max() < 1e-5


@pytest.mark.parametrize(("noise", "draws"), [("shared", 4 / 3), ("site", 4), ("server", 1)])
def test_with_dp_the_sum_holds_at_least_the_whole_noise(train, tap, noise, draws):
    privacy = {"name": "secagg_dp", "noise": noise, "epsilon": 1, "network": 1, "clip": 0.5}
    run = train(privacy=privacy, model={"hidden": 24, "head": "none", "arima": False})
    first, second = tap.of(Train, "East")[:2]
    before, after = first.request.broadcast, second.request.broadcast
    total = 4 * (after["weights"] - before["weights"]) / before["trust"]
    assert np.std(total) == pytest.approx(np.sqrt(draws / first.pending.spec.cost), rel=0.07)
    assert run.info["privacy"]["epsilon"] == pytest.approx(1, abs=1e-4)
