"""A run's folder: made aside, put in place in one step, and never over other work."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fedcarbon.common.disk import sync, sync_tree
from fedcarbon.common.errors import UserError
from fedcarbon.storage.results import Run

WORK = ".work"  # inside a folder that is being built: what is needed only until it is finished
PARTIAL = ".partial"


def destination(output: str | None, command: str, work: str) -> Path:
    """The output folder. By default it is named after the work, so that a repeated command finds it."""
    return Path(output).expanduser() if output else Path("runs") / f"{command}-{work[:8]}"


def checkpoint_in(folder: Path) -> Path:
    """The checkpoint of a folder that is being built. While it exists, an interruption keeps the folder."""
    return folder / WORK / "checkpoint.safetensors"


def partial_of(target: Path) -> Path:
    """Where a run is built: beside `target`, or inside it if it is a volume or its parent cannot be written."""
    place = target.resolve()
    beside = place.parent / f".{place.name}{PARTIAL}"
    confined = place.is_dir() and (place.is_mount() or not os.access(place.parent, os.W_OK))
    return place / PARTIAL if confined and not beside.exists() else beside


def check_free(target: Path, work: str) -> None:
    """Raises `UserError` unless `target` is absent, empty, or holds the untouched results of this same `work`."""
    if not target.exists() or (target.is_dir() and not _entries(target)):
        return
    try:
        info = Run(target).info
        finished = (target / "run.json").stat().st_mtime
        paths = (path for entry in _entries(target) for path in (entry, *entry.rglob("*")))
        edited = any(path.is_file() and path.stat().st_mtime > finished for path in paths)
        same = info["work"] == work and info["files"] == listing(target) and not edited
    except (OSError, UserError, KeyError, TypeError):
        same = False
    if not same:
        raise UserError(f"output={target} already holds other work; choose a new folder, or delete that one")


def listing(folder: Path) -> dict[str, int]:
    """The bytes under each entry of a folder, but for `run.json`, which holds this."""

    def size(path: Path) -> int:
        return sum(map(size, path.iterdir())) if path.is_dir() else path.stat().st_size

    return {path.name: size(path) for path in _entries(folder) if path.name != "run.json"}


@contextmanager
def building(target: Path, work: str, resumable: bool = False) -> Iterator[Path]:
    """Gives a folder to write in, which takes the place of `target` if the block succeeds.

    By then all of it is on the disk. If the block fails, the folder is kept only if it has a checkpoint.

    Args:
        work: What `provenance.identity` calls the work. Only results of the same work may be overwritten.
        resumable: Whether to go on in the folder that an interrupted command left.
    """
    check_free(target, work)
    place, partial = target.resolve(), partial_of(target)
    try:
        (partial / WORK).mkdir(parents=True, exist_ok=True)
        lock = FileLock(partial / WORK / "lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"another run is writing output={target}; wait for it, or choose another folder") from None
    except OSError as error:
        raise UserError(f"cannot write output={target} ({error.strerror}); choose another folder") from error
    try:
        with lock:
            _claim(partial, target, work.partition(" ")[2], resumable)
            yield partial
            _sweep(partial)
            for entry in _entries(partial):
                sync_tree(entry)
            check_free(target, work)
        _put_in_place(partial, place)
    finally:
        if (partial / WORK).exists() and not checkpoint_in(partial).exists():
            shutil.rmtree(partial, ignore_errors=True)


def _claim(partial: Path, target: Path, command: str, resumable: bool) -> None:
    """Empties the folder unless it has a checkpoint. That knows the settings and the data, but not the command."""
    record = partial / WORK / "command"
    if not checkpoint_in(partial).exists():
        _delete([*_entries(partial), *(path for path in (partial / WORK).iterdir() if path.name != "lock")])
        record.write_text(command, "utf-8")
        for path in (record, partial, partial.parent):
            sync(path)
        return
    was = record.read_text("utf-8") if record.exists() else "command"
    if was != command or not resumable:
        raise UserError(f"output={target} has an interrupted `{was}`; finish that, or delete {partial} to begin again")


def _put_in_place(partial: Path, place: Path) -> None:
    """The checkpoint goes last, so that an interruption here loses no work."""
    if not place.exists():
        sync(partial)
        partial.rename(place)
        sync(place.parent)
        shutil.rmtree(place / WORK)
        return
    # The folder itself stays, as it may be a mount point or a shell's working folder.
    _delete(_entries(place))
    for path in sorted(_entries(partial), key=lambda path: path.name == "run.json"):
        shutil.move(path, place)
    sync(place)
    shutil.rmtree(partial)


def _entries(folder: Path) -> list[Path]:
    """What is in a folder, without the work in progress, and what a file system puts on a new volume."""
    return sorted(path for path in folder.iterdir() if path.name not in (WORK, PARTIAL, "lost+found"))


def _sweep(folder: Path) -> None:
    """Removes the scratch files of writers that were killed."""
    for path in folder.rglob(".*.[0-9]*"):
        path.unlink(missing_ok=True)


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
