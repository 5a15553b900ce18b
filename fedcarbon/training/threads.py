"""Holds the maths libraries to one thread. With more, the order of a sum, and so its last bits, would vary."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For PyTorch, if it has been imported."""
    torch = sys.modules.get("torch")
    if torch is None or (threads := torch.get_num_threads()) == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def one_thread(libraries: ThreadpoolController | None = None) -> Iterator[None]:
    """For PyTorch and the other `libraries`, which by default are those that are loaded now."""
    # PyTorch comes first: under the other limit it reports one thread, while its built-in MKL may still use more.
    with one_torch_thread(), (libraries or ThreadpoolController()).limit(limits=1):
        yield
