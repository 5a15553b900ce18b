"""The server's main process: Flower's SuperLink, behind the check of local users and beside the relay's routes.

It takes the arguments of `flower-superlink`.
"""

import logging
import re
import socket
import threading
from collections.abc import Callable

import uvicorn
from flwr.superlink.cli.flower_superlink import SuperLinkLifespan, _parse_superlink_lifespan_config
from flwr.superlink.main import create_app
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Mount

from fedcarbon.deployment.logs import logging_as
from fedcarbon.deployment.server import events
from fedcarbon.deployment.server.access import IdentifyingProtocol, OperatorOnly
from fedcarbon.deployment.server.relay import Relay

KEEP_ALIVE = 75  # seconds; longer than any client's, so that none sends a request as its connection is closed
# What Flower logs as faults though none is: a refused sign-in, which `events` puts more plainly; signing out twice; the
# last requests of a run that was stopped; and a SuperExec that ends in mid-request, or takes over a second.
_ROUTINE = re.compile(r"activate-node\]|task-token authentication failed|ClientDisconnect|did not terminate within")


class _Server(uvicorn.Server):
    """Calls `on_stop` as soon as it is told to stop, and so before it waits for the open requests."""

    def __init__(self, config: uvicorn.Config, on_stop: Callable[[], None]) -> None:
        super().__init__(config)
        self._on_stop = on_stop

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_stop()
        await super().shutdown(sockets)


def main() -> None:
    config = _parse_superlink_lifespan_config()
    flower = create_app(config, SuperLinkLifespan)
    state = flower.state.linkstate_factory.state()
    relay = Relay(state)
    app = Starlette(
        routes=[*relay.routes, Mount("", flower)],
        middleware=[Middleware(events.LogRefusals), Middleware(OperatorOnly)],
        lifespan=flower.router.lifespan_context,
    )
    app.state = flower.state  # in which Flower's check of a site's signature finds the keys
    threading.Thread(target=events.Watch(state).run, daemon=True).start()
    logging.getLogger("flwr").addFilter(lambda record: not _ROUTINE.search(record.getMessage()))
    settings = uvicorn.Config(
        app,
        host=config.host,
        port=config.port,
        ssl_certfile=config.ssl_certfile,
        ssl_keyfile=config.ssl_keyfile,
        http=IdentifyingProtocol,
        ws="none",
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE,
        log_config=None,
        access_log=False,
    )

    def on_stop() -> None:
        relay.close()
        flower.state.superlink_lifespan.shutdown()  # ends SuperExec, which would complain of the closed port

    _Server(settings, on_stop).run()


if __name__ == "__main__":
    with logging_as("server"):
        main()
