"""`runtime=local`: workers on this machine.

They are plain subprocesses rather than `multiprocessing` ones, which would either fork or import the user's script
again. A worker ends when its input closes, so none outlives a killed parent.
"""

import gc
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from fedcarbon.common.errors import UserError
from fedcarbon.simulation import pickling
from fedcarbon.simulation.workers import MOST_BY_DEFAULT, Worker, WorkerLate, WorkerLost, cores, environment
from fedcarbon.training.devices import Device

HOST = "fedcarbon.simulation.host:Host"


@dataclass(frozen=True)
class Local:
    @contextmanager
    def start(self, count: int | None, device: Device, preload: Sequence[str]) -> Iterator[list[Worker]]:
        count = count or min(cores(), MOST_BY_DEFAULT)
        if count == 1:
            yield [InProcess(device, preload)]
            return
        with ExitStack() as stack:
            yield [stack.enter_context(closing(Subprocess(device, preload))) for _ in range(count)]


class InProcess:
    """It cannot be lost, and so has no deadline."""

    def __init__(self, device: str = "auto", preload: Sequence[str] = ()) -> None:
        self._host = pkgutil.resolve_name(HOST)(device, preload)

    def call(self, method: str, argument: object, timeout: float | None = None) -> Any:
        return getattr(self._host, method)(argument)


class Subprocess:
    def __init__(self, device: Device, preload: Sequence[str]) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, device, *preload]
        self._closed = False
        self._start()

    def call(self, method: str, argument: object, timeout: float | None = None) -> Any:
        process = self.process
        assert process.stdin and process.stdout
        limit, begun = min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), time.monotonic()
        call = method, argument
        pickled = pickling.dumps(call) if method == "admit" else pickle.dumps(call, pickle.HIGHEST_PROTOCOL)
        alarm = threading.Timer(limit, process.kill)
        alarm.start()
        try:
            process.stdin.write(pickled)
            process.stdin.flush()
            result = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
            late = time.monotonic() - begun >= limit
            if not self._closed:
                self._stop()
                self._start()
            raise (WorkerLate if late else WorkerLost) from error
        finally:
            alarm.cancel()
        if isinstance(result, OSError | UserError):
            raise result
        return result

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _start(self) -> None:
        variables = os.environ | environment()
        self.process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables)

    def _stop(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:
            pass


def _serve(device: str, preload: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a stray print cannot corrupt a reply
    gc.set_threshold(100_000)  # the default of 700 slows the imports, which make many objects and free none
    worker = InProcess(device, preload)
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            method, argument = pickle.load(sys.stdin.buffer)
            try:
                result = worker.call(method, argument)
            except (OSError, UserError) as error:
                result = error  # such as a full disk, which a fresh worker would meet too
            pickle.dump(result, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
            del argument, result


if __name__ == "__main__":
    _serve(sys.argv[1], sys.argv[2:])
