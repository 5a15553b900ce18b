"""Real processes, on loopback."""

import json
import select
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from fedcarbon import UserError
from fedcarbon.deployment import protocol
from fedcarbon.deployment.processes import free_port, tethered
from fedcarbon.deployment.provisioning.kits import ServerKit, SiteKit
from fedcarbon.deployment.server import proxy
from fedcarbon.deployment.site.connection import Connection


def has_nginx():
    try:
        return bool(proxy.executable())
    except UserError:
        return False


def wait_for(condition):
    end = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.1)


def test_the_proxy_passes_every_route_of_flowers_fleet_api_but_self_registration():
    from flwr.superlink.routers.fleet.router import router

    routes = {route.path for route in router.routes} - {"/v1/fleet/register-node", "/v1/fleet/unregister-node"}
    assert routes | {protocol.EXCHANGE_ROUTE} == set(proxy.SITE_ROUTES)


def test_a_killed_service_takes_its_processes_and_theirs_with_it(tmp_path):
    script = """
import pathlib, time
from fedcarbon.deployment.processes import tethered
with tethered(["sh", "-c", "sleep 60 & echo started; wait"], pathlib.Path()):
    time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, bufsize=0) as service:
        assert service.stdout.readline() == b"started\n"
        service.kill()
        assert select.select([service.stdout], [], [], 20)[0], "a process still holds the pipe"


def test_a_port_that_is_taken_is_named(deploy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        deploy("init", "host=127.0.0.1", f"port={taken.getsockname()[1]}")
        with pytest.raises(UserError, match=r"cannot listen on 127\.0\.0\.1:"):
            proxy.check_port(ServerKit.open("kits/server"), wait=0)


@pytest.mark.skipif(not has_nginx(), reason="nginx is not installed")
def test_a_server_admits_only_its_own_sites_and_a_failed_run_exits_non_zero(deploy, refused, tmp_path, monkeypatch):
    deploy("init", "host=127.0.0.1", f"port={free_port()}", "sites=[North,South]")
    Path("kits/server").rename(folder := tmp_path / 'the "server"; $x')
    kit, north = f"kit={folder}", SiteKit.open("kits/sites/north")
    north.state.mkdir()
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{free_port()}")  # which must not be asked to carry loopback

    def answers():
        try:
            Connection(north).check_server()
        except httpx.HTTPError:
            return False
        return True

    with tethered([sys.executable, "-m", "fedcarbon", "deploy", "server", kit], tmp_path) as server:
        wait_for(answers)
        Connection(north).sign_in()
        code, output = deploy("status", kit)
        assert code == 1 and "North: connected\n  South: not seen" in output
        Connection(north).sign_out()
        status = json.loads(deploy("status", kit, "json=true")[1])
        assert status["sites"]["North"] == "away" and len(status["warnings"]) == 2 and not status["errors"]

        code, output = deploy("run", kit, "patience=0")
        assert code == 2 and "only 0 of 2 sites are connected" in output
        assert "Warning: the last run failed: only 0 of 2" in deploy("status", kit)[1]

        with monkeypatch.context() as patch, pytest.raises(UserError, match="upgrade fedcarbon at the server"):
            patch.setattr(protocol, "PROTOCOL", protocol.PROTOCOL + 1)
            Connection(north).check_server()

        deploy("revoke", kit, "site=North")
        with pytest.raises(UserError, match="revoked"):
            Connection(north).sign_in()

        deploy("init", "host=127.0.0.1", "output=other")
        shutil.copy("other/server/ca.crt", north.authority)
        with pytest.raises(UserError, match=r"ca\.crt"):
            Connection(north).check_server()
    assert server.returncode == 0
    assert "not running" in refused("stop", kit)
