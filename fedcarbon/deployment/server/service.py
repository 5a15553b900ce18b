"""`deploy server`: SuperLink and its proxy, kept running."""

import logging
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime

import tomli_w

from fedcarbon.common.errors import UserError
from fedcarbon.deployment import LOOPBACK, NO_PROXY
from fedcarbon.deployment.logs import logging_as
from fedcarbon.deployment.processes import POLL, START_UP, free_port, outlast, tethered, until_stopped
from fedcarbon.deployment.protocol import GREETING
from fedcarbon.deployment.provisioning import certificates, keys
from fedcarbon.deployment.provisioning.kits import ServerKit, endpoint
from fedcarbon.deployment.server import control, proxy

KIT_VARIABLE = "FEDCARBON_KIT"  # how the ServerApp, which SuperLink starts, finds the kit

log = logging.getLogger(__name__)


def serve(kit: ServerKit) -> None:
    """Runs the server until it is told to stop."""
    proxy.executable()
    keys.read_private(certificates.key_of(kit.certificate))
    with logging_as("server"):
        with until_stopped(), kit.occupied():
            while True:
                _serve_once(kit)
                log.error("A process of the server ended; starting again")
                time.sleep(1)
        log.info("Stopped")


def expiry(kit: ServerKit) -> tuple[datetime, str]:
    """When sites will stop trusting the server, and the command that puts that off."""
    own, authority = (certificates.read(path).not_valid_after_utc for path in (kit.certificate, kit.authority))
    command = f"fedcarbon deploy renew kit={kit.folder}"
    return (own, command) if own < authority else (authority, f"{command} authority=true")


def _serve_once(kit: ServerKit) -> None:
    """Starts SuperLink and nginx, and returns when either ends.

    SuperLink need keep nothing: the kit says who the sites are, and a run's checkpoint how far it has come.
    """
    end, renewal = expiry(kit)
    if end < datetime.now(UTC):
        raise UserError(f"the certificate expired on {end:%Y-%m-%d}; run `{renewal}`")
    proxy.check_port(kit)
    port = free_port()
    proxy_command = proxy.command(kit, port)
    _publish(kit, port)
    command = [
        *(sys.executable, "-P", "-m", "fedcarbon.deployment.server.link", "--host", LOOPBACK, "--port", str(port)),
        *("--enable-supernode-auth", "--disable-runtime-dependency-installation"),
        *("--ssl-ca-certfile", str(kit.authority), "--ssl-certfile", str(kit.certificate)),
        *("--ssl-keyfile", str(certificates.key_of(kit.certificate))),
    ]
    with tethered(command, kit.state, {KIT_VARIABLE: str(kit.folder), **NO_PROXY}) as link:
        # The proxy comes last, or a site that is waiting would be told that its key is unknown.
        _register(kit, link)
        with tethered(proxy_command, kit.state) as nginx:
            log.info("The server is up at %s, with fedcarbon %s", kit.address, GREETING)
            outlast(link, nginx)


def _register(kit: ServerKit, link: subprocess.Popen[bytes]) -> None:
    end = time.monotonic() + START_UP
    while link.poll() is None and time.monotonic() < end:
        try:
            with ServerKit.editing(kit.folder) as latest, control.connected(latest) as api:
                return api.register(latest.sites)
        except control.Unreachable:
            time.sleep(POLL)
    raise UserError("SuperLink did not start; its own messages above say why")


def _publish(kit: ServerKit, port: int) -> None:
    """Tells our commands, and Flower's own, where SuperLink is."""
    control.port_file(kit).write_text(str(port))
    shutil.copytree(control.APP, kit.folder / "app", dirs_exist_ok=True, copy_function=shutil.copyfile)
    connection = {"address": endpoint(LOOPBACK, port), "root-certificates": str(kit.authority)}
    (kit.state / "flower").mkdir(exist_ok=True)
    settings = tomli_w.dumps({"superlink": {"default": "fedcarbon", "fedcarbon": connection}})
    (kit.state / "flower" / "config.toml").write_text(settings, "utf-8")
