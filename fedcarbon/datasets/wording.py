"""How names and times appear in the reader's one-line notes and errors."""

from collections.abc import Iterable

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
