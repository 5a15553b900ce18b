"""`model/` may be passed on: no built-in model's files give back the series, and they forecast another's data."""

import shutil

import numpy as np
import pytest
from models.test_contract import model  # noqa: F401
from panels import single
from safetensors.numpy import load_file

import fedcarbon

STEPS, RUN = 160, 24


def likeness(folder, values):
    """The largest correlation of any run of numbers in the folder's arrays with a run of the values or their changes.

    Runs are read down each column as well as in storage order. By chance, it stays below about 0.9.
    """

    def runs(numbers):
        found = np.lib.stride_tricks.sliding_window_view(numbers.astype(float), RUN)
        found = found[np.isfinite(found).all(axis=1)]
        found = found - found.mean(axis=1, keepdims=True)
        return found / (np.linalg.norm(found, axis=1, keepdims=True) + 1e-300)

    wanted = np.vstack([runs(one) for one in (values, np.diff(values), values[::-1], np.diff(values)[::-1])])
    arrays = [array for path in folder.rglob("*.safetensors") for array in load_file(path).values()]
    lines = [array.ravel(order) for array in arrays if array.size >= RUN for order in "CF"]
    return max((np.abs(runs(line) @ wanted.T).max(initial=0) for line in lines), default=0)


def test_the_model_holds_no_trace_of_the_series_and_works_alone(quick_run, model, tmp_path):  # noqa: F811
    values = 100 + np.random.default_rng(0).normal(0, 3, STEPS)
    done = quick_run(single(values), model=model, horizon=2)
    assert likeness(done.folder / "model", values) < 0.92
    for path in done.folder.glob("sites/*/history.safetensors"):
        path.unlink()
    assert likeness(done.folder / "sites", values) > 0.8  # the backtest's errors, which must stay at home

    passed_on = tmp_path / "passed on"
    shutil.copytree(done.folder / "model", passed_on / "model")
    shutil.copy(done.folder / "config.yaml", passed_on)
    own = single(100 + np.random.default_rng(1).normal(0, 3, STEPS))
    ahead = fedcarbon.forecast(passed_on, own, output=tmp_path / "own").forecast
    assert ahead["forecast"].tolist() == pytest.approx([100, 100], rel=0.1)
