"""The extreme learning machine, for tables."""

from fedcarbon.drivers.regressors.base import FormulaRegressor
from fedcarbon.models.estimators.elm import HiddenLayer
from fedcarbon.models.estimators.formulas import Formula
from fedcarbon.state import Array


class Elm(FormulaRegressor):
    """A ridge regression on `hidden` random tanh units, whose weights are drawn with the scale `gain`."""

    def __init__(self, hidden: int = 400, gain: float = 1.0, penalty: float = 0.01, random_state: int = 0) -> None:
        self.hidden, self.gain, self.penalty, self.random_state = hidden, gain, penalty, random_state

    def _learn(self, x: Array, y: Array) -> Formula:
        layer = HiddenLayer.drawn(x.shape[1], self.hidden, self.gain, self.random_state)
        return layer.solve(layer.equations(x, y), self.penalty)
