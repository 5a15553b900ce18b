"""From a history and a plan to paths of emissions, with intervals."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fedcarbon.common.seeds import generator
from fedcarbon.drivers.scenarios import response
from fedcarbon.drivers.scenarios.history import RECENT, History, last_year
from fedcarbon.drivers.scenarios.rules import Plan, Trend
from fedcarbon.drivers.scenarios.spread import DRAWS, LEVELS, shocks
from fedcarbon.drivers.scenarios.trends import smooth

BOUNDS = ["q10", "q90", "model_q10", "model_q90"]  # the last two hold if the drivers go exactly as projected


class Projector:
    """Projects one site to the year `until`. All plans meet the same random draws, so they differ by no chance."""

    def __init__(self, history: History, until: int, seed: int) -> None:
        self.history, self.until = history, until
        self.trends = {str(name): smooth(values, until) for name, values in history.drivers.items()}
        self.trend = history.drivers.interpolate(limit_area="inside").reindex(range(history.total.index[0], until + 1))
        for name, trend in self.trends.items():
            self.trend.loc[trend.centre.index, name] = trend.path()

        # Each driver keeps the size of its own errors, however few years it shares with the others.
        errors = pd.DataFrame({name: trend.errors for name, trend in self.trends.items()})
        errors = errors.fillna(0) * np.sqrt(len(errors) / errors.count())
        self.driver_shocks = dict(zip(errors, shocks(errors.to_numpy(), generator(seed, "drivers")).T, strict=True))
        self.model_shocks = shocks(np.ones((1, 1)), generator(seed, "model"))

    def learn(self, fit: response.Fitter) -> dict[str, response.Response]:
        return {str(name): self._learn(fit, values) for name, values in self.history.emissions.items()}

    def drivers(self, plan: Plan) -> pd.DataFrame:
        """Every driver in every year, past ones included."""
        paths = self.trend.copy()
        for name, known in self.history.known.items():
            rule = plan[name]
            if not isinstance(rule, Trend) and known < self.until:
                years = np.arange(known + 1, self.until + 1)
                paths.loc[years, name] = rule.path(known, paths.at[known, name], years)
        return paths

    def driver_ranges(self, plan: Plan) -> pd.DataFrame:
        """`value`, `q10` and `q90` by driver and year ahead. A driver that the plan sets has no spread."""
        ahead = self.drivers(plan).loc[self.history.base + 1 :]
        draws = self._draws(plan, ahead).groupby(level=0)
        ends = {"value": ahead, "q10": draws.quantile(LEVELS[0]), "q90": draws.quantile(LEVELS[1])}
        return pd.DataFrame({end: table.unstack() for end, table in ends.items()}).rename_axis(["driver", "year"])

    def emissions(self, plan: Plan, responses: Mapping[str, response.Response]) -> pd.DataFrame:
        """`value` and BOUNDS by series and year, from the year after each series was last observed."""
        drivers = self.drivers(plan)
        paths = {name: self._path(answer, plan, drivers) for name, answer in responses.items()}
        if self.history.adds_up:
            self._reconcile(paths)
        return pd.concat(paths, names=["series", "year"])

    def _learn(self, fit: response.Fitter, emissions: pd.Series) -> response.Response:
        whole = self.history.whole(emissions)[-RECENT:]
        last, inputs = last_year(emissions), self.history.inputs(self.trend)
        return response.learn(fit, inputs.loc[whole], emissions[whole], inputs.loc[[last]], emissions[last])

    def _draws(self, plan: Plan, ahead: pd.DataFrame) -> pd.DataFrame:
        """`ahead` once for each draw, with the drivers that follow their trends shaken."""
        columns = {}
        for name, trend in self.trends.items():
            columns[name] = values = np.tile(ahead[name], (DRAWS, 1))
            if isinstance(plan[name], Trend):
                unknown = ahead.index > self.history.known[name]
                values[:, unknown] = trend.path(self.driver_shocks[name])[:, trend.centre.index > self.history.base]
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, np.tile(ahead.index, DRAWS))

    def _path(self, answer: response.Response, plan: Plan, drivers: pd.DataFrame) -> pd.DataFrame:
        ahead = drivers.loc[answer.start.index[0] + 1 :]
        inputs = self.history.inputs(ahead)
        centre, errors = answer.centre(inputs), self.model_shocks * answer.deviation(inputs)
        drawn = answer.centre(self.history.inputs(self._draws(plan, ahead))).reshape(DRAWS, -1)
        whole, own = (np.quantile(answer.shaken(middle, errors), LEVELS, axis=0) for middle in (drawn, centre))
        # Doubt about the drivers cannot narrow an interval; only the luck of the draws could.
        whole = np.array([np.minimum(whole[0], own[0]), np.maximum(whole[1], own[1])])
        return pd.DataFrame(np.vstack([centre, whole, own]).T, ahead.index, ["value", *BOUNDS])

    def _reconcile(self, paths: dict[str, pd.DataFrame]) -> None:
        """Scales the sectors' `paths`, in place, to add up to the total. Observed values stay as they are."""
        total, observed = self.history.total, self.history.sectors
        projected = pd.DataFrame({name: paths[name]["value"] for name in observed})
        years = projected.index
        wanted = total.combine_first(paths[str(total.name)]["value"]).reindex(years)
        gap = wanted - projected.combine_first(observed).reindex(years).sum(axis=1, skipna=False)
        share = (gap / projected.abs().sum(axis=1)).replace([np.inf, -np.inf], np.nan).fillna(0)
        for name in observed:
            path = paths[name]
            paths[name] = path.mul(1 + share[path.index] * np.sign(path["value"]), axis=0)
