"""The events in the server's log: sites that come and go or are turned away, and what the runs print."""

import logging
import time
from contextlib import suppress
from typing import NoReturn

from flwr.server.superlink.linkstate import LinkState
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

WATCH = 1  # seconds between looks
QUIET = 60  # seconds after a logged refusal in which no other is, so that a stranger cannot fill the disk

log = logging.getLogger(__name__)


class Watch:
    """Logs what changes in SuperLink's `state`."""

    def __init__(self, state: LinkState) -> None:
        self._state = state
        self._nodes: dict[int, tuple[str, str]] = {}  # the status of each, and when it last signed in
        self._printed: dict[int, float] = {}  # by task, the time of the last output that was passed on

    def run(self) -> NoReturn:
        while True:
            self._log_sites()
            self._pass_on_output()
            time.sleep(WATCH)

    def _log_sites(self) -> None:
        for node in self._state.get_node_info():
            now = node.status, node.last_activated_at
            if self._nodes.get(node.node_id) != now and node.status != "registered":
                event = {"online": "connected", "offline": "went away"}.get(node.status, "was revoked")
                log.info("%s %s", node.name, event)
            self._nodes[node.node_id] = now

    def _pass_on_output(self) -> None:
        """Flower sends a ServerApp's output only to SuperLink's memory. Its lines have their times already."""
        tasks = self._state.get_tasks(order_by="pending_at", ascending=False, limit=2)
        for task in reversed(tasks):
            text, latest = self._state.get_task_log(task.task_id, self._printed.get(task.task_id))
            self._printed[task.task_id] = latest or self._printed.get(task.task_id, 0)
            lines = [line for line in text.splitlines() if line and "Successfully installed" not in line]
            with suppress(OSError):  # the log's own disk may be full
                print(*(f"{line}\n" for line in lines), sep="", end="", flush=True)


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
