"""Whole runs under differential privacy, judged by what crosses the wire."""

import numpy as np
import pytest
from scipy import optimize, stats

import fedcarbon
from fedcarbon import UserError, state
from fedcarbon.aggregation.messages import Compute, Describe, Evaluate, Prepare, Train
from fedcarbon.api.saved import SHARED
from fedcarbon.client.participant import Participant
from fedcarbon.privacy import gaussian
from fedcarbon.server.forecasting import SharedModel

CLIP = 0.01  # far shorter than a real update


def dp(**options):
    return {"name": "dp", "epsilon": 4, "clip": CLIP, **options}


def epsilon_for(mu, delta=1e-5):
    """The Gaussian mechanism's curve (Balle and Wang, 2018), for a sensitivity of `mu` deviations."""
    cdf = stats.norm.cdf
    return optimize.brentq(lambda e: cdf(mu / 2 - e / mu) - np.exp(e) * cdf(-mu / 2 - e / mu) - delta, 0, 300)


def releases(tap, site):
    return [one for one in tap.of(Compute | Train, site) if one.reply.arrays]


def values(heard):
    return np.concatenate([array.ravel() for array in heard.reply.arrays.values()])


def test_the_reported_epsilon_is_that_of_the_noise_on_the_wire(train, tap):
    """With the whole budget on the rounds, each release has enough values to measure its noise."""
    run = train(privacy=dp(network=1), model={"hidden": 24, "head": "none"})
    sent = [values(one) for one in releases(tap, "East")]
    assert len(sent) == 3 and min(map(len, sent)) > 4000
    mu = np.sqrt(sum((2 * CLIP / np.std(one)) ** 2 for one in sent))
    assert epsilon_for(mu) == pytest.approx(4, rel=0.06)
    assert run.info["privacy"]["epsilon"] == pytest.approx(4, abs=1e-4)


def test_every_release_is_noised_for_its_cost_and_the_costs_make_up_the_reported_epsilon(train, tap, two_years):
    run = train(two_years, privacy=dp(epsilon=0.5))
    sent = releases(tap, "East")
    assert [type(one.request) for one in sent] == [Compute, Compute, Train, Train, Train]
    for one in sent:
        sigma = 2 * (CLIP if isinstance(one.request, Train) else 1) / np.sqrt(one.pending.spec.cost)
        assert 1e-9 < stats.chi2.cdf(np.sum((values(one) / sigma) ** 2), len(values(one))) < 1 - 1e-9
    spent = np.sqrt(sum(one.pending.spec.cost for one in sent))
    assert epsilon_for(spent) == pytest.approx(run.info["privacy"]["epsilon"], abs=1e-4)


def test_the_server_gets_clipped_updates_and_adds_noise_of_the_claimed_scale(train, tap):
    train(privacy=dp(noise="server", network=1, epsilon=20), model={"hidden": 24, "head": "none"})
    first, second = ([one for one in tap.of(Train) if one.request.round == number][:4] for number in (1, 2))
    assert [np.linalg.norm(values(one)) for one in first] == pytest.approx([CLIP] * 4)
    before, after = first[0].request.broadcast, second[0].request.broadcast
    noise = 4 * (after["weights"] - before["weights"]) / before["trust"] - sum(map(values, first))
    assert epsilon_for(np.sqrt(3) * 2 * CLIP / np.std(noise)) == pytest.approx(20, rel=0.1)


def test_without_its_noise_other_values_change_nothing_on_the_wire_but_clipped_arrays(train, tap, frame, monkeypatch):
    monkeypatch.setattr(gaussian, "noised", lambda arrays, sigma: arrays)
    other = frame.assign(value=frame.value.where(frame.site != "East", 1e6 * np.cos(np.arange(len(frame))) ** 3))
    other = other[(other.site != "East") | ~other.date.between("2021-02-01", "2022-02-25")]
    transcripts = []
    for source in frame, other:
        tap.heard.clear()
        train(source, privacy=dp(), model={"hidden": 4})
        heard = [one for one in tap.heard if one.site == "East"]
        for one in releases(tap, "East"):
            assert np.linalg.norm(values(one)) <= (CLIP if isinstance(one.request, Train) else 1) * (1 + 1e-9)
        packed = [state.pack(one.reply) for one in heard[1:]]
        transcripts.append([heard[0].reply.sites, *((text, [a.shape for a in sent.values()]) for text, sent in packed)])
    assert transcripts[0] == transcripts[1]


def test_no_score_row_count_or_hash_is_sent_yet_the_owner_has_the_scores(train, tap, frame):
    short = frame[(frame.site != "West") | (frame.date >= "2022-03-05")]
    runs = [train(short, privacy="dp", model="naive") for _ in range(2)]
    assert len({one.reply.fingerprint for one in tap.of(Describe, "East")}) == 2
    assert tap.of(Prepare, "West")[0].reply.refused["West"].endswith("fewer found")
    assert [one.reply.arrays for one in tap.of(Evaluate)] == [{}] * 6
    assert runs[0].info["scores"] == train(short, model="naive").info["scores"]


def test_an_error_does_not_say_what_went_wrong(train, tap, monkeypatch):
    def fail(self, stage):
        raise UserError("the value 123.4 is too large")

    monkeypatch.setattr(Participant, "_step", fail)
    with pytest.raises(UserError, match="own output says why"):
        train(privacy="dp")
    assert not any("123.4" in one.reply for one in tap.of(Compute))


def test_a_lost_reply_and_an_interruption_are_replayed_and_charged_once(train, tap, tmp_path, two_years):
    def meddle(heard):
        if heard.site == "East" and isinstance(heard.request, Compute) and len(tap.of(Compute, "East")) == 1:
            return False
        if heard.site == "West" and isinstance(heard.request, Train) and len(tap.of(Train, "West")) == 2:
            raise KeyboardInterrupt
        return True

    tap.meddle = meddle
    with pytest.raises(KeyboardInterrupt):
        train(two_years, privacy=dp(), output=tmp_path / "again")
    run = train(two_years, privacy=dp(), output=tmp_path / "again")
    sent = releases(tap, "East")
    assert (len(sent), len({values(one).tobytes() for one in sent})) == (7, 5)
    assert run.info["privacy"]["epsilon"] == pytest.approx(4, abs=1e-4)


def test_an_update_sends_nothing_once_the_budget_is_spent_and_only_the_rest_if_it_is_raised(
    train, tap, two_years, tmp_path
):
    frame = two_years
    first = train(frame, privacy=dp())
    paid = sum(one.pending.spec.cost for one in releases(tap, "East"))
    tap.heard.clear()
    second = fedcarbon.update(first, frame, output=tmp_path / "second", workers=1)
    assert tap.of(Train) and not releases(tap, None)
    assert second.info["privacy"] == first.info["privacy"] and "budget is spent" in str(second.info["notes"])
    models = [state.load(run.folder / SHARED, SharedModel) for run in (first, second)]
    assert np.array_equal(*(model.state["weights"] for model in models))

    third = fedcarbon.update(second, frame, privacy={"epsilon": 6}, output=tmp_path / "third", workers=1)
    paid += sum(one.pending.spec.cost for one in releases(tap, "East"))
    assert [epsilon_for(np.sqrt(paid)), third.info["privacy"]["epsilon"]] == pytest.approx([6, 6], abs=1e-4)

    fresh = frame[frame.site == "West"].assign(site="Fresh")
    assert fedcarbon.forecast(third, fresh, output=tmp_path / "fresh").forecast.forecast.count() == 3
    for command in fedcarbon.update, fedcarbon.forecast:
        for change in "none", {"noise": "server"}:
            with pytest.raises(UserError, match="fixed by the saved run"):
                command(first, frame, privacy=change, output=tmp_path / "refused", workers=1)


@pytest.mark.parametrize(("strategy", "network"), [("fedavg", 0), ("fedper", 0.1), ("fedadam", 0.1), ("median", 0.1)])
def test_under_heavy_noise_each_site_forecasts_as_it_would_alone(train, strategy, network):
    private = train(privacy={"name": "dp", "epsilon": 0.001, "network": network}, strategy=strategy).backtest
    alone = train(mode="local").backtest
    error = (private.forecast / alone.forecast - 1).abs()
    assert error[private.site != "West"].max() < 1e-3 and error.mean() < 5e-3


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"privacy": "secagg_dp", "strategy": "median"}, "must see each site's update"),
        ({"privacy": "secagg", "strategy": "median"}, "3 or more groups"),
        ({"privacy": {"name": "dp", "noise": "server"}, "strategy": "krum"}, "scaled for a mean"),
        *(({"privacy": "dp", "strategy": one}, "needs more") for one in ("scaffold", "clustered", "qfedavg")),
        ({"privacy": "secagg", "strategy": "fednova"}, "needs more"),
        ({"privacy": {"name": "dp", "noise": "shared"}}, "use privacy=secagg_dp"),
        ({"privacy": "secagg", "participation": 0.5}, "needs 3 sites in each sum"),
        ({"privacy": "dp", "mode": "centralized"}, "has no such step"),
        ({"privacy": {"epsilon": 1}}, "does nothing with privacy=none"),
        ({"privacy": {"name": "dp", "epsilon": 0}}, "privacy.epsilon=0"),
        ({"privacy": {"name": "secagg", "threshold": 0.5}}, "privacy.threshold=0.5"),
    ],
)
def test_what_would_void_a_guarantee_is_refused_before_anything_is_released(train, tap, options, reason):
    with pytest.raises(UserError, match=reason):
        train(**options)
    assert not tap.of(Compute | Train)
