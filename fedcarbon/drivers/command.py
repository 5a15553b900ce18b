"""`fedcarbon regress` and `fedcarbon predict`. The settings are checked before anything heavy is imported."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fedcarbon import api
from fedcarbon.common.validation import validate
from fedcarbon.drivers.settings import PredictSettings, parse

if TYPE_CHECKING:
    from fedcarbon.drivers.results import Regression


def regress(source: api.Source = None, /, *, progress: api.Progress = api.quiet, **options: Any) -> Regression:
    """Compares models of `target` on a frame or a path, saves the best, and writes the report."""
    settings = parse(api.tree_of(source, options))
    from fedcarbon.drivers import regression

    return regression.regress(settings, api.frame_of(source), progress)


def predict(run: Regression | str | Path, source: api.Source = None, /, **options: Any) -> Regression:
    """Applies the model that `regress` saved to new rows. The result has them in `predictions`."""
    folder = str(getattr(run, "folder", run))
    settings = validate(PredictSettings, api.tree_of(source, options) | {"run": folder})
    from fedcarbon.drivers import prediction

    return prediction.predict(settings, api.frame_of(source))
