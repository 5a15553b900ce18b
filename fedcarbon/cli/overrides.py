"""Hydra overrides as a tree of settings."""

import re
from collections.abc import Sequence
from typing import Any

from fedcarbon.common.errors import UserError

# Within these settings everything is a name, so the code 1.10 stays as it was typed.
_OF_NAMES = ("data.where", "data.without", "data.rename", "data.header", "hierarchy")
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*\'"""
_BARE = r"""(?:\\.|[^][{},:"'\s])(?:\\.|[^][{},:]|\[[^][{},:]*\])*"""  # it may hold a unit, as Load [MWh] does
_NAME = re.compile(rf"(?P<key>{_QUOTED})(?=\s*:)|{_QUOTED}|(?P<bare>{_BARE})")
_STAND_IN = re.compile(r"__name(\d+)__")


def tree(arguments: Sequence[str]) -> dict[str, Any]:
    """Parses `key=value` arguments into nested settings.

    `a.b=1` gives {"a": {"b": "1"}}, and `a=x a.b=1` gives {"a": {"name": "x", "b": "1"}}.
    """
    result: dict[str, Any] = {}
    for argument in sorted(arguments, key=lambda argument: argument.partition("=")[0].count(".")):
        key, equals, text = argument.partition("=")
        if not equals or not key:
            raise UserError(f"{argument!r} is not a setting; write key=value, such as data.path=FILE")
        key = key.lstrip("+-")
        name = key.partition(".")[0]
        if name == "on_round":
            raise UserError("on_round takes a function, so it is for Python; history.csv has every round")
        if name == "progress":  # like on_round, a keyword of the API that is no setting
            raise UserError("unknown key 'progress'; the bar shows by itself on a terminal")
        *parents, last = key.split(".", 2)
        branch = result
        for parent in parents:
            if not isinstance(branch.setdefault(parent, {}), dict):
                branch[parent] = {"name": branch[parent]}
            branch = branch[parent]
        branch[last] = _value(key, text)
    return result


def _value(key: str, text: str) -> Any:
    """Parses a list, a mapping, a quoted text or null.

    Any other value stays text until its key's type is known, so that a path or a column name can be written as it is.
    """
    if text == "null":
        return None
    if not text.startswith(("[", "{", "'", '"')):
        return text
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    simple, names = _with_stand_ins(text, all_names=key.startswith(_OF_NAMES))
    try:
        return _restored(OverridesParser.create().parse_override(f"key={simple}").value(), names)
    except HydraException:
        raise UserError(
            f"cannot read {key}={text}; close its brackets, and put double quotes around a name that holds a comma, "
            """as in 'data.where={country:"Korea, Rep."}'"""
        ) from None


def _with_stand_ins(text: str, all_names: bool) -> tuple[str, list[str]]:
    """Replaces each name that Hydra's grammar lacks by a simple word. Returns the new text and those names.

    Hydra takes no quoted key, and no unquoted & or letter outside ASCII, yet sites and columns have such names.
    """
    names: list[str] = []

    def stand_in(match: re.Match[str]) -> str:
        bare = (match["bare"] or "").strip()
        is_simple = bare == "null" or (not all_names and re.fullmatch(r"[\w.+-]+", bare, re.ASCII))
        if not match["key"] and (not bare or is_simple):
            return match[0]
        name = bare or match["key"][1:-1]
        names.append(re.sub(r"""\\([][\\(){}:=,\s"'])""", r"\1", name))
        return f"__name{len(names) - 1}__" + match[0][len(match[0].rstrip()) :]

    return _NAME.sub(stand_in, text), names


def _restored(value: Any, names: list[str]) -> Any:
    """The parsed `value` with the names in place of their stand-ins."""
    if isinstance(value, dict):
        return {_restored(key, names): _restored(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_restored(item, names) for item in value]
    if isinstance(value, str) and names:
        return _STAND_IN.sub(lambda match: names[int(match[1])], value)
    return value
