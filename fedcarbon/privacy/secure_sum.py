"""The server's side of a secure sum, which takes two exchanges.

1. The stage's own request. Each site does the work and keeps its values. It replies with their shapes and an `Offer`.
2. `Mask`, which names the sites that hold each array and passes on their keys. Each replies with its masked values.

The slow work is all in the first, where any site may be missing. If a site is lost for good in the second, that attempt
stays masked, and the sum is made again over a cohort that the sites' rule in `cohorts.py` allows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fedcarbon.aggregation.messages import Cohort, Compute, Contribution, Mask, Masked, Offer, Train
from fedcarbon.aggregation.path import Exchange, Proceed
from fedcarbon.aggregation.reducers import Result, Sum, Sums, TooFewSites
from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.privacy import cohorts, fixed_point
from fedcarbon.privacy.fixed_point import Layout
from fedcarbon.privacy.settings import FEWEST_TO_MASK, SecAgg
from fedcarbon.privacy.spending import ServerContext
from fedcarbon.state import Arrays

_REFUSED = {"": np.array(np.nan)}  # which no schema lets through


@dataclass(frozen=True)
class SecureSum:
    """The server's step. It sets the exchange's `combine` to a secure sum, which works for any subset of the sites."""

    privacy: SecAgg
    context: ServerContext

    def __call__(self, exchange: Exchange, proceed: Proceed) -> Result:
        assert isinstance(exchange.stage.reducer, Sum), "only sums can be made securely"
        stage = replace(exchange.stage, schema=exchange.stage.schema.without_bounds())
        summation = _Summation(self.privacy, self.context)
        exchange = replace(exchange, stage=stage, group=self.privacy.group)
        return proceed(replace(exchange, decode=summation.receive, combine=summation.add))


@dataclass(frozen=True)
class _Summation:
    """One exchange's offers, and the sums that are made of them."""

    privacy: SecAgg
    context: ServerContext
    offers: dict[str, Offer] = field(default_factory=dict)
    withheld: dict[str, str] = field(default_factory=dict)  # the reason, by site

    def receive(self, site: str, reply: Contribution) -> Arrays:
        """Keeps a site's offer, and returns blank arrays of the shapes that it sent, for the schema to check."""
        if reply.withheld:
            self.withheld[site] = reply.withheld
        if not reply.offer:
            return _REFUSED if reply.arrays else {}
        self.offers[site] = reply.offer
        try:
            return {key: np.broadcast_to(0.0, tuple(shape)) for key, shape in reply.arrays.items()}
        except (TypeError, ValueError):
            return _REFUSED

    def add(self, exchange: Exchange, blanks: Mapping[str, Arrays]) -> Sums:
        """The sums over the sites in `blanks`, without the arrays for which there is no cohort.

        Raises:
            TooFewSites: An array that the stage requires has no sum.
            UserError: The sites' policies refuse the run's cutoff.
        """
        needed = self.privacy.least(exchange.asked)
        sites = self._willing(exchange, blanks, needed)
        layouts = {site: {key: blank.shape for key, blank in blanks[site].items()} for site in sites}
        release, sums = exchange.spec.release, Sums(sites=len(sites))
        if release in self.context.state.opened:
            self._note(f"{release}: interrupted as its masks came off, and so not summed a second time")
        elif any(layouts.values()):
            sums = self._until_complete(exchange, layouts, needed)
        if any(spec.required and key not in sums.arrays for key, spec in exchange.stage.schema.arrays.items()):
            reason = next(reversed(self.context.federation.ledger.notes), "too few sites hold its values")
            raise TooFewSites(0, f"{release} has no secure sum; {reason}")
        return sums

    def _willing(self, exchange: Exchange, blanks: Mapping[str, Arrays], needed: int) -> list[str]:
        """The sites that neither withhold their values nor are missing from another's roster."""
        for reason in sorted({*self.withheld.values()}):
            text = f"{listed(site for site, own in self.withheld.items() if own == reason)}: {reason}"
            # A model that was fitted without sharing would give a misleading backtest.
            fitting = any(isinstance(request, Compute | Train) for request in exchange.requests.values())
            if fitting and len(blanks.keys() - self.withheld.keys()) < needed:
                raise UserError(text)
            self._note(text)
        offers = {site: self.offers[site] for site in blanks if site in self.offers}
        strangers = offers.keys() - cohorts.acquainted(offers)
        if strangers:
            self._note(
                f"{listed(sorted(strangers))}: in no secure sum until all sites accept the present roster; "
                "run `fedcarbon deploy roster` at each site"
            )
        return sorted(blanks.keys() - self.withheld.keys() - strangers)

    def _until_complete(self, exchange: Exchange, layouts: Mapping[str, Layout], needed: int) -> Sums:
        """Plans the cohorts and asks for their values, and does so again without any site that fails to answer."""
        release, offers = exchange.spec.release, {site: self.offers[site] for site in layouts if layouts[site]}
        least = {site: offer.least for site, offer in offers.items()}
        earlier = [cohort for offer in offers.values() for cohort in offer.earlier]
        while len(layouts) >= needed and self.context.federation.quorate(len(layouts), exchange.asked):
            planned = cohorts.plan(layouts, least, earlier)
            replies = self._ask(exchange, planned)
            missing = {site for cohort in planned for site in cohort.sites} - replies.keys()
            if not missing:
                self._note_left_out(layouts, planned)
                return self._unmasked(release, planned, replies, len(layouts))
            if not self.privacy.repeatable:
                break
            layouts = {site: layout for site, layout in layouts.items() if site not in missing}
            earlier += planned
        self._note(f"{release}: no secure sum, which needs {needed} sites to the end (privacy.threshold)")
        return Sums()

    def _ask(self, exchange: Exchange, planned: Sequence[Cohort]) -> dict[str, Masked]:
        """The second exchange. Returns the replies that hold the right vectors."""
        keys = {site: self.offers[site].key for cohort in planned for site in cohort.sites}
        requests = {site: Mask(tuple(cohort for cohort in planned if site in cohort.sites), keys) for site in keys}
        replies = self.context.federation.ask(requests, exchange.spec, retry=True) if requests else {}
        for site, reply in list(replies.items()):
            expected = [(np.uint64, (fixed_point.length(cohort.layout),)) for cohort in requests[site].cohorts]
            if [(vector.dtype, vector.shape) for vector in reply.vectors] != expected:
                self._note(f"{site}: sent a malformed part of a secure sum, which was refused")
                del replies[site]
        return replies

    def _unmasked(self, release: str, planned: Sequence[Cohort], replies: Mapping[str, Masked], sites: int) -> Sums:
        vectors = {site: iter(reply.vectors) for site, reply in replies.items()}
        arrays: Arrays = {}
        holders: dict[str, int] = {}
        for cohort in planned:
            sums = fixed_point.decode(np.sum([next(vectors[site]) for site in cohort.sites], axis=0), cohort.layout)
            if sums is None:
                self._note(f"{release}: the masks of a secure sum did not cancel, so it was not used")
                return Sums()
            arrays |= sums
            holders |= dict.fromkeys(sums, len(cohort.sites))
        return Sums(dict(sorted(arrays.items())), holders, sites)

    def _note_left_out(self, layouts: Mapping[str, Layout], planned: Sequence[Cohort]) -> None:
        """Names the sites whose arrays would have been summed, but for their policies and the earlier cohorts."""
        summed = {(site, key) for cohort in planned for site in cohort.sites for key in cohort.layout}
        fullest = cohorts.plan(layouts, dict.fromkeys(layouts, FEWEST_TO_MASK), ())
        possible = {(site, key) for cohort in fullest for site in cohort.sites for key in cohort.layout}
        left_out = sorted({site for site, _ in possible - summed})
        if left_out:
            self._note(
                f"{listed(left_out)}: left out of some secure sums, which would have held too few sites for "
                "policy.cohort, or differed by too few from an earlier sum on the same data"
            )

    def _note(self, text: str) -> None:
        self.context.federation.ledger.note(text)
