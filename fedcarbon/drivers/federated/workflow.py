"""The server's side of a run on tables: one fit, and then the sum of its errors on the test rows."""

from dataclasses import dataclass, replace

from fedcarbon.aggregation.federation import Federation, Ledger
from fedcarbon.aggregation.messages import Conclude, Evaluate, Phase
from fedcarbon.aggregation.reducers import Result, Results
from fedcarbon.aggregation.stage import ROUNDS
from fedcarbon.algorithm import Algorithm
from fedcarbon.drivers.federated.errors import ERRORS
from fedcarbon.drivers.federated.task import TableTask
from fedcarbon.server import handshake
from fedcarbon.server.checkpoint import Checkpoint
from fedcarbon.server.runner import StageRunner
from fedcarbon.state import Array

MORE_DATA = "choose a coarser data.site, or lower fewest_rows"


@dataclass(frozen=True)
class TableOutcome:
    """What the server has at the end."""

    task: TableTask
    results: Results  # as a site that took no part would hear them
    errors: Array  # summed over the sites' test rows
    ledger: Ledger


@dataclass(frozen=True)
class TableWorkflow:
    """Fits `algorithm`, whose model is a `TableModel`, for `task`."""

    algorithm: Algorithm
    task: TableTask

    def run(self, federation: Federation) -> TableOutcome:
        job, descriptions = self.algorithm.job, handshake.meet(federation, self.algorithm)
        task = replace(self.task, participants=self.algorithm.proposers(descriptions))
        checkpoint = Checkpoint(job, {}, task, federation.ledger)
        runner = StageRunner(federation, self.algorithm, checkpoint, MORE_DATA)
        runner.fit(Phase("final", None, job.rounds, 1.0))
        errors = runner.ask(ERRORS, dict.fromkeys(federation.everyone, Evaluate()))
        federation.ask_all(Conclude(), federation.members)
        weights = {ROUNDS.name: Result({"weights": checkpoint.state["weights"]})} if checkpoint.state else {}
        return TableOutcome(task, checkpoint.results | weights, errors[ERRORS.name], federation.ledger)
