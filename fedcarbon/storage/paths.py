"""Keeps the author's folders out of the files that get forwarded.

`config.yaml` shows only the last name of a full path. The full paths go in `paths.yaml`, which stays with its author,
so that a later command finds the same data from any folder.
"""

import os
from pathlib import Path
from typing import Any

Tree = dict[str, Any]


def last_name(path: str) -> str:
    """The name of a file or folder, or the last part of a pattern, without the folders that hold it."""
    return Path(os.path.normpath(Path(path).expanduser().absolute())).name


def split_paths(config: Tree) -> tuple[Tree, Tree]:
    """Returns the settings with each full path cut to its last name, and a tree that holds only those full paths."""
    shown = dict(config)
    paths: Tree = {}
    for key, value in config.items():
        if isinstance(value, dict):
            shown[key], found = split_paths(value)
            if found:
                paths[key] = found
        elif isinstance(value, str) and is_full_path(value):
            shown[key], paths[key] = last_name(value), value
    return shown, paths


def join_paths(shown: Tree, paths: Tree) -> Tree:
    """Undoes `split_paths`. A name that the user has since edited in the settings stays as it is."""
    config = dict(shown)
    for key, path in paths.items():
        if isinstance(path, dict) and isinstance(shown.get(key), dict):
            config[key] = join_paths(shown[key], path)
        elif isinstance(path, str) and shown.get(key) == last_name(path):
            config[key] = path
    return config


def is_full_path(text: str) -> bool:
    """Whether the text names something inside a folder, starting from the root or from the home folder."""
    path = Path(text)
    return (path.is_absolute() or text.startswith(f"~{os.sep}")) and len(path.parts) > 2
