"""Imports heavy libraries when a model needs them."""

from collections.abc import Iterable
from importlib import import_module

from fedcarbon.common.errors import UserError


def load(modules: Iterable[str]) -> None:
    """Imports the `modules`. Raises `UserError`, with advice, if one cannot be loaded."""
    try:
        for module in modules:
            import_module(module)
    except (ImportError, OSError, ValueError) as error:  # XGBoost raises the last where it cannot find OpenMP
        cause = str(error).strip().partition("\n")[0]
        advice = "reinstall it, and on macOS run `brew install libomp`"
        raise UserError(f"a library cannot be loaded ({cause}); {advice}") from error
