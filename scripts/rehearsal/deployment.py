"""A server and its sites, set up and shut down by the operators' commands."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rehearsal.checks import PATIENCE, Failure, check, wait_for
from rehearsal.machines import FEDCARBON, PORT, SERVER, Command, Machine

WAIT = f"patience={PATIENCE}"  # so that a slow machine's restart is never too late
KEEP = 3  # updates in each kit, so that a year is long enough to see them pruned


class Deployment:
    """`sites` are the machines that have joined, and `limit` is the seconds that a run may take."""

    def __init__(self, server: Machine, sites: Sequence[Machine], settings: Sequence[str], limit: float) -> None:
        self.server, self.sites = server, list(sites)
        self.settings, self.limit = settings, limit

    def start_locally(self) -> Command:
        """Starts the simulation of the first run, on the very files that the sites hold."""
        (folder := self.server.folder.parent / "local").mkdir()
        settings = ["privacy=secagg", *self.settings, "data.path=../site-*/own.csv", "output=run"]
        return Machine("local", self.server.namespace, folder).start("run", *FEDCARBON, "run", *settings)

    def set_up(self) -> None:
        """The last site makes its own key, and the others get theirs with their kits."""
        server, (*given, own) = self.server, self.sites
        names = json.dumps([site.name for site in given], ensure_ascii=False)
        made = server.deploy("init", f"host={SERVER}", f"port={PORT}", f"sites={names}").succeed()
        for machine, kit in zip([server, *given], re.findall(r": (kits/.*)", made), strict=True):
            shutil.move(server.folder / kit, machine.kit)
        self.start_server()
        own.deploy("key", "output=kit").succeed()
        self.admit(own.name, own.kit, f"key={own.kit / 'site.pub'}")
        self.start_sites(self.sites, "data.path=own.csv")
        check(
            not any(server.folder.rglob("site.key")), "the sites are connected, and the server has none of their keys"
        )

    def admit(self, name: str, kit: Path, *settings: str) -> None:
        site = f"site={json.dumps(name, ensure_ascii=False)}"
        self.server.deploy("add", "kit=kit", site, "output=new", *settings).succeed()
        shutil.copytree(self.server.folder / "new", kit, dirs_exist_ok=True)
        shutil.rmtree(self.server.folder / "new")

    def start_server(self) -> None:
        _keep_few(self.server)
        self.server.service = self.server.deploy("server", "kit=kit")
        self.server.service.until("The server is up")

    def start_sites(self, sites: Sequence[Machine], *settings: str) -> None:
        for site in sites:
            _keep_few(site)
            site.service = site.deploy("site", "kit=kit", *settings)
        for site in sites:
            site.service.until("Connected to")

    def status(self) -> tuple[int, dict]:
        """The exit status of `deploy status` at the server, and what it says."""
        command = self.server.deploy("status", "kit=kit", "json=true")
        return command.wait(), json.loads(command.output)

    def connected(self) -> set[str]:
        return {name for name, presence in self.status()[1]["sites"].items() if presence == "connected"}

    def start_run(self) -> Command:
        return self.server.deploy("run", "kit=kit", "output=first", WAIT, *self.settings)

    @contextmanager
    def held(self, run: Command, site: Machine, replies: int) -> Iterator[None]:
        """Pauses `site`, and so the `run`, as soon as the site has sent so many more `replies`."""
        before = _sent(site)

        def is_time() -> bool:
            new = sum(count - before.get(name, 0) for name, count in _sent(site).items())
            return new >= replies or run.process.poll() is not None

        wait_for(is_time, f"{site.name} to reply", poll=0.005)
        with site.paused():
            if run.process.poll() is not None:
                raise Failure(f"{run.log.stem} ended before its fault")
            yield

    def kill_server(self, run: Command) -> None:
        """Kills all of the server's processes under `run`, and starts the server again."""
        self.server.kill(sparing=run)
        check(run.wait() == 2 and "lost the server" in run.output, "the command fails when the server is killed")
        self.start_server()

    def shut_down(self) -> None:
        machines = [machine for machine in (*self.sites, self.server) if machine.service]
        services = [machine.service for machine in machines if "supernode" not in machine.service.log.stem]
        lengths = [len(service.output) for service in services]
        codes = {machine.service.stop() for machine in machines}
        wait_for(lambda: not any(machine.processes() for machine in machines), "the last processes to end")
        last_words = "".join(service.output[length:] for service, length in zip(services, lengths, strict=True))
        quiet = not re.search("ERROR|Traceback", last_words)
        check(codes == {0} and quiet, "every service stops without an error, and leaves no process behind")

    def info(self, run: str) -> dict:
        return json.loads((self.server.kit / "runs" / run / "run.json").read_text())


def _keep_few(machine: Machine) -> None:
    path = machine.kit / "kit.yaml"
    path.write_text(re.sub(r"(?m)^keep: \d+$", f"keep: {KEEP}", path.read_text()))


def _sent(site: Machine) -> dict[str, int]:
    """How many replies the site's gate has logged, by run."""
    counts = {}
    for log in site.kit.glob("sent/*.jsonl"):
        with suppress(FileNotFoundError):  # it has just been pruned
            counts[log.stem] = log.read_bytes().count(b"\n")
    return counts
