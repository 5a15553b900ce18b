"""Which federated regressor stands for an entry of `conf/regressor`."""

from dataclasses import fields
from typing import Any

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.validation import validate
from fedcarbon.conf import catalog
from fedcarbon.conf.algorithms import privacy_of
from fedcarbon.drivers.federated.task import GROUP
from fedcarbon.drivers.predictor import Refusal
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.job import Choice


def federated(name: str, given: dict[str, Any] | None, privacy: Choice) -> Choice | Refusal:
    """The federated counterpart of the regressor `name` with the `given` options, or why it has none."""
    counterpart = _counterpart(name)
    if not counterpart:
        able = ", ".join(filter(_counterpart, catalog.entries("regressor")))
        return Refusal(name, f"it cannot be fitted from what sites share; with mode=, choose from {able}")
    kind, options = catalog.kind(GROUP, counterpart), Entry.named(name, given).options
    known = [field.name for field in fields(kind) if field.name != "stands_for"]
    unknown = [key for key in options if key not in known]
    if unknown:
        raise UserError(f"regressor.{name}.{unknown[0]} does not apply with mode=; {choices(unknown[0], known)}")
    validate(kind, options | {"stands_for": ()}, f"regressor.{name}.")
    if kind.unmasked and privacy_of(privacy).hides_sites:
        return Refusal(name, f"privacy={privacy.name} cannot hide {kind.unmasked}; use ridge or a neural model")
    return Choice(counterpart, options)


def _counterpart(name: str) -> str | None:
    target, group = catalog.entry("regressor", name)["_target_"], GROUP
    return next((one for one in catalog.entries(group) if target in catalog.entry(group, one)["stands_for"]), None)
