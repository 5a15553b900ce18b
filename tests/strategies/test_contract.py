"""What every strategy in the catalog must do."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedcarbon import UserError
from fedcarbon.conf import catalog
from fedcarbon.job import Choice

CENTRES = np.linspace(0.27, 0.33, 8)
CHOICES = [*map(Choice, catalog.entries("strategy")), Choice("clustered", {"by": "updates", "warm_up": 1})]


@pytest.fixture(scope="module", params=CHOICES, ids=lambda choice: "-".join([choice.name, *choice.options]))
def strategy(request):
    return catalog.build("strategy", request.param)


def test_it_brings_every_site_near_its_best_weights(toy, strategy):
    done = toy(strategy, CENTRES).run(50)
    for name, site in done.sites.items():
        np.testing.assert_allclose(done.weights(name), site.centre, atol=0.08)


def test_its_updates_have_the_shapes_that_it_declares(toy, strategy):
    federation = toy(strategy, CENTRES)
    for _ in range(10):
        shapes = strategy.shapes(federation.state)
        for update in federation.updates().values():
            assert update.arrays.keys() == shapes.keys()
            assert all(shapes[key] in (None, array.shape) for key, array in update.arrays.items())
        federation.run(1)


def test_it_leaves_its_inputs_as_they_were(toy, strategy):
    federation = toy(strategy, CENTRES)
    for _ in range(10):
        state, memory = federation.state, dict(federation.memory)
        before = deepcopy([state, memory])
        federation.run(1)
        np.testing.assert_equal([state, memory], before)


def test_saving_and_loading_after_each_round_changes_nothing(toy, strategy):
    plain, saved = toy(strategy, CENTRES).run(10), toy(strategy, CENTRES).run(10, saving=True)
    np.testing.assert_equal([plain.state, plain.memory], [saved.state, saved.memory])


def test_a_site_may_join_late_or_never_train(toy, strategy):
    federation = toy(strategy, CENTRES)
    federation.run(10, names=list(federation.sites)[1:]).run(2)
    for name in "site 00", "stranger":
        assert (federation.weights(name)[:4] > 0.05).all()


@settings(max_examples=5, deadline=None, derandomize=True)
@given(shift=st.floats(-50, 50), order=st.permutations(range(8)))
def test_its_step_depends_on_neither_the_weights_nor_the_names(toy, strategy, shift, order):
    random, federation = np.random.default_rng(0), toy(strategy, CENTRES)
    updates = {
        name: replace(update, arrays=update.arrays | {"delta": random.normal(size=6)})
        for name, update in federation.updates().items()
    }
    renamed = {name: list(updates.values())[at] for name, at in zip(updates, order, strict=True)}
    moved = strategy.aggregate(strategy.start(np.full(6, shift)), renamed)["weights"] - shift
    np.testing.assert_allclose(moved, strategy.aggregate(federation.state, updates)["weights"], atol=1e-9)


def test_it_works_with_one_site_or_says_that_it_cannot(toy, strategy):
    try:
        strategy.check(1)
    except UserError as error:
        assert "needs 3 sites" in str(error)
    else:
        assert (toy(strategy, [1.0]).run(10).weights("site 00") > 0.1).all()
