"""Where a deployed site keeps its things. The site alone decides this."""

from dataclasses import dataclass, field
from pathlib import Path

from fedcarbon.client.gate import Gate
from fedcarbon.conf.algorithms import privacy_of
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment.provisioning import rosters
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.site.workspace import Workspace
from fedcarbon.deployment.ticket import KEEP, RUNS, Ticket
from fedcarbon.privacy.accountant import epsilon_of
from fedcarbon.privacy.filter import PrivacyFilter
from fedcarbon.privacy.ledger import BudgetLedger
from fedcarbon.privacy.policy import Policy
from fedcarbon.privacy.roster import Membership

_NO_RUN = "_no-run"


@dataclass(frozen=True)
class Budget:
    """The epsilon that all runs have cost a site, and the most that its policy allows, at `delta`."""

    spent: float
    limit: float
    delta: float

    def __str__(self) -> str:
        return f"Privacy budget: epsilon={self.spent:g} spent of {self.limit:g}, at delta={self.delta:g}"


@dataclass(frozen=True)
class Home:
    """A site's folder, and the settings from its kit."""

    folder: Path
    name: str
    data: DataSettings | None
    policy: Policy = field(default_factory=Policy)
    membership: Membership | None = None
    keep: int = KEEP

    @classmethod
    def of(cls, kit: SiteKit) -> "Home":
        return cls(kit.folder, kit.name, kit.data, kit.policy, rosters.membership(kit), kit.keep)

    def gate(self, ticket: Ticket | None) -> Gate:
        """The gate for a run's replies. Its log lies outside the run's folder, so an unfinished run keeps one too."""
        run, space = ticket.name if ticket else _NO_RUN, self.workspace(ticket)
        privacy = PrivacyFilter(
            privacy_of,
            space.outbox,
            self.ledger,
            run,
            self.policy,
            disclosures=None if self.policy.allow_clear else self.disclosures,
            membership=self.membership,
            # A clear run of format 1 has no outbox, and its checkpoint holds the hash itself.
            hides_hash=space.outbox.exists() or not space.state.exists(),
        )
        return Gate(self.folder / "sent" / f"{run}.jsonl", privacy)

    @property
    def ledger(self) -> BudgetLedger:
        return BudgetLedger(self.folder / "budget.json")

    def budget(self) -> Budget | None:
        """How the site's privacy budget stands, if its policy sets one."""
        if not self.policy.epsilon:
            return None
        spent = epsilon_of(sum(self.ledger.costs().values()), self.policy.delta)
        return Budget(spent, self.policy.epsilon, self.policy.delta)

    def workspace(self, ticket: Ticket | None) -> Workspace:
        return Workspace(self.work / (f"{ticket.name}.{ticket.token}" if ticket else _NO_RUN))

    def results(self, run: str) -> Path:
        return self.runs / run

    @property
    def runs(self) -> Path:
        return self.folder / RUNS

    @property
    def disclosures(self) -> Path:
        """The folder of the site's records of its secure sums, with a subfolder for each version of its data."""
        return self.folder / "disclosures"

    @property
    def failure(self) -> Path:
        """The file that says what the site refused last. It is deleted when a run finishes."""
        return self.folder / "state" / "failure"

    @property
    def work(self) -> Path:
        """The folder with a `Workspace` for each run that is going on or may be resumed."""
        return self.folder / "state" / "work"
