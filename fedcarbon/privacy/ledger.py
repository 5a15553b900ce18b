"""A site's own record of the differential privacy that each run has cost it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import NonNegativeFloat

from fedcarbon import state
from fedcarbon.common.errors import UserError
from fedcarbon.privacy.accountant import epsilon_of
from fedcarbon.privacy.policy import Policy


@dataclass(frozen=True)
class _Run:
    epsilon: float  # of this run alone
    cost: NonNegativeFloat  # which adds up over runs, as epsilon does not


@dataclass(frozen=True)
class _Budget:
    """The content of the file. The epsilons are for its reader, and only the costs are read back."""

    epsilon_spent: float
    epsilon_allowed: float | None
    delta: float
    runs: dict[str, _Run]


_Saved = _Budget | dict[str, NonNegativeFloat]  # format 1 held only each run's cost


@dataclass(frozen=True)
class BudgetLedger:
    """The file `budget.json`, at `path`."""

    path: Path

    def costs(self) -> dict[str, float]:
        """The cost of each run, by its name."""
        try:
            saved = state.convert(_Saved, json.loads(self.path.read_bytes()))  # type: ignore[arg-type, var-annotated]
        except FileNotFoundError:
            return {}
        except ValueError:
            raise UserError(f"this site's {self.path.name} is damaged; restore it there") from None
        return saved if isinstance(saved, dict) else {name: run.cost for name, run in saved.runs.items()}

    def charge(self, run: str, cost: float, policy: Policy) -> None:
        """Adds `cost` to that of `run`, or raises `UserError` if the policy's budget would not cover it.

        The charge is on the disk before the release is made, so a crash can only overstate it.
        """
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_name(f".{self.path.name}.lock")):
            costs = self.costs()
            costs[run] = costs.get(run, 0.0) + cost
            total = sum(costs.values())
            if not policy.allows(total):
                raise UserError(f"too little is left of this site's own budget, {policy.bound}; only it can raise that")
            runs = {name: _Run(epsilon_of(own, policy.delta), own) for name, own in costs.items()}
            budget = _Budget(epsilon_of(total, policy.delta), policy.epsilon, policy.delta, runs)
            with state.replacing(self.path, durable=True) as scratch:
                scratch.write_text(json.dumps(asdict(budget), indent=1), "utf-8")
