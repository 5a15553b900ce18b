"""A run on the sites' tables: one fit, and then the sum of its errors."""

from dataclasses import dataclass

from fedcarbon.aggregation.federation import Federation, Ledger
from fedcarbon.aggregation.messages import Phase
from fedcarbon.job import TableJob, TableTask
from fedcarbon.models.base import ROUNDS
from fedcarbon.server import handshake
from fedcarbon.server.checkpoint import Checkpoint
from fedcarbon.server.stages import Fit
from fedcarbon.state import Arrays


@dataclass(frozen=True)
class TableOutcome:
    task: TableTask
    results: dict[str, Arrays]  # by stage, as a site that took no part would hear them
    errors: Arrays  # summed over the sites' test rows
    ledger: Ledger


@dataclass(frozen=True)
class TablePlan:
    job: TableJob

    def run(self, federation: Federation) -> TableOutcome:
        job, descriptions = self.job, handshake.meet(federation, self.job)
        task = TableTask(job.columns, job.fewest_rows, job.seed, handshake.proposers(descriptions, job))
        fit = Fit(federation, job, Checkpoint(job, {}, task, federation.ledger))
        fit.run(Phase("final", None, job.rounds, 1.0))
        weights = {ROUNDS: {"weights": fit.at.state["weights"]}} if fit.at.state else {}
        return TableOutcome(task, fit.at.sums | weights, fit.score(), federation.ledger)
