"""The standard methods, each against a library, a worked example or its defining equations."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from fedcarbon.common.frequency import Frequency
from fedcarbon.job import Task
from fedcarbon.models import grey
from fedcarbon.models.estimators.elm import HiddenLayer
from fedcarbon.models.estimators.lssvm import lssvm
from fedcarbon.models.ets import Smoother
from fedcarbon.models.windowed.decomposition import BANDWIDTH_PENALTY, Decomposition, vmd
from fedcarbon.models.windowed.network import ENCODERS
from fedcarbon.models.windowed.neural import Neural
from fedcarbon.models.windowed.objective import WindowObjective
from fedcarbon.models.windowed.windows import WindowExamples, WindowRows

STEPS = np.arange(256)
TONES = np.array([np.sin(2 * np.pi * STEPS / period) for period in (64, 5)])


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_grey_gives_the_textbook_coefficients_and_their_next_value():
    x = np.array([2.874, 3.278, 3.337, 3.390, 3.679])  # the usual first example of GM(1,1)
    a, b = -0.03720, 3.06536
    assert grey.coefficients(x) == pytest.approx((a, b), abs=1e-5)
    accumulated = (x[0] - b / a) * np.exp(-a * np.arange(4, 8)) + b / a
    np.testing.assert_allclose(grey.extrapolate(x, 3), np.diff(accumulated), rtol=1e-4)


@given(st.floats(-0.03, 0.03), st.integers(4, 20), st.floats(1e-6, 1e9))
def test_grey_continues_slow_exponential_growth(rate, steps, size):
    x = size * np.exp(rate * np.arange(steps + 3))
    np.testing.assert_allclose(grey.extrapolate(x[:steps], 3), x[steps:], rtol=1e-3)


@pytest.mark.parametrize(("form", "period"), [*product([(None, False), (0.1, False), (0.1, True)], [1, 7])])
def test_ets_from_one_pass_is_what_statsmodels_forecasts_at_each_origin(random, form, period):
    x = random.normal(0.1, 1, 90).cumsum() + 3 * np.sin(2 * np.pi * np.arange(90) / 7)
    smoother, _ = Smoother(*form, period).fit(x[:60])
    origins = np.array([59, 63, 89])
    expected = [smoother.model(x[: at + 1]).smooth(np.array(smoother.parameters)).forecast(16) for at in origins]
    np.testing.assert_allclose(smoother.forecast(x, origins, 16), expected, atol=1e-9)


def test_elm_from_summed_pieces_is_ridge_regression_on_the_hidden_units(random):
    x, y, layer = random.normal(size=(9000, 4)), random.normal(3, 1, 9000), HiddenLayer.drawn(4, 10, 1.0, seed=0)
    machine = layer.solve(layer.equations(x[:50], y[:50]) + layer.equations(x[50:], y[50:]), penalty=20.0)
    units = np.tanh(x @ layer.matrix + layer.shift)
    np.testing.assert_allclose(machine(x), Ridge(20.0).fit(units, y).predict(units))


def test_lssvm_solves_the_bordered_system_of_its_paper(random):
    x, y, new = random.normal(size=(40, 3)), random.normal(5, 1, 40), random.normal(size=(9, 3))
    kernel = np.exp(-0.3 * cdist(np.r_[x, new], x, "sqeuclidean"))
    system = np.block([[np.zeros((1, 1)), np.ones((1, 40))], [np.ones((40, 1)), kernel[:40] + np.eye(40) / 7]])
    constant, *weights = np.linalg.solve(system, np.r_[0, y])
    np.testing.assert_allclose(lssvm(x, y, c=7, gamma=0.3)(new), kernel[40:] @ weights + constant)


def test_vmd_gives_the_modes_of_the_port_of_its_authors_code(random):
    x = TONES.sum(axis=0) + np.cos(2 * np.pi * STEPS / 3) / 2 + random.normal(0, 0.1, len(STEPS))
    expected, _, centres = pytest.importorskip("vmdpy").VMD(x, BANDWIDTH_PENALTY, 0, 3, False, 1, 1e-7)
    # The port fills in the one frequency that a mirrored signal lacks with its neighbour's value.
    np.testing.assert_allclose(vmd(x[None], 3, iterations=len(centres) - 1)[0], expected, atol=5e-3)
    np.testing.assert_allclose(vmd(x[None], 3)[0], expected, atol=5e-3)


@pytest.mark.parametrize(("method", "fast"), [("vmd", 1), ("eemd", 0)])
def test_a_decomposition_parts_two_tones_and_the_level_whatever_the_other_rows_hold(random, method, fast):
    if method == "eemd":
        pytest.importorskip("PyEMD")
    decomposition, x = Decomposition(method, 3, seed=0), 10 + TONES.sum(axis=0)
    stretches = np.array([random.normal(size=len(x)), np.zeros(len(x)), x])
    components = decomposition(stretches)
    np.testing.assert_allclose(components.sum(axis=1), stretches, atol=1e-12)
    np.testing.assert_allclose(components[2], decomposition(x[None])[0], atol=1e-9)
    assert np.abs(components[2, fast] - TONES[1])[20:-20].mean() < 0.15
    assert components[2, decomposition.slowest].mean() == pytest.approx(10, abs=0.2)


def test_the_bilstm_encodes_a_window_as_the_last_state_of_each_direction(random):
    encoder, window = ENCODERS["bilstm"](5, 2, 3), torch.tensor(random.normal(size=(4, 5, 2)), dtype=torch.float32)
    _, (last, _) = encoder.cell(window)
    torch.testing.assert_close(encoder(window), torch.cat([*last], dim=-1))


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_networks_gradient_is_the_slope_of_its_absolute_error_on_known_targets(random, encoder):
    *inputs, targets = (random.normal(size=(20, *shape)).astype(np.float32) for shape in ((5, 1), (3,), (2, 4), (2,)))
    targets[::3, 1] = np.nan
    examples = WindowExamples(WindowRows(*inputs, np.tile([1, 3], (20, 1))), targets)
    model, batch = Neural(encoder=encoder, hidden=4), np.arange(20)
    network = model.network(examples.rows, Task(Frequency("day"), 3))
    objective = WindowObjective(network, examples, model.inputs(examples.rows), [20], 0.1, 0.0, 1.0)
    weights = objective.initial_weights()
    with objective.workspace(weights, random):
        assert objective.gradient(0 * weights, batch)[0] == pytest.approx(np.nanmean(np.abs(targets)))
        _, gradient = objective.gradient(weights, batch)
        up, down = (objective.gradient(weights + step * gradient, batch)[0] for step in (0.01, -0.01))
    assert (up - down) / 0.02 == pytest.approx(gradient @ gradient, rel=0.02)
