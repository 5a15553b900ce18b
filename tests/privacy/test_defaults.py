"""A deployment with nothing set: its results, its roster, and its sites' answers to a server that cheats."""

from dataclasses import replace

import pytest
from panels import table

import fedcarbon
from fedcarbon import UserError
from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.messages import Describe, Mask, Masked, Prepare, Train
from fedcarbon.cli.main import main
from fedcarbon.deployment.provisioning import certificates, issuing
from fedcarbon.deployment.provisioning.kits import ServerKit
from fedcarbon.job import Choice
from fedcarbon.privacy import pairwise, roster
from fedcarbon.privacy.policy import Policy

FOUR = table("ABCD", 120, parts=("Power",))
NAIVE = {"model": "naive", "horizon": 1}
MLP = {"model": {"name": "mlp", "hidden": 4}, "horizon": 1, "rounds": 1}


def models(*folders):
    return {path.name: path.read_bytes() for folder in folders for path in folder.glob("model/**/*.safetensors")}


def summed_sites(federation):
    return {cohort.sites for one in federation.tap.of(Mask) for cohort in one.request.cohorts}


@pytest.fixture
def cheat(monkeypatch):
    """Lets the server change each request of a `kind`, given the name of its site."""

    def install(kind, change):
        ask = Federation.ask

        def changed(federation, requests, *others, **options):
            requests = {site: change(site, one) if isinstance(one, kind) else one for site, one in requests.items()}
            return ask(federation, requests, *others, **options)

        monkeypatch.setattr(Federation, "ask", changed)

    return install


def test_the_default_model_has_a_simulations_bytes_though_a_site_restarts_in_every_sum(deployed, frame, tmp_path):
    federation, seen = deployed(frame), []

    def lose_every_other_masked_reply(name, message):
        if name == "North" and message.metadata.message_type == Mask.route:
            seen.append(message)
            return len(seen) % 2 == 0
        return True

    federation.meddle = lose_every_other_masked_reply
    settings = {"horizon": 3, "rounds": 1}
    run = federation.run(**settings)
    source, data = str(federation.folder.parent / "sites/*/own.csv"), {"country": "DE"}
    local = fedcarbon.run(source, data=data, privacy="secagg", workers=1, output=tmp_path / "local", **settings)
    own = [home.results(run.folder.name) for home in federation.homes.values()]
    assert len(seen) > 10 and models(*own, run.folder) == models(local.folder)

    assert run.info["privacy"]["name"] == "secagg" and not run.info["scores"]
    assert run.info["summary"] == pytest.approx(local.info["summary"]) and run.info["losses"] == local.info["losses"]


def test_sites_that_train_alone_still_send_only_sums(deployed):
    run = deployed(FOUR).run(mode="local", **MLP)
    assert run.info["summary"]["mape"] > 0 and not run.info["scores"]


def test_the_server_reports_the_mean_of_each_score_that_three_sites_have(deployed):
    zeros = FOUR.assign(value=FOUR.value.where((FOUR.site < "C") | (FOUR.date.dt.day % 3 > 0), 0))
    run = deployed(zeros, reports=True).run(**NAIVE)
    assert run.info["summary"]["mape"] is None
    assert f"{run.info['summary']['mase']:.2f}" in (run.folder / "report.html").read_text()


def test_a_backtest_that_delays_one_site_sends_no_scores(deployed):
    run = deployed(table("ABCDE", 120, parts=("Power",)), nowcast=True).run(delay={"A": 1}, **NAIVE)
    assert not run.info["summary"] and "backtest with delay" in str(run.info["notes"])


def test_two_sites_are_told_how_to_opt_out(deployed):
    two = FOUR[FOUR.site < "C"]
    with pytest.raises(UserError, match=r"needs 3 sites.*privacy=none.*policy\.allow_clear"):
        deployed(two).run(**NAIVE)
    assert set(deployed(two, allow_clear=True).run(privacy="none", **NAIVE).info["scores"]) == {"A", "B"}


def test_an_update_of_a_run_with_noise_keeps_that_and_gains_secure_sums(deployed):
    federation = deployed(FOUR, allow_clear=True)
    first = federation.run(privacy={"name": "dp", "epsilon": 2}, **MLP)
    second = federation.run(first.folder.name, privacy={"epsilon": 3}).info["privacy"]
    assert (second["name"], second["noise"], second["epsilon"]) == ("secagg_dp", "site", pytest.approx(3))


def test_a_site_that_demands_a_larger_cohort_stays_out_of_smaller_ones(deployed):
    federation = deployed(FOUR)
    federation.homes[2] = replace(federation.homes[2], policy=Policy(cohort=5))
    assert "A: left out of some secure sums" in str(federation.run(**NAIVE).info["notes"])
    assert summed_sites(federation) == {("B", "C", "D")}


def test_a_new_site_is_in_no_sum_until_all_have_accepted_the_roster(deployed, capsys):
    def command(folder, *settings):
        assert main(["deploy", "roster", f"kit={folder}", *settings]) == 0
        return capsys.readouterr().out

    federation = deployed(FOUR[FOUR.site < "D"])
    federation.run(**NAIVE)
    old = roster.fingerprint(federation.server.sites)
    assert all(old in command(home.folder) for home in federation.homes.values())

    federation.frame = FOUR
    federation.server, kit = issuing.admit(federation.server, "D", None, federation.folder.parent / "sites/d")
    federation.start(kit)
    new = roster.fingerprint(federation.server.sites)
    command(federation.home("A").folder, f"accept={new}")
    run = federation.run(**MLP)
    assert "D: in no secure sum until all sites accept" in str(run.info["notes"])
    assert summed_sites(federation) == {("A", "B", "C")} and federation.home("D").results(run.folder.name).exists()

    assert new in command(federation.folder) and old not in command(federation.home("A").folder)
    for site in "BC":
        assert f"accept={new}" in command(federation.home(site).folder)
        command(federation.home(site).folder, f"accept={new}")
    federation.run(seed=1, **MLP)
    assert ("A", "B", "C", "D") in summed_sites(federation)


def test_a_roster_takes_in_only_what_was_accepted_and_never_brings_back_a_dropped_key():
    three, four = dict(zip("ABC", "abc", strict=True)), dict(zip("ABCD", "abcd", strict=True))
    assert not roster.Peers(offered=four, accepted=roster.fingerprint(three)).settled().trusted
    assert roster.Peers(three, three | {"B": "other"}).settled().strangers == ("B",)
    grown = roster.Peers(three, four, roster.fingerprint(four)).settled()
    shrunk = replace(grown, offered=three).settled()
    assert (grown.trusted, shrunk.trusted) == (four, three)
    assert replace(shrunk, offered=four).settled().strangers == ("D",)


def test_the_authoritys_key_is_needed_only_when_the_roster_has_changed(deployed):
    federation = deployed(FOUR)
    federation.run(**NAIVE)
    certificates.key_of(federation.server.authority).unlink()
    federation.run(**NAIVE)
    federation.server = issuing.revoke(ServerKit.open(federation.folder), "D")
    with pytest.raises(UserError, match=r"put ca\.key"):
        federation.run(**NAIVE)


def test_a_roster_that_was_changed_after_it_was_signed_is_refused(deployed, cheat):
    def without_d(site, request):
        sites = {name: key for name, key in request.roster.sites.items() if name != "D"}
        return Describe(replace(request.roster, sites=sites))

    cheat(Describe, without_d)
    with pytest.raises(UserError, match="not signed by the authority"):
        deployed(FOUR).run(**NAIVE)


def with_sites(request, *sites):
    return replace(request, cohorts=tuple(replace(cohort, sites=sites) for cohort in request.cohorts))


def with_key(request, name):
    return replace(request, keys=request.keys | {name: replace(request.keys["B"], public=pairwise.new_keys()[1])})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda request: with_key(request, "B"), "B did not sign"),
        (lambda request: with_sites(with_key(request, "Z"), "A", "B", "Z"), "not in its roster"),
        (lambda request: with_sites(request, "A", "B"), "demands 3 sites"),
        (lambda request: with_sites(request, "A", "A", "A"), "demands 3 sites"),
        (lambda request: replace(request, cohorts=2 * request.cohorts), "holds nothing"),
        (lambda request: with_key(request, "A"), "holds nothing"),
    ],
)
def test_a_site_refuses_a_sum_that_would_not_hide_it(deployed, cheat, change, reason):
    cheat(Mask, lambda site, request: change(request) if site == "A" else request)
    federation = deployed(FOUR)
    assert not federation.run(**NAIVE).info["summary"]
    assert federation.tap.of(Mask, "A") and all(reason in one.reply for one in federation.tap.of(Mask, "A"))


def test_a_server_that_pretends_to_have_lost_a_site_gets_no_second_sum(deployed, monkeypatch):
    ask = Federation.ask

    def twice(federation, requests, *others, **options):
        if all(isinstance(request, Mask) for request in requests.values()):
            ask(federation, requests, *others, **options)
            ask(federation, {site: with_sites(requests[site], "A", "B", "C") for site in "ABC"}, *others)
        return ask(federation, requests, *others, **options)

    monkeypatch.setattr(Federation, "ask", twice)
    federation = deployed(FOUR)
    federation.run(**NAIVE)
    first, second, replayed = (one.reply for one in federation.tap.of(Mask, "A"))
    assert "differs by too few sites" in second
    assert [vector.tobytes() for vector in replayed.vectors] == [vector.tobytes() for vector in first.vectors]


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (Train, lambda request: replace(request, broadcast={"weights": 0 * request.broadcast["weights"]})),
        (Train, lambda request: replace(request, effort=0.0)),
        (Prepare, lambda request: replace(request, job=replace(request.job, strategy=Choice("fedprox")))),
    ],
)
def test_sites_that_were_told_different_things_send_no_values(deployed, cheat, kind, change):
    cheat(kind, lambda site, request: request if site == "A" else change(request))
    federation = deployed(FOUR)
    # Without validation a round is the first sum. After one that fails, sites begin again from the honest Prepare.
    assert not federation.run(validation={"share": 0}, **MLP).info["losses"]
    rounds = [one for one in federation.tap.of(Mask | Train) if "round" in one.pending.spec.release]
    assert rounds and not any(isinstance(one.reply, Masked) for one in rounds)
