"""Logs the sites that come and go, and those that are turned away."""

import logging
import time
from typing import NoReturn

from flwr.server.superlink.linkstate import LinkState
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

WATCH = 1  # seconds between looks at the nodes
QUIET = 60  # seconds after a logged refusal in which no other is, so that a stranger cannot fill the disk

log = logging.getLogger(__name__)


def watch(state: LinkState) -> NoReturn:
    """Logs each site that connects, connects again, goes away or is revoked."""
    known: dict[int, tuple[str, str]] = {}
    while True:
        for node in state.get_node_info():
            now = node.status, node.last_activated_at
            if known.get(node.node_id) != now and node.status != "registered":
                event = {"online": "connected", "offline": "went away"}.get(node.status, "was revoked")
                log.info("%s %s", node.name, event)
            known[node.node_id] = now
        time.sleep(WATCH)


class LogRefusals:
    """Middleware that logs a site that may not sign in, and a local user who is not the operator."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._logged: dict[str, float] = {}  # when, by reason

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def observe(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] >= 400:
                self._note(scope, message["status"])
            await send(message)

        await self._app(scope, receive, observe)

    def _note(self, scope: Scope, status: int) -> None:
        if scope["path"] == "/v1/fleet/activate-node":
            who = f"a site at {Headers(scope=scope).get('x-real-ip', 'this machine')}"
            reason = "its clock or its signature is wrong" if status == 401 else "its key is unknown, revoked or in use"
        elif scope["path"].startswith(("/v1/control/", "/v1/runtime/")) and not scope["state"]["operator"]:
            who, reason = "another user of this machine", "only the server's user may control it"
        else:
            return
        if time.monotonic() >= self._logged.get(reason, -QUIET) + QUIET:
            self._logged[reason] = time.monotonic()
            log.warning("Refused %s: %s", who, reason)
