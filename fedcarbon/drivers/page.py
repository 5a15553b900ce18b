"""The page of a regression, and the few lines of it that the terminal shows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.common.wording import counted, listed
from fedcarbon.drivers.evaluation import CHOSEN
from fedcarbon.report.charts import Bars, Chart, Heatmap, Intervals, Line, Lines, Points, Scatter
from fedcarbon.report.page import render
from fedcarbon.report.wording import Info, number

Tables = Mapping[str, pd.DataFrame]
MOST_POINTS, MOST_BARS, MOST_CORRELATED, MOST_ROWS = 2000, 20, 12, 500
HEADINGS = {"r2": "R2", "adjusted_r2": "Adjusted R2", "rmse": "RMSE", "mae": "MAE", "mape": "MAPE (%)"}
RULES = {
    "grouped": "at random, with duplicate rows kept together",
    "random": "at random, row by row",
    "time": "in time order",
}


def write(path: Path, info: Info, tables: Tables) -> None:
    """Writes the report of a regression from its `run.json` and its tables."""
    board, sites = tables["leaderboard"], tables.get("sites")
    at = list(board["name"]).index(info["best"])
    render(
        "regress.html",
        path,
        notes=info["notes"],
        info=info,
        setup=setup(info),
        answer=answer(info, tables),
        fair=fair(board, info["best"]),
        board=table(board),
        marks={at: "best"},
        errors=[errors(board), _against_actual(info, tables["predictions"]), _over_time(info, tables["predictions"])],
        drivers=[
            _importances(info, tables["importances"]),
            _correlations(tables["correlations"]),
            curve(info["facts"]),
        ],
        rankings=tables["rankings"].head(MOST_ROWS).rename(columns={"feature": "Feature"}),
        ols=tables.get("ols"),
        sites=None if sites is None else sites.pivot(index="site", columns="name", values="rmse").head(MOST_ROWS),
    )


def summary(info: Info, tables: Tables) -> list[Any]:
    """The lines and the table that the terminal shows."""
    warnings = [f"Warning: {warning}" for warning in info["warnings"]]
    return [setup(info), table(tables["leaderboard"]), " ".join(answer(info, tables)), *warnings]


def setup(info: Info) -> str:
    """One line on the table's size and how it was split."""
    size = f"{counted(info['rows'], 'row')}, {counted(len(info['features']), 'feature')}"
    order = f" of {info['time']!r}" if info["split"] == "time" and info["time"] else ""
    mode = f"; {info['mode']}" if info["mode"] else ""
    return f"{info['source']}: {size}; {counted(info['splits'], 'split')} {RULES[info['split']]}{order}{mode}"


def fair(board: pd.DataFrame, model: str) -> pd.Series:
    """The leaderboard's row to quote: that of each split's own choice, which saw no test row, or else `model`'s."""
    rows = board.set_index("name", drop=False)
    return rows.loc[CHOSEN if CHOSEN in rows.index else model]


def answer(info: Info, tables: Tables) -> list[str]:
    """The report's opening: a headline, and the sentences that qualify it."""
    row, leading = fair(tables["leaderboard"], info["best"]), tables["importances"].iloc[0]
    signed = np.sign(tables["predictions"]["actual"]).nunique() > 1  # a share of values around zero means nothing
    share = f" ({row['mape']:.2f}%)" if np.isfinite(row["mape"]) and not signed else ""
    guess, missed = min(info["guesses"].items(), key=lambda pair: pair[1])
    miss, saved = f"{number(row['mae'])}{share}", f"The saved model is {info['best']}."
    if row["mae"] >= missed:
        return [
            f"On unseen rows, the model of {info['target']} does no better than guessing the {guess}.",
            f"It misses by {miss} on average, and the guess by {number(missed)}.",
            saved,
        ]
    sentences = [
        f"On unseen rows, the model misses {info['target']} by {miss} on average.",
        f"Guessing the {guess} misses by {number(missed)}.",
        saved,
    ]
    if "selected" in info["facts"]:
        sentences.append(f"It uses {listed(info['facts']['selected'], MOST_BARS)}, which {info['selector']} chose.")
    elif leading["rmse_rise"] > 0:
        sentences.append(f"It leans most on {leading['feature']}.")
    return sentences


def table(board: pd.DataFrame) -> dict[str, Any]:
    """The leaderboard as headings and rows: each mean with its standard deviation, and any published figure."""
    columns = {"Model": list(board["name"])}
    for key, heading in HEADINGS.items():
        columns[heading] = [spread(row, key) for row in board.to_dict("records")]
        columns[f"Published {heading}"] = list(map(number, board.get(f"published_{key}", ())))
    columns |= {"Grade": list(board["grade"]), "Seconds": [f"{seconds:.3f}" for seconds in board["seconds"]]}
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    return {"headings": list(columns), "rows": list(map(list, zip(*columns.values(), strict=True)))}


def spread(row: Mapping[str, Any], key: str) -> str:
    """The mean of the measure `key` in a leaderboard's row, with its standard deviation, as text."""
    mean, deviation = row[key], row[f"{key}_std"]
    if not np.isfinite(mean):
        return ""
    digits = 4 if "r2" in key and abs(mean) < 1 else max(0, 2 - int(np.floor(np.log10(abs(mean) or 1))))
    form = f",.{digits}f" if digits < 7 and abs(mean) < 1e9 else ".2e"
    return f"{mean:{form}}" + (f" ±{deviation:{form}}" if np.isfinite(deviation) else "")


def errors(board: pd.DataFrame) -> Chart | None:
    """A chart of each model's RMSE; None for a single model."""
    if len(board) == 1:
        return None
    low, high = (board["rmse"] + sign * board["rmse_std"] for sign in (-1, 1))
    caption = "The mean over the splits, and one standard deviation either way." if low.count() else None
    return Intervals(
        "Error on test rows",
        board["name"],
        board["rmse"],
        low,
        high,
        key="Mean and standard deviation",
        x_title="RMSE",
        caption=caption,
    )


def curve(facts: Mapping[str, Any], title: str = "Error by number of columns") -> Chart | None:
    """A chart of the selector's error by the number of columns kept; None without one."""
    if not facts.get("curve"):
        return None
    counts, rmse = zip(*sorted(facts["curve"]), strict=True)
    line = Line("RMSE", counts, rmse, markers=True)
    caption = "On folds of the training rows."
    return Lines(title, [line], x_title="Columns kept", y_title="RMSE", caption=caption)


def _thinned(predictions: pd.DataFrame) -> pd.DataFrame:
    return predictions.iloc[:: 1 + len(predictions) // MOST_POINTS]


def _against_actual(info: Info, predictions: pd.DataFrame) -> Chart:
    shown = _thinned(predictions)
    points = Points(info["best"], shown["actual"], shown["predicted"], [f"row {row}" for row in shown["row"]])
    caption = f"{info['best']} on test rows. On the dotted line it is exact."
    return Scatter(
        "Predicted against actual",
        [points],
        True,
        x_title=f"Actual {info['target']}",
        y_title=f"Predicted {info['target']}",
        caption=caption,
    )


def _over_time(info: Info, predictions: pd.DataFrame) -> Chart | None:
    if info["split"] != "time" or "time" not in predictions:
        return None
    means = _thinned(predictions[predictions["split"] == 0].groupby("time")[["actual", "predicted"]].mean())
    times = means.index.to_numpy()
    lines = [Line("Actual", times, means["actual"], role="observed"), Line("Predicted", times, means["predicted"])]
    return Lines("The latest test window", lines, y_title=info["target"], caption="Rows of one time are averaged.")


def _importances(info: Info, importances: pd.DataFrame) -> Chart:
    shown = importances.head(MOST_BARS)
    caption = (
        f"How much {info['best']} loses on the first split when a feature is shuffled. Related features share credit."
    )
    series = {"Rise in RMSE": shown["rmse_rise"]}
    return Bars("Importances", shown["feature"], series, x_title="Rise in RMSE", caption=caption)


def _correlations(correlations: pd.DataFrame) -> Chart | None:
    shown = correlations.iloc[:MOST_CORRELATED, 1 : MOST_CORRELATED + 1]
    names = list(shown.columns)
    if len(names) < 2:
        return None
    caption = (
        "Pearson's, among the target and the numbers that follow it most closely. Columns are numbered like the rows."
    )
    return Heatmap("Correlations", names, names, shown.to_numpy(), "Correlation", 0.0, caption=caption)
