"""Composes a stored study, an entry of `conf/experiment`, with the user's keys."""

from collections.abc import Collection

from fedcarbon.conf import catalog, files
from fedcarbon.conf.settings import Tree, picked

_PICKED = {"cases", "cells", "arms"}  # for these, a list picks among the study's own


def stored_study(name: object) -> Tree:
    """The study that `experiment=` names: an entry of the catalog, or a YAML file. Without a name it is empty."""
    if files.is_file_name(name):
        return files.read(name, "experiment")
    return catalog.entry("experiment", str(name)) if name else {}


def with_changes(stored: Tree, given: Tree, own: Collection[str]) -> tuple[Tree, Tree]:
    """Returns the study with the user's changes to the keys in `own`, and the user's other keys."""
    changes = {key: value for key, value in given.items() if key in own}
    for key in changes.keys() & _PICKED:
        changes[key] = picked(key, changes[key], stored.get(key, {}))
    return stored | changes, {key: value for key, value in given.items() if key not in own}
