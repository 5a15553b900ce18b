"""Forecast carbon emissions together without sharing the data.

    first = fedcarbon.run("emissions.csv", totals=["year"])  # train, backtest and forecast
    first.totals, first.plot()
    later = fedcarbon.update(first, "newer.csv")  # next month
    later.changes

Each function is a command of the command line, and `help(fedcarbon.run)` lists its settings.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from fedcarbon.common.errors import UserError

if TYPE_CHECKING:
    from fedcarbon.api import (
        compare,
        forecast,
        inspect,
        kaya,
        predict,
        reconcile,
        regress,
        run,
        scenario,
        tune,
        update,
        whatif,
    )
    from fedcarbon.models.windowed.torch_model import TorchModel
    from fedcarbon.storage.results import Run
    from fedcarbon.strategies.base import Strategy

__version__ = "0.1.0"
__all__ = [
    "Run",
    "Strategy",
    "TorchModel",
    "UserError",
    "compare",
    "forecast",
    "inspect",
    "kaya",
    "predict",
    "reconcile",
    "regress",
    "run",
    "scenario",
    "tune",
    "update",
    "whatif",
]

# Flower reads the first of these as it is imported, so they are set before any of our modules can import it.
os.environ |= {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
}
_HOMES = {"Run": "storage.results", "Strategy": "strategies.base", "TorchModel": "models.windowed.torch_model"}

if not TYPE_CHECKING:  # a type checker would take any mistyped name for a real one

    def __getattr__(name: str) -> object:
        """Loads the API on first use, so that `--help` and the workers do not pay for it."""
        if name not in __all__:
            raise AttributeError(name)
        return getattr(import_module(f"fedcarbon.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
