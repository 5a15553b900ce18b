"""The `runtime.*` settings of Ray."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.util import find_spec

from fedcarbon.common.errors import UserError
from fedcarbon.simulation.workers import Worker
from fedcarbon.training.devices import Device


@dataclass(frozen=True)
class Ray:
    address: str | None = None  # of a cluster's head, as HOST:PORT; without one, Ray is started on this machine

    def start(self, count: int | None, device: Device, preload: Sequence[str]) -> AbstractContextManager[list[Worker]]:
        if not find_spec("ray"):
            raise UserError("runtime=ray needs Ray; install fedcarbon with its extra, as in pip install '.[ray]'")
        from fedcarbon.simulation.ray.cluster import hired

        return hired(self.address, count, device, preload)
