"""The server's main process: Flower's SuperLink, behind the check of local users and beside the relay's routes.

It takes the arguments of `flower-superlink`.
"""

import threading

import uvicorn
from flwr.superlink.cli.flower_superlink import SuperLinkLifespan, _parse_superlink_lifespan_config
from flwr.superlink.main import create_app
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Mount

from fedcarbon.deployment.logs import logging_as
from fedcarbon.deployment.server import attendance
from fedcarbon.deployment.server.access import IdentifyingProtocol, OperatorOnly
from fedcarbon.deployment.server.relay import Relay

KEEP_ALIVE = 75  # seconds; longer than any client's, so that none sends a request as its connection is closed


def main() -> None:
    config = _parse_superlink_lifespan_config()
    flower = create_app(config, SuperLinkLifespan)
    state = flower.state.linkstate_factory.state()
    app = Starlette(
        routes=[*Relay(state).routes, Mount("", flower)],
        middleware=[Middleware(attendance.LogRefusals), Middleware(OperatorOnly)],
        lifespan=flower.router.lifespan_context,
    )
    app.state = flower.state  # in which Flower's check of a site's signature finds the keys
    threading.Thread(target=attendance.watch, args=[state], daemon=True).start()
    uvicorn.run(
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


if __name__ == "__main__":
    with logging_as("server"):
        main()
