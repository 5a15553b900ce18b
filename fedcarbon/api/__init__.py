"""The Python API: a function for each command, which takes its settings as keywords, with dicts where it has dots.

Each function checks its settings before it imports anything heavy, so that a mistyped key is refused at once.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from fedcarbon.api.arguments import continuing, frame_of, tree_of
from fedcarbon.api.options import (
    CompareOptions,
    KayaOptions,
    PredictOptions,
    RegressOptions,
    RunOptions,
    ScenarioOptions,
    TuneOptions,
    WhatIfOptions,
    listing,
)
from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress, quiet
from fedcarbon.common.validation import check_keys, validate
from fedcarbon.conf import catalog
from fedcarbon.conf.settings import Settings, parse
from fedcarbon.drivers import settings as regress_settings
from fedcarbon.drivers.kaya import settings as kaya_settings
from fedcarbon.drivers.scenarios import settings as scenario_settings
from fedcarbon.experiments.logs import logged
from fedcarbon.experiments.studies import stored_study
from fedcarbon.simulation import workers

if TYPE_CHECKING:
    from fedcarbon.api.arguments import Source
    from fedcarbon.api.inspection import Inspection
    from fedcarbon.drivers.results import Regression
    from fedcarbon.experiments.tune.command import Tuning
    from fedcarbon.server.history import OnRound
    from fedcarbon.storage.results import Run


@listing(RunOptions)
def run(
    source: Source = None,
    /,
    *,
    progress: Progress = quiet,
    on_round: OnRound | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Trains a model, backtests it, forecasts past the end of the data, and writes the report.

    Args:
        source: A frame, or the path of a file or folder. By default, what the `data` setting names.
        progress: Called with what is going on, and the share of it that is done.
        on_round: Called with each `Round` of training as it finishes. Returning `True` ends that fit's rounds.
        options: The settings in docs/settings.md. `model` and `strategy` may be objects.
    """
    settings = parse(tree_of(source, options))
    if settings.run:
        raise UserError("run= is for `forecast` and `update`; leave it out to start a new run")
    with _workers(settings) as pool, logged(settings, progress, on_round) as told:
        from fedcarbon.api import forecasting

        return forecasting.run(forecasting.Call(settings, frame_of(source), pool, told))


@listing(RunOptions)
def update(
    run: Run | str | Path,
    source: Source = None,
    /,
    *,
    progress: Progress = quiet,
    on_round: OnRound | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Trains on from a saved run with appended or revised data, or new sites. The saved run is left as it is.

    Args:
        run: The result of `run` or `update`, or its folder.
        source: The newer data, as a frame or a path. By default the saved run's files are read again.
        progress: Called with what is going on, and the share of it that is done.
        on_round: As in `run`.
        options: Changes to the saved settings. Those that the model depends on are refused.
    """
    settings = continuing(run, tree_of(source, options))
    with _workers(settings) as pool, logged(settings, progress, on_round) as told:
        from fedcarbon.api import forecasting

        return forecasting.update(forecasting.Call(settings, frame_of(source), pool, told))


@listing(RunOptions)
def forecast(
    run: Run | str | Path, source: Source = None, /, *, progress: Progress = quiet, **options: Unpack[RunOptions]
) -> Run:
    """Forecasts from a saved run with newer data, without training. The parameters are those of `update`."""
    settings = continuing(run, tree_of(source, options))
    from fedcarbon.api import forecasting

    return forecasting.forecast(forecasting.Call(settings, frame_of(source), [], progress))


@listing(WhatIfOptions)
def whatif(
    run: Run | str | Path,
    /,
    *,
    scenarios: str | Path | Mapping[str, Any] | None = None,
    progress: Progress = quiet,
    **options: Unpack[WhatIfOptions],
) -> Run:
    """Shows a saved run's forecast under other covariates and known events. The result has `forecast` and `totals`.

    Args:
        run: The result of `run` or `update`, or its folder.
        scenarios: A YAML file or its content, as in docs/answers.md, such as
            `{"Closure": {"part": "Power", "change": "-50%", "start": "2024-10-01"}}`.
        progress: Called with what is going on, and the share of it that is done.
        options: `output`, and changes to the saved `totals`, `targets`, `until`, `quantiles` and `hierarchy`.
    """
    check_keys(options, ["scenarios", *WhatIfOptions.__annotations__])
    settings = continuing(run, tree_of(None, options))
    from fedcarbon.api.what_if import what_if

    return what_if(settings, str(scenarios) if isinstance(scenarios, Path) else scenarios, progress)


def inspect(source: Source = None, /, **options: Unpack[RunOptions]) -> Inspection:
    """Says how the data was understood.

    Args:
        source: A frame, or the path of a file or folder. By default, what the `data` setting names.
        options: `data`, as in docs/data.md. With `output`, the observed points are also written to `series.csv`.
    """
    settings = parse(tree_of(source, options))
    from fedcarbon.api.inspection import examine

    return examine(settings, frame_of(source))


def reconcile(
    forecasts: Sequence[Run | str | Path] = (), hierarchy: Mapping[str, Sequence[str]] | None = None, **options: Any
) -> Run:
    """Adjusts forecasts that sites have handed over so that they add up. The result has them in `forecast`.

    Args:
        forecasts: The sites' results, their folders, or their `forecast.csv` files.
        hierarchy: The sites that add up, by the name of their sum, such as `{"All": ["North", "South"]}`.
        options: `output`, the folder to write.
    """
    if not forecasts or not hierarchy:
        raise UserError("name the sites' forecast.csv files with forecasts=[...], and their sums with hierarchy={...}")
    from fedcarbon.api import reconciliation

    given = forecasts if isinstance(forecasts, list | tuple) else [forecasts]
    paths = [str(getattr(one, "folder", one)) for one in given]
    return reconciliation.reconcile(tree_of(None, options) | {"forecasts": paths, "hierarchy": hierarchy})


@listing(CompareOptions)
def compare(source: Source = None, /, *, progress: Progress = quiet, **options: Unpack[CompareOptions]) -> Any:
    """Backtests strategies, models and baselines on the same origins. This is the `benchmark` command.

    Args:
        source: A frame, or the path of a file or folder. By default, what the `data` setting names.
        progress: Called with what is going on, and the share of it that is done.
        options: A run's settings and a study's, as in docs/strategies.md. `experiment` names a stored study or
            a YAML file. `strategies` and `models` may hold objects.

    Returns:
        A `Comparison`; or a `Regression` for a stored study with a `_target_`, which is the function that runs it.
    """
    tree = tree_of(source, options)
    stored = stored_study(tree.get("experiment"))
    if "_target_" in stored:
        from fedcarbon.experiments.own_function import run_study

        return run_study(stored, tree, frame_of(source), progress)
    from fedcarbon.experiments.benchmark import command

    return command.compare(tree, frame_of(source), progress)


@listing(TuneOptions)
def tune(source: Source = None, /, *, progress: Progress = quiet, **options: Unpack[TuneOptions]) -> Tuning:
    """Searches for a run's best settings, on the data before its test window.

    Args:
        source: A frame, or the path of a file or folder. By default, what the `data` setting names.
        progress: Called with what is going on, and the share of it that is done.
        options: A run's settings, and `tuner`, `trials`, `space`, `metric` and `validation_start`.
    """
    from fedcarbon.experiments.tune.request import TuneRequest

    request = TuneRequest.of(tree_of(source, options))
    with _workers(request.settings) as pool:
        from fedcarbon.experiments.tune import command

        return command.tune(request, frame_of(source), pool, progress)


@listing(RegressOptions)
def regress(source: Source = None, /, *, progress: Progress = quiet, **options: Unpack[RegressOptions]) -> Regression:
    """Compares models of a table's `target` column, saves the best, and writes the report.

    Args:
        source: The table, as a frame or a path.
        progress: Called with what is going on, and the share of it that is done.
        options: `target`, `features`, `models` and the other settings in docs/drivers.md.
    """
    settings = regress_settings.parse(tree_of(source, options))
    from fedcarbon.drivers import regression

    return regression.regress(settings, frame_of(source), progress)


@listing(PredictOptions)
def predict(run: Regression | str | Path, source: Source = None, /, **options: Unpack[PredictOptions]) -> Regression:
    """Applies the model that `regress` saved to new rows. The result has them in `predictions`.

    Args:
        run: The result of `regress`, or its folder.
        source: The new rows, as a frame or a path.
        options: `data` and `output`.
    """
    folder = str(getattr(run, "folder", run))
    settings = validate(regress_settings.PredictSettings, tree_of(source, options) | {"run": folder})
    from fedcarbon.drivers import prediction

    return prediction.predict(settings, frame_of(source))


@listing(ScenarioOptions)
def scenario(
    source: Source = None, /, *, run: Run | str | Path | None = None, **options: Unpack[ScenarioOptions]
) -> Run:
    """Projects `target` under `scenarios`. The result has the tables `paths`, `drivers`, `sensitivity` and `checks`.

    Args:
        source: The yearly table, as a frame or a path.
        run: A result of `regress`, or its folder, whose table, columns and best model become the defaults.
        options: `target`, `scenarios`, `until` and the other settings in docs/drivers.md.
    """
    folder = None if run is None else str(getattr(run, "folder", run))
    settings = scenario_settings.parse(tree_of(source, options), folder)
    from fedcarbon.drivers.scenarios import work

    return work.scenario(settings, frame_of(source))


@listing(KayaOptions)
def kaya(source: Source = None, /, **options: Unpack[KayaOptions]) -> Run:
    """Splits the change in `target` among `factors`. The result has the tables `effects` and `yearly`.

    Args:
        source: The yearly table, as a frame or a path.
        options: `target`, `factors` and the other settings in docs/drivers.md.
    """
    settings = validate(kaya_settings.KayaSettings, tree_of(source, options))
    if not settings.factors:
        raise UserError("name the identity's columns in order, like target=co2 factors=[population,gdp,energy]")
    from fedcarbon.drivers.kaya import work

    return work.kaya(settings, frame_of(source))


def _workers(settings: Settings) -> AbstractContextManager[list[workers.Worker]]:
    """Starts the workers, which do their imports while this process does its own and reads the data."""
    return workers.started(settings, catalog.build("model", settings.model).imports)
