"""Differential privacy at the server: charge each release to the budget, and say how noisy its result is."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.messages import Train
from fedcarbon.aggregation.path import Exchange, Proceed
from fedcarbon.aggregation.reducers import Reducer, Result, Sum, Sums
from fedcarbon.aggregation.rounds import EachUpdate, MeanUpdate
from fedcarbon.aggregation.schema import ANY_ARRAYS
from fedcarbon.aggregation.stage import Stage
from fedcarbon.privacy import gaussian
from fedcarbon.privacy.account import PrivacyState
from fedcarbon.privacy.settings import DP
from fedcarbon.state import Arrays
from fedcarbon.strategies.noise_shrinkage import TRUST, NoiseShrinkage


@dataclass(frozen=True)
class ServerContext:
    """What the server's privacy steps work with. `save` writes the checkpoint, which holds `state`."""

    federation: Federation
    state: PrivacyState
    save: Callable[[], None]


@dataclass(frozen=True)
class Spending:
    """The server's step under differential privacy. It weighs sites alike, since their row counts are private too."""

    privacy: DP
    context: ServerContext

    def __call__(self, exchange: Exchange, proceed: Proceed) -> Result:
        state, stage = self.context.state, exchange.stage
        exchange = self._charged(exchange)
        if isinstance(stage.reducer, EachUpdate | MeanUpdate):
            return proceed(self._round(exchange, stage.reducer))
        # A stage is paid for once in a run, and the final fit uses its estimate again.
        known = state.estimates.get(stage.name, Result())
        means = _NoisyMeans(self.privacy, exchange.spec.cost, known)
        result = proceed(self._with(exchange, Stage(stage.name, ANY_ARRAYS, means), bound=1.0, unpaid=known))
        state.estimates[stage.name] = result
        state.costs.pop(stage.name, None)
        return result

    def _charged(self, exchange: Exchange) -> Exchange:
        """Charges the exchange's cost to the account, once, and saves that before any site is asked."""
        state = self.context.state
        spec = replace(exchange.spec, cost=state.costs.get(exchange.stage.name, 0.0))
        if spec.cost and spec.release not in state.charged:
            state.charged.append(spec.release)
            state.account = replace(state.account, spent=state.account.spent + spec.cost)
            self.context.save()
        return replace(exchange, spec=spec)

    def _round(self, exchange: Exchange, reducer: EachUpdate | MeanUpdate) -> Exchange:
        """Adapts a round to the noise: gives the strategy and the sites its trust, the Wiener factor of an update."""
        assert isinstance(reducer.strategy, NoiseShrinkage)
        asked, trust = exchange.asked, 0.0
        if exchange.spec.cost:
            variance = self.privacy.draws(asked) * (gaussian.deviation(1.0, exchange.spec.cost) / asked) ** 2
            trust = 1 / (1 + reducer.state["weights"].size * variance)
        requests = {
            site: replace(request, broadcast=request.broadcast | {TRUST: np.array(trust)})
            for site, request in exchange.requests.items()
            if isinstance(request, Train)
        }
        stage = replace(exchange.stage, reducer=replace(reducer, strategy=replace(reducer.strategy, trust=trust)))
        return self._with(replace(exchange, requests=requests), stage, self.privacy.clip, unpaid=Result(reducer.state))

    def _with(self, exchange: Exchange, stage: Stage, bound: float, unpaid: Result) -> Exchange:
        """The exchange for `stage`, with any noise of the server's. If it has no budget, its result is `unpaid`."""
        if not exchange.spec.cost:
            stage = Stage(stage.name, reducer=_Unchanged(unpaid))
        elif self.privacy.noise == "server":
            stage = replace(stage, reducer=_ServerNoise(stage.reducer, bound, exchange.spec.cost))
        return replace(exchange, stage=stage)


@dataclass(frozen=True)
class _Unchanged(Sum):
    result: Result

    def finalize(self, partial: Sums) -> Result:
        return self.result


@dataclass(frozen=True)
class _ServerNoise(Sum):
    """Clips each site's arrays again, and adds the noise to their sum before `inner` sees it."""

    inner: Reducer[Sums]
    bound: float
    cost: float

    def accumulate(self, site: str, arrays: Arrays) -> Sums:
        return super().accumulate(site, gaussian.clipped(arrays, self.bound))

    def finalize(self, partial: Sums) -> Result:
        noised = gaussian.noised(partial.arrays, gaussian.deviation(self.bound, self.cost))
        return self.inner.finalize(replace(partial, arrays=noised))


@dataclass(frozen=True)
class _NoisyMeans(Sum):
    """Reduces noisy sums to means and variances, combined by precision with the earlier estimates in `known`."""

    privacy: DP
    cost: float
    known: Result

    def finalize(self, partial: Sums) -> Result:
        means, variances = dict(self.known.arrays), dict(self.known.variances)
        for key, total in partial.arrays.items():
            holders = partial.holders[key]
            draws = self.privacy.draws(holders)
            mean, variance = total / holders, draws * (gaussian.deviation(1.0, self.cost) / holders) ** 2
            if key in means and means[key].shape == mean.shape:
                weight = variance / (variance + variances[key])
                mean, variance = mean + weight * (means[key] - mean), variance * (1 - weight)
            means[key], variances[key] = np.asarray(mean, np.float64), float(variance)
        return Result(means, variances)
