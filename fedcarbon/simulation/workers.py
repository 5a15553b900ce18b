"""The contract of a runtime: workers that each keep one `Host`."""

import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from fedcarbon.conf import catalog
from fedcarbon.conf.machines import Machines
from fedcarbon.training.devices import Device

MOST_BY_DEFAULT = 8  # each takes half a gigabyte, and they start before the number of sites is known
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerLost(Exception):
    """The worker died. A fresh one, with an empty host, has taken its place."""


class WorkerLate(WorkerLost):
    """The worker ran out of time, and was killed."""


class Worker(Protocol):
    def call(self, method: str, argument: object, timeout: float | None = None) -> Any:
        """Runs a method of the worker's host, and waits for the result."""


class Runtime(Protocol):
    def start(self, count: int | None, device: Device, preload: Sequence[str]) -> AbstractContextManager[list[Worker]]:
        """By default a worker for each core. They import `preload` while the caller reads the data."""


def started(machines: Machines, preload: Sequence[str] = ()) -> AbstractContextManager[list[Worker]]:
    runtime: Runtime = catalog.build("runtime", machines.runtime)
    return runtime.start(machines.workers, machines.device, preload)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def environment() -> dict[str, str]:
    """What a worker on this machine needs, beyond this process's own variables."""
    return ONE_THREAD | {"PYTHONPATH": os.pathsep.join(place or os.curdir for place in sys.path)}
