"""Answers one message with the installed app, and syncs the site's files to the disk before the reply leaves."""

import logging
from contextlib import suppress
from pathlib import Path

from flwr.app import Context, Error, Message

from fedcarbon.aggregation.messages import REQUESTS
from fedcarbon.client.app import client_app, decline
from fedcarbon.client.gate import CLIENT_APP_RAISED
from fedcarbon.common.disk import sync, sync_tree
from fedcarbon.deployment.site.handler import Residence, SiteHandler, disk_fault
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.ticket import Ticket

log = logging.getLogger(__name__)


def answer(home: Home, message: Message, context: Context, residence: Residence | None = None) -> Message:
    """The site's reply. All that it relies on is on the disk by then, so a power cut costs no more than a restart.

    Args:
        residence: Keeps the participant in memory for the next message. Without it, that loads it from the disk.
    """
    handler = SiteHandler.of(home, message, {} if residence is None else residence)
    route = message.metadata.message_type
    try:
        before = _stamps(home, handler.ticket)
        known = route in {kind.route for kind in REQUESTS}
        reply = client_app(lambda *_: handler)(message, context) if known else decline(handler.gate, message)
        for path, stamp in _stamps(home, handler.ticket).items():
            if before.get(path) != stamp:
                (sync_tree if path.parent == home.disclosures else sync)(path)
        if not reply.has_error():
            home.workspace(handler.ticket).take_inventory()
    except OSError as error:  # the gate could not write its log, so nothing leaves but these fixed words
        log.error("%s", error)
        reply = Message(Error(CLIENT_APP_RAISED, disk_fault(error)), reply_to=message)
    if reply.has_error():
        handler.residence.clear()
        log.warning("Refused %s: %s", route, reply.error.reason)
        if handler.ticket:
            with suppress(OSError):
                home.failure.write_text(f"{route} of {handler.ticket.name} was refused: {reply.error.reason}", "utf-8")
    return reply


def _stamps(home: Home, ticket: Ticket | None) -> dict[Path, tuple[int, int, int]]:
    """For each file and folder that a message may write, something that changes when it does."""
    space = home.workspace(ticket).folder
    paths = [home.folder, *home.folder.glob("*.json"), home.disclosures, *home.disclosures.glob("*")]
    paths += [home.work, space, *space.rglob("*")]
    stats = {path: path.stat() for path in paths if path.exists()}
    return {path: (stat.st_ino, stat.st_mtime_ns, stat.st_size) for path, stat in stats.items()}
