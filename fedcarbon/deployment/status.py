"""`deploy status`: how things stand at a server or a site, for people and for monitoring."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal

import httpx

from fedcarbon import __version__
from fedcarbon.common.errors import UserError
from fedcarbon.deployment import runs
from fedcarbon.deployment.protocol import PROTOCOL
from fedcarbon.deployment.provisioning.kits import ServerKit, SiteKit
from fedcarbon.deployment.server.control import connected
from fedcarbon.deployment.server.progress import Standing
from fedcarbon.deployment.server.service import expiry
from fedcarbon.deployment.site.connection import Connection, reason_of
from fedcarbon.deployment.site.home import Budget, Home
from fedcarbon.deployment.ticket import RUNS

RENEW_AHEAD = timedelta(days=30)
LITTLE_ROOM = 200 << 20  # bytes
Presence = Literal["connected", "away", "not seen since the server started", "not registered; restart the server"]
_PRESENCE: dict[str, Presence] = {
    "online": "connected",
    "offline": "away",
    "registered": "not seen since the server started",
}


@dataclass
class Status:
    """What `deploy status json=true` prints. A field that does not apply to the kit's role is empty.

    Attributes:
        running: The run that is going on, at a server.
        errors: Why the service is not in working order.
        warnings: What needs an operator soon.
    """

    role: str
    name: str
    address: str
    free_bytes: int
    last_run: runs.Record | None
    version: str = __version__
    protocol: int = PROTOCOL
    certificate_expires: datetime | None = None
    sites: dict[str, Presence] = field(default_factory=dict)
    running: Standing | None = None
    data: str | None = None
    budget: Budget | None = None
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def code(self) -> int:
        """The exit status, as monitoring plugins have it: 0 for all well, 1 for a warning and 2 for an error."""
        return 2 if self.errors else 1 if self.warnings else 0

    def lines(self) -> Iterator[str]:
        """The status as lines of text, without the errors."""
        yield f"{'Server' if self.role == 'server' else 'Site'} {self.name}, fedcarbon {self.version}"
        if self.certificate_expires:
            yield f"Certificate valid until {self.certificate_expires:%Y-%m-%d}"
        if self.role == "site":
            yield f"Data: {self.data or 'not set'}"
        if self.budget:
            yield str(self.budget)
        if not self.errors:
            yield from self._service_lines()
        if self.last_run:
            yield f"Last finished: {self.last_run.name}, on {self.last_run.finished:%Y-%m-%d %H:%M} UTC"
        yield from (f"Warning: {warning}" for warning in self.warnings)

    def _service_lines(self) -> Iterator[str]:
        if self.role == "site":
            yield f"The site is running, and the server at {self.address} answers"
            return
        yield f"{[*self.sites.values()].count('connected')} of {len(self.sites)} sites connected"
        yield from (f"  {name}: {presence}" for name, presence in self.sites.items())
        run = self.running
        yield f"Running {run.name or 'a new run'}: {run.activity} ({run.done:.0%})" if run else "No run is going on"


def examine(kit: ServerKit | SiteKit) -> Status:
    """Looks at the kit, and asks its server."""
    last = next(reversed(runs.finished(kit.folder / RUNS)), None)
    name = kit.name if isinstance(kit, SiteKit) else kit.address
    status = Status(kit.role, name, kit.address, shutil.disk_usage(kit.folder).free, last)
    try:
        if isinstance(kit, ServerKit):
            _examine_server(kit, status)
        else:
            _examine_site(kit, status)
    except UserError as error:
        status.errors.append(str(error))
    if last:
        status.warnings += [f"{site} got no forecast from {last.name}: {why}" for site, why in last.no_forecast.items()]
    if status.free_bytes < LITTLE_ROOM:
        status.warnings.append(f"only {status.free_bytes >> 20} MB are free on the kit's disk")
    return status


def _examine_server(kit: ServerKit, status: Status) -> None:
    status.certificate_expires, renewal = expiry(kit)
    if status.certificate_expires < datetime.now(UTC):
        raise UserError(f"the certificate has expired; run `{renewal}`, and restart the server")
    if status.certificate_expires - datetime.now(UTC) < RENEW_AHEAD:
        status.warnings.append(f"the certificate expires soon; run `{renewal}`, and restart the server")
    with connected(kit) as control:
        nodes, active = {node.name: node.status for node in control.nodes()}, control.active()
    for name in sorted(kit.sites):
        status.sites[name] = _PRESENCE.get(nodes.get(name, ""), "not registered; restart the server")
    status.warnings += [f"{name} is not connected" for name, state in status.sites.items() if state != "connected"]
    if active:
        status.running = Standing.read(kit.folder, active.run_id)
        return
    standing = Standing.last(kit.folder)
    if standing.failure:
        status.warnings.append(f"the last run failed: {standing.failure}")
    elif standing.name in runs.unfinished(kit.folder / RUNS):
        status.warnings.append(f"{standing.name} was interrupted; the command that started it resumes it")


def _examine_site(kit: SiteKit, status: Status) -> None:
    status.data = (kit.data.path or kit.data.source) if kit.data else None
    home = Home.of(kit)
    status.budget = home.budget()
    if home.failure.exists():
        status.warnings.append(home.failure.read_text("utf-8"))
    try:
        with Connection(kit) as connection:
            connection.check_server()
    except httpx.HTTPError as error:
        raise UserError(
            f"no answer from {kit.address} ({reason_of(error)}); check the server and any firewall"
        ) from None
    if not kit.running:
        raise UserError(f"the site is not running; start it with `fedcarbon deploy site kit={kit.folder}`")
