"""`tune` chooses on what precedes the test window, from the sites' scores, and hands over settings that `run` takes."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import QUICK, SMALL_HYBRID, table

import fedcarbon
from fedcarbon import UserError
from fedcarbon.cli.main import main
from fedcarbon.cli.overrides import tree
from fedcarbon.conf import catalog
from fedcarbon.experiments.tune import validation
from fedcarbon.experiments.tune.command_line import overrides
from fedcarbon.experiments.tune.request import TuneRequest
from fedcarbon.tuning.space import space_of

FRAME = table(parts=("Power",))
CUT, START = "2021-06-15", "2021-05-15"
ELM = {"model": "elm", "trials": 4, "test_start": CUT, "validation_start": START}


@pytest.fixture
def tune(tmp_path):
    def call(frame=FRAME, output="tuned", **options):
        return fedcarbon.tune(frame, **QUICK | ELM | options, output=tmp_path / output)

    return call


def test_the_test_window_has_no_bearing_and_the_validation_window_has(tune):
    def spoiled(start):
        noise = np.random.default_rng(0).uniform(1, 900, len(FRAME))
        return FRAME.assign(value=FRAME.value.where(FRAME.date < start, noise))

    plain, after, within = tune(), tune(spoiled(CUT), "after"), tune(spoiled("2021-06-14"), "within")
    for name in ("trials.csv", "best.yaml"):  # the report also lists the data's suspect values
        assert (plain.folder / name).read_bytes() == (after.folder / name).read_bytes()
    assert (plain.trials.mape != within.trials.mape).all()


@pytest.mark.parametrize("mode", ["federated", "local", "centralized"])
def test_a_trials_score_is_that_of_a_run_on_the_validation_window(tune, quick_run, mode):
    tuned = tune(mode=mode, metric="mase_1", tuner="grid")
    again = quick_run(FRAME[FRAME.date < CUT], **tuned.settings | {"test_start": START})
    assert tuned.trials.mase_1.nunique() == 4
    assert again.info["summary"]["mase_1"] == pytest.approx(tuned.trials.mase_1.min())


def test_a_sites_unit_has_no_bearing(tune):
    scaled = FRAME.assign(value=FRAME.value * np.where(FRAME.site == "Japan", 1000, 1))
    assert tune(scaled, "scaled").trials.mape.to_numpy() == pytest.approx(tune().trials.mape, rel=1e-4)


def test_trials_side_by_side_give_the_same_results(tune):
    pd.testing.assert_frame_equal(tune(tuner="genetic").trials, tune(tuner="genetic", output="two", workers=2).trials)


def test_a_strategys_trial_scores_as_a_run_does_and_a_refused_one_is_reported(tune, quick_run):
    options = {"model": SMALL_HYBRID, "tuner": "grid", "space": {"strategy": ["fedavg", "bulyan", "median"]}}
    options["strategy"] = {"name": "bulyan", "faulty": 1}
    one = tune(**options)
    assert [*one.trials.strategy] == ["bulyan", "fedavg", "median"] and [*one.trials.mape.isna()] == [
        True,
        False,
        False,
    ]
    assert "1 of 3 trials failed" in one.info["notes"][0] and "bulyan" in one.trials.failure[0].lower()
    unshared = quick_run(FRAME[FRAME.date < CUT], strategy="median", test_start=START)
    assert unshared.info["summary"]["mape"] == pytest.approx(one.trials.mape[2])


def test_an_interrupted_search_goes_on_where_it_was(tune, monkeypatch):
    def interrupt(activity, done):
        if activity.startswith("3 of"):
            raise KeyboardInterrupt

    whole, simulate, runs = tune(output="whole"), validation.simulate, []
    with pytest.raises(KeyboardInterrupt):
        tune(progress=interrupt)
    monkeypatch.setattr(validation, "simulate", lambda *given: runs.append(1) or simulate(*given))
    pd.testing.assert_frame_equal(tune().trials, whole.trials)
    assert len(runs) == 1


def test_a_trial_cannot_win_by_losing_a_site(tune, monkeypatch):
    simulate = validation.simulate

    def lossy(plan, *rest):
        outcome = simulate(plan, *rest)
        if plan.algorithm.job.model.options:
            del outcome.scores["Spain"]
        return outcome

    monkeypatch.setattr(validation, "simulate", lossy)
    tuned = tune(trials=2)
    assert tuned.trials.failure[1] == "it left Spain without a score" and tuned.settings["model"] == {"name": "elm"}


def test_zeros_gaps_and_late_sites_do_not_stop_it(tune):
    frame = FRAME[(FRAME.site != "Spain") | (FRAME.date > CUT)]
    frame = frame[(frame.site != "Japan") | ~frame.date.between("2021-06-10", "2021-06-20")]
    frame = frame.assign(value=frame.value.where(frame.date != "2021-06-01", 0))
    tuned = tune(frame, trials=2, validation_start=None, data={"screen": False})
    assert tuned.info["metric"] == "mase" and [*tuned.info["best"]["sites"]] == ["France", "Japan"]
    assert any(note.startswith("Spain: no score") for note in tuned.info["notes"])


def test_the_command_that_is_printed_runs_the_best_settings(tmp_path, capsys):
    FRAME.to_csv(path := tmp_path / "it's here.csv", index=False)
    given = [f"data.path={path}", "model=elm", "model.hidden=9", "horizon=3", "quantiles=[0.2,0.8]"]
    search = ["space.model.penalty={low:0.01,high:9.0,log:true}", "model.penalty=1e6", "tuner=sparrow", "trials=3"]
    assert main(["tune", *given, *search, "workers=1", f"output={tmp_path / 'tuned'}"]) == 0
    command = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert main([*command[1:], "workers=1", f"output={tmp_path / 'run'}"]) == 0
    tuned, run = fedcarbon.Run(tmp_path / "tuned").info, fedcarbon.Run(tmp_path / "run").info
    assert f"penalty: {tuned['best']['values']['model.penalty']}" in (tmp_path / "run" / "config.yaml").read_text()
    assert tuned["best_trial"] and run["window"]["start"].startswith(tuned["window"]["stop"]) and run["horizon"] == 3


@given(st.text("a.= '\"\\[{,$é", max_size=6) | st.just("null"), st.sampled_from(["North", "St. Louis, (east)"]))
def test_settings_survive_the_command_line(text, name):
    settings = {"data": {"path": text, "rename": {name: text}}, "holdout": [text, "1"], "hierarchy": {name: [text]}}
    assert tree([*overrides(settings)]) == settings


def test_a_trial_of_another_model_gets_all_its_values():
    request = TuneRequest.of({"model": {"name": "elm"}})
    assert request.changed({"model.hidden": 128, "model.name": "elm", "rounds": 16}) == {"model": {"name": "elm"}}
    assert request.changed({"model.hidden": 128, "model.name": "mlp"}) == {"model": {"name": "mlp", "hidden": 128}}


@pytest.mark.parametrize("part", ["model", "strategy"])
def test_each_default_space_is_within_its_entrys_settings(part):
    for name in catalog.entries(f"space/{part}"):
        for key, dimension in space_of(catalog.entry(f"space/{part}", name)).items():
            for value in dimension.levels(4):
                assert getattr(catalog.build(part, catalog.Choice(name, {key: value})), key) == value


def test_a_plugins_space_is_used_without_what_the_user_has_set(tune, tmp_path, monkeypatch):
    (folder := tmp_path / "conf" / "space" / "model").mkdir(parents=True)
    (folder / "elm.yaml").write_text("hidden: [4, 8]\ngain: [0.5, 1]")
    monkeypatch.setenv("FEDCARBON_CONF", str(tmp_path / "conf"))
    assert tune(model={"name": "elm", "gain": 0.2}, trials=1).info["space"] == {"model.hidden": "4, 8"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"privacy": "dp"}, "spend the budget"),
        ({"privacy": "secagg_dp"}, "spend the budget"),
        ({"privacy": "secagg"}, "withhold the scores"),
        ({"tunner": "tpe"}, "did you mean 'tuner'"),
        ({"tuner": {"name": "sparrow", "population": 1}}, "tuner.population=1"),
        ({"trials": 0}, "trials=0"),
        ({"model": "naive"}, "no model or strategy setting left to tune"),
        ({"space": {"horizon": [1, 2]}}, "space.horizon cannot be tuned"),
        ({"space": {"model": {"hiden": [1, 2]}}}, "did you mean 'model.hidden'"),
        ({"space": {"model": {"hidden": {"low": 1.0, "high": 9.0}}}}, "in space.model.hidden.*integer"),
        ({"space": {"rounds": [1, 2]}}, "makes no difference"),
        ({"space": "everything"}, "write space=model"),
        ({"validation_start": CUT}, "between it and the test window"),
        ({"validation_start": "2021-01-03"}, "all 4 trials failed.*rows are needed"),
    ],
)
def test_a_mistake_is_refused_and_leaves_nothing(tune, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        tune(**options)
    assert not [*tmp_path.iterdir()]


def test_the_page_charts_the_search_the_sites_and_each_setting(tune):
    space = {"model": {"hidden": [4, 16], "penalty": {"low": 0.1, "high": 9.0, "log": True}}}
    tuned = tune(model={"name": "elm", "penalty": 1e6}, space=space)
    kinds = re.findall(r'"kind":"(\w+)"', (tuned.folder / "report.html").read_text().partition("</main>")[0])
    assert kinds == ["Lines", "Bars", "Intervals", "Scatter"]
