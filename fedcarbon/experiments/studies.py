"""Composes a stored study, an entry of `conf/experiment`, with the user's keys."""

from collections.abc import Collection

from fedcarbon.conf.settings import Tree, picked

_PICKED = {"cases", "cells", "arms"}  # for these, a list picks among the study's own


def with_changes(stored: Tree, given: Tree, own: Collection[str]) -> tuple[Tree, Tree]:
    """Returns the study with the user's changes to the keys in `own`, and the user's other keys."""
    changes = {key: value for key, value in given.items() if key in own}
    for key in changes.keys() & _PICKED:
        changes[key] = picked(key, changes[key], stored.get(key, {}))
    return stored | changes, {key: value for key, value in given.items() if key not in own}
