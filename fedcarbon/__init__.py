"""Forecast carbon emissions together without sharing the data."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from fedcarbon.common.errors import UserError

if TYPE_CHECKING:
    from fedcarbon.api import forecast, inspect, run, update
    from fedcarbon.drivers.command import predict, regress
    from fedcarbon.drivers.kaya.command import kaya
    from fedcarbon.drivers.scenarios.command import scenario
    from fedcarbon.experiments.benchmark.command import compare
    from fedcarbon.experiments.tune.command import tune
    from fedcarbon.storage.results import Run

__version__ = "0.1.0"
__all__ = [
    "Run",
    "UserError",
    "compare",
    "forecast",
    "inspect",
    "kaya",
    "predict",
    "regress",
    "run",
    "scenario",
    "tune",
    "update",
]
_HOMES = {
    "Run": "fedcarbon.storage.results",
    "compare": "fedcarbon.experiments.benchmark.command",
    "tune": "fedcarbon.experiments.tune.command",
    "regress": "fedcarbon.drivers.command",
    "predict": "fedcarbon.drivers.command",
    "scenario": "fedcarbon.drivers.scenarios.command",
    "kaya": "fedcarbon.drivers.kaya.command",
}

# Flower reads the first of these as it is imported, so they are set before any of our modules can import it.
os.environ |= {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def __getattr__(name: str) -> object:
    """The API loads on first use, which keeps `--help` and the workers from paying for it."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(_HOMES.get(name, "fedcarbon.api")), name)
