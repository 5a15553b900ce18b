"""The site's working process. It takes the place of Flower's SuperNode, and speaks to SuperLink as one.

A stock SuperNode downloads the server's bundle, and runs its code in a new process for each message. This one never
fetches the bundle, so the server cannot choose what a site runs. It opens no port, and stays in memory.
"""

import gc
import logging
import sys
import threading
from pathlib import Path
from typing import NoReturn

import httpx
from flwr.app import Context, Message, RecordDict
from flwr.supercore.heartbeat import HeartbeatSender

from fedcarbon.common.errors import UserError
from fedcarbon.deployment.logs import logging_as
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.site.connection import REFUSED, Connection
from fedcarbon.deployment.site.executor import answer
from fedcarbon.deployment.site.handler import Residence
from fedcarbon.deployment.site.home import Home

log = logging.getLogger("fedcarbon.deployment.site.node")  # `__name__` is "__main__"


def attend(kit: SiteKit) -> NoReturn:
    """Answers the server's messages for ever. It waits for a server that is away for as long as that takes."""
    home, residence, working = Home.of(kit), Residence(), threading.Event()
    connection = Connection(kit)
    HeartbeatSender(lambda: not working.is_set() or connection.heartbeat()).start()

    def work(message: Message) -> Message:
        working.set()
        context = Context(message.metadata.run_id, message.metadata.dst_node_id, {}, RecordDict(), {})
        reply = answer(home, message, context, residence)
        working.clear()
        return reply

    reply, signed_in = None, False
    while True:
        with connection.outlasting_outages():
            connection.check_server()
            if not signed_in:
                connection.sign_in()
                log.info("Connected to %s", kit.address)
                reply, signed_in = None, True
            try:
                while True:
                    message = connection.exchange(reply)
                    reply = work(message) if message else None
            except httpx.HTTPStatusError as error:
                signed_in = not error.response.is_client_error  # the server has restarted, or has revoked the key
                raise


def main(folder: Path) -> int:
    gc.set_threshold(100_000)  # collecting garbage while libraries are imported only costs time
    kit = SiteKit.open(folder)
    with logging_as(kit.name):
        try:
            attend(kit)
        except UserError as error:
            log.error("%s", error)
            return REFUSED


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
