"""Where a deployed site keeps its things. The site alone decides this."""

from dataclasses import dataclass, field
from pathlib import Path

from fedcarbon.client.gate import Gate
from fedcarbon.conf.algorithms import privacy_of
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment.provisioning import rosters
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.site.workspace import Workspace
from fedcarbon.deployment.ticket import RUNS, Ticket
from fedcarbon.privacy.filter import PrivacyFilter
from fedcarbon.privacy.ledger import BudgetLedger
from fedcarbon.privacy.policy import Policy
from fedcarbon.privacy.roster import Membership

_NO_RUN = "_no-run"


@dataclass(frozen=True)
class Home:
    folder: Path
    name: str
    data: DataSettings | None
    policy: Policy = field(default_factory=Policy)
    membership: Membership | None = None

    @classmethod
    def of(cls, kit: SiteKit) -> "Home":
        return cls(kit.folder, kit.name, kit.data, kit.policy, rosters.membership(kit))

    def gate(self, ticket: Ticket | None) -> Gate:
        """Its logs lie outside the runs' folders, and so cover those runs too that were never finished."""
        run, space = (ticket.name, self.workspace(ticket)) if ticket else (_NO_RUN, Workspace(self.work / _NO_RUN))
        privacy = PrivacyFilter(
            privacy_of,
            space.outbox,
            self.ledger,
            run,
            self.policy,
            disclosures=None if self.policy.allow_clear else self.folder / "disclosures",
            membership=self.membership,
            # A clear run of format 1 has no outbox, and its checkpoint holds the hash itself.
            hides_hash=space.outbox.exists() or not space.state.exists(),
        )
        return Gate(self.folder / "sent" / f"{run}.jsonl", privacy)

    @property
    def ledger(self) -> BudgetLedger:
        return BudgetLedger(self.folder / "budget.json")

    def workspace(self, ticket: Ticket) -> Workspace:
        return Workspace(self.work / f"{ticket.name}.{ticket.token}")

    def results(self, run: str) -> Path:
        return self.folder / RUNS / run

    @property
    def work(self) -> Path:
        """Holds a folder for each run that is going on or may be resumed."""
        return self.folder / "state" / "work"
