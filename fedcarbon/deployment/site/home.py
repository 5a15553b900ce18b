"""Where a deployed site keeps its things. The site alone decides this."""

from dataclasses import dataclass
from pathlib import Path

from fedcarbon.client.gate import Gate
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.ticket import RUNS


@dataclass(frozen=True)
class Home:
    folder: Path
    name: str
    data: DataSettings | None

    @classmethod
    def of(cls, kit: SiteKit) -> "Home":
        return cls(kit.folder, kit.name, kit.data)

    def gate(self, run: str | None) -> Gate:
        """Its logs lie outside the runs' folders, and so cover those runs too that were never finished."""
        return Gate(self.folder / "sent" / f"{run or '_no-run'}.jsonl")

    def results(self, run: str) -> Path:
        return self.folder / RUNS / run

    @property
    def work(self) -> Path:
        """Holds a folder for each run that is going on or may be resumed."""
        return self.folder / "state" / "work"
