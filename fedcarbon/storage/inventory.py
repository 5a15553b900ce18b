"""A list of the files that sites keep during a run, by which a resumed run tells whether any was lost.

Some of them roll: a site writes the file of a new round, and deletes that of an old one. Such files differ only in
their digits. A listed file may therefore be gone if a newer one of its kind has come in its place.
"""

import os
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

_SUFFIXES = (".safetensors", ".csv")


def take(folder: Path) -> list[str]:
    """The saved state and tables in the folders below `folder`, as paths from there."""
    root, found = str(folder), []
    for parent, _, names in os.walk(root):
        if parent != root:
            found += [f"{parent[len(root) + 1 :]}/{name}" for name in names if name.endswith(_SUFFIXES)]
    return sorted(found)


def lost(folder: Path, listed: Collection[str]) -> list[Path]:
    """The files that an earlier `take` of `folder` has `listed`, and that are gone with none in their place."""
    present = set(take(folder))
    newer = Counter(map(_kind, present.difference(listed)))
    gone = [name for name in listed if name not in present]
    unexplained = Counter(map(_kind, gone)) - newer
    return [folder / name for name in gone if _kind(name) in unexplained]


def _kind(path: str) -> tuple[str, str]:
    parent, _, name = path.rpartition("/")
    return parent, re.sub(r"\d", "", name)
