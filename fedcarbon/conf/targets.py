"""The `targets` setting: for each site a budget, or a change on the period before."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator

from fedcarbon.job import Name


def _target(given: object) -> float | str | None:
    """A budget becomes a number. A change stays text, such as "-5%"."""
    if given is None:
        return None
    text = str(given).replace("\u2212", "-").replace(" ", "")
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("write a budget like 250, or a change on the period before like '-5%'")
    if not text.endswith("%"):
        return number
    if number and text[0] not in "+-":
        raise ValueError(f"give the change its sign: '-{text}' for a fall, or '+{text}' for a rise")
    return text


def _by_site(given: object) -> object:
    return given if isinstance(given, dict) else {} if given is None else {"*": given}


Targets = Annotated[dict[Name, Annotated[Any, BeforeValidator(_target)]], BeforeValidator(_by_site)]
