"""The `log.*` settings: where else a run's history goes. By default nowhere."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LogSettings:
    tensorboard: str | None = None  # a folder
    mlflow: str | None = None  # a folder, or the URI of a tracking server
