"""Every tuner keeps the same contract, and those that we wrote follow their papers."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedcarbon.common.errors import UserError
from fedcarbon.conf import catalog
from fedcarbon.tuning import sparrow
from fedcarbon.tuning.base import Problem
from fedcarbon.tuning.grid import Grid
from fedcarbon.tuning.particle_swarm import ParticleSwarm
from fedcarbon.tuning.search import each, search
from fedcarbon.tuning.space import Range, space_of

SPACE = space_of({"rate": {"low": 1e-4, "high": 1, "log": True}, "depth": {"low": 1, "high": 20}, "kind": [*"abc"]})
DEFAULTS = {"rate": 0.123456789, "depth": 3, "kind": "a"}


def bowl(values):
    return (math.log10(values["rate"]) + 3) ** 2 + ((values["depth"] - 15) / 5) ** 2 + (values["kind"] != "c")


def run(tuner, loss=bowl, space=SPACE, defaults=DEFAULTS, trials=20, seed=0):
    return search(tuner, space, each(loss), defaults=defaults, trials=trials, seed=seed)


@pytest.fixture(params=catalog.entries("tuner"))
def tuner(request):
    return catalog.build("tuner", catalog.Choice(request.param))


def test_a_search_begins_with_the_defaults_stays_in_its_space_and_repeats_quietly(tuner, capfd, recwarn):
    found = run(tuner)
    assert found.trials[0].values == DEFAULTS
    assert len({repr(trial.values) for trial in found.trials}) == len(found.trials) == 20
    assert all(SPACE[name].position(value) is not None for t in found.trials for name, value in t.values.items())
    assert all(type(trial.values["depth"]) is int for trial in found.trials)
    assert found.best.loss == min(bowl(trial.values) for trial in found.trials) < bowl(DEFAULTS)
    assert found == run(tuner) != run(tuner, seed=1)
    assert capfd.readouterr() == ("", "") and not recwarn


def test_the_unit_of_the_loss_does_not_matter(tuner):
    plain, scaled = run(tuner), run(tuner, lambda values: 1024 * bowl(values))
    assert [trial.values for trial in plain.trials] == [trial.values for trial in scaled.trials]


def test_defaults_outside_the_space_win_unless_they_are_beaten(tuner):
    assert run(tuner, lambda values: 1.0, defaults={"depth": None}, trials=8).best.values == {"depth": None}


def test_failures_are_kept_with_their_reasons(tuner, recwarn):
    def brittle(values):
        if values["kind"] == "a":
            raise ArithmeticError("no\nluck")
        return math.nan if values["depth"] > 12 else bowl(values)

    found = run(tuner, brittle, trials=30)
    assert {trial.failure for trial in found.failed} == {"ArithmeticError: no luck", "its loss is nan"}
    assert found.table().loss.isna().sum() == len(found.failed) and not found.best.failure and not recwarn
    with pytest.raises(UserError, match=r"trials failed.*ZeroDivisionError"):
        run(tuner, lambda values: 1 / 0)


def test_a_space_that_is_used_up_ends_the_search(tuner):
    found = run(tuner, lambda values: values["x"], space_of({"x": [3, 1, 2]}), {"x": 3})
    assert len(found.trials) <= 3 and found.best.values == {"x": 1}


@pytest.mark.parametrize("name", ["tpe", "genetic", "particle_swarm", "sparrow"])
def test_a_tuner_that_learns_beats_chance(name):
    space, centre = space_of({key: {"low": 0, "high": 1.0} for key in "wxyz"}), np.array([0.7, 0.3, 0.6, 0.8])
    tuner, trials = catalog.build("tuner", catalog.Choice(name)), 60 if name == "tpe" else 200

    def distance(values):
        return np.linalg.norm([values.get(key, 0) for key in space] - centre)

    chance = np.linalg.norm(np.random.default_rng(0).random((200, trials, 4)) - centre, axis=2).min(axis=1)
    assert np.median([run(tuner, distance, space, {}, trials, seed).best.loss for seed in range(5)]) < np.median(chance)


def test_a_grid_that_fits_is_tried_whole():
    space = space_of({"rate": {"low": 0.001, "high": 1, "log": True}, "kind": ["a", "b"]})
    found = run(Grid(), lambda values: 0, space, {}, trials=9)
    assert [(*t.values.values(),) for t in found.trials[1:]] == [*product([0.001, 0.01, 0.1, 1], "ab")]


class Draws:
    """Stands in for a generator, with the numbers of a worked example."""

    def __init__(self, *draws):
        self.draws = iter(draws)

    def random(self, shape=()):
        return np.broadcast_to(next(self.draws), shape)

    standard_normal = random


def test_a_swarm_moves_as_worked_by_hand():
    swarm = ParticleSwarm(population=4, inertia=0.5, cognitive=1, social=2)
    draws = Draws([[0.2], [0.6], [1.0]], 0.6, 0.5, 0.25, 0.5, 0.25)
    moves = swarm.propose(Problem({}, np.array([0.0]), 12), draws)
    assert next(moves).ravel() == pytest.approx([0, 0.2, 0.6, 1])  # with velocities 0.3, 0.2, 0, -0.2
    assert moves.send(np.array([3, 1, 2, 4])).ravel() == pytest.approx([0.25, 0.3, 0.4, 0.5])
    # The second and fourth got worse and are drawn back to 0.2 and 1; the third, at 0.4, now leads.
    assert moves.send(np.array([2, 5, 0, 6])).ravel() == pytest.approx([0.45, 0.35, 0.3, 0.45])


def test_sparrows_move_as_worked_by_hand():
    flock, losses = np.array([[0.5, -0.5], [0.1, 0.3], [-0.2, 0.4], [0.7, -0.5]]), np.array([1.0, 2, 3, 5])
    assert sparrow.Sparrow().produce(flock[:1], 4, Draws(0.3, 0.5)) == pytest.approx(flock[:1] * math.exp(-0.5))
    assert sparrow.Sparrow().produce(flock[:1], 4, Draws(0.9, 0.25))[0] == pytest.approx([0.75, -0.25])
    moved = sparrow.scrounge(flock, 1, np.array([0.4, -0.4]), Draws(0.5, [0.9, 0.1]))
    step = np.array([0.3, 0.7]) @ np.linalg.pinv([[1, -1]])  # the paper's |x - p| A+
    assert moved[0] == pytest.approx(np.array([0.4, -0.4]) + step)
    assert moved[1:] == pytest.approx(0.5 * np.exp([[0.1, -0.1], [0, 0]]))
    watched = sparrow.watch(flock, losses, np.array([2, 0]), Draws(0.5, 0.75))
    assert watched == pytest.approx(np.array([[0.85, -0.05], [0.5 + 0.5 * 0.2 / -0.8, -0.5]]))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 50), st.integers(1, 5000), st.booleans(), st.sampled_from([1, 1e-7, 0.37]), st.floats(0, 1))
def test_a_range_finds_its_own_values_again(low, width, log, unit, position):
    dimension = Range(low * unit, (low + width) * unit, log)
    value = dimension.at(position)
    assert dimension.low <= value <= dimension.high
    assert dimension.at(dimension.position(value)) == pytest.approx(value, rel=1e-3, abs=1e-3 * width * unit)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"low": 2, "high": 1}, "below high"),
        ({"low": 0, "high": 1, "log": True}, "above zero"),
        ({"low": 0}, "both low and high"),
        ({"low": 0, "high": 1, "lg": True}, "did you mean 'log'"),
        ([], "write options"),
        ("7", "write options"),
    ],
)
def test_a_wrong_space_is_named(given, message):
    with pytest.raises(UserError, match=rf"space\.model\.width.*{message}"):
        space_of({"model": {"width": given}})
