"""The reasons for a change, on made-up series whose true reasons are known."""

from dataclasses import dataclass, replace

import holidays
import numpy as np
import pandas as pd
import pytest
from pages import series

from fedcarbon.answers.facts import facts_of
from fedcarbon.answers.outlook import outlook
from fedcarbon.common.frequency import Frequency
from fedcarbon.datasets.screening import screen
from fedcarbon.datasets.series import Rules
from fedcarbon.evaluation.forecasts import forecast
from fedcarbon.job import Job
from fedcarbon.models.base import Prediction


@dataclass(frozen=True)
class Oracle:
    """Knows each part's values to come, and that a degree of temperature takes 2 off the total."""

    parts: dict
    horizon: int

    def predict(self, site, origins):
        steps = origins[:, None] + np.arange(1, self.horizon + 1)
        parts = {name: values[steps] for name, values in self.parts.items()}
        point = sum(parts.values())
        if "temperature" in site.future:
            point = point - 2 * site.future["temperature"].to_numpy()[steps]
        return Prediction(point, np.ones(point.shape), parts)


def explained(parts, horizon, job=Job(), temperature=None, country=None, rules=Rules(), **calendar):  # noqa: B008
    values = sum(parts.values()) - (0 if temperature is None else 2 * temperature)
    site = replace(series(values[:-horizon], **calendar), country=country, rules=rules)
    if len(parts) > 1:
        site = replace(site, parts=pd.DataFrame(parts)[:-horizon].set_axis(site.values.index))
    if temperature is not None:
        site = replace(site, future=pd.DataFrame({"temperature": temperature}, site.times(horizon)))
    model, screening = Oracle(parts, horizon), screen(site)
    made = forecast(model, screening, job, None)
    made = replace(made, sums=made.sums.following(made.band.point[0]))
    return outlook(made, facts_of(model, screening, made, job).reasons, site.frequency, None, bool(job.until))


def test_a_cold_spell_last_year_and_a_new_level_each_get_their_own_share():
    steps = np.arange(828)
    level, temperature = np.where(steps < 600, 100.0, 105.0), np.where((steps >= 436) & (steps < 446), -3.0, 0.0)
    causes = explained({"all": level}, 28, temperature=temperature).causes
    assert causes["temperature"] == pytest.approx(-2 * 3 * 10)
    assert causes["Trend"] == pytest.approx(5 * 28, abs=5)


def test_easter_moving_into_the_period_is_put_down_to_holidays():
    # In Germany, 2025 has Good Friday and Easter Monday in these days, and 2024 had neither.
    days = pd.date_range(end="2025-04-28", periods=1200)
    off = np.array([day in holidays.Germany(years=range(2021, 2026)) for day in days.date]) & (days.day_of_week < 5)
    values = 100 - 20 * (days.day_of_week > 4) - 25 * off + np.random.default_rng(0).normal(0, 0.3, 1200)
    causes = explained({"all": values}, 21, country="DE", end="2025-04-07").causes
    assert causes["Holidays"] == pytest.approx(-50, abs=3) and abs(causes["Trend"]) < 6


def test_a_leap_day_and_the_mix_of_weekdays_are_the_season_and_no_trend():
    days = pd.date_range(end="2024-02-29", periods=1000)
    values = 100.0 - 30 * (days.day_of_week > 4)
    found = explained({"all": values}, 29, Job(totals=("month",)), end="2024-01-31")
    assert found.reasons.against == "February 2023"
    assert found.causes["Season"] == pytest.approx(100) and found.causes["Trend"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_both_splits_add_up_to_the_change_whatever_the_data(seed):
    random = np.random.default_rng(seed)
    freq, frequency, year = [
        ("D", Frequency("day"), 366),
        ("W-MON", Frequency("day", 7), 53),
        ("ME", Frequency("month"), 12),
        ("6h", Frequency("second", 21600), 1464),
    ][seed % 4]
    steps = int(random.integers(3 * year, 4 * year))
    parts = {name: random.uniform(50, 60, steps) * np.linspace(1, random.uniform(0.7, 1.3), steps) for name in "ab"}
    rules = Rules(("amount", "rate")[seed // 4], year_starts=int(random.choice([1, 4])))
    job = Job(totals=("year",) if seed % 3 else ())
    found = explained(
        parts, year if job.totals else 10, job, rules=rules, frequency=frequency, freq=freq, end="2024-05-31"
    )
    change = found.total.total - found.total.previous  # as totals.csv has it
    assert [sum(found.causes.values()), sum(found.parts.values())] == pytest.approx([change, change], rel=1e-9)


def test_a_sector_that_alone_grows_gets_the_whole_change():
    flat, growing = np.full(60, 40.0), np.where(np.arange(60) < 48, 10.0, 12.0)
    found = explained({"flat": flat, "growing": growing}, 6, frequency=Frequency("month"), freq="MS", end="2023-06")
    assert found.parts == pytest.approx({"flat": 0, "growing": 12}, abs=1e-9)
