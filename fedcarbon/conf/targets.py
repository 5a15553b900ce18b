"""The `targets` setting: for each site a budget, or a change on the period before."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from fedcarbon.common.validation import number_or_percent
from fedcarbon.job import Name


def _target(given: object) -> float | str | None:
    """A budget becomes a number. A change stays text, such as "-5%"."""
    if given is None:
        return None
    text = number_or_percent(given, "a budget like 250, or a change on the period before like '-5%'")
    return text if text.endswith("%") else float(text)


def _by_site(given: object) -> object:
    return given if isinstance(given, dict) else {} if given is None else {"*": given}


Targets = Annotated[dict[Name, Annotated[Any, BeforeValidator(_target)]], BeforeValidator(_by_site)]
