"""The model and the strategy that a job stands for. Server and sites each build them from their own catalog."""

from collections.abc import Sequence
from typing import Any, Protocol, overload

from fedcarbon.common.errors import UserError
from fedcarbon.conf import catalog
from fedcarbon.job import BaseJob, Job, Mode, TableJob
from fedcarbon.models.base import Model
from fedcarbon.privacy.settings import DP, SecAgg, privacy_of, protects
from fedcarbon.strategies.alone import Alone
from fedcarbon.strategies.base import Strategy
from fedcarbon.strategies.fedavg import FedAvg
from fedcarbon.strategies.noise_shrinkage import NoiseShrinkage

FEWEST_TO_MASK = 3  # of two sites, each could take its own share from the sum


class Staged(Protocol):
    """All that the server and a participant need of a model, be it for series or for tables. See `Model`."""

    def stages(self, task: Any) -> tuple[str, ...]: ...

    def releases(self, task: Any) -> dict[str, float]: ...

    def learner(self, task: Any, data: Sequence[Any], state: Any, /) -> Any: ...


@overload
def model_of(job: Job) -> Model: ...
@overload
def model_of(job: BaseJob) -> Staged: ...
def model_of(job: BaseJob) -> Staged:
    return catalog.build(job.group, job.model)


def mode_of(job: Job) -> Mode:
    """In a mode that the model lacks, each site fits it alone."""
    return job.mode if job.mode in model_of(job).modes else "local"


def strategy_of(job: BaseJob) -> Strategy:
    if job.mode != "federated":
        return Alone() if job.mode == "local" else FedAvg()
    strategy = catalog.build("strategy", job.strategy)
    return NoiseShrinkage(strategy.finetune, inner=strategy) if isinstance(privacy_of(job.privacy), DP) else strategy


def check_privacy(job: BaseJob, sites: int | None = None) -> None:
    """Refuses what would void the guarantee. `sites` is the number that contribute, once it is known."""
    privacy, setting = privacy_of(job.privacy), f"privacy={job.privacy.name}"
    if not protects(privacy):
        return
    if job.mode != "federated":
        raise UserError(f"{setting} protects what sites share, and mode={job.mode} has no such step; leave one out")
    if isinstance(job, TableJob) and isinstance(privacy, DP):
        raise UserError(f"{setting} needs public bounds on every column, and a table has none; use privacy=secagg")
    needs, strategy = catalog.build("strategy", job.strategy).needs, f"strategy={job.strategy.name}"
    if needs == "more":
        raise UserError(f"{strategy} needs more of each site than its update, which {setting} withholds; use fedavg")
    if needs == "deltas" and isinstance(privacy, SecAgg):
        raise UserError(f"{strategy} must see each site's update, which {setting} hides; use fedavg, or privacy=dp")
    if needs == "deltas" and isinstance(privacy, DP) and privacy.noise == "server":
        raise UserError(f"the server's noise is scaled for a mean, which {strategy} is not; set privacy.noise=site")
    if isinstance(privacy, SecAgg) and sites is not None and (asked := job.sample_size(sites)) < FEWEST_TO_MASK:
        raise UserError(f"{setting} needs {FEWEST_TO_MASK} sites in each sum, and has {asked}; add sites, or use dp")
