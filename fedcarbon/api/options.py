"""The keywords of the API's functions, for type checkers, editors and `help`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar

if TYPE_CHECKING:
    from flwr.serverapp.strategy import Strategy as FlowerStrategy

    from fedcarbon.models.base import Model
    from fedcarbon.strategies.base import Strategy

F = TypeVar("F", bound=Callable[..., Any])


class DataOptions(TypedDict, total=False):
    """The `data.*` settings. See docs/data.md."""

    name: str
    source: Literal["demo", "carbon_monitor", "frame"]
    path: str | PathLike[str]
    site: str
    time: str
    value: str
    part: str
    columns: Literal["sites", "parts"]
    past: Sequence[str]
    future: Sequence[str]
    where: Mapping[str, str | int | Sequence[str | int]]
    without: Mapping[str, str | int | Sequence[str | int]]
    timezone: str
    country: str
    peers: Sequence[str]
    unit: str
    frequency: Mapping[str, str | int]
    rename: Mapping[str, str]
    year_starts: int
    year_named: Literal["start", "end"]
    subtotals: Literal["drop", "keep"]
    absent_parts: Literal["gap", "zero"]
    quantity: Literal["amount", "rate", "reading"]
    bounds: Sequence[float | None]
    screen: bool
    trust: Sequence[str] | Mapping[str, Sequence[str]]
    distrust: Sequence[str] | Mapping[str, Sequence[str]]
    sheet: str
    table: int
    header: Sequence[str]
    encoding: str
    decimal: Literal["point", "comma"]
    empty: Sequence[str | float]
    dayfirst: bool
    time_format: str
    max_megabytes: int
    sites: int
    days: int
    seed: int
    dataset: Literal["global", "eu", "us", "china", "cities"]
    url: str
    cache: str | PathLike[str]


class RunOptions(TypedDict, total=False):
    """The settings of a forecasting run. See docs/settings.md."""

    config: str | PathLike[str]
    data: str | DataOptions
    model: str | Mapping[str, Any] | Model
    strategy: str | Mapping[str, Any] | Strategy | FlowerStrategy
    privacy: str | Mapping[str, Any]
    mode: Literal["federated", "local", "centralized"]
    rounds: int
    client: Mapping[str, Any]
    validation: Mapping[str, Any]
    compression: Mapping[str, Any]
    participation: float
    holdout: Sequence[str]
    conditions: Mapping[str, Any]
    clock: Mapping[str, float]
    partition: Mapping[str, float]
    log: Mapping[str, str | PathLike[str]]
    horizon: int
    until: str | int
    test_start: str
    test_end: str
    quantiles: Sequence[float]
    totals: Sequence[Literal["month", "quarter", "year"]]
    by_part: bool
    delay: Mapping[str, int]
    hierarchy: Mapping[str, Sequence[str]]
    targets: Mapping[str, float | str | None] | float | str
    quorum: float
    deadline: float
    seed: int
    runtime: str | Mapping[str, Any]
    workers: int
    device: Literal["auto", "cpu", "cuda"]
    output: str | PathLike[str]


class WhatIfOptions(TypedDict, total=False):
    """The settings of a saved run that `whatif` may change, and its own folder."""

    quantiles: Sequence[float]
    totals: Sequence[Literal["month", "quarter", "year"]]
    until: str | int
    targets: Mapping[str, float | str | None] | float | str
    hierarchy: Mapping[str, Sequence[str]]
    output: str | PathLike[str]


class TuneOptions(RunOptions, total=False):
    """A run's settings, and those of the search. See docs/strategies.md."""

    tuner: str | Mapping[str, Any]
    trials: int
    space: str | Mapping[str, Any]
    metric: Literal["mape", "mase", "mape_1", "mase_1"]
    validation_start: str


class PredictOptions(TypedDict, total=False):
    """Where a command on drivers reads and writes. See docs/drivers.md."""

    config: str | PathLike[str]
    data: str | DataOptions
    output: str | PathLike[str]


class TableOptions(PredictOptions, total=False):
    """Which columns of the table are what."""

    target: str
    features: Sequence[str]
    exclude: Sequence[str]
    categories: Sequence[str]


class RegressOptions(TableOptions, total=False):
    """The settings of `regress`."""

    models: Sequence[str]
    regressor: Mapping[str, Mapping[str, Any]]
    rows: int
    selector: str | Mapping[str, Any]
    tuner: str | Mapping[str, Any]
    trials: int
    split: Literal["grouped", "time", "random"]
    splits: int
    test_size: float
    folds: int
    mode: Literal["federated", "local", "centralized"]
    strategy: str | Mapping[str, Any]
    privacy: str | Mapping[str, Any]
    rounds: int
    participation: float
    fewest_rows: int
    seed: int
    runtime: str | Mapping[str, Any]
    workers: int
    device: Literal["auto", "cpu", "cuda"]


class CompareOptions(RunOptions, total=False):
    """A run's settings, and a study's. See docs/strategies.md."""

    experiment: str
    title: str
    purpose: str
    strategies: Sequence[Any]
    models: Sequence[Any]
    cells: Sequence[str] | Mapping[str, Any]
    cases: Sequence[str] | Mapping[str, Any]
    seeds: Sequence[int]
    reference: str
    network: bool
    leak: bool
    against: str
    before_after: Sequence[str]
    published: Mapping[str, Sequence[float]]


class ScenarioOptions(TableOptions, total=False):
    """The settings of `scenario`."""

    sectors: Sequence[str]
    scenarios: str | PathLike[str] | Mapping[str, Any]
    until: int
    model: str
    regressor: Mapping[str, Mapping[str, Any]]
    seed: int


class KayaOptions(PredictOptions, total=False):
    """The settings of `kaya`."""

    target: str
    factors: Sequence[str]
    per: Mapping[str, str]
    start: int
    end: int
    chained: bool


def listing(options: type) -> Callable[[F], F]:
    """Makes `help` and a notebook's completion show each of a function's `options` as a keyword of its own."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        named = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=..., annotation=hint.__forward_arg__)
            for name, hint in options.__annotations__.items()
        ]
        function.__signature__ = signature.replace(parameters=[*named, *keywords])  # type: ignore[attr-defined]
        return function

    return decorate
