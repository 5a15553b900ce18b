"""Who may use SuperLink's port.

Flower asks for no login on its Control API, nor for the tasks of its Runtime API. Both can run code as the server's
user, and every user of the machine can reach loopback. So the kernel is asked who owns each connection, and anyone but
that user and root gets only the routes on which sites prove who they are. Flower's own commands need no secret.
"""

import os
import socket
import sys
from asyncio import Transport
from pathlib import Path

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fedcarbon.deployment.server.proxy import SITE_ROUTES

Address = tuple[str, int]
_ESTABLISHED = "01"  # a socket that its process has closed is listed in other states, and as root's


def user_of(client: Address, server: Address) -> int | None:
    """The user who holds the `client` end of an IPv4 connection within this machine; see proc_net_tcp(5)."""
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}" for host, port in (client, server)
    ]
    for line in Path("/proc/net/tcp").read_text().splitlines():
        fields = line.split()
        if fields[1:4] == [*ends, _ESTABLISHED]:
            return int(fields[7])
    return None


class IdentifyingProtocol(HttpToolsProtocol):
    """Uvicorn's HTTP protocol, which also tells the app whether a connection is the operator's."""

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        client, server = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
        operator = bool(client) and user_of(client, server) in (os.geteuid(), 0)
        self.app_state = self.app_state | {"operator": operator}


class OperatorOnly:
    """Middleware that refuses all but the sites' routes to connections that are not the operator's."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["state"]["operator"] or scope["path"] in SITE_ROUTES:
            await self._app(scope, receive, send)
        else:
            await PlainTextResponse("Only the server's own user may do this.", 403)(scope, receive, send)
