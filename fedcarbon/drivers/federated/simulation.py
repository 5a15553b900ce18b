"""One fit by a federation on this machine, and what its owner, who has all the sites' folders, makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fedcarbon import state
from fedcarbon.algorithm import Algorithm, Given
from fedcarbon.client.participant import Participant
from fedcarbon.client.site import SiteFiles
from fedcarbon.common.progress import quiet
from fedcarbon.common.wording import counted, listed
from fedcarbon.datasets.countries import country_code
from fedcarbon.drivers.federated import errors
from fedcarbon.drivers.federated.data import SiteRows, TableData
from fedcarbon.drivers.federated.model import TableModel
from fedcarbon.drivers.federated.task import TableTask
from fedcarbon.drivers.federated.workflow import TableOutcome, TableWorkflow
from fedcarbon.drivers.predictor import Predictor
from fedcarbon.models.estimators.formulas import Sum
from fedcarbon.simulation.federation import EVERYONE, simulate
from fedcarbon.simulation.workers import Worker
from fedcarbon.state import digest


@dataclass(frozen=True)
class Simulated:
    """One federated model as a simulation trained and scored it."""

    algorithm: Algorithm
    sites: dict[str, SiteRows]
    outcome: TableOutcome
    own: dict[str, Predictor]  # what the sites saved in their folders

    @classmethod
    def of(
        cls, algorithm: Algorithm, task: TableTask, sites: dict[str, SiteRows], workers: Sequence[Worker]
    ) -> "Simulated":
        pooled = algorithm.job.mode == "centralized"
        groups = {EVERYONE: sites} if pooled else {name: {name: sites[name]} for name in sites}
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            members = [
                Participant(name, TableData(group, folder), folder, Given(algorithm)) for name, group in groups.items()
            ]
            outcome = simulate(TableWorkflow(algorithm, task), members, workers, quiet)
            paths = {name: SiteFiles(folder, name).model for name in sites}
            own = {name: state.load(path, Predictor) for name, path in paths.items() if path.exists()}
        return cls(algorithm, sites, outcome, own)

    @property
    def predictor(self) -> Predictor:
        """The shared model, with any that sites have of their own. If none is shared, a new site gets a mean."""
        if not self.algorithm.pools:
            mean = np.mean([self.sites[name].training.target.mean() for name in self.own])
            return Predictor(next(iter(self.own.values())).encoding, Sum((), (), float(mean)), self.own)
        assert isinstance(self.algorithm.model, TableModel)
        shared = self.algorithm.model.predictor(self.outcome.task, self.outcome.results)
        mark = digest(shared)
        return replace(shared, by_site={name: own for name, own in self.own.items() if digest(own) != mark})

    @property
    def scored(self) -> int:
        return round(self.outcome.errors[0])

    @property
    def scores(self) -> dict[str, float]:
        task = self.outcome.task
        unit = errors.unit(self.algorithm.pools, task, self.outcome.results)
        inputs = len(task.columns.numbers + task.columns.categories)
        return errors.scores(self.outcome.errors, unit, inputs) if self.scored else {}

    @property
    def facts(self) -> dict[str, object]:
        ledger, fewest = self.outcome.ledger, self.outcome.task.fewest_rows
        small = [name for name, rows in self.sites.items() if len(rows.training) < fewest]
        notes = [note for note in ledger.notes if note.rpartition(": ")[0] not in small]
        if small:
            notes.append(
                f"{listed(small)}: fewer than {fewest} training rows (fewest_rows), so nothing was learnt there"
            )
        unscored = sum(len(rows.test) for rows in self.sites.values()) - self.scored
        if unscored:
            notes.append(f"{counted(unscored, 'test row')} not in the scores, at sites with too few rows (fewest_rows)")
        others = _not_countries([*self.sites])
        if others:
            notes.append(
                f"{listed(others)}: not known as countries, yet trained as sites; leave totals out with data.without"
            )
        sent = ledger.bytes_to_sites + ledger.bytes_from_sites
        return {"sites": len(self.sites), "exchanges": ledger.exchanges, "bytes": sent, "notes": notes}


def _not_countries(sites: Sequence[str]) -> list[str]:
    """The sites that are not countries, if most are. Those are likely to be totals, whose rows count twice."""
    others = [name for name in sites if not country_code(name)]
    spelt_out = sum(len(name) > 2 for name in sites if name not in others)  # two letters could be a state's
    return others if 2 * spelt_out > len(sites) else []
