"""Every scenario's results for one site."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, quoted
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.drivers.scenarios import backtest
from fedcarbon.drivers.scenarios.fitting import fitter
from fedcarbon.drivers.scenarios.history import History, last_year
from fedcarbon.drivers.scenarios.projector import Projector
from fedcarbon.drivers.scenarios.rules import Plan
from fedcarbon.drivers.scenarios.sensitivity import sensitivity

_CHECKED_YEARS = 10  # as far ahead as the intervals' coverage has been measured


@dataclass(frozen=True, eq=False)
class Projection:
    history: History
    model: str
    until: int
    plans: Mapping[str, Plan]
    paths: pd.DataFrame  # by scenario, series and year
    drivers: pd.DataFrame  # by scenario, driver and year
    sensitivity: pd.DataFrame  # around the first scenario
    backtest: pd.DataFrame
    warnings: list[str]  # that bear on the answer
    notes: list[str]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "paths": self.paths.reset_index(),
            "drivers": self.drivers.reset_index(),
            "sensitivity": self.sensitivity,
            "checks": self.backtest.rename(columns={"origin": "start"}),  # a year, where a file's origin is a time
        }


def project(history: History, plans: Mapping[str, Plan], entry: Entry, until: int, seed: int) -> Projection:
    """Projects a site's emissions to the year `until` under each of the `plans`, with the regressor `entry`."""
    projector = Projector(history, until, seed)
    drivers = {name: projector.drivers(plan) for name, plan in plans.items()}
    ranges = {name: projector.driver_ranges(plan) for name, plan in plans.items()}
    if not entry.extrapolates:
        _check_seen(history, ranges, entry)

    starts = backtest.origins(history) if entry.extrapolates else []
    since = history.as_of(min(starts, default=history.base)).learned.index[0]
    fit = fitter(entry, pd.concat(path.loc[since:] for path in drivers.values()), history.time, seed)
    responses = projector.learn(fit)
    paths = pd.concat({name: projector.emissions(plan, responses) for name, plan in plans.items()}, names=["scenario"])
    first = next(iter(drivers.values())).loc[[until]]
    moved = sensitivity(history, responses[str(history.total.name)], first, entry.extrapolates)
    checks = backtest.backtest(history, fit, starts, until - history.base, seed)
    ahead = pd.concat(ranges, names=["scenario"])
    warnings = [*_warnings(history, paths, ahead, checks, until)]
    return Projection(history, entry.title, until, plans, paths, ahead, moved, checks, warnings, [*_notes(history)])


def _check_seen(history: History, ranges: Mapping[str, pd.DataFrame], entry: Entry) -> None:
    cannot = f"{entry.name} cannot project beyond the values that it learned from"
    if history.time:
        raise UserError(f"{cannot}, and every year ahead is beyond them; use model=growth, or exclude=[{history.time}]")
    for name, table in ranges.items():
        for end in table:
            values = table[end].unstack("driver")
            beyond = values.where(~history.seen(values)).stack().dropna()
            if len(beyond):
                (year, driver), seen = beyond.index[0], history.learned
                raise UserError(
                    f"{cannot}, but in scenario {quoted(name)} {driver} {'is' if end == 'value' else 'may well be'} "
                    f"{beyond.iloc[0]:.4g} in {year}, outside {seen[driver].min():.4g} to {seen[driver].max():.4g}; "
                    "use model=growth or model=linear"
                )


def _warnings(
    history: History, paths: pd.DataFrame, drivers: pd.DataFrame, checks: pd.DataFrame, until: int
) -> Iterable[str]:
    if any(backtest.scores(rows)["coverage"] < 0.5 for _, rows in checks.groupby("drivers")):
        yield "In this series' past, ranges like these missed more often than not. Take them as too narrow."
    learned, years = history.learned.index, until - history.base
    if len(learned) < 0.75 * (learned[-1] - learned[0] + 1):
        yield "Many years are missing. Bridging them makes the drivers look steady, so the ranges may be too narrow."
    if years > _CHECKED_YEARS:
        yield f"This looks {years} years ahead. The ranges' method has been checked only to {_CHECKED_YEARS}."
    low, high = history.learned.min(), history.learned.max()
    for name, table in drivers["value"].groupby("scenario", sort=False):
        values = table.droplevel("scenario").unstack("driver")[low.index]
        far = ((values > 2 * high - low) | (values < 2 * low - high)).any()
        if far.any():
            yield (
                f"\u201c{name}\u201d takes {listed(far.index[far])} further beyond the data "
                "than the data's whole range. Nothing shows that the past relation holds out there."
            )
    for (name, series), values in paths["value"].groupby(["scenario", "series"], sort=False):
        if history.emissions[series].min() > 0 and not values.all():
            yield f"\u201c{name}\u201d takes {series} below zero, where the model fails. It is shown as zero."


def _notes(history: History) -> Iterable[str]:
    for name, values in history.drivers.items():
        if last_year(values) < history.base:
            yield f"{name} ends in {last_year(values)}, so its trend stands in for it up to {history.base}"
        elif last_year(values) > history.base:
            yield f"{name} is known up to {last_year(values)}, so scenarios set it only after that"
    if early := [name for name, values in history.sectors.items() if last_year(values) < history.base]:
        yield f"The total outlasts {listed(early)}, whose missing years are estimated from the known drivers"
    if history.adds_up:
        yield "The sectors add up to the total in the data, so their projections are scaled to add up to it too"
    elif not history.sectors.empty:
        yield "The sectors do not add up to the total in the data, so each is projected by itself"
