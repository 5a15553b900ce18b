"""A synthetic daily panel, because the real ones may not be redistributed. None of its figures are real.

Each sector is  level * exp(trend + annual + weekday + holiday + weather + noise),  where the weather is shared by a
site's sectors and the noise has stochastic volatility. More days or sites extend the panel without changing it.
"""

import warnings
from dataclasses import dataclass

import holidays
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import DAILY
from fedcarbon.datasets.limits import MAX_CELLS, MAX_SITES, MAX_YEARS
from fedcarbon.datasets.series import Panel, SiteSeries

START = "2020-01-01"
UNIT = "MtCO2 per day (synthetic)"  # so that the label reaches every table and chart


@dataclass(frozen=True)
class _Country:
    name: str
    code: str
    level: float  # MtCO2 a day
    winter: float  # strength of a January peak; negative south of the equator


@dataclass(frozen=True)
class _Sector:
    """Effects on the logarithm of emissions."""

    name: str
    share: float
    annual: float
    sunday: float
    holiday: float
    weather: float
    noise: float


_COUNTRIES = (
    _Country("Germany", "DE", 1.8, 1.0),
    _Country("Brazil", "BR", 1.2, -0.2),
    _Country("Japan", "JP", 2.9, 0.7),
    _Country("United States", "US", 13.5, 0.6),
    _Country("France", "FR", 0.8, 1.1),
    _Country("China", "CN", 30.0, 0.5),
    _Country("United Kingdom", "GB", 0.9, 1.0),
    _Country("Australia", "AU", 1.1, -0.4),
    _Country("Italy", "IT", 0.9, 0.8),
    _Country("Canada", "CA", 1.5, 1.2),
    _Country("Spain", "ES", 0.6, 0.5),
    _Country("South Africa", "ZA", 1.2, -0.5),
    _Country("Mexico", "MX", 1.3, 0.1),
    _Country("Poland", "PL", 0.8, 1.1),
)
_SECTORS = (  # in name order
    _Sector("Industry", 0.28, annual=0.02, sunday=-0.14, holiday=-0.20, weather=0.0, noise=0.020),
    _Sector("Power", 0.38, annual=0.14, sunday=-0.20, holiday=-0.18, weather=0.05, noise=0.040),
    _Sector("Residential", 0.12, annual=0.75, sunday=0.02, holiday=0.03, weather=0.12, noise=0.020),
    _Sector("Transport", 0.22, annual=-0.05, sunday=-0.24, holiday=-0.28, weather=0.0, noise=0.015),
)
_WEEK = np.array([0.05, 0.0, -0.02, -0.02, 0.03, 0.6, 1.0])  # each weekday's share of the Sunday effect


def demo_panel(sites: int, days: int, seed: int) -> Panel:
    """Makes up a daily panel of this many `sites` and `days`, with four sectors at each site."""
    if not 1 <= sites <= MAX_SITES:
        raise UserError(f"data.sites={sites} is out of range; choose from 1 to {MAX_SITES:,}")
    most = min(MAX_YEARS * 365, MAX_CELLS // (sites * (len(_SECTORS) + 1)))
    if not 1 <= days <= most:
        raise UserError(f"data.days={days} is out of range; with data.sites={sites}, choose from 1 to {most:,}")
    if seed < 0:
        raise UserError(f"data.seed={seed} is negative; choose 0 or more")

    index = pd.date_range(START, periods=days, freq="D", unit="us")
    days_off = [_days_off(country.code, index) for country in _COUNTRIES[:sites]]
    series = []
    for number in range(sites):
        repeat, which = divmod(number, len(_COUNTRIES))
        country = _COUNTRIES[which]
        parts = _sectors(country, index, days_off[which], np.random.default_rng([seed, number]))
        name = f"{country.name} {repeat + 1}" if repeat else country.name
        total = pd.Series(sum(parts[sector.name].to_numpy() for sector in _SECTORS), index=index)
        nothing = pd.DataFrame(index=index)
        series.append(SiteSeries(name, DAILY, total, parts, nothing, nothing, country.code, UNIT))
    return Panel(tuple(sorted(series, key=lambda site: site.name)), source="Synthetic demo data", synthetic=True)


def _days_off(code: str, index: pd.DatetimeIndex) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # lunar holidays far ahead are estimates, which suits invented data
        calendar = holidays.country_holidays(code, years=range(index[0].year, index[-1].year + 1))
    return index.isin(pd.DatetimeIndex(list(calendar)))


def _sectors(
    country: _Country, index: pd.DatetimeIndex, days_off: np.ndarray, random: np.random.Generator
) -> pd.DataFrame:
    days = len(index)
    years = np.arange(days) / 365.25
    angle = 2 * np.pi * (years - random.uniform(0.02, 0.08))
    season = country.winter * np.cos(angle) + random.uniform(0.1, 0.3) * np.cos(2 * angle)
    week = _WEEK[index.day_of_week]
    weather = _autoregression(0.8, days, random)
    volatility = np.exp(0.45 * _autoregression(0.96, days, random))

    columns = {}
    for sector in _SECTORS:
        size, strength = random.uniform(0.7, 1.3, size=2)
        trend = random.normal(-0.005, 0.015) * years + 0.04 * _autoregression(0.995, days, random)
        calendar = np.where(days_off, sector.holiday, sector.sunday * week)
        shocks = sector.weather * weather + sector.noise * _autoregression(0.5, days, random)
        effects = trend + sector.annual * season + strength * calendar + volatility * shocks
        columns[sector.name] = country.level * sector.share * size * np.exp(effects)
    return pd.DataFrame(columns, index=index)


def _autoregression(persistence: float, days: int, random: np.random.Generator) -> np.ndarray:
    """An AR(1) of unit variance, from a stream of its own so that its length changes no other draw."""
    shocks = random.spawn(1)[0].standard_normal(days)
    return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], shocks)
