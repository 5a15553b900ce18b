"""`privacy=dp`, with or without secure sums. Sites count alike, since their numbers of rows are private too."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.aggregation.messages import PrivacySpec, Score, Step, Train
from fedcarbon.models.base import ROUNDS, VARIANCE
from fedcarbon.privacy import gaussian
from fedcarbon.privacy.fixed_point import Layout
from fedcarbon.privacy.secure_sum import Total
from fedcarbon.privacy.settings import DP, SecAgg
from fedcarbon.server.channels.clear import Channel, Gathered
from fedcarbon.server.channels.masked import MaskedChannel
from fedcarbon.state import Arrays, summed
from fedcarbon.strategies.base import EVERYONE, Strategy, Update
from fedcarbon.strategies.noise_shrinkage import TRUST, NoiseShrinkage


@dataclass(frozen=True)
class NoisedChannel(Channel):
    privacy: DP

    def add_up(self, step: Step | Score, names: Sequence[str]) -> Arrays:
        """Noisy means with their variances. A stage is paid for once in a run, and the final fit uses it again."""
        stage, estimates = step.name, self.at.estimates.setdefault(step.name, {})
        if cost := self.at.costs.get(stage):
            terms = self._charge(stage, cost)
            sent = {name: reply.arrays for name, reply in self.federation.ask_all(step, names, terms).items()}
            if total := self._total(terms, sent, len(names), None, bound=1.0):
                for key, value in total.sums.items():
                    holders = total.holders[key]
                    draws = self._draws(total.sites if isinstance(self.privacy, SecAgg) else holders, len(names))
                    variance = draws * (gaussian.deviation(1.0, cost) / holders) ** 2
                    estimates |= _refined(estimates, key, value / holders, variance)
            del self.at.costs[stage]
        return estimates

    def gather(self, number: int, broadcasts: Mapping[str, Arrays], asked: int, strategy: Strategy) -> Gathered:
        """With nothing to spend, the sites train on for themselves and send nothing."""
        cost, shapes = self.at.costs.get(ROUNDS, 0.0), {"delta": self.at.state["weights"].shape}
        terms, trust = self._charge(f"round {number}", cost), self._trust(cost, asked)
        requests = {name: Train(number, one | {TRUST: np.array(trust)}) for name, one in broadcasts.items()}
        sent = {name: reply.arrays for name, reply in self.federation.ask(requests, terms).items()}
        if not cost:
            return Gathered({}, len(sent), None)
        if isinstance(strategy, NoiseShrinkage) and strategy.inner.needs == "deltas":
            deltas = {name: sent[name]["delta"] for name in self.federation.sound(sent, shapes)}
            sites = len(deltas)
        elif total := self._total(terms, sent, asked, shapes, self.privacy.clip):
            deltas, sites = {EVERYONE: total.sums["delta"] / total.sites}, total.sites
        else:
            deltas, sites = {}, 0
        return Gathered({name: Update.bare({"delta": trust * delta}) for name, delta in deltas.items()}, sites, None)

    def _charge(self, release: str, cost: float) -> PrivacySpec:
        """Saved before anyone is asked. Asking again is free: sites replay their noise, or the first went unseen."""
        at, terms = self.at, self.at.terms(release, cost)
        if cost and terms.release not in at.charged:
            at.charged.append(terms.release)
            at.account = replace(at.account, spent=at.account.spent + cost)
            self.save()
        return terms

    def _total(
        self, terms: PrivacySpec, sent: Mapping[str, Arrays], asked: int, shapes: Layout | None, bound: float
    ) -> Total | None:
        privacy, by_server = self.privacy, self.privacy.noise == "server"
        if isinstance(privacy, SecAgg):
            total = MaskedChannel(self.federation, self.at, self.save, privacy).total(terms, sent, asked, shapes)
        else:
            accepted = [sent[name] for name in self.federation.sound(sent, shapes)]
            sums = summed(gaussian.clipped(arrays, bound) if by_server else arrays for arrays in accepted)
            total = Total(sums, Counter(key for one in accepted for key in one), len(accepted)) if accepted else None
        if total and by_server:
            return replace(total, sums=gaussian.noised(total.sums, gaussian.deviation(bound, terms.cost)))
        return total

    def _draws(self, sites: int, asked: int) -> float:
        """How many times the full variance a sum over so many sites holds."""
        privacy = self.privacy
        if privacy.noise == "server":
            return 1.0
        return sites / privacy.sharers(privacy.least(asked)) if isinstance(privacy, SecAgg) else sites

    def _trust(self, cost: float, asked: int) -> float:
        """The Wiener factor for a mean update of full length."""
        if not cost:
            return 0.0
        noise = self.at.state["weights"].size * self._draws(asked, asked) * (gaussian.deviation(1.0, cost) / asked) ** 2
        return 1 / (1 + noise)


def _refined(known: Arrays, key: str, mean: np.ndarray, variance: float) -> Arrays:
    """What an earlier run paid for still counts, by its precision."""
    if key in known and known[key].shape == mean.shape:
        weight = variance / (variance + float(known[key + VARIANCE]))
        mean, variance = mean + weight * (known[key] - mean), variance * (1 - weight)
    return {key: np.asarray(mean, np.float64), key + VARIANCE: np.array(variance)}
