"""What the sites are sent in each round."""

from panels import table

import fedcarbon
from fedcarbon.strategies.base import mean_delta


def test_a_strategy_that_changes_its_state_in_place_sends_the_new_weights(quick_run):
    class Copying(fedcarbon.Strategy):
        def aggregate(self, state, updates):
            return {"weights": state["weights"] + mean_delta(updates)}

    class InPlace(fedcarbon.Strategy):
        def aggregate(self, state, updates):
            state["weights"] += mean_delta(updates)
            return state

    options = {"model": "mlp", "rounds": 3, "validation": {"share": 0}}
    copying, in_place = (quick_run(table(), strategy=rule(), **options) for rule in (Copying, InPlace))
    assert in_place.forecast["forecast"].tolist() == copying.forecast["forecast"].tolist()
