"""Differential privacy at a site: clip what is sent, pay for it, and add the noise."""

from dataclasses import dataclass

from fedcarbon import state
from fedcarbon.aggregation.messages import Cohort, Contribution, PrivacySpec, Request, Train
from fedcarbon.common.errors import UserError
from fedcarbon.privacy import gaussian
from fedcarbon.privacy.filter import PrivacyFilter
from fedcarbon.privacy.settings import DP
from fedcarbon.state import Arrays, digest


@dataclass(frozen=True)
class _Shared:
    """Values with a share of the noise, which is enough only in the sums over these `cohorts`."""

    cohorts: tuple[Cohort, ...]
    arrays: Arrays


@dataclass(frozen=True)
class SiteNoise:
    """The site's steps under differential privacy.

    Fresh noise on a repeated request would be a second release, so the noised values are saved and sent again.
    """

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
        """Pays for a contribution, and adds the whole noise unless that is left to the server."""
        if not isinstance(reply, Contribution) or not reply.arrays:
            return reply
        path = self.site.outbox / digest(spec)
        if not path.exists():
            sigma = self._pay(spec, isinstance(request, Train))
            state.save(path, reply.arrays if self.privacy.noise == "server" else gaussian.noised(reply.arrays, sigma))
        return Contribution(state.load(path, Arrays))

    def add_share(self, spec: PrivacySpec, arrays: Arrays, is_update: bool, cohorts: tuple[Cohort, ...]) -> Arrays:
        """Pays for a secure sum, and adds enough noise that any cohort has the whole even without one site's share."""
        path = self.site.outbox / digest(spec)
        if not path.exists():
            sigma = self._pay(spec, is_update)
            noised: Arrays = {}
            for cohort in cohorts:
                own = {key: arrays[key] for key in cohort.layout}
                noised |= gaussian.noised(own, sigma / (len({*cohort.sites}) - 1) ** 0.5)
            state.save(path, _Shared(cohorts, noised))
        shared = state.load(path, _Shared)
        if shared.cohorts != cohorts:
            raise UserError("this site has already added its share of the noise for other sites")
        return shared.arrays

    def _pay(self, spec: PrivacySpec, is_update: bool) -> float:
        """Charges the site's budget, and returns the deviation of the whole noise."""
        self.site.ledger.charge(self.site.run, spec.cost, self.site.policy)
        return gaussian.deviation(self._bound(is_update), spec.cost)

    def _bound(self, is_update: bool) -> float:
        return self.privacy.clip if is_update else 1.0
