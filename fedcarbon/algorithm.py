"""The objects that a federation runs: a model, a strategy and privacy. `job.py` holds the same as names."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol

from fedcarbon.aggregation.schema import Schema
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.common.errors import UserError
from fedcarbon.job import Choice, Job, Mode, ValidationSettings
from fedcarbon.models.base import Model
from fedcarbon.privacy.settings import Privacy
from fedcarbon.strategies.alone import Alone
from fedcarbon.strategies.base import Strategy
from fedcarbon.strategies.fedavg import FedAvg


@dataclass(frozen=True)
class Algorithm:
    """All that the server and the sites need to know of how to train. This is the one place that reads the mode.

    In `local` mode every stage stays at its site. In `centralized` mode one participant holds all the sites.

    Attributes:
        job: The run's settings. The names in it serve only in messages, and for sites that build their own objects.
        chosen_strategy: The user's. `strategy` is the one that is used.
    """

    job: Job
    model: Model[Any, Any, Any]
    chosen_strategy: Strategy
    privacy: Privacy

    @property
    def mode(self) -> Mode:
        """The job's mode, or `local` if the model lacks that."""
        return self.job.mode if self.job.mode in self.model.modes else "local"

    @property
    def pools(self) -> bool:
        """Whether sites learn from each other."""
        return self.job.mode != "local"

    @property
    def strategy(self) -> Strategy:
        """The rule for the rounds, under the mode and the privacy."""
        if self.job.mode == "federated":
            return self.privacy.adapt(self.chosen_strategy)
        return FedAvg() if self.pools else Alone()

    @property
    def robust(self) -> bool:
        """Whether the summed stages must withstand sites that lie."""
        return self.job.mode == "federated" and self.chosen_strategy.robust

    @property
    def validates(self) -> bool:
        """Whether rows are held out to judge the rounds by."""
        return "validation" in self.model.trains_with and self.job.validation.share > 0

    @property
    def sites_choose_round(self) -> bool:
        """Whether each site keeps the round that is best for itself, as it is alone or may not report its loss."""
        return not self.pools or not self.privacy.update_format(self.strategy).counts

    def check_rounds(self) -> None:
        """Raises `UserError` for a setting of the rounds that would be ignored, or that cannot work."""
        job = self.job
        asked = {f"client.{key}": key for key in ("batch", "epochs", "loss") if getattr(job.client, key)}
        if job.validation.share and job.validation != ValidationSettings():
            asked["validation.*"] = "validation"
        for setting, needed in asked.items():
            if needed not in self.model.trains_with:
                raise UserError(f"model={job.model.name} does not take {setting}; leave it out, or use model=mlp")
        if job.mode == "federated" and job.compression.active and self.privacy.hides_sites:
            raise UserError(f"privacy={job.privacy.name} needs whole updates, so they cannot be compressed; drop one")

    def stages(self, task: Any) -> tuple[Stage, ...]:
        """The model's stages for `task`, in order."""
        stages = self.model.stages(task)
        if self.pools:
            return stages
        return tuple(stage if stage == ROUNDS else replace(stage, schema=Schema(), local=True) for stage in stages)

    def contributors(self, participants: Iterable[str]) -> list[str]:
        """The participants that are not held out. Without a shared model there is nothing to be held out of."""
        return [name for name in participants if not self.pools or name not in self.job.holdout]

    def proposers(self, participants: Iterable[str]) -> tuple[str, ...]:
        """The participants that may send arrays of their own, such as a tree's splits, which privacy cannot hide."""
        return tuple(self.contributors(participants)) if self.pools and not self.privacy.hides_sites else ()

    def sample_size(self, contributors: int) -> int:
        """How many of so many contributors train in a round."""
        return max(1, round(self.job.participation * contributors)) if self.job.mode == "federated" else contributors

    def check(self, contributors: int | None = None) -> None:
        """Raises `UserError` if the parts cannot go together, or not with so many `contributors`."""
        setting, mode = f"privacy={self.job.privacy.name}", self.job.mode
        if mode not in self.privacy.modes:
            raise UserError(f"{setting} protects what sites share, and mode={mode} has no such step; leave one out")
        sites = None if contributors is None else self.sample_size(contributors)
        self.privacy.check(self.chosen_strategy, sites, self.job)


class Resolver(Protocol):
    """How a site gets objects for the names in a message."""

    def algorithm(self, job: Job) -> Algorithm: ...

    def privacy(self, choice: Choice) -> Privacy: ...


@dataclass(frozen=True)
class Given:
    """The resolver of a simulation, whose sites are handed the same objects as their server."""

    given: Algorithm

    def algorithm(self, job: Job) -> Algorithm:
        return self.given

    def privacy(self, choice: Choice) -> Privacy:
        return self.given.privacy
