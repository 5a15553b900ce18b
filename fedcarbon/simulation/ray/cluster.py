"""Starts Ray or attaches to it, and shares its cores among the workers."""

import logging
import math
import os
import secrets
import socket
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from fedcarbon.common.errors import UserError
from fedcarbon.simulation.ray.actor import Actor
from fedcarbon.simulation.workers import MOST_BY_DEFAULT, Worker, cores, environment
from fedcarbon.training.devices import Device


@contextmanager
def hired(address: str | None, count: int | None, device: Device, preload: Sequence[str]) -> Iterator[list[Worker]]:
    """A connection that the caller's program has made already is used, and left open."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # tips about its next release
                stack.enter_context(_attached(address) if address else _own())
        free = ray.available_resources()
        kinds = ("CPU", "GPU") if device == "cuda" else ("CPU",)
        if lacking := [kind for kind in kinds if free.get(kind, 0) < 1]:
            raise UserError(f"the Ray cluster has no free {lacking[0]}; wait for its other work to end, or add a node")
        count = count or min(int(free["CPU"]), MOST_BY_DEFAULT)
        shares = {f"num_{kind.lower()}s": 1 / math.ceil(count / int(free[kind])) for kind in kinds}
        yield [stack.enter_context(closing(Actor(shares, device, preload))) for _ in range(count)]


@contextmanager
def _attached(address: str) -> Iterator[None]:
    try:
        if address != "auto":  # Ray itself would keep trying for many minutes
            head = urlsplit(address if "//" in address else f"//{address}")
            socket.create_connection((head.hostname, head.port or 0), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"cannot attach to runtime.address={address} ({cause}); give a Ray head's HOST:PORT") from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _own() -> Iterator[None]:
    """A Ray that calls nobody, listens on loopback alone, and obeys no other user of this machine."""
    variables = environment() | {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this keeps Ray on loopback on any system
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    real_home = {key: os.environ[key] for key in ("HOME", "USERPROFILE") if key in os.environ}
    with ExitStack() as stack:
        stack.callback(_reread)
        stack.enter_context(patch.dict(os.environ, variables))
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        _reread()
        # Even with its statistics off, Ray asks the clouds' metadata addresses where it is, unless it finds this file.
        home = stack.enter_context(TemporaryDirectory())
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        options: dict[str, Any] = {"include_dashboard": False, "runtime_env": {"env_vars": real_home}}
        stack.callback(ray.shutdown)
        with patch.dict(os.environ, HOME=home, USERPROFILE=home):
            ray.init("local", num_cpus=cores(), logging_level=logging.ERROR, **options)
        yield


def _reread() -> None:
    """Ray read its variables when it was imported."""
    ray._config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()
