"""A run's folder: made aside, put in place in one step, and never over other work."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fedcarbon.common.errors import UserError
from fedcarbon.storage.results import Run

WORK = ".work"  # inside a folder that is being built: what is needed only until it is finished


def destination(output: str | None, command: str, work: str) -> Path:
    """The output folder. By default it is named after the work, so that a repeated command finds it."""
    return Path(output).expanduser() if output else Path("runs") / f"{command}-{work[:8]}"


def checkpoint_in(folder: Path) -> Path:
    """The checkpoint of a folder that is being built. While it exists, an interruption keeps the folder."""
    return folder / WORK / "checkpoint.safetensors"


def partial_of(target: Path) -> Path:
    """Where a run is built."""
    place = target.resolve()
    return place.with_name(f".{place.name}.partial")


def check_free(target: Path, work: str) -> None:
    """Raises `UserError` unless `target` is absent, empty, or holds the untouched results of this same `work`."""
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    try:
        info = Run(target).info
        finished = (target / "run.json").stat().st_mtime
        edited = any(path.is_file() and path.stat().st_mtime > finished for path in target.rglob("*"))
        same = info["work"] == work and info["files"] == listing(target) and not edited
    except (OSError, UserError, KeyError, TypeError):
        same = False
    if not same:
        raise UserError(f"output={target} already holds other work; choose a new folder, or delete that one")


def listing(folder: Path) -> dict[str, int]:
    """The bytes under each entry of a folder, but for `run.json`, which holds this."""

    def size(path: Path) -> int:
        return sum(map(size, path.iterdir())) if path.is_dir() else path.stat().st_size

    return {path.name: size(path) for path in sorted(folder.iterdir()) if path.name not in ("run.json", WORK)}


@contextmanager
def building(target: Path, work: str, resumable: bool = False) -> Iterator[Path]:
    """A folder beside `target` that takes its place if all goes well. If not, it stays only if it can be resumed."""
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
            # The checkpoint knows the settings and the data, but not which saved run was being updated.
            command, begun = work.partition(" ")[2], partial / WORK / "command"
            if not checkpoint_in(partial).exists():
                _clear(partial)
                begun.write_text(command, "utf-8")
            elif (was := begun.read_text("utf-8")) != command or not resumable:
                raise UserError(f"output={target} has an interrupted `{was}`; resume it, or delete {partial}")
            yield partial
            _sweep(partial)
            check_free(target, work)
        shutil.rmtree(partial / WORK)
    finally:
        if (partial / WORK).exists() and not checkpoint_in(partial).exists():
            shutil.rmtree(partial, ignore_errors=True)
    if not place.exists():
        partial.rename(place)
        return
    # The folder itself stays, as it may be a mount point or a shell's working folder.
    _clear(place)
    for path in sorted(partial.iterdir(), key=lambda path: path.name == "run.json"):
        shutil.move(path, place)
    partial.rmdir()


def _sweep(folder: Path) -> None:
    """Removes the scratch files of writers that were killed."""
    for path in folder.rglob(".*.[0-9]*"):
        path.unlink(missing_ok=True)


def _clear(folder: Path) -> None:
    for path in [*folder.iterdir(), *folder.glob(f"{WORK}/*/")]:
        if path.is_dir() and path.name != WORK:
            shutil.rmtree(path)
        elif path.is_file():
            path.unlink()
