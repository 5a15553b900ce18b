"""The processes of a service, which end with it however it ends."""

import os
import signal
import socket
import subprocess
import sysconfig
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fedcarbon.deployment import LOOPBACK
from fedcarbon.simulation.workers import ONE_THREAD

GRACE = 8  # seconds between being asked to stop and being killed
START_UP = 120  # seconds that one of Flower's processes may take to get going
POLL = 0.2
# The command takes the shell's place. Beside it, a subshell reads a pipe that only the service holds open, and ends
# the whole process group when that closes: so not even kill -9 of the service leaves a port taken.
_TETHER = f"""exec 3<&0
(trap '' TERM; read -r _ <&3; kill -TERM 0; sleep {GRACE}; kill -KILL 0) >/dev/null 2>&1 &
exec "$@" </dev/null 3<&-"""


@contextmanager
def tethered(
    command: Sequence[str | Path], folder: Path, variables: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command in `folder`, and on leaving stops it and all that it has started."""
    # Flower's processes start each other by name. They inherit the switches that importing fedcarbon has set.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    flower = {"PATH": path, "FLWR_HOME": str(folder / "flower"), "FLWR_SUPEREXEC_TASK_POLL_INTERVAL": "0.5"}
    environment = {"FLWR_LOG_LEVEL": "WARNING"} | os.environ | ONE_THREAD | flower | dict(variables or {})
    arguments = ["/bin/sh", "-c", _TETHER, "sh", *map(str, command)]
    process = subprocess.Popen(arguments, stdin=subprocess.PIPE, cwd=folder, env=environment, start_new_session=True)
    with process:
        try:
            yield process
        finally:
            _signal(process, signal.SIGTERM)
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(GRACE)
            finally:
                _signal(process, signal.SIGKILL)


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ends the block quietly on Ctrl-C, SIGTERM or a closed terminal, after its clean-up has run."""

    def stop(*_: object) -> None:
        for number in before:
            signal.signal(number, signal.SIG_IGN)  # a second signal must not cut the clean-up short
        raise KeyboardInterrupt

    wanted = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.getsignal(number) for number in wanted}
    for number in wanted:
        if number != signal.SIGHUP or before[number] != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, stop)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def outlast(*processes: subprocess.Popen[bytes]) -> None:
    """Waits until any of the processes ends."""
    while all(process.poll() is None for process in processes):
        time.sleep(POLL)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def _signal(process: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)
