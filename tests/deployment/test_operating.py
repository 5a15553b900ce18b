"""What an operator's own tools read: units, the cron line, the status, metrics, logs and the compose file."""

import json
import logging
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from fedcarbon.deployment.logs import logging_as
from fedcarbon.deployment.metrics import exposition
from fedcarbon.deployment.processes import free_port
from fedcarbon.deployment.provisioning.kits import open_kit
from fedcarbon.deployment.status import Status

AWKWARD = "a \"b\" %h $HOME 'c'"
CONTAINERS = Path(__file__).parents[2] / "containers"


@pytest.fixture
def server(deploy, tmp_path):
    deploy("init", "host=127.0.0.1", f"port={free_port()}", "sites=North")
    return Path("kits/server").rename(tmp_path / AWKWARD)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed, so it cannot check units")
@pytest.mark.parametrize("every", ["day", "week", "month"])
def test_systemd_accepts_the_schedule(deploy, server, every):
    for part, name in (("update", "fedcarbon-update.service"), ("timer", "fedcarbon-update.timer")):
        Path(name).write_text(deploy("unit", f"kit={server}", f"part={part}", f"every={every}")[1])
    command = ["systemd-analyze", "verify", "./fedcarbon-update.timer", "./fedcarbon-update.service"]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert "fedcarbon" not in checked.stderr + checked.stdout


def test_a_unit_keeps_downloads_where_it_may_write(deploy, tmp_path):
    deploy("init", "host=127.0.0.1", "sites=North")
    _, unit = deploy("unit", "kit=kits/sites/north")
    (cache,), (writable,) = re.findall('XDG_CACHE_HOME=(.*)"', unit), re.findall('ReadWritePaths="(.*)"', unit)
    assert Path(cache).is_relative_to(writable)


def test_the_cron_line_keeps_an_awkward_path_as_one_word(deploy, server):
    *times, _, command = deploy("unit", f"kit={server}", "part=cron")[1].split(" ", 6)
    assert times == ["30", "3", "1", "*", "*"] and not re.search(r"(?<!\\)%", command)
    assert shlex.split(command.replace("\\%", "%"))[-4:] == ["deploy", "update", f"kit={server}", "run=latest"]


@pytest.mark.parametrize("role", ["server", "site"])
def test_a_service_that_is_down_has_the_status_2_and_still_gives_json_and_metrics(deploy, server, role):
    kit = f"kit={server if role == 'server' else 'kits/sites/north'}"
    code, output = deploy("status", kit, "json=true")
    assert code == 2 and json.loads(output)["role"] == role and json.loads(output)["errors"]
    code, output = deploy("status", kit, "prometheus=true")
    values = {family.name: family.samples[0].value for family in text_string_to_metric_families(output)}
    assert code == 0 and values["fedcarbon_up"] == 0


def test_a_sites_name_stays_one_label_in_the_metrics():
    status = Status("server", "here", "here", 1, None, sites={'a"} 1 \\': "connected", "b": "away"})
    families = {family.name: family for family in text_string_to_metric_families(exposition(status))}
    found = {sample.labels["site"]: sample.value for sample in families["fedcarbon_site_connected"].samples}
    assert found == {'a"} 1 \\': 1, "b": 0}


def test_an_unusable_proxy_is_named_without_its_password(deploy, server, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("all_proxy", "socks://me:secret@127.0.0.1:1")
    code, output = deploy("status", "kit=kits/sites/north")
    assert code == 2 and "ALL_PROXY" in output and "secret" not in output


def test_a_log_line_has_the_time_and_the_machine_and_stays_one_line(capsys):
    with logging_as("North"):
        logging.getLogger("fedcarbon.test").info("said\nFORGED \x1b[2J")
        logging.getLogger("httpx").info("a request")
    (line,) = capsys.readouterr().out.splitlines()
    assert re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ INFO North: said FORGED", line) and "\x1b" not in line


def test_the_compose_files_setup_makes_the_kit_that_each_of_its_services_mounts(deploy):
    services = yaml.safe_load((CONTAINERS / "compose.yaml").read_text())["services"]
    assert deploy(*(word.replace("/work/", "") for word in services.pop("init")["command"][1:]))[0] == 0
    for service in services.values():
        kit = open_kit(service["volumes"][0].removesuffix(":/kit"))
        assert service["command"][:2] == ["deploy", kit.role] and kit.host in services
