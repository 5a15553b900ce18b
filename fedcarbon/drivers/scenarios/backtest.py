"""The same projection from earlier years, each made from nothing but the data up to that year."""

from collections.abc import Iterable

import pandas as pd

from fedcarbon.drivers.scenarios.history import History
from fedcarbon.drivers.scenarios.projector import Projector
from fedcarbon.drivers.scenarios.response import FEWEST_YEARS, Fitter
from fedcarbon.drivers.scenarios.rules import Given, Plan, Trend
from fedcarbon.evaluation.metrics import accuracy

COLUMNS = ["drivers", "origin", "year", "value", "q10", "q90", "actual"]
_ORIGINS, _APART = 4, 3


def origins(history: History) -> list[int]:
    """The years to project from: up to four, three years apart, each with enough years before it."""
    return sorted(history.learned.index[FEWEST_YEARS - 1 :][-1 - _APART :: -_APART][:_ORIGINS])


def backtest(history: History, fit: Fitter, starts: Iterable[int], horizon: int, seed: int) -> pd.DataFrame:
    """Projects the total from each year in `starts`: with the drivers on their `trend`, and with the `actual` ones."""
    tables = []
    for origin in starts:
        until = min(origin + horizon, history.learned.index[-1])
        projector = Projector(history.as_of(origin), until, seed)
        responses = projector.learn(fit)
        later = history.drivers.loc[origin + 1 :]
        plans: dict[str, Plan] = {
            "trend": dict.fromkeys(later, Trend()),
            "actual": {name: Given(later[name].dropna().to_dict()) for name in later},
        }
        for name, plan in plans.items():
            path = projector.emissions(plan, responses).droplevel("series")
            tables.append(path.assign(drivers=name, origin=origin, actual=history.total).dropna().reset_index())
    return pd.concat(tables, ignore_index=True)[COLUMNS] if tables else pd.DataFrame(columns=COLUMNS)


def scores(table: pd.DataFrame) -> dict[str, float]:
    """The mean error in percent, which a zero leaves undefined, and the share of years inside the interval."""
    return {
        "mape": float(accuracy(table["actual"].to_numpy(), table["value"].to_numpy())["mape"]),
        "coverage": float(table["actual"].between(table["q10"], table["q90"]).mean()),
    }
