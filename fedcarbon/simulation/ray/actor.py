"""A worker as a Ray actor. Its sites work in a folder on its node, and what they write comes back after each call."""

import gc
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import ray
from ray.exceptions import GetTimeoutError, RayActorError, RayError, RayTaskError

from fedcarbon import __version__
from fedcarbon.common.errors import UserError
from fedcarbon.simulation.local import InProcess
from fedcarbon.simulation.ray import mirror
from fedcarbon.simulation.workers import WorkerLate, WorkerLost
from fedcarbon.training.devices import Device

if TYPE_CHECKING:
    from fedcarbon.client.participant import Participant

PARTING = 5  # seconds that an actor is given to delete its folder


class Tenant:
    """The far end."""

    def __init__(self, version: str, folder: str, device: Device, preload: Sequence[str]) -> None:
        if version != __version__:
            raise UserError(f"it has fedcarbon {__version__}")
        gc.set_threshold(100_000)
        self._root = Path(tempfile.gettempdir()) / folder
        self.leave()  # a successor may find what its killed forerunner left
        self._root.mkdir(mode=0o700)
        self._worker = InProcess(device, preload)
        self._watch = mirror.Watch(self._root, [])
        self._parcels: Iterator[mirror.Changes] = iter(())

    def receive(self, changes: mirror.Changes) -> None:
        mirror.apply(self._root, changes)

    def watch(self, places: Sequence[mirror.Place]) -> None:
        self._watch = mirror.Watch(self._root, places)

    def clear(self) -> None:
        self._watch.clear()

    def call(self, method: str, pickled: bytes) -> tuple[Any, mirror.Changes | None]:
        result = self._worker.call(method, mirror.loads(pickled, self._root))
        self._parcels = self._watch.changes()
        return result, self.parcel()

    def parcel(self) -> mirror.Changes | None:
        return next(self._parcels, None)

    def leave(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)


class Actor:
    def __init__(self, shares: Mapping[str, float], device: Device, preload: Sequence[str]) -> None:
        self._shares, self._arguments = dict(shares), (__version__, f"fedcarbon-{uuid4().hex}", device, preload)
        self._root, self._closed = Path(), False
        self._start()

    def call(self, method: str, argument: Any, timeout: float | None = None) -> Any:
        try:
            if method == "admit":
                self._move_in(argument, timeout)
            result, parcel = ray.get(self.tenant.call.remote(method, mirror.dumps(argument)), timeout=timeout)
            while parcel:
                mirror.apply(self._root, parcel)
                parcel = ray.get(self.tenant.parcel.remote(), timeout=timeout)
            return result
        except RayError as error:
            raise self._failure(error) from error

    def close(self) -> None:
        self._closed = True
        with suppress(RayError):
            ray.get(self.tenant.leave.remote(), timeout=PARTING)
        ray.kill(self.tenant)

    def _start(self) -> None:
        remote: Any = ray.remote(Tenant)
        self.tenant = remote.options(scheduling_strategy="SPREAD", **self._shares).remote(*self._arguments)
        self._shares["num_cpus"] = 0  # a successor must not wait for a core that has gone with its node

    def _move_in(self, participants: Mapping[int, "Participant"], timeout: float | None) -> None:
        """Hands over what the participants have written so far: in an interrupted run, or in a worker that died."""
        paths = [path.absolute() for participant in participants.values() for path in participant.paths]
        self._root = Path(paths[0].anchor)
        self.tenant.clear.remote()
        for parcel in mirror.parcels(self._root, mirror.files_in(paths)):
            ray.get(self.tenant.receive.remote(parcel), timeout=timeout)
        self.tenant.watch.remote([*map(mirror.place_of, paths)])

    def _failure(self, error: RayError) -> Exception:
        if isinstance(error, RayTaskError) and isinstance(error.cause, OSError | UserError):
            return error.cause
        if isinstance(error, RayActorError) and error.actor_init_failed:
            cause = str(error).strip().splitlines()[-1]
            return UserError(f"a Ray node could not start a worker ({cause}); install fedcarbon {__version__} on each")
        if not self._closed:
            ray.kill(self.tenant)
            self._start()
        return WorkerLate() if isinstance(error, GetTimeoutError) else WorkerLost()
