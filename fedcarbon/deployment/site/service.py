"""`deploy site`: the site's SuperNode, kept running."""

import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import httpx

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment.processes import Say, outlast, tethered, until_stopped
from fedcarbon.deployment.provisioning import keys
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.site import preflight
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.site.intake import own_panel
from fedcarbon.privacy.accountant import epsilon_of

RETRY = 2  # seconds


def serve(kit: SiteKit, data: DataSettings | None, say: Say) -> None:
    """`data` replaces the kit's data settings, if it can be read."""
    keys.private_key(kit.key)
    with until_stopped(), kit.occupied():
        kit = _with_data(kit, data, say)
        if kit.policy.epsilon:
            spent = epsilon_of(sum(Home.of(kit).ledger.costs().values()), kit.policy.delta)
            say(f"Privacy budget: {spent:g} spent of {kit.policy.bound}")
        try:
            while True:
                _reach(kit, say)
                node = [sys.executable, "-P", "-m", "fedcarbon.deployment.site.node", str(kit.folder)]
                with tethered(node, kit.state) as process:
                    say(f"Connected to {kit.address}")
                    outlast(process)
                say("The connection ended; starting again")
                time.sleep(1)
        finally:
            with suppress(httpx.HTTPError):
                preflight.sign_out(kit)


def _with_data(kit: SiteKit, data: DataSettings | None, say: Say) -> SiteKit:
    if data and data.path:
        data = replace(data, path=str(Path(data.path).expanduser().absolute()))
    if not (chosen := data or kit.data):
        raise UserError("this site has no data yet; say where it is with data.path=FILE, which the kit will remember")
    _, panel = own_panel(kit.name, chosen)
    values = panel.sites[0].values
    say(f"{kit.name}: {values.count():,} points, {panel.sites[0].frequency}, up to {values.index[-1]:%Y-%m-%d}")
    kit = replace(kit, data=chosen)
    if data:
        kit.save()
    return kit


def _reach(kit: SiteKit, say: Say) -> None:
    """A site waits for its server for as long as it takes."""
    told = False
    while True:
        try:
            preflight.check_server(kit)
            return preflight.sign_in(kit)
        except httpx.HTTPError as error:
            if not told:
                reason = str(error).partition("\n")[0] or "no answer"
                say(f"Waiting for the server at {kit.address} ({reason})")
            told = True
            time.sleep(RETRY)
