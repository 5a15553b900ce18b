"""A site's verdicts on its own values, and its series as it is to be believed. The data itself is never altered."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fedcarbon.datasets.departures import Departures, Episode
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.state import Array

Verdict = Literal["doubtful", "dismissed", "believed"]
MINOR = 0.1  # of the total. Suspect parts below this are estimated; above it, the whole step counts as a gap


@dataclass(frozen=True)
class Suspect:
    """A value that was doubted when it came.

    Attributes:
        position: Its step in the series.
        part: Its part, or `None` for the site's total.
        estimate: What the values before it suggested.
        verdict: As the series ends.
        settled: The position at which the verdict was reached; `None` while the value is doubtful.
    """

    position: int
    part: str | None
    value: float
    estimate: float
    verdict: Verdict
    settled: int | None
    reason: str

    def is_believed_at(self, origin: int) -> bool:
        return self.verdict == "believed" and self.settled is not None and self.settled <= origin


@dataclass(frozen=True)
class Screening:
    """A series with its suspect values, in order of time."""

    series: SiteSeries
    suspects: tuple[Suspect, ...]

    def seen_from(self, origin: int) -> SiteSeries:
        """The series as a model may see it from `origin`, and from any later origin.

        A suspect value is left out unless it had come to be believed by `origin`. So each step depends only on the data
        up to that step or up to `origin`, and one pass of a model over this series serves a whole backtest.
        """
        return self._without([one for one in self.suspects if not one.is_believed_at(origin)], gaps=True)

    def settled(self) -> SiteSeries:
        """The series with gaps for the values that are not believed as it ends."""
        return self.seen_from(len(self.series.values))

    def repaired(self) -> SiteSeries:
        """The series with estimates for the values that are not believed as it ends, for sums and comparisons."""
        return self._without([one for one in self.suspects if one.verdict != "believed"], gaps=False)

    def doubt(self, origins: Array, part: str | None = None) -> Array:
        """By origin, how far the level of the total or of a `part` would move if the values then in doubt were real.

        It is a share of the level, from -1 to 1, and zero where nothing is in doubt.
        """
        moves = np.zeros(len(self.series.values))
        levels = self.series.values.to_numpy() if part is None else self.series.part(part)
        suspects = [one for one in self.suspects if part is None or one.part in (part, None)]
        for position, group in _by_position([one for one in suspects if one.settled != one.position]).items():
            excess, level = sum(one.value - one.estimate for one in group), levels[position]
            level = group[0].value if group[0].part is None else level
            share = excess / abs(level - excess) if level != excess else np.sign(excess)
            moves[position : max(one.settled or len(moves) for one in group)] = np.clip(share, -1, 1)
        return moves[origins]

    def _without(self, suspects: list[Suspect], gaps: bool) -> SiteSeries:
        if not suspects:
            return self.series
        values, parts = self.series.values.to_numpy(copy=True), self.series.parts.to_numpy(copy=True)
        columns = self.series.parts.columns
        for position, group in _by_position(suspects).items():
            estimate = sum(one.estimate for one in group)
            if group[0].part is None:
                parts[position] = parts[position] * estimate / values[position] if values[position] else np.nan
                values[position] = estimate
            else:
                parts[position, columns.get_indexer([one.part for one in group])] = [one.estimate for one in group]
                values[position] = np.nansum(parts[position])
            if gaps and (group[0].part is None or abs(estimate) >= MINOR * abs(values[position])):
                values[position], parts[position] = np.nan, np.nan
        index = self.series.values.index
        return replace(self.series, values=pd.Series(values, index), parts=pd.DataFrame(parts, index, columns))


def screen(series: SiteSeries) -> Screening:
    """Judges each value by those before it: each part on its own, and then the total."""
    values, rules = series.values.to_numpy(), series.rules
    trusted, rejected = _within(series, rules.trust), _rejected(series)
    if not rules.screen and not rejected:
        return Screening(series, ())
    kept = np.ones(len(values))
    kept[list(rejected)] = np.nan
    total = Departures(values * kept, series.frequency)
    suspects = [
        Suspect(at, None, values[at], total.reference[at], "dismissed", at, reason) for at, reason in rejected.items()
    ]
    if rules.screen:
        for name in series.parts.columns:
            part = series.part(name) * kept
            episodes = Departures(part, series.frequency).episodes(trusted, MINOR * np.abs(total.reference))
            suspects += [one for episode in episodes for one in _suspects(episode, name, part)]
        whole = [one for episode in total.episodes(trusted) for one in _suspects(episode, None, values)]
        suspects = _with_totals(suspects, whole)
    return Screening(series, tuple(sorted(suspects, key=lambda one: one.position)))


def _with_totals(parts: list[Suspect], totals: list[Suspect]) -> list[Suspect]:
    """At each step, the suspect parts if they account for most of the total's departure, and otherwise the total."""
    groups = _by_position(parts)
    for total in totals:
        excess = sum(one.value - one.estimate for one in groups.get(total.position, []))
        if abs(total.value - excess - total.estimate) > min(abs(total.estimate), abs(total.value - total.estimate)) / 3:
            groups[total.position] = [total]
    return [one for group in groups.values() for one in group]


def _rejected(series: SiteSeries) -> dict[int, str]:
    """The values that the user's settings rule out, with the reason, by position."""
    values, (low, high) = series.values.to_numpy(), series.rules.bounds
    outside = (values < (-np.inf if low is None else low)) | (values > (np.inf if high is None else high))
    outside &= ~_within(series, series.rules.trust)
    named = _within(series, series.rules.distrust) & np.isfinite(values)
    reasons = dict.fromkeys(np.flatnonzero(outside).tolist(), "outside data.bounds")
    return reasons | dict.fromkeys(np.flatnonzero(named).tolist(), "named in data.distrust")


def _within(series: SiteSeries, periods: tuple[str, ...]) -> Array:
    """Marks the steps whose local time is in any of the periods."""
    marked = np.zeros(len(series.values), bool)
    for period in map(pd.Period, periods):
        clock = series.values.index.tz_localize(None)
        marked |= (clock >= period.start_time) & (clock <= period.end_time)
    return marked


def _suspects(episode: Episode, part: str | None, values: Array) -> list[Suspect]:
    verdict: Verdict = "doubtful" if episode.settled is None else "believed" if episode.believed else "dismissed"
    reasons = {
        "doubtful": "far from the values before it, and too recent to tell whether that lasts",
        "believed": "far from the values before it, but the change lasted or was within the range of a real shock",
        "dismissed": "far from the values both before and after it",
    }
    return [
        Suspect(at, part, float(values[at]), estimate, verdict, episode.settled, reasons[verdict])
        for at, estimate in zip(episode.positions, episode.estimates, strict=True)
    ]


def _by_position(suspects: list[Suspect]) -> dict[int, list[Suspect]]:
    groups: dict[int, list[Suspect]] = {}
    for suspect in suspects:
        groups.setdefault(suspect.position, []).append(suspect)
    return groups
