"""A participant's data. All that depends on its kind, series or tables, is behind `ClientData`."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

from fedcarbon.aggregation.messages import Conclude, Evaluate, Prepare, ShareSurprises, SiteInfo
from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.stage import Stage
from fedcarbon.algorithm import Algorithm
from fedcarbon.models.base import Learner
from fedcarbon.state import Arrays


@dataclass(frozen=True)
class Fitted:
    """A phase whose stages are done."""

    algorithm: Algorithm
    task: Any
    sites: tuple[str, ...]  # those that had enough data
    learner: Learner[Any]
    results: Results
    memory: Arrays  # the strategy's

    def model_of(self, site: str) -> Any:
        """The fitted model of one site."""
        return self.learner.forecaster(site, self.results)


class ClientData(Protocol):
    """What a participant needs of the sites that it holds."""

    @property
    def task_type(self) -> type:
        """The dataclass of the task that such sites agree on."""

    @property
    def sites(self) -> Collection[str]: ...

    @property
    def size(self) -> int:
        """How much work it is, in rows."""

    @property
    def fingerprint(self) -> str:
        """A hash of the data, so that a run is never resumed on other data."""

    @property
    def score_stage(self) -> Stage:
        """The stage that `evaluate` contributes to."""

    def describe(self) -> tuple[SiteInfo, ...]:
        """What the handshake needs to know of each series."""

    def training(self, algorithm: Algorithm, setup: Prepare) -> tuple[dict[str, Any], dict[str, str]]:
        """By site: all that a learner may see in the phase, and why the other sites take no part."""

    def evaluate(self, request: Evaluate, fitted: Fitted) -> Arrays:
        """Tests the fitted model, and returns its scores."""

    def surprises(self, request: ShareSurprises, fitted: Fitted) -> Arrays:
        """The early sites' part of the factors by which late sites are corrected."""

    def conclude(self, request: Conclude, fitted: Fitted) -> None:
        """Saves the sites' parts of the fitted model, and any forecasts."""
