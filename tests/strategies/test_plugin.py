"""The example package, found the way an installed one is."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import fedcarbon
from fedcarbon import UserError
from fedcarbon.conf import catalog
from fedcarbon.job import Choice
from fedcarbon.models.base import LocalModel
from fedcarbon.strategies.base import Update

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
DATA = {"data": {"sites": 3, "days": 120}, "horizon": 2, "rounds": 2, "workers": 1}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """What an editable install leaves: the package on the path, and its entry points in a `.dist-info`."""
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    lines = [line for group, points in groups.items() for line in (f"[{group}]", *map(" = ".join, points.items()))]
    (info := tmp_path / "fedcarbon_example-1.0.dist-info").mkdir()
    (info / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE)
    catalog._installed.cache_clear()
    yield
    catalog._installed.cache_clear()


def test_a_plugins_strategy_and_model_enter_a_benchmark(installed, tmp_path):
    model = {"hidden": 4, "head": "none", "garch": False}
    chosen = {"strategies": ["geometric_median"], "models": ["hybrid", "moving_mean"], "model": model}
    board = fedcarbon.compare(**DATA, **chosen, network=False, output=tmp_path / "out").leaderboard.set_index("name")
    assert board["mape"]["hybrid/geometric_median"] < board["mape"]["moving_mean"]


def test_a_plugins_model_is_saved_and_forecasts_again(installed, tmp_path):
    first = fedcarbon.run(**DATA, model={"name": "moving_mean", "window": 3}, output=tmp_path / "first")
    again = fedcarbon.forecast(first, output=tmp_path / "again")
    last = first.backtest.query("lead == 1").groupby("site").tail(3).groupby("site")["actual"].mean()
    np.testing.assert_allclose(again.forecast.groupby("site")["forecast"].first(), last)


def test_the_geometric_median_of_a_quadrilateral_is_where_its_diagonals_cross(installed):
    corners = [(0, 0), (4, 0), (9, 9), (0, 4)]
    updates = {str(corner): Update({"delta": np.array(corner)}, 1, 1, 1.0) for corner in corners}
    rule = catalog.build("strategy", Choice("geometric_median", {"iterations": 200}))
    np.testing.assert_allclose(rule.aggregate({"weights": np.zeros(2)}, updates)["weights"], [2, 2], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "message"), [("_target_: no.Such", "cannot be imported"), ("a: [", "not a YAML mapping")]
)
def test_a_broken_entry_names_its_file(tmp_path, monkeypatch, text, message):
    (tmp_path / "strategy").mkdir()
    (tmp_path / "strategy" / "mine.yaml").write_text(text)
    monkeypatch.setenv("FEDCARBON_CONF", str(tmp_path))
    with pytest.raises(UserError, match=message) as error:
        catalog.build("strategy", Choice("mine"))
    assert "mine.yaml" in str(error.value)


@dataclass(frozen=True)
class Unfinished(LocalModel):
    pass


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("fedcarbon.conf.catalog.Choice", "extends fedcarbon.models.base.Model"),
        (f"{__name__}:Unfinished", "no method fit"),
    ],
)
def test_an_entry_that_breaks_the_contract_is_refused_before_any_site_starts(tmp_path, monkeypatch, target, complaint):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "mine.yaml").write_text(f"_target_: {target}")
    monkeypatch.setenv("FEDCARBON_CONF", str(tmp_path))
    with pytest.raises(fedcarbon.UserError, match=complaint):
        fedcarbon.run(model="mine", output=tmp_path / "run")
