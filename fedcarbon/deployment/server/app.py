"""The ServerApp that SuperLink starts: it runs a `Coordinator` for the server's kit."""

import logging
import os
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp
from flwr.supercore.run import RunNotRunningException

from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.deployment.logs import logging_as
from fedcarbon.deployment.provisioning.kits import ServerKit
from fedcarbon.deployment.provisioning.rosters import signed_roster
from fedcarbon.deployment.server.control import Unreachable, connected
from fedcarbon.deployment.server.coordinator import Coordinator
from fedcarbon.deployment.server.run_config import RunConfig
from fedcarbon.deployment.server.service import KIT_VARIABLE

app = ServerApp()
log = logging.getLogger(__name__)


@app.main()
def main(grid: Grid, context: Context) -> None:
    with logging_as("server"):
        try:
            _run(grid, context)
        except (UserError, OSError, RunNotRunningException) as error:
            if isinstance(error, RunNotRunningException):
                log.info("The run was stopped")
            elif isinstance(error, Unreachable):
                log.info("The run was interrupted, as the server has stopped")
            else:
                log.error("The run failed: %s", error)
            logging.getLogger("flwr").disabled = True  # it would say the same again, with a traceback
            raise


def _run(grid: Grid, context: Context) -> None:
    """Runs a `Coordinator` in the server's kit, or in the working folder of a SuperLink that has no kit."""
    config = validate(RunConfig, dict(context.run_config))
    if KIT_VARIABLE not in os.environ:
        Coordinator(grid, grid, context, Path.cwd()).run(config)
        return
    kit = ServerKit.open(os.environ[KIT_VARIABLE])
    with connected(kit) as relay:
        Coordinator(grid, relay, context, kit.folder, kit.sites, signed_roster(kit), kit.keep).run(config)
