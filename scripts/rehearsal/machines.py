"""Network namespaces that stand for machines, and the commands that run on them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rehearsal.checks import PATIENCE, Failure, wait_for

SERVER, PORT = "10.77.0.1", 8443  # seen only inside the namespaces, which have no way out
FEDCARBON = [sys.executable, "-m", "fedcarbon"]
DISK = "1g"
NOBODY = 65534
POST = """
import encodings.idna, os, ssl, sys, urllib.error, urllib.request
request = urllib.request.Request(sys.argv[1], b"", {"content-type": "application/protobuf"})
trust = ssl.create_default_context(cafile="kit/ca.crt")
os.setuid(int(sys.argv[2]))
try:
    print(urllib.request.urlopen(request, timeout=120, context=trust).status)
except urllib.error.HTTPError as error:
    print(error.code)
except urllib.error.URLError as error:
    print(type(error.reason).__name__)
"""


def ip(*arguments: str) -> str:
    return subprocess.run(["ip", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass
class Command:
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait(self, seconds: float = PATIENCE) -> int:
        wait_for(lambda: self.process.poll() is not None, f"{self.log.stem} to end", seconds)
        return self.process.returncode

    def succeed(self, seconds: float = PATIENCE) -> str:
        if self.wait(seconds):
            raise Failure(f"{self.log.stem} failed")
        return self.output

    def until(self, pattern: str) -> None:
        wait_for(lambda: self.process.poll() is not None or re.search(pattern, self.output), repr(pattern))
        if not re.search(pattern, self.output):
            raise Failure(f"{self.log.stem} ended before {pattern!r}")

    def stop(self) -> int:
        self.process.terminate()
        return self.wait()


@dataclass
class Machine:
    name: str
    namespace: str
    folder: Path
    service: Command | None = None

    def start(self, label: str, *command: object, **variables: str) -> Command:
        logs = self.folder.parent / "logs"
        log = logs / f"{len(list(logs.iterdir())):03}-{self.folder.name}-{label}.log"
        environment = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
        with log.open("wb") as output:
            process = subprocess.Popen(
                ["ip", "netns", "exec", self.namespace, *map(str, command)],
                cwd=self.folder,
                env=environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        return Command(process, log)

    def deploy(self, action: str, *settings: object) -> Command:
        return self.start(action, *FEDCARBON, "deploy", action, *settings)

    def processes(self) -> list[int]:
        """All in the namespace, which holds nothing that the rehearsal did not start."""
        return [*map(int, ip("netns", "pids", self.namespace).split())]

    def runs(self, program: str) -> bool:
        """Whether a process has `program` in its command line."""
        for process in self.processes():
            with suppress(FileNotFoundError, ProcessLookupError):
                if program.encode() in Path(f"/proc/{process}/cmdline").read_bytes():
                    return True
        return False

    def signal(self, number: int, sparing: Command | None = None) -> None:
        for process in self.processes():
            if not sparing or process != sparing.process.pid:
                with suppress(ProcessLookupError):
                    os.kill(process, number)

    def kill(self, sparing: Command | None = None) -> None:
        def are_gone() -> bool:
            self.signal(signal.SIGKILL, sparing)  # one may have been starting another
            return not {*self.processes()} - {sparing and sparing.process.pid}

        wait_for(are_gone, f"the processes of {self.name} to end")

    @contextmanager
    def cut_off(self) -> Iterator[None]:
        hooks = (("input", "iifname"), ("output", "oifname"))
        chains = "".join(f'chain {h} {{ type filter hook {h} priority 0; {side} "eth0" drop; }}; ' for h, side in hooks)
        ip("netns", "exec", self.namespace, "nft", f"table inet cut {{ {chains}}}")
        yield
        ip("netns", "exec", self.namespace, "nft", "delete table inet cut")

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops its processes where they are, which holds up a run for as long as a fault takes to arrange."""
        self.signal(signal.SIGSTOP)
        yield
        self.signal(signal.SIGCONT)

    def post(self, url: str, user: int = 0) -> str:
        """The status of an empty request, or the kind of error."""
        return self.start("post", sys.executable, "-c", POST, url, user).succeed().strip()

    def traffic(self) -> tuple[int, int]:
        """The bytes that it has received and sent."""
        (link,) = json.loads(ip("-n", self.namespace, "-json", "-stats", "link", "show", "eth0"))
        return link["stats64"]["rx"]["bytes"], link["stats64"]["tx"]["bytes"]

    def cpu_seconds(self) -> float:
        """What its living processes, and the children that they have waited for, have used."""
        ticks = 0
        for process in self.processes():
            with suppress(FileNotFoundError, ProcessLookupError):
                ticks += sum(map(int, Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def memory(self) -> int:
        """The bytes that its processes have allocated and touched."""
        total = 0
        for process in self.processes():
            with suppress(FileNotFoundError, ProcessLookupError):
                total += sum(map(int, re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{process}/status").read_text())))
        return total * 1024

    @property
    def kit(self) -> Path:
        return self.folder / "kit"


@contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    """Mounts a disk of its own on `folder`, for `disk_full`."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK}", "rehearsal", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def disk_full(folder: Path) -> Iterator[None]:
    """Shrinks the `small_disk` at `folder` to what it holds."""
    subprocess.run(["mount", "-o", f"remount,size={shutil.disk_usage(folder).used + 4096}", folder], check=True)
    yield
    subprocess.run(["mount", "-o", f"remount,size={DISK}", folder], check=True)


@contextmanager
def network(folder: Path, names: Sequence[str]) -> Iterator[list[Machine]]:
    """The server's machine, with the switch that joins them all, and then one for each name."""
    machines: list[Machine] = []
    try:
        for number, name in enumerate(["server", *names]):
            here = folder / (f"site-{number}" if number else "server")
            here.mkdir()
            ip("netns", "add", space := f"fedcarbon-{os.getpid()}-{number}")
            machines.append(Machine(name, space, here))
            hub = machines[0].namespace
            if number:
                ip("-n", hub, "link", "add", f"v{number}", "type", "veth", "peer", "name", "eth0", "netns", space)
                ip("-n", hub, "link", "set", f"v{number}", "master", "eth0", "up")
            else:
                ip("-n", hub, "link", "add", "eth0", "address", "02:00:00:00:00:01", "type", "bridge")
            ip("-n", space, "address", "add", f"10.77.{(number + 1) // 256}.{(number + 1) % 256}/16", "dev", "eth0")
            ip("-n", space, "link", "set", "eth0", "up")
            ip("-n", space, "link", "set", "lo", "up")
        yield machines
    finally:
        for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        for machine in machines:
            machine.kill()
            ip("netns", "delete", machine.namespace)
