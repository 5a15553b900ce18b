"""Who is let in, what they can reach, and how little an idle site says."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rehearsal.checks import check
from rehearsal.deployment import Deployment
from rehearsal.machines import NOBODY, PORT, SERVER, Machine

QUIET = 250  # bytes a second; a request every 20 s is about half of that


def refusals(deployment: Deployment) -> None:
    site = deployment.sites[0]
    kits = {name: site.folder / name for name in ("unregistered", "revoked", "misled")}
    deployment.admit("Leaver", kits["revoked"])
    site.deploy("key", "output=unregistered").succeed()
    site.deploy("init", f"host={SERVER}", "output=elsewhere").succeed()
    for name in ("kit.yaml", "ca.crt"):
        shutil.copy(site.kit / name, kits["unregistered"])
    shutil.copytree(kits["revoked"], kits["misled"])
    shutil.copy(site.folder / "elsewhere/server/ca.crt", kits["misled"])
    stranger, leaver, misled = (site.deploy("site", f"kit={kit}", "data.path=own.csv") for kit in kits)
    check(stranger.wait() == 2 and "not registered" in stranger.output, "an unregistered key is refused")
    check(misled.wait() == 2 and "ca.crt" in misled.output, "a site with the wrong CA exits, naming the file")
    leaver.until("Connected to")
    deployment.server.deploy("revoke", "kit=kit", "site=Leaver").succeed()
    check(leaver.wait() == 2 and "revoked" in leaver.output, "a connected site is thrown out once it is revoked")
    for event in (r"Z WARNING server: Refused a site at 10\.77\.0\.2", "Z INFO server: Leaver was revoked"):
        deployment.server.service.until(event)


def reach(deployment: Deployment) -> None:
    server, site = deployment.server, deployment.sites[0]
    port = (server.kit / "state/superlink-port").read_text()
    control, proxy, link = "/v1/control/list-nodes", f"https://{SERVER}:{PORT}", f"https://127.0.0.1:{port}"
    check(server.post(link + control) == "200", "the server's user reaches the Control API")
    private = [control, "/v1/runtime/acquire-task", "/fedcarbon/push", "/docs"]
    check({server.post(link + path, NOBODY) for path in private} == {"403"}, "another user of its machine does not")
    fleet = ["/v1/fleet/pull-messages", "/fedcarbon/exchange?node=2"]
    check({site.post(proxy + path) for path in fleet} == {"401"}, "a site reaches the Fleet API, which wants its key")
    closed = [*private, "/v1/fleet/register-node", f"/v1/fleet/..{control[3:]}"]
    check({site.post(proxy + path) for path in closed} == {"404"}, "the proxy passes on no other route")
    check(site.post(f"https://{SERVER}:{port}{control}") == "ConnectionRefusedError", "SuperLink is out of reach")


@contextmanager
def staying_quiet(site: Machine) -> Iterator[None]:
    """Checks what an idle site sends while the block runs, and for long enough to see a request."""
    begun, before = time.monotonic(), site.traffic()[1]
    yield
    time.sleep(max(0, begun + 22 - time.monotonic()))
    rate = (site.traffic()[1] - before) / (time.monotonic() - begun)
    check(rate < QUIET, f"an idle site sends {rate:.0f} bytes a second")
