"""What every model in the catalog must do, checked through whole runs."""

import numpy as np
import pandas as pd
import pytest
from panels import SMALL_HYBRID, single, table

import fedcarbon
from fedcarbon.conf import catalog
from fedcarbon.report import run_page

NUMBERS = ["forecast", "q10", "q90"]
SMALL = {
    "hybrid": SMALL_HYBRID,
    **{name: {"name": name, "hidden": 4, "window": 6} for name in ("lstm", "bilstm", "gru")},
    "random_forest": {"name": "random_forest", "trees": 2},
    "chronos": {"name": "chronos", "context": 32},
    "elm on vmd": {"name": "elm", "decomposition": "vmd", "components": 3},
}


@pytest.fixture(params=sorted({*catalog.entries("model"), *SMALL}))
def model(request, monkeypatch):
    if request.param != "hybrid":  # the page is a third of a small run's time
        monkeypatch.setattr(run_page, "render", lambda *args, **kwargs: None)
    if request.param == "chronos":
        request.getfixturevalue("tiny_chronos")
    return SMALL.get(request.param, request.param)


@pytest.mark.parametrize(("origin", "mode"), [("2022-02-28", "federated"), ("2022-03-17", "centralized")])
def test_overwriting_what_follows_an_origin_changes_no_forecast_up_to_it(quick_run, model, origin, mode):
    data = table(steps=470).assign(
        load=lambda rows: rows["value"].groupby([rows["site"], rows["date"]]).transform("sum")
    )
    data = data[data["date"] != "2022-03-16"]
    later = data["date"] > origin
    noise = np.exp(np.sin(data["date"].dt.day_of_year)) * 5
    other = data.assign(value=data["value"].mask(later, -noise), load=data["load"].mask(later, noise))
    options = {"model": model, "mode": mode, "test_start": "2022-03-01", "data": {"past": ["load"], "country": "FR"}}
    first, second = (quick_run(frame, **options).backtest for frame in (data, other))
    known = first["origin"] <= origin
    pd.testing.assert_frame_equal(first.loc[known, NUMBERS], second.loc[known, NUMBERS], check_exact=True)
    assert (first.loc[~known, "forecast"] != second.loc[~known, "forecast"]).mean() > 0.5


def test_a_change_of_unit_scales_the_forecasts(quick_run, model):
    data = table()
    plain, scaled = (quick_run(frame, model=model) for frame in (data, data.assign(value=data["value"] * 3.7e6)))
    np.testing.assert_allclose(scaled.backtest[NUMBERS] / 3.7e6, plain.backtest[NUMBERS], rtol=1e-4)
    np.testing.assert_allclose(scaled.forecast[NUMBERS] / 3.7e6, plain.forecast[NUMBERS], rtol=1e-4)


def test_the_saved_model_gives_the_same_forecast_again(quick_run, model, tmp_path):
    first = quick_run(table(), model=model, by_part=True)
    again = fedcarbon.forecast(first, table(), output=tmp_path / "again")
    pd.testing.assert_frame_equal(again.forecast, first.forecast, check_exact=True)
    pd.testing.assert_frame_equal(again.parts, first.parts, check_exact=True)


def test_a_constant_is_forecast_as_itself_with_undefined_r2_and_mase(quick_run, model):
    done = quick_run(pd.concat([single([7] * 100), table(steps=100, parts=["all"])]), model=model)
    for rows in (done.forecast, done.backtest):
        np.testing.assert_allclose(rows.loc[rows["site"] == "Plant", "forecast"], 7, rtol=1e-5)
    assert done.metrics.loc[done.metrics["site"] == "Plant", ["r2", "mase"]].isna().all(axis=None)


def test_awkward_series_get_finite_ordered_forecasts_and_sink_no_other(quick_run, model):
    random = np.random.default_rng(0)
    awkward = {
        "late start": [0] * 5 + list(9 + random.normal(0, 0.1, 37)),
        "spike": [0] * 60 + [500] + [0] * 78,
        "nothing": [0] * 139,
        "wakes up": [0] * 120 + [4] * 19,
        "land use": random.normal(-3, 4, 139),
        "sparse": np.where(np.arange(139) % 7 < 5, 5 + random.random(139), np.nan),
    }
    frames = [single(values, name) for name, values in awkward.items()]
    done = quick_run(pd.concat([*frames, table(steps=139, parts=["all"])]), model=model)
    assert set(done.forecast["site"]) == {*awkward, "France", "Japan", "Spain"}
    for rows in (done.forecast, done.backtest):
        assert np.isfinite(rows[NUMBERS]).all(axis=None)
        assert (rows["q10"] <= rows["forecast"]).all() and (rows["forecast"] <= rows["q90"]).all()
        assert (rows.loc[rows["site"] != "land use", "q10"] >= 0).all()
    ahead = done.forecast.groupby("site")["forecast"].mean()
    assert 6 < ahead["late start"] < 12 and ahead["nothing"] < 1e-4
    assert done.metrics.groupby("site")["mape"].count()[["spike", "France"]].tolist() == [0, 7]


@pytest.mark.parametrize(
    ("freq", "steps", "horizon"),
    [("15min", 700, 96), ("h", 400, 24), ("W", 130, 13), ("MS", 70, 12), ("QE", 40, 4), ("YS", 24, 5)],
)
def test_each_frequency_gets_its_own_horizon_and_dates(quick_run, model, freq, steps, horizon):
    data = table(steps=steps, freq=freq, start="1995-01-01", names=["France", "Spain"])
    ahead = quick_run(data, model=model, horizon=None).forecast
    expected = pd.date_range(data["date"].max(), periods=horizon + 1, freq=freq)[1:]
    assert ahead["time"].tolist() == [*expected] * 2
    assert ahead["forecast"].between(50, 500).all()
