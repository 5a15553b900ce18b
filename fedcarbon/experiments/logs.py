"""Copies a run's history to TensorBoard and MLflow as its rounds finish."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.conf.settings import Settings, flattened, resolved
from fedcarbon.server.history import OnRound, Round, RoundProgress
from fedcarbon.storage.paths import split_paths

EXPERIMENT = "fedcarbon"  # in MLflow
_MLFLOW_SETUP = threading.Lock()  # a benchmark's cells start side by side, and only one may create the store


@contextmanager
def logged(settings: Settings, progress: Progress, on_round: OnRound | None = None) -> Iterator[Progress]:
    """Gives `progress`, extended to hand each round to `on_round` and to the logs that the settings name."""
    with ExitStack() as stack:
        listeners = [on_round] if on_round else []
        if settings.log.tensorboard:
            listeners.append(stack.enter_context(_tensorboard(settings.log.tensorboard, settings)))
        if settings.log.mlflow:
            listeners.append(stack.enter_context(_mlflow(settings.log.mlflow, settings)))
        yield RoundProgress(progress, tuple(listeners)) if listeners else progress


@contextmanager
def _tensorboard(folder: str, settings: Settings) -> Iterator[OnRound]:
    _need("tensorboardX", "tensorboard")
    from tensorboardX import SummaryWriter

    def write(done: Round) -> None:
        for tag, value in _scalars(done).items():
            writer.add_scalar(tag, value, done.round)

    with SummaryWriter(str(Path(folder).expanduser() / _name(settings)), flush_secs=5) as writer:
        yield write


@contextmanager
def _mlflow(place: str, settings: Settings) -> Iterator[OnRound]:
    _need("mlflow", "mlflow")
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    artifacts = None
    if "://" not in place:
        folder = Path(place).expanduser().resolve()
        folder.mkdir(parents=True, exist_ok=True)
        place, artifacts = f"sqlite:///{folder / 'mlflow.db'}", folder.as_uri()
    with _MLFLOW_SETUP:
        client = MlflowClient(place)
        known = client.get_experiment_by_name(EXPERIMENT)
        experiment = known.experiment_id if known else client.create_experiment(EXPERIMENT, artifacts)
    run = client.create_run(experiment, run_name=_name(settings)).info.run_id
    shown = flattened(split_paths(resolved(settings.anywhere()))[0], depth=2)
    client.log_batch(run, params=[Param(key, str(value)) for key, value in shown.items() if value is not None])

    def write(done: Round) -> None:
        now = int(1000 * time.time())
        client.log_batch(run, [Metric(key, value, now, done.round) for key, value in _scalars(done).items()])

    status = "FAILED"
    try:
        yield write
        status = "FINISHED"
    finally:
        client.set_terminated(run, status)


def _need(module: str, extra: str) -> None:
    if not find_spec(module):
        raise UserError(f"log.{extra} needs an extra; pip install '.[{extra}]'")


def _name(settings: Settings) -> str:
    """A run's name in the logs: its model, rule and seed, and a hash of its settings."""
    from fedcarbon.storage.provenance import identity  # late, so that a mistyped key is refused before pandas loads

    rule = settings.strategy.name if settings.mode == "federated" else settings.mode
    mark = identity("log", resolved(replace(settings.anywhere(), output=None)))[:8]
    return f"{settings.model.name}-{rule}-seed{settings.seed}-{mark}"


def _scalars(done: Round) -> dict[str, float]:
    known = {name: value for name, value in done.numbers().items() if name != "round" and not math.isnan(value)}
    return {f"{done.phase}/{name}": float(value) for name, value in known.items()}
