"""The accountant and the noise, against calculations that share nothing with them."""

import json

import numpy as np
import pytest
from scipy import integrate, stats

from fedcarbon import UserError
from fedcarbon.privacy import fixed_point, gaussian
from fedcarbon.privacy.accountant import cost_of, epsilon_of
from fedcarbon.privacy.ledger import BudgetLedger
from fedcarbon.privacy.policy import Policy


@pytest.mark.parametrize(("epsilon", "delta"), [(0.1, 1e-5), (1, 1e-5), (8, 1e-9), (30, 1e-3)])
def test_the_calibrated_noise_meets_the_definition_of_privacy_exactly(epsilon, delta):
    sigma = gaussian.deviation(1.0, cost_of(epsilon, delta))
    x = np.linspace(-12 * sigma - 1, 12 * sigma + 1, 400_001)
    excess = (stats.norm.pdf(x, 1, sigma) - np.exp(epsilon) * stats.norm.pdf(x, -1, sigma)).clip(0)
    assert integrate.trapezoid(excess, x) == pytest.approx(delta, rel=1e-3)
    assert epsilon_of(cost_of(epsilon, delta), delta) == pytest.approx(epsilon, abs=1e-4)


def test_noise_is_normal_at_the_scale_asked_for_and_follows_no_seed():
    draws = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        draws.append(gaussian.noised({"x": np.full(200_000, 5.0)}, 3.0)["x"])
    assert stats.kstest(draws[0], stats.norm(5, 3).cdf).statistic < 0.01
    assert abs(np.corrcoef(draws)[0, 1]) < 0.02


@pytest.mark.parametrize("value", [3.0, 1e30, 1e200, np.inf, np.nan])
def test_nothing_is_longer_than_the_bound_once_clipped(value):
    arrays = gaussian.clipped({"a": np.array([value, 4.0]), "b": np.array([[12]])}, 2.0)
    assert np.linalg.norm(np.r_[arrays["a"], arrays["b"][0]]) <= 2 + 1e-12


def test_clipping_keeps_the_direction_and_leaves_a_short_vector_alone():
    assert gaussian.clipped({"a": np.array([3.0, 4.0])}, 1.0)["a"] == pytest.approx([0.6, 0.8])
    assert gaussian.clipped({"a": np.array([3.0, 4.0])}, 6.0)["a"].tolist() == [3, 4]


def test_fixed_point_keeps_large_and_small_values_and_refuses_rather_than_clips():
    arrays, layout = {"a": np.array([[-4e12, 1e-7]]), "b": np.array(0.5)}, {"a": (1, 2), "b": ()}
    total = fixed_point.decode(1000 * fixed_point.encode(arrays, layout), layout)
    assert all(np.abs(total[key] - 1000 * arrays[key]).max() < 1e-10 for key in layout)
    with pytest.raises(UserError, match="kept out of the secure sum"):
        fixed_point.encode({"b": np.array(9e12)}, {"b": ()})


def test_a_ledger_adds_up_runs_stops_at_the_budget_and_does_not_start_afresh_when_damaged(tmp_path):
    ledger, policy, third = BudgetLedger(tmp_path / "budget.json"), Policy(epsilon=2), cost_of(2, 1e-5) / 3
    for run in "aab":
        ledger.charge(run, third, policy)
    with pytest.raises(UserError, match="own budget, epsilon=2"):
        ledger.charge("c", third / 100, policy)
    assert ledger.costs() == {"a": 2 * third, "b": third}
    shown = json.loads(ledger.path.read_text())
    assert (shown["epsilon_spent"], shown["epsilon_allowed"]) == (pytest.approx(2), 2)
    assert shown["runs"]["b"]["epsilon"] == epsilon_of(third, 1e-5)
    ledger.path.write_text('{"a": ')
    with pytest.raises(UserError, match="damaged"):
        ledger.charge("c", third, policy)


def test_a_ledger_of_format_1_still_counts(tmp_path):
    ledger = BudgetLedger(tmp_path / "budget.json")
    ledger.path.write_text(json.dumps({"runs": cost_of(2, 1e-5)}))
    with pytest.raises(UserError, match="own budget"):
        ledger.charge("next", 1e-3, Policy(epsilon=2))
    ledger.charge("next", 1e-3, Policy(epsilon=3))
    assert ledger.costs() == {"runs": cost_of(2, 1e-5), "next": 1e-3}
