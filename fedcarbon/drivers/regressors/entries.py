"""How an entry of `conf/regressor` becomes an estimator."""

from dataclasses import dataclass
from typing import Any

import yaml

from fedcarbon.common.errors import UserError, choices
from fedcarbon.conf import catalog

_ABOUT = ("_target_", "title", "space", "extrapolates", "raw", "most_rows", "default_rows", "as_default", "holds_rows")


@dataclass(frozen=True)
class Entry:
    """A regressor as `conf/regressor` describes it."""

    name: str
    title: str
    options: dict[str, Any]  # the entry's, and then the user's
    space: dict[str, Any]  # what a tuner may vary: a list of values, or `low`, `high` and `log`
    extrapolates: bool  # whether it follows a trend beyond the range of its training rows
    raw: bool  # whether it takes the number columns as a frame, and the target, both unscaled
    most_rows: int | None  # beyond which it is too slow to train
    holds_rows: bool  # whether training rows can be read from the saved model

    @classmethod
    def named(cls, name: str, given: dict[str, Any] | None = None, as_default: bool = False) -> "Entry":
        """The entry with the user's options. `as_default` first adds those with which it holds no rows."""
        stored = catalog.entry("regressor", name)
        guards = stored.get("as_default", {}) if as_default else {}
        given = guards | {key: _typed(value) for key, value in (given or {}).items()}
        return cls(
            name,
            stored.get("title", name),
            {key: value for key, value in stored.items() if key not in _ABOUT} | given,
            {key: values for key, values in stored.get("space", {}).items() if key not in given},
            stored.get("extrapolates", False),
            stored.get("raw", False),
            stored.get("most_rows"),
            stored.get("holds_rows", False) and not (guards and guards.items() <= given.items()),
        )

    def estimator(self, seed: int = 0, **tuned: Any) -> Any:
        """A new estimator with the entry's options, and then the `tuned` ones."""
        estimator = catalog.kind("regressor", self.name)()
        known, stored = estimator.get_params(), catalog.entry("regressor", self.name)
        unknown = [key for key in self.options if key not in known and key not in stored]
        if unknown:
            raise UserError(f"unknown key 'regressor.{self.name}.{unknown[0]}'; {choices(unknown[0], known)}")
        seeded = {"random_state": seed} if "random_state" in known else {}
        return estimator.set_params(**seeded | self.options | tuned)


def chosen(models: tuple[str, ...], rows: int) -> list[str]:
    """The names in `models`. By default, the entries whose `default_rows` admits a table of this size."""
    known = catalog.entries("regressor")
    if not models:
        return [name for name in known if rows <= catalog.entry("regressor", name).get("default_rows", 0)]
    return list(known if "all" in models else dict.fromkeys(models))


def _typed(value: Any) -> Any:
    """Reads text from the command line as a number or as YAML, since an estimator declares no types."""
    if not isinstance(value, str):
        return value
    for kind in (int, float, yaml.safe_load):
        try:
            return kind(value)
        except (ValueError, yaml.YAMLError):
            continue
    return value
