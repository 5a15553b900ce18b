"""How names and times appear in the reader's one-line notes and errors."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


def listed(names: Iterable[object], most: int = 6) -> str:
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: object, most: int = 60) -> str:
    line = " ".join(str(text).split())
    return repr(line if len(line) <= most else line[:most] + "...")


def moment(time: "np.datetime64 | pd.Timestamp") -> str:
    import pandas as pd  # not at the top, where it would slow the answer to a mistyped command

    return pd.Timestamp(time).isoformat(sep=" ").removesuffix(" 00:00:00")


def setting(key: str, value: str | Sequence[str] | Mapping[str, str | Sequence[str]]) -> str:
    """The setting `data.KEY` as it is typed, quoted for the shell and again for Hydra where either needs it."""
    is_plain = isinstance(value, str) and value != "null" and not value.startswith(tuple("[{'\""))
    return f"data.{key}={shlex.quote(str(value) if is_plain else _literal(value))}"


def _literal(value: str | Sequence[str] | Mapping[str, str | Sequence[str]]) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_literal(name)}:{_literal(item)}" for name, item in value.items()) + "}"
    if not isinstance(value, str):
        return f"[{','.join(map(_literal, value))}]"
    if re.fullmatch(r"[A-Za-z][\w.*]*", value, re.ASCII) and value.lower() not in ("null", "true", "false"):
        return value
    return '"' + value.replace('"', '\\"') + '"'
