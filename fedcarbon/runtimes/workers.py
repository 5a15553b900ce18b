"""Processes that each keep one `Host`.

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
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any, Protocol

HOST = "fedcarbon.runtimes.host:Host"
MOST_BY_DEFAULT = 8  # each takes over half a gigabyte, and they start before the number of sites is known
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerLost(Exception):
    """The worker died. A fresh one, with an empty host, has taken its place."""


class WorkerLate(WorkerLost):
    """The worker ran out of time, and was killed."""


class Worker(Protocol):
    def call(self, method: str, argument: object, timeout: float | None = None) -> Any:
        """Runs a method of the worker's host, and waits for the result."""


class InProcess:
    """It cannot be lost, and so has no deadline."""

    def __init__(self) -> None:
        self._host = pkgutil.resolve_name(HOST)()

    def call(self, method: str, argument: object, timeout: float | None = None) -> Any:
        return getattr(self._host, method)(argument)


class Subprocess:
    def __init__(self, preload: Sequence[str]) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, *preload]
        self._closed = False
        self._start()

    def call(self, method: str, argument: object, timeout: float | None = None) -> Any:
        process = self.process
        assert process.stdin and process.stdout
        limit, begun = min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), time.monotonic()
        alarm = threading.Timer(limit, process.kill)
        alarm.start()
        try:
            pickle.dump((method, argument), process.stdin, pickle.HIGHEST_PROTOCOL)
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
        if isinstance(result, OSError):
            raise result
        return result

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _start(self) -> None:
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self.process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    def _stop(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:
            pass


@contextmanager
def started(count: int | None, preload: Sequence[str] = ()) -> Iterator[list[Worker]]:
    """By default a worker for each core. They import `preload` while the caller reads the data."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = count or min(cores, MOST_BY_DEFAULT)
    if count == 1:
        yield [InProcess()]
        return
    with ExitStack() as stack:
        workers: list[Worker] = []
        for _ in range(count):
            workers.append(worker := Subprocess(preload))
            stack.callback(worker.close)
        yield workers


def _serve(preload: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a stray print cannot corrupt a reply
    gc.set_threshold(100_000)  # the default of 700 slows the imports, which make many objects and free none
    worker = InProcess()
    for module in preload:
        import_module(module)
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            method, argument = pickle.load(sys.stdin.buffer)
            try:
                result = worker.call(method, argument)
            except OSError as error:
                result = error  # such as a full disk, which a fresh worker would meet too
            pickle.dump(result, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()


if __name__ == "__main__":
    _serve(sys.argv[1:])
