"""Keeps a run's folder in step with a copy on another machine.

A file is named by its place: its absolute path on the machine that owns the run, less the root.
"""

import io
import pickle
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle

from fedcarbon.simulation import pickling
from fedcarbon.state import replacing

Place = tuple[str, ...]
Changes = dict[Place, bytes | None]  # none for a file that is gone
PARCEL = 64 << 20  # bytes at a time


def place_of(path: Path) -> Place:
    return path.absolute().parts[1:]


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    return (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())


def apply(root: Path, changes: Mapping[Place, bytes | None]) -> None:
    for place, content in changes.items():
        if content is None:
            root.joinpath(*place).unlink(missing_ok=True)
        else:
            with replacing(root.joinpath(*place)) as scratch:
                scratch.write_bytes(content)


class Watch:
    """Tells what has changed in some files and folders below `root`."""

    def __init__(self, root: Path, places: Iterable[Place]) -> None:
        self._root, self._paths = root, [root.joinpath(*place) for place in places]
        self._told = self._stamps()

    def changes(self) -> Iterator[Changes]:
        """In parcels. Deletions come last, so that a copy that is cut short has lost nothing."""
        now, told = self._stamps(), self._told
        self._told = now
        written = [path for path, stamp in now.items() if told.get(path) != stamp]
        return parcels(self._root, written, told.keys() - now.keys())

    def clear(self) -> None:
        for path in list(files_in(self._paths)):
            path.unlink()

    def _stamps(self) -> dict[Path, tuple[int, ...]]:
        stats = {path: path.stat() for path in files_in(self._paths)}
        return {path: (stat.st_ino, stat.st_mtime_ns, stat.st_size) for path, stat in stats.items()}


def parcels(root: Path, written: Iterable[Path], deleted: Iterable[Path] = ()) -> Iterator[Changes]:
    parcel: Changes = {}
    size = 0
    for path in written:
        parcel[path.relative_to(root).parts] = content = path.read_bytes()
        if (size := size + len(content)) > PARCEL:
            yield parcel
            parcel, size = {}, 0
    if parcel := parcel | {path.relative_to(root).parts: None for path in deleted}:
        yield parcel


def dumps(value: object) -> bytes:
    """A pickle whose paths `loads` can move."""

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, item: object) -> Place | None:
            return place_of(item) if isinstance(item, Path) else None

    return pickling.dumps(value, Pickler)


def loads(pickled: bytes, root: Path) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: Place) -> Path:
            return root.joinpath(*place)

    return Unpickler(io.BytesIO(pickled)).load()
