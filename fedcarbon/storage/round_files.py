"""The names of the files in which a site keeps its training state, which sort in the order of the rounds."""

from collections.abc import Iterable

PREFIX = "round-"
_PHASES = ("backtest", "final")


def name(phase: str, number: int) -> str:
    """The name of the file that is written after round `number` of `phase`."""
    return f"{PREFIX}{_PHASES.index(phase)}-{number:06}.safetensors"


def before(names: Iterable[str], phase: str, number: int) -> list[str]:
    """Those of `names` that are files of earlier rounds than this one, in order."""
    limit = name(phase, number)
    return sorted(one for one in names if one.startswith(PREFIX) and one < limit)
