"""What `dir`, `help` and type checkers see of the API."""

import inspect
import pydoc
from dataclasses import fields

import pytest

import fedcarbon
from fedcarbon.api import options
from fedcarbon.conf.settings import Settings
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.drivers.kaya.settings import KayaSettings
from fedcarbon.drivers.scenarios.settings import ScenarioSettings
from fedcarbon.drivers.settings import PredictSettings, RegressSettings
from fedcarbon.experiments.benchmark.study import BenchmarkStudy
from fedcarbon.experiments.tune.request import TuneSettings


@pytest.mark.parametrize(
    ("keywords", "settings"),
    [
        (options.DataOptions, [DataSettings]),
        (options.RunOptions, [Settings]),
        (options.TuneOptions, [Settings, TuneSettings]),
        (options.CompareOptions, [Settings, BenchmarkStudy]),
        (options.RegressOptions, [RegressSettings]),
        (options.PredictOptions, [PredictSettings]),
        (options.ScenarioOptions, [ScenarioSettings]),
        (options.KayaOptions, [KayaSettings]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_typed_keywords_are_the_settings(keywords, settings):
    real = {field.name for kind in settings for field in fields(kind)} - {"run", "settings"}
    assert keywords.__annotations__.keys() - {"config", "name", "experiment"} == real


def test_help_shows_each_function_with_its_settings():
    assert {"run", "whatif", "Run"} <= {*dir(fedcarbon)}
    assert {"source", "totals", "targets"} <= inspect.signature(fedcarbon.run).parameters.keys()
    text = pydoc.render_doc(fedcarbon, renderer=pydoc.plaintext)
    assert all(f"{name}(" in text for name in fedcarbon.__all__) and "factors: 'Sequence[str]'" in text
