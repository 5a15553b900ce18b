"""Checks settings against their dataclass, and words the first mistake for the user."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from fedcarbon.common.errors import UserError, choices

T = TypeVar("T")
_adapter: Callable[[type], TypeAdapter] = cache(TypeAdapter)


def _iso(given: object) -> str:
    text = str(given)
    try:
        time = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except ValueError:
        raise ValueError("write a date like 2024-01-31, or 2024-01 or 2024") from None
    if time.tzinfo:
        raise ValueError("write the data's own local time, without a zone")
    return text


Moment = Annotated[str, BeforeValidator(_iso)]
Listed = BeforeValidator(lambda given: [given] if isinstance(given, str | float | int | dict) else given)


def validate(kind: type[T], values: dict[str, Any], prefix: str = "") -> T:
    """Builds a `kind` from `values`. Raises `UserError` about the first wrong key, named with `prefix` before it."""
    try:
        return _adapter(kind).validate_python(values, extra="forbid")
    except ValidationError as invalid:
        error = invalid.errors()[0]
        path = [str(step) for step in error["loc"] if isinstance(step, str)]
        key = prefix + ".".join(path)
        if error["type"] == "unexpected_keyword_argument":
            parent = key.removesuffix(path[-1])
            valid = [parent + name for name in _keys(kind, path[:-1])]
            raise UserError(f"unknown key {key!r}; {choices(key, valid) if valid else 'it takes none'}") from None
        reason = error["msg"].removeprefix("Value error, ")
        raise UserError(f"{key}={error['input']}: {reason[0].lower()}{reason[1:]}" if path else reason) from None


def check_keys(given: Iterable[str], valid: Collection[str]) -> None:
    """Raises `UserError` for a key that is not valid, where a command's keys belong to several classes."""
    if unknown := [key for key in given if key not in valid]:
        raise UserError(f"unknown key {unknown[0]!r}; {choices(unknown[0], valid)}")


def _keys(kind: Any, path: list[str]) -> list[str]:
    for step in path:
        # A step that is no field is a key of a mapping, whose values' class has been found already.
        hint = get_type_hints(kind).get(step, kind)
        kind = next(option for option in (hint, *get_args(hint)) if is_dataclass(option))
    return [field.name for field in fields(kind)]


def number_or_percent(given: object, example: str) -> str:
    """The text of a finite number, or of a percentage with its sign. Otherwise a `ValueError` gives the `example`."""
    text = str(given).replace("\u2212", "-").replace(" ", "")
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"write {example}")
    if text.endswith("%") and number and text[0] not in "+-":
        raise ValueError(f"give the change its sign: '-{text}' for a fall, or '+{text}' for a rise")
    return text
