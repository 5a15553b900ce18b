"""Strategies under SGD, against their papers' algorithms written out afresh in PyTorch."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from fedcarbon.job import ClientSettings
from fedcarbon.strategies.base import Cohort, Update
from fedcarbon.strategies.fedbuff import FedBuff
from fedcarbon.strategies.feddyn import FedDyn
from fedcarbon.strategies.fednova import FedNova
from fedcarbon.strategies.power_of_choice import PowerOfChoice
from fedcarbon.strategies.scaffold import Scaffold
from fedcarbon.training.losses import losses_and_slopes
from fedcarbon.training.trainer import LocalTrainer

RATE, ROUNDS = 0.05, 6


@dataclass
class Regression:
    """Least squares on fixed batches, whose inputs and answers differ from site to site."""

    tables: list
    rows = 10
    learning_rate, weight_decay = 1e9, 1e9  # neither may be used

    def batches(self, random):
        return self.tables

    def gradient(self, weights, batch):
        x, y = batch
        (loss,), (slope,) = losses_and_slopes("mse", (x @ weights)[None], y[None])
        return loss, x.T @ slope


@pytest.fixture
def sites():
    random = np.random.default_rng(0)
    inputs = [random.normal(0, scale, (steps, 5, 3)).astype("f4") for scale, steps in ((0.5, 2), (1, 4), (1.3, 7))]
    answers = random.normal(size=(3, 3)).astype("f4")
    return [Regression([(x, x @ answer) for x in own]) for own, answer in zip(inputs, answers, strict=True)]


def ours(strategy, sites, **client):
    settings, state, memory = ClientSettings("sgd", RATE, **client), strategy.start(np.zeros(3)), {}
    for _ in range(ROUNDS):
        updates = {}
        for name, site in zip("abc", sites, strict=True):
            trainer = LocalTrainer(site, {}, 1.0, 0, (), settings=settings)
            updates[name], memory[name] = strategy.train(strategy.broadcast(state, name), memory.get(name, {}), trainer)
        state = strategy.aggregate(state, updates)
    return state["weights"]


def descend(start, site, extra=lambda weights: 0, **options):
    """PyTorch's SGD on the site's loss plus an `extra` term."""
    weights = start.clone().requires_grad_()
    optimizer = torch.optim.SGD([weights], RATE, **options)
    for x, y in site.tables:
        optimizer.zero_grad()
        (torch.nn.functional.mse_loss(torch.tensor(x) @ weights, torch.tensor(y)) + extra(weights)).backward()
        optimizer.step()
    return weights.detach()


def test_scaffold_is_algorithm_1_of_karimireddy_with_option_ii(sites):
    x, c, controls = torch.zeros(3), torch.zeros(3), torch.zeros(3, 3)
    for _ in range(ROUNDS):
        ends = torch.stack([descend(x, site, (c - own).dot) for site, own in zip(sites, controls, strict=True)])
        steps = torch.tensor([[len(site.tables)] for site in sites])
        changes = -c + (x - ends) / (steps * RATE)
        x, c, controls = x + 0.7 * (ends - x).mean(0), c + changes.mean(0), controls + changes
    np.testing.assert_allclose(ours(Scaffold(server_rate=0.7), sites), x, atol=1e-5)


@pytest.mark.parametrize("rho", [0.0, 0.6])
def test_fednova_is_the_rule_of_wang_with_and_without_momentum(sites, rho):
    x, tau = torch.zeros(3), torch.tensor([len(site.tables) for site in sites])
    norms = (tau - rho * (1 - rho**tau) / (1 - rho)) / (1 - rho)
    for _ in range(ROUNDS):
        ends = torch.stack([descend(x, site, momentum=rho, weight_decay=0.1) for site in sites])
        x = x + norms.mean() * ((ends - x) / norms[:, None]).mean(0)
    np.testing.assert_allclose(ours(FedNova(), sites, momentum=rho, weight_decay=0.1), x, atol=1e-5)


def test_feddyn_is_algorithm_1_of_acar(sites):
    theta, h, gradients, alpha = torch.zeros(3), torch.zeros(3), torch.zeros(3, 3), 0.4
    for _ in range(ROUNDS):
        ends = torch.stack(
            [
                descend(theta, site, lambda w, g=own, at=theta: -g @ w + alpha / 2 * ((w - at) ** 2).sum())
                for site, own in zip(sites, gradients, strict=True)
            ]
        )
        gradients, h = gradients - alpha * (ends - theta), h - alpha * (ends - theta).sum(0) / 3
        theta = ends.mean(0) - h / alpha
    np.testing.assert_allclose(ours(FedDyn(alpha=alpha), sites), theta, atol=1e-5)


@pytest.mark.parametrize("name", ["mae", "mse", "huber"])
def test_a_loss_and_its_slope_are_pytorchs_on_the_known_targets(name):
    outputs, targets = np.random.default_rng(0).normal(0, 2, (2, 6, 4)).astype("f4")
    targets[::2, 1] = np.nan
    known, tensor = np.isfinite(targets), torch.tensor(outputs, requires_grad=True)
    theirs = getattr(torch.nn.functional, f"{name.replace('mae', 'l1')}_loss")(
        tensor[known], torch.tensor(targets[known])
    )
    theirs.backward()
    (loss,), (slope,) = losses_and_slopes(name, outputs[None], targets[None])
    assert loss == pytest.approx(theirs.item())
    np.testing.assert_allclose(slope, tensor.grad, atol=1e-7)


def test_fedbuff_steps_at_every_second_arrival_and_discounts_a_stale_update():
    """a reports after 1 s, b after 2 s, and c after 3 s. Each pushes a weight of its own."""
    strategy, steps = FedBuff(buffer=2), []
    own = {name: Update({"delta": np.eye(3)[at]}, 1, 1, 0.0, seconds=at + 1.0) for at, name in enumerate("abc")}
    state, cohort = strategy.start(np.zeros(3)), Cohort("abc", 3, np.random.default_rng(0), dict)
    for _ in range(3):
        updates = {name: own[name] for name in sorted(strategy.select(state, cohort))}
        before, state = state, strategy.aggregate(state, updates)
        steps.append(("".join(updates), strategy.waited(before, state, updates)))
    assert steps == [("abc", 2), ("ab", 1), ("ac", 1)]
    np.testing.assert_allclose(2 * state["weights"], [3, 1 + 0.5**0.5, 0.5**0.5])


def test_power_of_choice_draws_by_rows_and_keeps_the_highest_losses():
    strategy, asked = PowerOfChoice(candidates=3), []
    update = Update({"delta": np.zeros(1)}, 1000, 1, 0.0)
    state = strategy.aggregate(
        strategy.start(np.zeros(1)), dict.fromkeys("abcd", update) | {"e": replace(update, rows=1)}
    )

    def losses(names):
        asked.append(sorted(names))
        return {name: ord(name) for name in names}

    for seed in range(20):
        assert sorted(strategy.select(state, Cohort("abcde", 2, np.random.default_rng(seed), losses))) == asked[-1][1:]
    assert {len(names) for names in asked} == {3} and {name for names in asked for name in names} == {*"abcd"}
