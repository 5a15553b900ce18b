"""Models and strategies that are given as objects, in place of the name of an entry in the catalog.

In the settings such an entry is `{"name": label, "object": Supplied}`. Files and messages get only the object's
fingerprint, so a saved run needs it passed again, and a deployed site can never be sent one.
"""

from copy import deepcopy
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, ClassVar, Self

from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import check_keys, validate
from fedcarbon.conf.code import Fingerprint
from fedcarbon.job import Choice

OBJECT = "object"


class Supplied(str):
    """A user's object, which reads as its fingerprint."""

    value: Any
    modules: ClassVar[set[str]] = set()  # the user's own, from which any such object has come

    @classmethod
    def of(cls, value: object) -> Self:
        fingerprint = Fingerprint(value)
        made = cls(fingerprint.text)
        made.value = value
        cls.modules |= fingerprint.modules
        return made

    def __deepcopy__(self, memo: object) -> Self:
        return self


def checked(group: str, value: Any) -> Any:
    """The `model` or `strategy` to use for what the user gave. Raises `UserError` if it is none."""
    from fedcarbon.models.base import Model
    from fedcarbon.strategies.base import Strategy

    if isinstance(value, type):
        raise UserError(f"{group}= was given the class {value.__name__}; {_HOW[group]}")
    if group == "strategy" and any(kind.__module__.startswith("flwr.") for kind in type(value).__mro__):
        from fedcarbon.server.flower_strategy import FlowerStrategy

        return FlowerStrategy(inner=value)
    if not isinstance(value, Model if group == "model" else Strategy):
        raise UserError(f"{group}= takes one name, keys with their values, or an object; {_HOW[group]}")
    return _validated(group, value) if type(value).__module__.startswith("fedcarbon.") else value


_HOW = {
    "model": "give an instance of a Model, such as fedcarbon.TorchModel(your_module)",
    "strategy": "give an instance of fedcarbon.Strategy, or of one of Flower's",
}


def label(value: Any) -> str:
    """A short name: that of its class, or of the module or Flower strategy that it wraps."""
    named = getattr(value, "named_after", value)
    return getattr(named, "__name__", type(named).__name__)


def options_of(value: Any, changed_only: bool = False) -> dict[str, Any]:
    """Its fields that hold plain values; with `changed_only`, those that differ from their defaults."""
    own = {one: getattr(value, one.name) for one in fields(value) if one.init} if is_dataclass(value) else {}
    return {
        one.name: list(item) if isinstance(item, tuple) else item
        for one, item in own.items()
        if _is_plain(item) and not (changed_only and one.default is not MISSING and item == one.default)
    }


def build(group: str, choice: Choice) -> Any:
    """A copy of the object in `choice`, so that no run changes another's, with the choice's other options set."""
    options = dict(choice.options)
    supplied = options.pop(OBJECT)
    if not isinstance(supplied, Supplied):
        raise UserError(
            f"{group} {choice.name!r} was given as an object, and code is never saved or sent; "
            f"pass it again in Python, as {group}=..."
        )
    made = deepcopy(supplied.value)
    check_keys([f"{group}.{key}" for key in options], [f"{group}.{key}" for key in options_of(made)])
    vars(made).update(options)
    return _validated(group, made) if options and type(made).__module__.startswith("fedcarbon.") else made


def _validated(group: str, value: Any) -> Any:
    return validate(type(value), {one.name: getattr(value, one.name) for one in fields(value)}, f"{group}.")


def _is_plain(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)
