"""One way to save, load and send state: dataclasses of plain values and arrays, as JSON beside named arrays.

Loading validates against the class that the caller expects, so neither a file nor a message can name code to run.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from pydantic import InstanceOf, TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as to_bytes

from fedcarbon.common import migrations
from fedcarbon.common.disk import sync
from fedcarbon.common.errors import UserError

if TYPE_CHECKING:
    Array = np.ndarray
else:
    Array = InstanceOf[np.ndarray]
Arrays = dict[str, Array]
T = TypeVar("T")

FORMAT = 2
_REFERENCE = "\0array"
_adapter = cache(TypeAdapter)


class DamagedFile(UserError, OSError):
    """A saved file cannot be read back. As a fault of the disk it stops a simulation, which would else drop a site."""


def pack(value: object) -> tuple[str, Arrays]:
    """JSON text, and the arrays that it refers to by number."""
    arrays: Arrays = {}

    def plain(item: Any) -> object:
        if isinstance(item, np.ndarray):
            arrays[str(len(arrays))] = np.asarray(item, order="C")
            return {_REFERENCE: len(arrays) - 1}
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, datetime):
            return item.isoformat()
        if is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in fields(item)}
        raise TypeError(f"{type(item).__name__} cannot be saved")

    return json.dumps(value, default=plain), arrays


def unpack(kind: type[T], text: str, arrays: Arrays, version: int = FORMAT) -> T:
    """The `kind` that `pack` made into `text` and `arrays`, in the format `version`."""
    tree = json.loads(text, object_hook=lambda item: arrays[str(item[_REFERENCE])] if _REFERENCE in item else item)
    return convert(kind, migrations.upgraded(kind, tree, version))


def convert(kind: type[T], tree: object) -> T:
    """Dicts and lists as a `kind`. State whose class only a model knows is declared `Any`, and converted by it."""
    return _adapter(kind).validate_python(tree)  # type: ignore[arg-type]


def summed(terms: Iterable[Arrays], start: Arrays | None = None) -> Arrays:
    """Adds arrays to those of the same name in `start`, in the order given, in float64."""
    sums = dict(start or {})
    for arrays in terms:
        sums |= {name: np.asarray(sums.get(name, 0.0) + array.astype(np.float64)) for name, array in arrays.items()}
    return sums


def digest(value: object) -> str:
    """A SHA-256 hash of anything that can be saved."""
    return _checksum(*pack(value))


def _checksum(text: str, arrays: Arrays) -> str:
    running = hashlib.sha256(text.encode())
    for array in arrays.values():
        running.update(f"{array.dtype}{array.shape}".encode())
        running.update(array.tobytes())
    return running.hexdigest()


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """A scratch path whose content becomes `path` in one step, or not at all.

    Args:
        durable: Whether to wait for the disk, so that a power cut leaves either the old content or the new.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield scratch
        if durable:
            sync(scratch)
        scratch.replace(path)
        if durable:
            sync(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def save(path: Path, value: object, durable: bool = False) -> None:
    """Writes `value` with a checksum. `durable` is as for `replacing`; a finished folder is synced as a whole."""
    text, arrays = pack(value)
    # A single entry, because safetensors writes several in a different order each time.
    metadata = {"fedcarbon": f"{FORMAT}\n{_checksum(text, arrays)}\n{text}"}
    with replacing(path, durable) as scratch:
        scratch.write_bytes(to_bytes(arrays, metadata))


def load(path: Path, kind: type[T]) -> T:
    """The `kind` that was saved at `path`.

    Raises:
        DamagedFile: The file is missing, fails its checksum, or holds something else.
    """
    try:
        with safe_open(path, "numpy") as file:
            heading, text = (file.metadata() or {})["fedcarbon"].split("\n", 1)
            version = int(heading)
            if version > FORMAT:
                raise UserError(f"{path} was saved by a newer fedcarbon (format {version}); upgrade to open it")
            arrays = {key: file.get_tensor(key) for key in map(str, range(len(file.keys())))}
        if version > 1:  # format 1 has no checksums
            checksum, text = text.split("\n", 1)
            if checksum != _checksum(text, arrays):
                raise ValueError("wrong checksum")
        return unpack(kind, text, arrays, version)
    except (SafetensorError, KeyError, TypeError, ValueError, OSError) as error:
        raise DamagedFile(f"{path} is missing or damaged; restore it from a backup, or start a new run") from error


def is_sound(path: Path) -> bool:
    """Whether a saved file can be read back, whatever it holds."""
    try:
        load(path, object)
    except DamagedFile:
        return False
    return True
