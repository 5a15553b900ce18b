"""The studies of models and of decomposition."""

import sys

import numpy as np
import pytest
from panels import single

import fedcarbon
from fedcarbon import UserError
from fedcarbon.conf import catalog
from fedcarbon.experiments.benchmark.cells import cells
from fedcarbon.experiments.benchmark.study import compose
from fedcarbon.experiments.benchmark.tasks import tasks_of

WALK = single(200 + np.random.default_rng(0).normal(size=500).cumsum())
QUICK = {"horizon": 1, "workers": 1}


def test_every_model_stands_once_in_each_mode_that_it_has():
    study, settings = compose({"experiment": "models"})
    planned = cells(study, *tasks_of(study, settings, WALK))
    expected = [(name, mode) for name in catalog.entries("model") for mode in catalog.kind("model", name).modes]
    assert sorted((cell.settings.model.name, cell.settings.mode) for cell in planned) == sorted(expected)


def test_among_several_models_the_notes_say_which_one_is_local(tmp_path):
    done = fedcarbon.compare(WALK, models=["grey", "elm"], **QUICK, output=tmp_path / "out")
    assert any(note.startswith("local and centralized are model=elm") for note in done.info["notes"])


def test_only_whole_series_decomposition_foresees_a_random_walk_and_it_is_not_ranked(tmp_path):
    done = fedcarbon.compare(WALK, experiment="decomposition", cells=["vmd"], **QUICK, output=tmp_path / "out")
    board = done.leaderboard.set_index("name")
    leaking, honest = board.iloc[-1], board.iloc[:-1]
    assert leaking["leaks"] and not honest["leaks"].any()
    assert leaking["skill"] > 0.5 and honest["skill"].max() < 0.05
    assert not leaking["in_best_set"] and board["in_best_set"]["naive"]
    assert {*done.sites["name"][done.sites["leaks"]]} == {leaking.name}


@pytest.mark.parametrize(
    "settings",
    [{"leak": True}, {"model": {"name": "elm", "leak": True}}, {"model": {"name": "elm", "decomposition": "whole"}}],
)
def test_no_run_can_leak(tmp_path, settings):
    with pytest.raises(UserError, match=r"unknown key|'vmd' or 'eemd'"):
        fedcarbon.run(WALK, **settings, output=tmp_path / "out")


def test_a_model_that_lacks_its_extra_is_refused_alone_and_runs_once_it_has_it(tmp_path, monkeypatch):
    pytest.importorskip("PyEMD")
    short = WALK[:12].assign(value=np.arange(12.0) ** 2)
    settings = {"model": "naive", "cells": {"eemd": {"model": {"name": "elm", "decomposition": "eemd"}}}, **QUICK}
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "PyEMD", None)
        board = fedcarbon.compare(short, **settings, output=tmp_path / "out").leaderboard
    assert board["name"][board["refusal"].str.contains("needs an extra")].tolist() == ["eemd"]
    assert fedcarbon.compare(short, **settings, output=tmp_path / "next").leaderboard["mape"].notna().all()
