import shlex
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from fedcarbon.cli.menu import COMMANDS, DEPLOY
from fedcarbon.deployment.provisioning import certificates
from fedcarbon.deployment.provisioning.kits import ServerKit, SiteKit
from fedcarbon.privacy.settings import FEWEST_TO_MASK

SERVER = "kit=kits/server"


@pytest.fixture
def kits(deploy):
    assert deploy("init", "host=fed.example.org", "sites=[North,South]")[0] == 0
    return Path("kits")


def verify(authority, host):
    subject = x509.DNSName(host) if host[0].isalpha() else x509.IPAddress(ip_address(host))
    verifier = PolicyBuilder().store(Store([certificates.read(authority)])).build_server_verifier(subject)
    verifier.verify(certificates.read(Path("kits/server/server.crt")), [])


@pytest.mark.parametrize("example", [COMMANDS["deploy"].example, f"init {DEPLOY['init'].example}"])
def test_the_example_in_the_help_makes_enough_sites_for_a_secure_sum(deploy, example):
    assert deploy(*shlex.split(example))[0] == 0
    assert len(ServerKit.open("kits/server").sites) >= FEWEST_TO_MASK


def test_each_kit_holds_only_its_own_keys_and_keeps_them_private(kits):
    found = sorted(str(path.relative_to(kits)) for path in kits.rglob("*.key"))
    assert found == ["server/ca.key", "server/server.key", "sites/north/site.key", "sites/south/site.key"]
    assert {path.stat().st_mode & 0o077 for key in found for path in (kits / key, (kits / key).parent)} == {0}
    assert ServerKit.open(kits / "server").sites["North"] == (kits / "sites/north/site.pub").read_text().strip()


@pytest.mark.parametrize("host", ["Fed.Example.org", "192.0.2.7", "2001:db8::7"])
def test_the_certificate_is_for_the_host_and_no_other(deploy, host):
    deploy("init", f"host={host}", "sites=North")
    verify(Path("kits/sites/north/ca.crt"), host.lower())
    with pytest.raises(VerificationError):
        verify(Path("kits/sites/north/ca.crt"), "other.example.org")


def test_a_renewed_certificate_needs_nothing_of_the_sites_unless_the_authority_is_new(deploy, kits):
    deploy("renew", SERVER, "days=10", "host=new.example.org")
    verify(kits / "sites/north/ca.crt", "new.example.org")
    assert certificates.read(kits / "server/server.crt").not_valid_after_utc < datetime.now(UTC) + timedelta(days=11)
    assert "deploy renew" in deploy("status", SERVER)[1]
    assert "Every site needs" in deploy("renew", SERVER, "authority=true")[1]
    with pytest.raises(VerificationError):
        verify(kits / "sites/north/ca.crt", "new.example.org")


def test_a_site_with_its_own_key_gets_a_kit_without_a_secret(deploy, kits):
    deploy("key", "output=west")
    assert deploy("add", SERVER, "site=West", "key=west/site.pub")[0] == 0
    assert sorted(path.name for path in (kits / "sites/west").iterdir()) == ["ca.crt", "kit.yaml"]
    assert ServerKit.open(kits / "server").sites["West"] == Path("west/site.pub").read_text().strip()


def test_a_revoked_key_cannot_come_back_but_its_site_can(deploy, refused, kits):
    deploy("revoke", SERVER, "site=North")
    assert list(ServerKit.open(kits / "server").sites) == ["South"]
    assert "was revoked" in refused("add", SERVER, "site=North", "key=kits/sites/north/site.pub")
    assert deploy("add", SERVER, "site=North")[0] == 0


def test_awkward_names_stay_text(deploy, tmp_path):
    names = ["../../up", "a: b #c", "${oc.env:HOME}", "北京", "no", "2024", "$(touch x); {}"]
    deploy("init", "host=localhost")
    for name in names:
        assert deploy("add", SERVER, f"site={name}")[0] == 0
    assert list(ServerKit.open("kits/server").sites) == names
    assert sorted(SiteKit.open(folder).name for folder in Path("kits/sites").iterdir()) == sorted(names)
    assert [path.name for path in tmp_path.iterdir()] == ["kits"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["init", "output=new"], "host="),
        (["init", "host=https://a.org", "output=new"], "without a port"),
        (["init", "host=a.org; include /etc/*", "output=new"], "DNS name"),
        (["init", "host=0.0.0.0", "output=new"], "by which sites reach"),
        (["init", "host=a.org", "listen=a; b", "output=new"], "IP addresses"),
        (["init", "host=a.org", "port=70000", "output=new"], "port=70000"),
        (["init", "host=a.org", "sites=[A,a]", "output=new"], "already a site"),
        (["init", "host=a.org"], "never overwritten"),
        (["key", "output=kits/sites/north"], "never overwritten"),
        (["add", SERVER], "site=NAME"),
        (["add", SERVER, "site=a\nb"], "printable"),
        (["add", SERVER, "site=West", "key=kits/sites/north/site.key"], "not a public"),
        (["add", SERVER, "site=West", "key=kits/sites/north/site.pub"], "another site's"),
        (["revoke", SERVER, "site=Nort"], "did you mean 'North'"),
        (["server", "kit=kits"], "not a kit"),
        (["server", "kit=kits/sites/north"], "needs a server's"),
        (["site", "kit=kits/sites/north"], "data.path=FILE"),
        (["site", "kit=kits/sites/north", "data=demo", "data.sites=2"], "none called 'North'"),
        (["site", "kit=kits/sites/north", "data.pth=x"], "did you mean 'data.path'"),
        (["run", SERVER], "not running"),
        (["run", SERVER, "round=3"], "did you mean 'rounds'"),
        (["run", SERVER, "data.path=x.csv"], "each site sets its own"),
        (["run", SERVER, "mode=centralized"], "one place"),
        (["run", SERVER, "targets=-5%"], "fedcarbon forecast run=DIR targets="),
        (["run", SERVER, "model._target_=os.system"], "unknown key"),
        (["run", SERVER, "output=kits"], "other work"),
        (["update", SERVER, "run=../sites"], "not a run of this federation"),
        (["statsu"], "did you mean 'status'"),
    ],
)
def test_a_mistake_is_one_line_with_its_cause(refused, kits, arguments, reason):
    assert reason in refused(*arguments)
    assert not Path("new").exists()


def test_a_key_that_others_can_read_is_refused(refused, kits):
    (kits / "sites/north/site.key").chmod(0o644)
    assert "chmod 600" in refused("site", "kit=kits/sites/north")


def test_a_second_service_on_one_kit_is_refused(refused, kits):
    with SiteKit.open(kits / "sites/north").occupied():
        assert "already running" in refused("site", "kit=kits/sites/north")


def test_a_unit_keeps_an_awkward_path_as_one_word(deploy, kits, tmp_path):
    (kits / "sites/north").rename(folder := tmp_path / 'a "b" %h $HOME')
    _, unit = deploy("unit", f"kit={folder}")
    assert f'deploy site "kit={tmp_path}/a \\"b\\" %%h $$HOME"\n' in unit
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed, so it cannot check the unit")
    Path("site.service").write_text(unit)
    checked = subprocess.run(["systemd-analyze", "verify", "./site.service"], capture_output=True, text=True)
    assert "site.service" not in checked.stderr + checked.stdout
