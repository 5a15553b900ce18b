"""Many sites' steps in one computation."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from panels import table
from threadpoolctl import threadpool_info
from torch import nn

from fedcarbon import TorchModel
from fedcarbon.report import run_page
from fedcarbon.training import cohort
from fedcarbon.training.lockstep import in_lockstep, together
from fedcarbon.training.module import Wrapped
from fedcarbon.training.threads import one_thread


def dense(window, horizon):
    return nn.Sequential(nn.Linear(window, 16), nn.ReLU(), nn.Linear(16, horizon))


def odd(window, horizon):
    return nn.Sequential(nn.Linear(window, 13), nn.GELU(), nn.Linear(13, horizon))


class Recurrent(nn.Module):
    def __init__(self, window, horizon):
        super().__init__()
        self.lstm = nn.LSTM(1, horizon, batch_first=True)

    def forward(self, window):
        return self.lstm(window[..., None])[0][:, -1]


def test_tasks_of_unequal_length_get_their_own_results_from_joint_calls():
    sizes = []

    def doubled(numbers):
        sizes.append(len(numbers))
        return [2 * number for number in numbers]

    def task(times):
        value = times
        for _ in range(times):
            value = together(doubled, "kind", value)
        return value

    assert in_lockstep([partial(task, times) for times in (3, 0, 1, 2)]) == [24, 0, 2, 8]
    assert sizes == [3, 2, 1] and task(2) == 8


def test_an_error_in_a_joint_call_is_raised_in_its_tasks_and_no_others():
    def task(divisor):
        try:
            return together(divide, divisor, divisor)
        except ZeroDivisionError:
            return "failed"

    def divide(divisors):
        return [6 // one for one in divisors]

    assert in_lockstep([partial(task, divisor) for divisor in (0, 2, 0, 3)]) == ["failed", 3, "failed", 2]


@pytest.mark.parametrize("build", [dense, odd, Recurrent])
def test_each_site_of_a_cohort_gets_pytorchs_gradient_and_the_bits_that_it_would_get_alone(build):
    random, network, reference = np.random.default_rng(0), Wrapped(build(8, 4), None), build(8, 4)
    draw = partial(random.standard_normal, dtype=np.float32)
    steps = [(draw(len(network.initial)), [draw((15, 8))], draw((15, 4)), "mse") for _ in range(9)]
    for step, (loss, gradient) in zip(steps, network.gradients.many(steps), strict=True):
        np.testing.assert_array_equal(gradient, network.gradients.many([step])[0][1])
        nn.utils.vector_to_parameters(torch.tensor(step[0]), reference.parameters())
        theirs = nn.functional.mse_loss(reference(torch.tensor(step[1][0])), torch.tensor(step[2]))
        expected = torch.cat([one.ravel() for one in torch.autograd.grad(theirs, [*reference.parameters()])])
        np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-5)
        assert loss == pytest.approx(theirs.item(), rel=1e-5)


@pytest.mark.parametrize(("layer", "stateless"), [(nn.Tanh(), True), (nn.Dropout(), False), (nn.BatchNorm1d(3), False)])
def test_a_module_with_buffers_or_random_numbers_is_stepped_site_by_site(layer, stateless):
    network = Wrapped(nn.Sequential(nn.Linear(2, 3), layer), None)
    assert network.gradients.is_stateless(network.initial, [np.ones((2, 2), np.float32)]) == stateless


@pytest.mark.parametrize("strategy", ["scaffold", "ditto"])
def test_a_run_in_cohorts_equals_one_site_by_site(quick_run, monkeypatch, strategy):
    monkeypatch.setattr(run_page, "render", lambda *args, **kwargs: None)
    data, sizes, batched = table(list("ABCDEFGH"), parts=["all"]), [], cohort.CohortGradients._batched
    data = data[(data["site"] != "H") | (data["date"] > "2021-03-01")]
    options = {"model": TorchModel(dense), "strategy": strategy, "validation": {"share": 0}, "client": {"batch": 16}}

    def counted(self, steps):
        sizes.append(len(steps))
        return batched(self, steps)

    # Whether the bits agree depends on the processor, so batching is forced here.
    monkeypatch.setattr(cohort.CohortGradients, "_batched", counted)
    monkeypatch.setattr(cohort.CohortGradients, "_can_batch", lambda *_: True)
    joint = quick_run(data, **options).forecast
    assert max(sizes) >= 7
    monkeypatch.setattr(cohort.CohortGradients, "_can_batch", lambda *_: False)
    pd.testing.assert_frame_equal(quick_run(data, **options).forecast, joint, rtol=1e-4)


def test_one_thread_holds_pytorchs_own_maths_library_too_and_gives_the_threads_back():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with one_thread():
        assert "threads() : 2\n" not in torch.__config__.parallel_info().replace("interop_threads", "")
        assert {library["num_threads"] for library in threadpool_info()} == {1}
    assert torch.get_num_threads() == 2
    torch.set_num_threads(before)
