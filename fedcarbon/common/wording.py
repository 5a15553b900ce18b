"""How names and times appear in the reader's one-line notes and errors."""

import re
import shlex
from collections.abc import Iterable, Mapping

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


def moment(time: np.datetime64 | pd.Timestamp) -> str:
    return pd.Timestamp(time).isoformat(sep=" ").removesuffix(" 00:00:00")


def setting(key: str, value: str | Mapping[str, str]) -> str:
    """A `data.*` setting as it is typed, quoted for the shell and again for Hydra where either needs it."""
    if isinstance(value, str):
        return f"data.{key}={shlex.quote(_literal(value))}"
    pairs = ",".join(f"{name}:{_literal(text)}" for name, text in value.items())
    return f"data.{key}={shlex.quote(f'{{{pairs}}}')}"


def _literal(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z][\w.*]*", text, re.ASCII) else f'"{text}"'
