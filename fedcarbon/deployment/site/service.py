"""`deploy site`: checks the site's data, and keeps its working process running."""

import logging
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import httpx

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment.logs import logging_as
from fedcarbon.deployment.processes import tethered, until_stopped
from fedcarbon.deployment.protocol import GREETING
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.site.connection import REFUSED, Connection
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.site.intake import describe, read_file

log = logging.getLogger(__name__)


def serve(kit: SiteKit, data: DataSettings | None) -> int:
    """Runs the site until it is told to stop, or the server refuses it. Returns the exit status.

    Args:
        data: Replaces the kit's data settings, if it can be read.
    """
    with logging_as(kit.name), Connection(kit) as connection:
        with until_stopped(), kit.occupied():
            kit = _with_data(kit, data)
            log.info("Starting fedcarbon %s", GREETING)
            budget = Home.of(kit).budget()
            if budget:
                log.info("%s", budget)
            try:
                return _supervise(kit)
            finally:
                with suppress(httpx.HTTPError):
                    connection.sign_out()
        log.info("Stopped")
        return 0


def _supervise(kit: SiteKit) -> int:
    """Starts the working process again whenever it dies, as of too little memory."""
    command = [sys.executable, "-P", "-m", "fedcarbon.deployment.site.node", str(kit.folder)]
    while True:
        with tethered(command, kit.state) as node:
            status = node.wait()
        if status == REFUSED:
            return status
        time.sleep(1)  # in which a signal to the whole group of processes reaches this one too
        log.error("The working process ended with status %d; starting it again", status)


def _with_data(kit: SiteKit, data: DataSettings | None) -> SiteKit:
    if data and data.path:
        data = replace(data, path=str(Path(data.path).expanduser().absolute()))
    chosen = data or kit.data
    if not chosen:
        raise UserError("this site has no data yet; say where it is with data.path=FILE, which the kit will remember")
    _, panel, history = read_file(Home.of(kit), chosen)
    (history.add if chosen == kit.data else history.add_later_times)(panel.sites[0])
    # Whether a name is a country's depends on the other sites' names, which come with a run.
    describe(replace(panel, notes=tuple(note for note in panel.notes if "holidays" not in note.lower())))
    if chosen != kit.data:
        kit = replace(kit, data=chosen)
        kit.save()
    return kit
