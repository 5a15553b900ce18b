"""A tree of settings as the overrides that would give it."""

import re
from collections.abc import Iterator
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from fedcarbon.conf.settings import GROUPS, Tree


def overrides(tree: Tree, path: tuple[str, ...] = ()) -> Iterator[str]:
    for key, value in tree.items():
        here = (*path, key)
        if isinstance(value, dict) and len(here) < 3 and not any(re.search("[.=]", name) for name in value):
            yield from overrides(value, here)
        else:
            plain = isinstance(value, str) and value != "null" and not value.startswith(tuple("[{'\""))
            named = key == "name" and len(path) == 1 and path[0] in GROUPS
            yield f"{'.'.join(path if named else here)}={value if plain else _literal(value)}"


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        keys = (re.sub(r"([\\()\[\]{}:=, \t])", r"\\\1", key) for key in value)
        return "{" + ",".join(f"{key}:{_literal(item)}" for key, item in zip(keys, value.values(), strict=True)) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_literal, value))}]"
    if isinstance(value, str):
        return QuotedString(value, Quote.double).with_quotes()
    return "null" if value is None else str(value).lower()
