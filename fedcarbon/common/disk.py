"""Waits for the disk, so that what was written survives a power cut."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

AT_A_TIME = 16  # a file system commits the syncs that wait together in one go


def sync(path: Path) -> None:
    """Flushes a file's content, or the names in a folder."""
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder, and flushes only a file that it may write
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # which a network share answers for a folder
            raise
    finally:
        os.close(descriptor)


def sync_tree(folder: Path) -> None:
    """Flushes a folder and all that is in it."""
    with ThreadPoolExecutor(AT_A_TIME) as threads:
        list(threads.map(sync, [*folder.rglob("*"), folder]))
