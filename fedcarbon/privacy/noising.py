"""Differential privacy at a site: clip what is sent, pay for it, and add the noise."""

from dataclasses import dataclass

from fedcarbon import state
from fedcarbon.aggregation.messages import Contribution, PrivacySpec, Request, Train
from fedcarbon.common.errors import UserError
from fedcarbon.privacy import gaussian
from fedcarbon.privacy.filter import PrivacyFilter
from fedcarbon.privacy.settings import DP, SecAggDP
from fedcarbon.state import Arrays, digest


@dataclass(frozen=True)
class SiteNoise:
    """The site's steps under differential privacy."""

    privacy: DP
    site: PrivacyFilter

    def clip(self, request: Request, spec: PrivacySpec, reply: object) -> object:
        """Bounds a contribution's length. One that the server does not pay for is emptied."""
        if not isinstance(reply, Contribution):
            return reply
        return Contribution(
            gaussian.clipped(reply.arrays, self._bound(isinstance(request, Train))) if spec.cost else {}
        )

    def add(self, request: Request, spec: PrivacySpec, reply: object) -> object:
        """Adds the whole noise. Fresh noise on a repeated request would be a second release, so the first is resent."""
        if not isinstance(reply, Contribution) or not reply.arrays:
            return reply
        path = self.site.outbox / digest(spec)
        if not path.exists():
            state.save(path, self._paid(spec, reply.arrays, isinstance(request, Train), sharers=1))
        return Contribution(state.load(path, Arrays))

    def add_share(self, spec: PrivacySpec, arrays: Arrays, is_update: bool, threshold: int) -> Arrays:
        """Adds the site's share of the noise, for a secure sum that will hold at least `threshold` sites."""
        assert isinstance(self.privacy, SecAggDP)
        if not spec.cost:
            raise UserError("this site holds nothing for that secure sum")
        return self._paid(spec, arrays, is_update, self.privacy.sharers(threshold))

    def _paid(self, spec: PrivacySpec, arrays: Arrays, is_update: bool, sharers: int) -> Arrays:
        self.site.ledger.charge(self.site.run, spec.cost, self.site.policy)
        if self.privacy.noise == "server":
            return arrays
        return gaussian.noised(arrays, gaussian.deviation(self._bound(is_update), spec.cost) / sharers**0.5)

    def _bound(self, is_update: bool) -> float:
        return self.privacy.clip if is_update else 1.0
