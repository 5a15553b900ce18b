"""Strategies in a real simulation of the hybrid, with its troubles."""

import json
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np
import pytest

import fedcarbon
from fedcarbon import UserError
from fedcarbon.aggregation.messages import Contribution, PrivacySpec, Train
from fedcarbon.aggregation.rounds import ROWS, STEPS
from fedcarbon.conf import catalog
from fedcarbon.conf.conditions import Conditions
from fedcarbon.conf.settings import parse
from fedcarbon.datasets.demo import demo_panel
from fedcarbon.simulation.faults import Fault, Unreliability
from fedcarbon.simulation.federation import arrange, simulate
from fedcarbon.simulation.local import InProcess
from fedcarbon.state import digest
from fedcarbon.strategies.fedper import FedPer

SMALL = {
    "model": {"hidden": 4, "garch": False, "arima": False, "head": "none", "blend": False},
    "horizon": 2,
    "rounds": 2,
}
RUN = SMALL | {"data": {"sites": 4, "days": 120}, "workers": 1}
sites = cache(lambda days=120: demo_panel(4, days, 0).sites)  # Brazil, Germany, Japan, United States


@pytest.fixture(scope="module")
def backtest(tmp_path_factory):
    """Returns the outcome, and each site's requests and replies as they left it."""
    root, numbers = tmp_path_factory.mktemp("simulations"), count()

    def run(series=None, spoil=lambda name, request, reply: reply, **settings):
        plan, members = arrange(parse(SMALL | settings), series or sites(), root / str(next(numbers)), {})
        seen = {member.name: [] for member in members}
        for member in members:

            def watch(request, spec, reply, name=member.name):
                seen[name].append((request, reply))
                return spoil(name, request, reply)

            member.gate, member.stage_cache = replace(member.gate, steps=(*member.gate.steps, watch)), root
        return simulate(replace(plan, forecast=False), members, [InProcess()], lambda *_: None), seen

    return run


def rounds(seen):
    return {
        name: {request.round: reply for request, reply in log if isinstance(request, Train)}
        for name, log in seen.items()
    }


@pytest.mark.parametrize("name", catalog.entries("strategy"))
def test_every_strategy_refuses_a_nan_and_a_misshapen_update_and_goes_on(backtest, name):
    def spoil(site, request, reply):
        kind = {1: "nan", 2: "shape"}.get(getattr(request, "round", 0))
        return (
            Fault(Conditions(fault=kind), 0, site)(request, PrivacySpec(), reply) if kind and site == "Japan" else reply
        )

    outcome, _ = backtest(spoil=spoil, strategy=name)
    assert [note for note in outcome.ledger.notes if "FedAvg" not in note] == [
        "Japan: sent values that are not finite numbers, which were refused; a lower learning rate may help",
        "Japan: sent arrays of the wrong shape, which were refused",
    ]
    assert [np.isfinite(scores["mape"]) for scores in outcome.scores.values()] == [True] * 4


def test_a_diverging_server_rate_keeps_the_last_good_model_and_says_why(backtest):
    outcome, _ = backtest(strategy={"name": "fedavgm", "server_rate": 1e9})
    assert np.abs(outcome.shared.state["weights"]).max() < 1
    assert "diverged" in outcome.ledger.notes[0]
    assert "strategy.server_rate" in outcome.ledger.notes[0]


def test_a_round_with_too_few_updates_for_the_rule_keeps_the_model(backtest):
    outcome, _ = backtest(strategy="krum", conditions={"faulty": 2, "fault": "nan"})
    assert "round 2: only 2 of 4 updates; the model was kept" in outcome.ledger.notes


def test_half_the_sites_sampled_gives_the_same_bytes_with_one_and_two_workers(tmp_path):
    settings = RUN | {"participation": 0.5, "strategy": "scaffold", "rounds": 3}
    one, two = (fedcarbon.run(**settings | {"workers": n}, output=tmp_path / str(n)).folder for n in (1, 2))
    assert (one / "backtest.csv").read_bytes() == (two / "backtest.csv").read_bytes()
    logs = [json.loads(line) for path in one.glob("sites/*/sent.jsonl") for line in path.read_text().splitlines()]
    assert sum(entry["request"] == Train.route for entry in logs) == 2 * (3 + 1)  # the refit is one more round


def test_a_personalised_site_that_skips_the_last_round_keeps_its_own_layers(backtest, monkeypatch):
    kept, used, train, personalize = [], [], FedPer.train, FedPer.personalize

    def drop_round_two(step, exchange, proceed):
        return proceed(replace(exchange, requests={}) if exchange.spec.release.endswith("round 2") else exchange)

    monkeypatch.setattr(Unreliability, "__call__", drop_round_two)
    monkeypatch.setattr(FedPer, "train", lambda *given: kept.append(train(*given)) or kept[-1])
    monkeypatch.setattr(FedPer, "personalize", lambda *given: used.append(personalize(*given)) or used[-1])
    backtest(strategy="fedper", conditions={"dropout": 0.1})
    heads = {memory["weights"][memory["head"]].astype(float).tobytes() for _, memory in kept}
    assert len(heads) == 4
    assert heads == {weights[kept[0][1]["head"]].astype(float).tobytes() for weights in used[4:]}


@pytest.mark.parametrize("mode", ["federated", "centralized"])
def test_a_held_out_site_is_scored_and_leaves_no_mark_on_the_shared_model(backtest, mode):
    model = SMALL["model"] | {"head": "federated", "tree_exchanges": 3}
    held, _ = backtest(holdout=["Japan"], mode=mode, model=model)
    absent, _ = backtest([site for site in sites() if site.name != "Japan"], mode=mode, model=model)
    assert digest([held.shared.state, held.shared.results]) == digest([absent.shared.state, absent.shared.results])
    assert held.scores["Japan"]["skill"] > 0


def test_local_mode_is_spared_the_troubles_of_a_federation(backtest):
    troubles = {"participation": 0.25, "holdout": ["Japan"], "conditions": {"dropout": 1, "stragglers": 1, "faulty": 4}}
    assert backtest(mode="local", **troubles)[0].scores == backtest(mode="local")[0].scores


def test_dropouts_follow_the_seed_and_cost_no_second_preparation(backtest):
    runs = [backtest(rounds=6, seed=seed, conditions={"dropout": 0.4})[1] for seed in (0, 0, 1)]
    first, again, other = ({name: list(trained) for name, trained in rounds(seen).items()} for seen in runs)
    assert first == again != other
    assert np.mean([len(trained) for run in (first, other) for trained in run.values()]) == pytest.approx(3.6, abs=1)
    assert all(sum(request.route == "query.prepare" for request, _ in log) == 1 for log in runs[0].values())


def test_stragglers_take_fewer_steps(backtest):
    model = SMALL["model"] | {"epochs": 24}
    full, slow = (rounds(backtest(model=model, conditions={"stragglers": chance})[1]) for chance in (0, 1))
    shares = [slow[name][number].arrays[STEPS] / full[name][number].arrays[STEPS] for name in full for number in (1, 2)]
    assert 0 < min(shares) < 0.5 < max(shares) <= 1


def test_unequal_history_cuts_the_past_and_not_the_test_window(backtest):
    (whole, before), (cut, after) = (backtest(sites(300), conditions={"history": least}) for least in (1, 0.25))
    shares = sorted(
        rounds(after)[name][1].arrays[ROWS] / trained[1].arrays[ROWS] for name, trained in rounds(before).items()
    )
    assert shares == pytest.approx([0.25, 0.5, 0.75, 1], abs=0.01)
    assert cut.window == whole.window


def test_faults_have_the_size_that_was_asked_for():
    def spoil(kind):
        update = Contribution({"any name": np.full(10_000, 0.5)})
        return Fault(Conditions(fault=kind, fault_size=4), 0, "a")(Train(1, {}), PrivacySpec(), update).arrays[
            "any name"
        ]

    assert ({*spoil("flip")}, {*spoil("scale")}) == ({-2}, {2})
    assert (spoil("noise").mean(), spoil("noise").std()) == pytest.approx((0.5, 2), abs=0.06)


def test_the_median_withstands_a_site_that_ruins_fedavg(backtest):
    faults = {"conditions": {"faulty": 1, "fault": "flip", "fault_size": 300}}
    clean, ruined, robust = (
        np.mean([scores["mape"] for scores in backtest(**settings)[0].scores.values()])
        for settings in ({}, faults, faults | {"strategy": "median"})
    )
    assert robust < 1.05 * clean < 1.5 * clean < ruined  # a correction is bounded, and so is the ruin


def test_an_interrupted_run_is_not_resumed_under_other_conditions(tmp_path):
    def stop(activity, done):
        if activity.endswith("round 1"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fedcarbon.run(**RUN, conditions={"faulty": 1}, output=tmp_path / "run", progress=stop)
    with pytest.raises(UserError, match="conditions"):
        fedcarbon.run(**RUN, output=tmp_path / "run")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"holdout": ["Japn"]}, "did you mean 'Japan'"),
        ({"holdout": ["Brazil", "Germany", "Japan", "United States"]}, "no site to train on"),
        ({"conditions": {"faulty": 5}}, "only 4 sites train"),
        ({"conditions": {"fault": "lies"}}, "conditions.fault=lies"),
        ({"strategy": "krum", "participation": 0.5}, "needs 3 sites in a round"),
    ],
)
def test_a_mistake_names_its_cause(backtest, settings, message):
    with pytest.raises(UserError, match=message):
        backtest(**settings)
