"""Clean series are damaged in the ways that real ones are, and the effect on forecasts and totals is bounded."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import single, sites, table

import fedcarbon
from fedcarbon.cli.main import main
from fedcarbon.datasets.screening import screen
from fedcarbon.evaluation.forecasts import forecast
from fedcarbon.job import Job, Task
from fedcarbon.models.baselines import CalendarArima

SHAPES = {"h": (900, 24, 24), "D": (500, 7, 31), "W-MON": (170, 52, 13), "MS": (70, 12, 12), "YS": (20, 1, 3)}
frequencies, seeds = st.sampled_from(sorted(SHAPES)), st.integers(0, 10_000)
slips = st.sampled_from([0, -1, 0.001, 0.1, 10, 1000])


def clean(freq, seed):
    steps, season, _ = SHAPES[freq]
    cycle = 0.15 * np.sin(2 * np.pi * np.arange(steps) / season)
    return 100 * np.exp(cycle + np.random.default_rng(seed).normal(0, 0.03, steps))


def screened(values, freq="D", **options):
    (site,) = sites(single(values, freq=freq, start="2001-01-01"), **options)
    return screen(site)


def forecast_of(values, freq):
    screening = screened(values, freq)
    forecaster = CalendarArima().fit(screening.settled(), Task(screening.series.frequency, SHAPES[freq][2]))
    return forecast(forecaster, screening, Job(), None)


@given(frequencies, seeds)
def test_a_clean_series_has_no_suspect(freq, seed):
    assert not screened(clean(freq, seed), freq).suspects


@settings(max_examples=12)
@given(frequencies, seeds, slips, st.sampled_from([0, 0.001, 0.05, 0.3, 0.6]))
def test_one_slip_anywhere_is_named_and_moves_neither_the_forecast_nor_last_year(freq, seed, factor, age):
    values = clean(freq, seed)
    at = len(values) - 1 - int(np.ceil(age * len(values)))
    damaged = values.copy()
    damaged[at] *= factor
    before, after = forecast_of(values, freq), forecast_of(damaged, freq)
    assert [(one.value, one.verdict) for one in after.anomalies] == [(damaged[at], "dismissed" if age else "doubtful")]
    assert after.band.point.mean() == pytest.approx(before.band.point.mean(), rel=0.06)
    assert after.sums.ahead.total == pytest.approx(before.sums.ahead.total, rel=0.06)
    if before.sums.ahead.previous and after.sums.ahead.previous:
        assert after.sums.ahead.previous == pytest.approx(before.sums.ahead.previous, rel=0.03)


@settings(max_examples=12)
@given(st.sampled_from(["D", "W-MON", "MS", "YS"]), seeds, st.floats(0.15, 0.5))
def test_an_incomplete_last_period_is_in_doubt_and_the_band_holds_both_outcomes(freq, seed, share):
    values = clean(freq, seed)
    after = forecast_of(np.r_[values[:-1], share * values[-1]], freq)
    point = after.band.point.mean()
    assert 80 < point < 120  # the range of the season
    assert after.band.quantiles[0].mean() < 1.15 * share * point
    total = after.sums.ahead
    assert total.quantile(0.1) < 0.85 * total.total and total.chance(total.quantile(0.1)) == pytest.approx(0.1)


@given(frequencies, seeds, st.sampled_from([0, 0.3, 0.5, 2, 10]))
def test_a_change_that_lasts_is_believed_from_its_first_step(freq, seed, factor):
    values, lasting = clean(freq, seed), {"h": 26, "D": 7, "YS": 2}.get(freq, 3)
    values[-lasting:] *= factor
    screening = screened(values, freq)
    np.testing.assert_array_equal(screening.settled().values, values)
    assert not screening.doubt(np.array([len(values) - 1])).any()


@given(seeds, st.floats(0.2, 0.6), st.integers(1, 20))
def test_a_storm_stays_in_the_data(seed, share, days):
    values = clean("D", seed)
    values[400 : 400 + days] *= share
    np.testing.assert_array_equal(screened(values).repaired().values, values)


@given(seeds, st.floats(0.1, 0.9))
def test_an_intermittent_series_keeps_its_zeros_but_not_a_giant(seed, share):
    random = np.random.default_rng(seed)
    values = random.uniform(200, 600, 500) * (random.random(500) < share)
    values[450] = 400_000
    left_out = [one.position for one in screened(values).suspects if one.verdict != "believed"]
    assert 450 in left_out and len(left_out) <= 6


@settings(max_examples=12)
@given(frequencies, seeds)
def test_what_is_seen_at_an_origin_depends_on_nothing_after_it(freq, seed):
    random = np.random.default_rng(seed)
    parts = {name: clean(freq, seed + at) * size for at, (name, size) in enumerate({"a": 1, "b": 0.02}.items())}
    for values in parts.values():
        for start in random.integers(8, len(values), 5):
            values[start : start + random.integers(1, 9)] *= random.choice([0, 0.3, 0.55, 2, 10, 1000])
    frames = [single(values, freq=freq, start="2001-01-01").assign(sector=name) for name, values in parts.items()]
    (site,) = sites(pd.concat(frames))
    whole = screen(site)
    for origin in [one.position + later for one in whole.suspects[:3] for later in (0, 1)]:
        origin = min(origin, len(site.values) - 1)
        cut, now = screen(site.head(origin + 1)), np.array([origin])
        for first in (0, origin):
            pd.testing.assert_frame_equal(whole.seen_from(first).head(origin + 1).parts, cut.seen_from(first).parts)
            np.testing.assert_array_equal(whole.seen_from(first).values[: origin + 1], cut.seen_from(first).values)
        assert whole.doubt(now) == cut.doubt(now)


def test_the_user_can_overrule_any_verdict_and_the_data_stays_as_it_was():
    values = clean("D", 0)
    values[[100, 400]] = 0, 1e5

    def left_out(**options):
        screening = screened(values, **options)
        np.testing.assert_array_equal(screening.series.values, values)
        return np.flatnonzero(screening.settled().values.isna()).tolist()

    assert left_out() == [100, 400]
    assert left_out(screen=False) == []
    assert left_out(trust=("2001-04",)) == left_out(trust={"Plant": ("2001-04-11",)}) == [400]
    assert left_out(trust={"Other": ("2001",)}, distrust=("2001-01-03",)) == [2, 100, 400]
    assert left_out(screen=False, bounds=(1, None)) == [100]


def test_a_slip_in_one_part_is_named_with_it_and_changes_nothing_that_the_site_shares(quick_run):
    data, days = table(steps=300), pd.to_datetime(["2021-05-01", "2021-10-01"])
    slipped = (data["site"] == "Japan") & (data["sector"] == "Power") & data["date"].isin(days)
    zero, giant = (quick_run(data.assign(value=data["value"].mask(slipped, value))) for value in (0, 1e5))
    assert zero.anomalies[["site", "part", "value"]].to_numpy().tolist() == [["Japan", "Power", 0]] * 2
    assert zero.anomalies["time"].tolist() == days.tolist()
    assert zero.forecast.equals(giant.forecast) and zero.metrics["mape"].equals(giant.metrics["mape"])
    shared = [(done.folder / "model" / "shared.safetensors").read_bytes() for done in (zero, giant)]
    assert shared[0] == shared[1]
    assert giant.backtest["actual"].max() > 1e5


def test_newer_data_settles_a_doubt_and_the_notes_advice_works(quick_run, tmp_path):
    values = clean("D", 1)
    values[-10] = 0
    data = single(values, name="EU27 & UK")
    data.iloc[:-9].to_csv(tmp_path / "data.csv", index=False)
    first = quick_run(tmp_path / "data.csv", model="naive")
    assert first.anomalies["verdict"].tolist() == ["doubtful"] and first.forecast["forecast"].min() > 70
    later = fedcarbon.forecast(first, data.iloc[-9:], output=tmp_path / "later")
    assert later.anomalies["verdict"].tolist() == ["dismissed"] and later.forecast["q10"].min() > 40

    (note,) = (note for note in first.info["notes"] if "suspect" in note)
    main(["forecast", f"run={first.folder}", f"output={tmp_path / 'trusted'}", *shlex.split(note.split(" set ")[-1])])
    trusted = fedcarbon.Run(tmp_path / "trusted")
    assert trusted.anomalies.empty and trusted.forecast["forecast"].max() == 0
    assert "suspect" in json.dumps(fedcarbon.inspect(data).notes)


def test_a_slip_that_comes_alone_in_newer_data_is_doubted_and_not_refused(quick_run, tmp_path):
    data = single(clean("D", 2))
    first = quick_run(data[:-1], model="naive")
    later = fedcarbon.forecast(first, data[-1:].assign(value=1e5), output=tmp_path / "later")
    assert later.anomalies["verdict"].tolist() == ["doubtful"] and later.forecast["forecast"].max() < 130


def test_a_benchmark_names_a_slip_and_does_not_score_it(tmp_path):
    values = clean("D", 3)
    values[-20] = 0
    done = fedcarbon.compare(single(values), models=["naive", "ets"], horizon=2, workers=1, output=tmp_path / "out")
    assert pd.read_csv(done.folder / "anomalies.csv")[["value", "verdict"]].to_numpy().tolist() == [[0, "dismissed"]]
    assert "suspect" in str(done.info["data"]["notes"])
    assert pd.read_csv(done.folder / "leaderboard.csv")["mape"].max() < 20


def test_a_minor_part_is_estimated_so_that_the_rest_of_its_step_still_counts():
    frames = [single(clean("D", at) * size).assign(sector=str(size)) for at, size in enumerate((1, 0.01))]
    (site,) = sites(pd.concat(frames))
    parts = site.parts.copy()
    parts.iloc[300, 0] *= 1000
    settled = screen(replace(site, parts=parts, values=parts.sum(axis=1))).settled()
    np.testing.assert_allclose(settled.values, site.values, rtol=2e-3)
