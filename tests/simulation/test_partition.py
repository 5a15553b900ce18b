import numpy as np
import pandas as pd
import pytest
from panels import table

import fedcarbon
from fedcarbon import UserError
from fedcarbon.conf.partition import PartitionSettings
from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.job import Job
from fedcarbon.simulation.partition import partitioned

START = pd.Timestamp("2021-06-01")
DATA = table([*"abcdef"], parts=["all"])


def clients(frame=DATA, data=None, **settings):
    panel = load(DataSettings(**data or {}), frame)
    return partitioned(panel, PartitionSettings(**settings), Job(test_start=str(START)))[0].sites


def test_a_small_alpha_gives_copies_of_single_sites_and_a_large_one_their_mean():
    wide = DATA.pivot(index="date", columns="site", values="value")
    wide /= wide[wide.index < START].mean()
    for client in clients(clients=5, alpha=0.001):
        assert wide.sub(client.values, axis=0).abs().max().min() < 1e-3
    for client in clients(clients=5, alpha=1e6):
        np.testing.assert_allclose(client.values, wide.mean(axis=1), atol=1e-3)


def test_histories_are_spread_as_asked_and_the_test_window_is_whole():
    made = clients(clients=3, steps=40, spread=4)
    assert sorted(client.position(START) for client in made) == [20, 40, 80]
    assert {len(client.values[START:]) for client in made} == {49}


def test_the_test_window_changes_nothing_before_it():
    other = DATA.assign(value=DATA["value"].mask((DATA["date"] >= START) & (DATA["site"] == "a"), 1e6))
    for first, second in zip(clients(clients=4, alpha=1), clients(other, clients=4, alpha=1), strict=True):
        pd.testing.assert_series_equal(first.before(START).values, second.before(START).values, check_exact=True)


def test_covariates_are_mixed_like_the_values():
    frame = DATA.assign(
        heat=DATA["value"] / DATA["site"].map(DATA[DATA["date"] < START].groupby("site")["value"].mean())
    )
    for client in clients(frame, {"value": "value", "future": ("heat",)}, clients=3, alpha=1):
        np.testing.assert_allclose(client.future["heat"], client.values)


def test_a_run_has_the_window_of_the_whole_sites_and_cannot_be_continued(quick_run):
    whole, split = (quick_run(DATA, model="naive", partition=one) for one in ({}, {"clients": 10, "steps": 30}))
    assert split.info["window"] == whole.info["window"] and split.backtest["site"].nunique() == 10
    with pytest.raises(UserError, match="made-up sites"):
        fedcarbon.forecast(split, DATA)
