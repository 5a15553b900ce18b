"""Cases worked from the papers, and what each rule is for."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedcarbon import UserError
from fedcarbon.conf import catalog
from fedcarbon.job import Choice
from fedcarbon.strategies.base import Update, by_site

ROBUST = ["median", "trimmed_mean", "krum", "multi_krum", "bulyan"]


def rule(name, **options):
    return catalog.build("strategy", Choice(name, options))


def update(delta, rows=1, steps=1, **more):
    return Update(
        {key: np.atleast_1d(np.array(value, float)) for key, value in {"delta": delta, **more}.items()},
        rows,
        steps,
        1.0,
    )


def test_fednova_divides_each_delta_by_its_steps():
    # p = (1/4, 3/4) and tau = (2, 10), so tau_eff = 8 and the step is 8 (4/2/4 + 3 * 10/10/4) = 10.
    state = rule("fednova").aggregate({"weights": np.ones(1)}, {"a": update(4, 1, 2), "b": update(10, 3, 10)})
    assert state["weights"] == pytest.approx([11])


def test_scaffold_corrects_by_the_latest_control_of_every_site():
    scaffold = rule("scaffold")
    state = scaffold.aggregate({"weights": np.zeros(1)}, {"a": update(1, 1, control=8), "b": update(5, 3, control=-4)})
    state = scaffold.aggregate(state, {"b": update(2, 3, control=4)})
    shifts = [scaffold.broadcast(state, name)["shift"].item() for name in ("a", "b", "new")]
    assert (state["weights"].item(), shifts) == (6, [5 - 8, 5 - 4, 0])


def test_scaffold_removes_the_drift_that_fedavg_has_between_unlike_sites(toy):
    best = (1 * 0 + 4 * 1) / 5
    plain, corrected = (
        toy(rule(name), [0, 1], curvature=[1, 4], steps=[20, 20]).run(60) for name in ("fedavg", "scaffold")
    )
    assert abs(corrected.weights("")[0] - best) < 0.05 < 0.15 < abs(plain.weights("")[0] - best)


def test_fedprox_stops_a_site_where_its_loss_and_the_pull_balance(toy):
    (sent,) = toy(rule("fedprox", mu=3), [1], steps=[400], learning_rate=[0.003]).updates().values()
    np.testing.assert_allclose(sent.arrays["delta"], 1 / (1 + 3), atol=0.01)


def test_ditto_ends_between_a_sites_own_best_and_the_shared_weights(toy):
    done = toy(rule("ditto", pull=1), [-1, 1]).run(60)
    np.testing.assert_allclose([done.weights(name)[0] for name in (*done.sites, "new")], [-0.5, 0.5, 0], atol=0.04)


def test_fedper_never_sends_the_last_layers_and_keeps_them_apart(toy):
    done = toy(rule("fedper"), [-1, 1]).run(40)
    assert all(
        not sent.arrays["delta"][4:].any() and sent.arrays["delta"][:4].all() for sent in done.updates().values()
    )
    np.testing.assert_allclose(done.weights("site 01"), [0, 0, 0, 0, 1, 1], atol=0.05)


@pytest.mark.parametrize("by", ["signature", "updates"])
def test_clustered_finds_two_kinds_of_site_and_places_a_latecomer(toy, by):
    federation = toy(rule("clustered", by=by, clusters=2, warm_up=2), [-1, 1, -1, 1, 1])
    federation.run(3, names=list(federation.sites)[:4]).run(30)
    assert len({int(group) for group in by_site(federation.state, "group").values()}) == 2
    np.testing.assert_allclose([federation.weights(name)[0] for name in federation.sites], [-1, 1, -1, 1, 1], atol=0.05)


def test_bulyan_picks_one_update_at_a_time():
    # With f = 1, Krum picks 7, 3, 1, 15 and 31 in turn. The three nearest their median are 7, 3 and 1.
    updates = {str(at): update(delta) for at, delta in enumerate([0, 1, 3, 7, 15, 31, 1000])}
    assert rule("bulyan", faulty=1).aggregate({"weights": np.zeros(1)}, updates)["weights"] == pytest.approx([11 / 3])


@pytest.mark.parametrize("name", ROBUST)
@settings(max_examples=15, deadline=None, derandomize=True)
@given(lies=st.lists(st.floats(-1e30, 1e30), min_size=3, max_size=3))
def test_three_liars_among_fifteen_cannot_drag_a_robust_rule_far(name, lies):
    honest = np.random.default_rng(0).uniform(-1, 1, (12, 4))
    updates = {str(at): update(delta) for at, delta in enumerate(honest)}
    updates |= {f"liar {at}": update([lie] * 4, rows=10**9) for at, lie in enumerate(lies)}
    assert np.abs(rule(name).aggregate({"weights": np.zeros(4)}, updates)["weights"]).max() < 2


@pytest.mark.parametrize(("name", "needed"), [("trimmed_mean", 7), ("krum", 9), ("bulyan", 15)])
def test_a_robust_rule_refuses_more_faults_than_it_can_bear(name, needed):
    rule(name, faulty=3).check(needed)
    with pytest.raises(UserError, match=f"needs {needed} sites .* lower strategy.faulty"):
        rule(name, faulty=3).check(needed - 1)


@pytest.mark.parametrize(
    ("name", "key", "value"), [("fedavgm", "momentum", 1), ("fedprox", "mu", "nan"), ("fedavg", "mu", 1)]
)
def test_a_wrong_option_is_named(name, key, value):
    with pytest.raises(UserError, match=f"strategy.{key}"):
        rule(name, **{key: value})
