"""A site's series as unit-free rows: a window up to the origin, what is known of the target's time, and the move to it.

Leads come in bands that double in length: 1, 2-3, 4-7 and so on. Each origin gives a row for one lead of each band, so
the rows grow with the logarithm of the horizon. A model that forecasts the whole horizon at once gets every lead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fedcarbon.common.seeds import generator
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.calendar import calendar_features
from fedcarbon.features.covariates import Covariates
from fedcarbon.features.signals import mean_by_phase, moving_mean, spans, window_mean
from fedcarbon.job import Task
from fedcarbon.models.seasonality import Seasonality, typical_moves
from fedcarbon.models.windowed.decomposition import Decomposition
from fedcarbon.state import Array

LONGEST = 12_000  # origins that are trained on
MOST_TARGETS = 1_200_000  # of one site, where each origin has every lead
LARGEST = 8.0  # of an input or a target, in typical moves
STRETCH = 128  # steps that are decomposed at each origin, unless the window is longer
PROFILE_SEASONS = 5
YEARS = 4  # whose movement is averaged


def band(leads: Array) -> Array:
    return np.log2(leads).astype(int)


@dataclass(frozen=True)
class WindowRows:
    window: Array  # (origins, steps, components): less the value at the origin
    context: Array  # (origins, inputs)
    ahead: Array  # (origins, leads, inputs)
    leads: Array  # (origins, leads)

    def __getitem__(self, origins: Array | slice) -> "WindowRows":
        return WindowRows(self.window[origins], self.context[origins], self.ahead[origins], self.leads[origins])

    def table(self, chosen: Array) -> Array:
        """All the inputs side by side, for the pairs of origin and lead that are `chosen`."""
        origins = np.nonzero(chosen)[0]
        return np.hstack([self.window.reshape(len(chosen), -1)[origins], self.context[origins], self.ahead[chosen]])


@dataclass(frozen=True)
class WindowExamples:
    rows: WindowRows  # with a lead for each band
    targets: Array  # (origins, bands): in typical moves for the lead; NaN in gaps and past the end

    @classmethod
    def join(cls, sites: Sequence["WindowExamples"]) -> "WindowExamples":
        if len(sites) == 1:
            return sites[0]
        fields = zip(*((*vars(site.rows).values(), site.targets) for site in sites), strict=True)
        *rows, targets = map(np.concatenate, fields)
        return cls(WindowRows(*rows), targets)

    def by_band(self) -> list[tuple[Array, Array]]:
        """Inputs and targets. One more row says that nothing follows from nothing, so that no band is empty."""
        bands = band(self.rows.leads)
        chosen = [np.isfinite(self.targets) & (bands == number) for number in range(bands.shape[1])]
        return [(np.pad(self.rows.table(one), ((0, 1), (0, 0))), np.pad(self.targets[one], (0, 1))) for one in chosen]


@dataclass(frozen=True)
class Windows:
    """What a site fits in order to make rows. It never leaves the site."""

    task: Task
    width: int
    decomposition: Decomposition | None
    seasonality: Seasonality
    moves: Array  # the typical one, by lead
    unit: float  # of the inputs
    moments: Array  # of the covariates
    fitted_to: float  # the time of the last training step, in seconds
    every_lead: bool = field(default=False, kw_only=True)  # in its examples, or else one of each band
    covariates: bool = field(default=True, kw_only=True)  # whether its rows have a `context` and an `ahead`

    @classmethod
    def fit(cls, history: SiteSeries, task: Task, width: int, decomposition: Decomposition | None) -> "Windows":
        seasonality = Seasonality.fit(history)
        _, adjusted = seasonality.split(history)
        moves, unit = typical_moves(adjusted, task.horizon), float(typical_moves(adjusted, width)[-1])
        moments, last = Covariates.moments(history, task), history.values.index[-1].timestamp()
        return cls(task, width, decomposition, seasonality, moves, unit, moments, last)

    def examples(self, history: SiteSeries) -> WindowExamples:
        horizon, seen = self.task.horizon, history.values.notna().to_numpy()
        origins = np.flatnonzero(seen)[-LONGEST:]
        leads: Array
        if self.every_lead:
            origins = origins[-(MOST_TARGETS // horizon) :]
            leads = np.tile(np.arange(1, horizon + 1, dtype=np.int16), (len(origins), 1))
        else:
            firsts = 2 ** np.arange(horizon.bit_length())
            random = generator(self.task.seed, history.name, "leads")
            leads = random.integers(firsts, np.minimum(2 * firsts, horizon + 1), (len(origins), len(firsts)))
        _, adjusted = self.seasonality.split(history)
        actual = np.r_[np.where(seen, adjusted, np.nan), np.full(horizon, np.nan)][origins[:, None] + leads]
        targets = (actual - adjusted[origins, None]) / self.moves[leads - 1]
        return WindowExamples(self.rows(history, origins, leads), _bounded(targets))

    def rows(self, series: SiteSeries, origins: Array, leads: Array) -> WindowRows:
        """For `origins` (n,) and `leads` (n, k)."""
        task, now = self.task, origins[:, None]
        effect, adjusted = self.seasonality.split(series, task.horizon)
        x, then = adjusted / self.unit, now + leads
        window = _bounded(self.window(x, origins))
        if not self.covariates:
            return WindowRows(window, np.empty((len(origins), 0)), np.empty((*leads.shape, 0)), leads)
        covariates = Covariates.of(series, task, self.moments)
        day_off = calendar_features(series, task.horizon, self.seasonality.holidays).day_off
        gaps = np.column_stack([moving_mean(x, span) - x for span in spans(task.frequency)])
        context = np.column_stack([gaps, covariates.past, covariates.future[: len(x)], day_off[: len(x)]])[origins]
        season = task.frequency.season
        profile = mean_by_phase(x - window_mean(x, season), season, PROFILE_SEASONS) * self.unit / self.moves[0]
        ahead = [
            np.log2(leads, dtype=float) / 2,
            profile[(now - (-leads % season)).clip(0)] - profile[now],  # how the season has lately differed
            _other_years(x, now, leads, task.frequency.per_year),
            (effect[then] - effect[now]) / self.unit / 2,
            day_off[then],
            covariates.future[then],
        ]
        return WindowRows(window, _bounded(context), _bounded(np.dstack(ahead)), leads)

    def window(self, x: Array, origins: Array) -> Array:
        if not self.decomposition:
            return trailing(x, origins, self.width)[..., None] - x[origins, None, None]
        stretches = trailing(x, origins, max(STRETCH, self.width)) - x[origins, None]
        return self.decomposition(stretches.round(6))[..., -self.width :].swapaxes(1, 2)


def trailing(x: Array, origins: Array, steps: int) -> Array:
    """The first value stands in for those before it."""
    return x[(origins[:, None] + np.arange(1 - steps, 1)).clip(0)]


def _other_years(x: Array, now: Array, leads: Array, per_year: float) -> Array:
    """The mean move of the fortnightly level between the same two dates of earlier years."""
    width = max(1, round(per_year / 26))
    level = window_mean(x, width)
    total, years = np.zeros((2, *leads.shape))
    for year in range(1, YEARS + 1):
        start = now - round(year * per_year) + width // 2
        known = (start >= width - 1) & (start + leads <= now)
        total += known * (level[(start + leads).clip(0, now)] - level[start.clip(0, now)])
        years += known
    return total / np.maximum(years, 1)


def _bounded(values: Array) -> Array:
    """Rounded too, since the last bits differ with the unit, and a tree would split on them."""
    return values.clip(-LARGEST, LARGEST).round(4).astype(np.float32)
