"""What `predict` does."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import counted
from fedcarbon.datasets.load import table_notes
from fedcarbon.datasets.tables.table import Table, UnusableTable
from fedcarbon.drivers import columns
from fedcarbon.drivers.results import Regression, Summary, writing
from fedcarbon.drivers.saved import SavedModel
from fedcarbon.drivers.scores import scores
from fedcarbon.drivers.settings import PredictSettings
from fedcarbon.report.wording import number

SHOWN = 10  # rows, on the terminal


def predict(settings: PredictSettings, frame: pd.DataFrame | None) -> Regression:
    """Applies a saved model to the frame, or else to the files in the settings, and writes the predictions."""
    model, data, key = SavedModel.load(Path(settings.run).expanduser()), settings.data, "the model needs its features"
    data = replace(data, empty=data.empty or model.empty)
    notes: list[str] = []
    tables = columns.holding(columns.tables(data, frame, notes), model.features, key, data, notes)
    _, site = columns.sites(tables, (data.site or model.site) if model.site else None)
    features = columns.stacked(tables, model.features, model.labels, key)
    predicted = model.predict(features, site, notes)

    summary: Summary = [f"{model.target} for {counted(len(predicted), 'row')}, by {model.name}"]
    shown = [[str(row), *map(number, values)] for row, *values in predicted.head(SHOWN).itertuples()]
    summary.append({"headings": ["Row", "Predicted", "10%", "90%"], "rows": shown})
    outside = model.outside(features)
    if outside.any(axis=None):
        predicted["outside_training_range"] = outside.dot(outside.columns + "; ").str.removesuffix("; ").to_numpy()
        if not model.extrapolates:
            summary.append(
                f"Warning: {model.name} cannot be trusted beyond its training range, so this is no projection "
                f"for {counted(int(outside.any(axis=1).sum()), 'row')}. Train with models=linear, or use `scenario`."
            )
    actual = np.concatenate([_actual(table, model.target) for table in tables])
    known, measured = np.isfinite(actual + predicted["predicted"].to_numpy()), {}
    if known.any():
        measured = scores(actual[known], predicted["predicted"].to_numpy()[known], len(model.features))
        errors = f"RMSE {number(measured['rmse'])}, MAE {number(measured['mae'])}"
        summary.append(f"On the {counted(int(known.sum()), 'row')} that have the target: {errors}")

    given = pd.concat(map(_as_written, tables), ignore_index=True)
    given = given.rename(columns={name: f"{name} (given)" for name in predicted})
    table = given.join(predicted.reset_index(drop=True))
    with writing("predict", asdict(settings), settings.output, [table]) as draft:
        draft.tables["predictions"] = table
        notes += table_notes(tables)
        draft.info |= {"model": model.name, "scores": measured, "summary": summary, "notes": notes}
    return Regression(draft.target)


def _actual(table: Table, target: str) -> np.ndarray:
    """The target's values in a table, or NaN where it has no such column that can be read."""
    try:
        return columns.numbers(table, table.find(target, "target"))
    except UnusableTable:
        pass
    except UserError as error:
        table.notes.append(f"Not scored: {error}")
    return np.full(len(table), np.nan)


def _as_written(table: Table) -> pd.DataFrame:
    """Each column as text, but for plain numbers: as text, a negative one would be marked as a formula."""
    written = {}
    for name, column in table.columns.items():
        cells = column.cells.to_pandas()
        coded = column.kind != "number" or cells.str.match(r"0\d|\d{16}").any()
        numbers = pd.to_numeric(cells, errors="coerce", dtype_backend="numpy_nullable")
        written[name] = cells if coded or (numbers.isna() & (cells != "")).any() else numbers
    return pd.DataFrame(written)
