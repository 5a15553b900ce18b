"""Hydra overrides as a tree of settings."""

from collections.abc import Sequence
from typing import Any

from fedcarbon.common.errors import UserError


def tree(arguments: Sequence[str]) -> dict[str, Any]:
    """`a.b=1` gives {"a": {"b": "1"}}, and `a=x a.b=1` gives {"a": {"name": "x", "b": "1"}}."""
    result: dict[str, Any] = {}
    for argument in sorted(arguments, key=lambda argument: argument.partition("=")[0].count(".")):
        key, equals, text = argument.partition("=")
        if not equals or not key:
            raise UserError(f"{argument!r} is not a setting; write key=value, such as data.path=FILE")
        if key == "progress":  # the API's one keyword that is no setting
            raise UserError("unknown key 'progress'; the bar shows by itself on a terminal")
        *parents, last = key.lstrip("+-").split(".", 2)
        branch = result
        for parent in parents:
            if not isinstance(named := branch.setdefault(parent, {}), dict):
                branch[parent] = {"name": named}
            branch = branch[parent]
        branch[last] = _value(key, text)
    return result


def _value(key: str, text: str) -> Any:
    """A plain value stays text until its key's type is known, so that any path or column name can be written as is."""
    if text == "null":
        return None
    if not text.startswith(("[", "{", "'", '"')):
        return text
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        return OverridesParser.create().parse_override(f"key={text}").value()
    except HydraException:
        raise UserError(
            f"cannot read {key}={text}; close its brackets, and quote names that hold other signs"
        ) from None
