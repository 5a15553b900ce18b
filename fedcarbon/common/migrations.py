"""Brings what earlier releases saved up to the present format, as plain dicts and before it is validated."""

from collections.abc import Callable
from typing import Any

Tree = dict[str, Any]
_VARIANCE = "\0variance"  # in format 1, this followed an array's name to name the variance of its noise


def upgraded(kind: object, tree: Any, version: int) -> Any:
    """The `tree` of a `kind` that was saved in the format `version`, as the present format would hold it."""
    for since, migration in _MIGRATIONS.get(getattr(kind, "__name__", ""), {}).items():
        if version <= since:
            tree = migration(tree)
    return tree


def _results(sums: Tree) -> Tree:
    results = {}
    for stage, arrays in sums.items():
        variances = {key.removesuffix(_VARIANCE): float(arrays[key]) for key in arrays if key.endswith(_VARIANCE)}
        values = {key: array for key, array in arrays.items() if not key.endswith(_VARIANCE)}
        results[stage] = {"arrays": values, "variances": variances}
    return results


def _shared_model(tree: Tree) -> Tree:
    return tree | {"results": _results(tree["sums"])}


def _checkpoint(tree: Tree) -> Tree:
    privacy = {key: tree[key] for key in ("account", "costs", "charged", "opened")}
    results = _results(tree["sums"])
    results.pop("features", None)  # which now tells the trees' stages their number of inputs, so it is asked for again
    return tree | {"results": results, "privacy": privacy | {"estimates": _results(tree["estimates"])}}


# By class name, and then by the last format that needs the migration.
_MIGRATIONS: dict[str, dict[int, Callable[[Tree], Tree]]] = {
    "SharedModel": {1: _shared_model},
    "Checkpoint": {1: _checkpoint},
}
