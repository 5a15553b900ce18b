"""A deployed site's own policy and ledger, on the deployment tests' stand-in for SuperLink."""

from dataclasses import replace

import pytest
from deployment.test_runs import TICKET, context, link, locally  # noqa: F401
from flwr.app import Message

import fedcarbon
from fedcarbon import UserError
from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import Describe, PendingResults, Phase, Prepare, PrivacySpec, Train
from fedcarbon.common.frequency import DAILY
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.site.executor import answer
from fedcarbon.job import Choice, Job, Task
from fedcarbon.privacy.accountant import cost_of
from fedcarbon.privacy.policy import Policy

# ruff: noqa: F811
TINY = {"model": {"hidden": 4, "head": "none", "arima": False}, "horizon": 3, "rounds": 1}


def demand(link, **policy):
    link.homes = {
        node: replace(home, policy=Policy(**{"allow_clear": True} | policy)) for node, home in link.homes.items()
    }


def test_a_policy_is_read_from_the_kit_and_an_older_kits_default_is_no_opt_out(tmp_path):
    text = "role: site\nhost: example.org\nport: 1\nname: North\npolicy: {epsilon: %s, secagg: false}"
    (tmp_path / "kit.yaml").write_text(text % 3)
    assert SiteKit.open(tmp_path).policy == Policy(epsilon=3, allow_clear=False)
    (tmp_path / "kit.yaml").write_text(text % -1)
    with pytest.raises(UserError, match=r"policy\.epsilon=-1"):
        SiteKit.open(tmp_path)


@pytest.mark.parametrize(
    ("policy", "privacy", "reason"),
    [
        ({"epsilon": 2}, "none", "demands differential privacy"),
        ({"epsilon": 2}, "secagg", "demands differential privacy"),
        ({"epsilon": 2}, {"name": "dp", "epsilon": 3}, "allows epsilon=2"),
        ({"epsilon": 2}, {"name": "dp", "epsilon": 2, "delta": 0.01}, "allows epsilon=2"),
        ({"epsilon": 20}, "secagg_dp", "set privacy.noise=site"),
        ({"noise": "shared"}, {"name": "dp", "noise": "server"}, "set privacy.noise=shared"),
        ({"allow_clear": False}, "dp", "demands secure aggregation; use privacy=secagg_dp"),
        ({"allow_clear": False}, "none", "policy.allow_clear"),
    ],
)
def test_a_site_does_not_even_describe_itself_to_a_run_below_its_policy(link, policy, privacy, reason):
    demand(link, **policy)
    with pytest.raises(UserError, match=reason):
        link.run(TINY | {"privacy": privacy})
    assert "Description" not in link.homes[2].gate(TICKET).log.read_text()


def test_a_site_stops_at_its_own_budget_whatever_each_new_run_allows(link):
    link.homes[2] = replace(home := link.homes[2], policy=Policy(epsilon=2, allow_clear=True))
    settings = TINY | {"privacy": {"name": "dp", "epsilon": 2}}
    first, second = link.run(settings), link.run(settings, "second")
    assert "own budget" not in str(first.info["notes"]) and f"{home.name}: too little" in str(second.info["notes"])
    assert home.ledger.costs() == {"first": pytest.approx(cost_of(2, 1e-5))}
    own = [fedcarbon.Run(home.results(name)).info for name in ("first", "second")]
    assert [info["privacy"]["epsilon"] for info in own] == pytest.approx([2, 0], abs=1e-4)
    assert not first.info["scores"] and own[0]["scores"]


def test_private_terms_do_not_get_a_job_without_privacy_past_the_policy(link):
    demand(link, epsilon=8)
    setup, spec = Prepare(Job(), Task(DAILY, 3), Phase("final", None, 1, 1.0)), PrivacySpec(Choice("dp"), "any", 0.1)

    def ask(request, pending):
        content = wire.encode(request=request, pending=pending, ticket=TICKET)
        return answer(link.homes[2], Message(content, 2, request.route), context())

    assert not ask(Describe(), PendingResults(spec=spec)).has_error()
    assert "other privacy" in ask(setup, PendingResults(spec=spec)).error.reason
    assert ask(Train(1, {}), PendingResults(restart=setup, spec=spec)).has_error()
    assert not link.homes[2].workspace(TICKET).state.exists()
