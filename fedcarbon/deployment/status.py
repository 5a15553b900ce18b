"""`deploy status`: how things stand, from either kind of kit."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import httpx

from fedcarbon import __version__
from fedcarbon.common.errors import UserError
from fedcarbon.deployment.provisioning.kits import ServerKit, SiteKit
from fedcarbon.deployment.server.control import connected
from fedcarbon.deployment.server.progress import Standing
from fedcarbon.deployment.server.service import expiry
from fedcarbon.deployment.site.preflight import check_server
from fedcarbon.deployment.ticket import RUNS

RENEW_AHEAD = timedelta(days=30)
_WORDS = {"online": "connected", "offline": "away", "registered": "not seen since the server started"}


def describe(kit: ServerKit | SiteKit) -> Iterator[str]:
    """Lines of text. Raises `UserError`, after those that it can give, where the service is not in working order."""
    yield from _server(kit) if isinstance(kit, ServerKit) else _site(kit)
    if finished := kit.finished:
        yield f"Last finished: {finished[-1]}"


def _server(kit: ServerKit) -> Iterator[str]:
    soon = expiry(kit) - datetime.now(UTC) < RENEW_AHEAD
    yield f"Server {kit.address}, fedcarbon {__version__}"
    yield f"Certificate valid until {expiry(kit):%Y-%m-%d}" + "; run `fedcarbon deploy renew`" * soon
    with connected(kit) as control:
        nodes, active = {node.name: node.status for node in control.nodes()}, control.active()
    yield f"{[*nodes.values()].count('online')} of {len(kit.sites)} sites connected"
    for name in sorted(kit.sites):
        yield f"  {name}: {_WORDS.get(nodes.get(name, ''), 'not registered; restart the server')}"
    if active:
        standing = Standing.read(kit.folder, active.run_id)
        yield f"Running {standing.name or 'a new run'}: {standing.activity} ({standing.done:.0%})"
        return
    yield "No run is going on"
    for partial in sorted((kit.folder / RUNS).glob(".*.partial")):
        yield f"Interrupted: {partial.stem.removeprefix('.')}; repeat its command to resume it"


def _site(kit: SiteKit) -> Iterator[str]:
    yield f"Site {kit.name}, fedcarbon {__version__}"
    yield f"Data: {(kit.data.path or kit.data.source) if kit.data else 'not set'}"
    try:
        check_server(kit)
    except httpx.HTTPError as error:
        raise UserError(f"no answer from {kit.address} ({error}); check the server and any firewall") from None
    yield f"The server at {kit.address} answers"
    if not kit.running:
        raise UserError(f"the site is not running; start it with `fedcarbon deploy site kit={kit.folder}`")
    yield "The site is running"
