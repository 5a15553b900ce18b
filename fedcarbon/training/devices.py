"""Where this process runs its neural networks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal

from fedcarbon.common.errors import UserError

if TYPE_CHECKING:
    import torch

Device = Literal["auto", "cpu", "cuda"]
WORTH_A_GPU = 250_000  # weights. A smaller network's step is over on a CPU before a GPU has been handed its kernels.
_wanted: ContextVar[Device] = ContextVar("device", default="auto")


@contextmanager
def using(wanted: Device) -> Iterator[None]:
    token = _wanted.set(wanted)
    try:
        if wanted == "cuda" and not _has_gpu():
            raise UserError("device=cuda, but PyTorch finds no GPU; install its CUDA build, or set device=cpu")
        yield
    finally:
        _wanted.reset(token)


def device(weights: int) -> torch.device:
    """For a network of this many weights."""
    import torch

    wanted = _wanted.get()
    if wanted == "auto":
        wanted = "cuda" if weights >= WORTH_A_GPU and _has_gpu() else "cpu"
    if wanted == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # which keeps ten bits of a product, and is on by default
    return torch.device(wanted)


def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()
