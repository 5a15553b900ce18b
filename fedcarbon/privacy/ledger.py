"""A site's own record of what each run has cost it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import NonNegativeFloat

from fedcarbon import state
from fedcarbon.common.errors import UserError
from fedcarbon.privacy.policy import Policy


@dataclass(frozen=True)
class BudgetLedger:
    path: Path

    def costs(self) -> dict[str, float]:
        """By run."""
        try:
            return state.convert(dict[str, NonNegativeFloat], json.loads(self.path.read_bytes()))
        except FileNotFoundError:
            return {}
        except ValueError:
            raise UserError(f"this site's {self.path.name} is damaged; restore it there") from None

    def charge(self, run: str, cost: float, policy: Policy) -> None:
        """It is on the disk before the release is made, so a crash can only overstate."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_name(f".{self.path.name}.lock")):
            costs = self.costs()
            if not policy.allows(sum(costs.values()) + cost):
                raise UserError(f"too little is left of this site's own budget, {policy.bound}; only it can raise that")
            with state.replacing(self.path) as scratch, scratch.open("w", encoding="utf-8") as file:
                json.dump(costs | {run: costs.get(run, 0.0) + cost}, file, indent=1)
                file.flush()
                os.fsync(file.fileno())
