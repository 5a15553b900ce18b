"""The privacy part of a site's gate. Holds each request to the site's policy, and each reply to the run's privacy."""

import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from fedcarbon import state
from fedcarbon.aggregation.messages import Describe, Description, Prepare, PrivacySpec, Request, ShareSurprises
from fedcarbon.common.errors import UserError
from fedcarbon.job import Choice
from fedcarbon.privacy.ledger import BudgetLedger
from fedcarbon.privacy.policy import Policy
from fedcarbon.privacy.settings import Privacy

SiteStep = Callable[[Request, PrivacySpec, object], object]  # may change a reply, or refuse it by raising `UserError`


@dataclass(frozen=True)
class PrivacyFilter:
    """Applies a run's privacy at one site.

    Attributes:
        resolve: Builds the privacy that a message names.
        outbox: A folder for what the steps must remember. It lasts as long as the run can be resumed.
        ledger: The site's record of its privacy budget, in which the run is called `run`.
    """

    resolve: Callable[[Choice], Privacy]
    outbox: Path
    ledger: BudgetLedger
    run: str
    policy: Policy = field(default_factory=Policy)

    def answer(self, request: Request, spec: PrivacySpec, work: Callable[[], object]) -> object:
        """Does the `work` if the policy allows it, and returns what may be sent of its reply."""
        privacy = self.resolve(spec.privacy)
        self.policy.admit(privacy)
        if isinstance(request, ShareSurprises) and not self.policy.nowcast:
            raise UserError("this site's policy does not share its surprises; only it can set policy.nowcast")
        reply = self._discreetly(request, work) if privacy.hides_sites else work()
        if isinstance(reply, Description):
            reply = replace(reply, nowcasts=self.policy.nowcast)
        for step in privacy.site_steps(self):
            reply = step(request, spec, reply)
        return reply

    def _discreetly(self, request: Request, work: Callable[[], object]) -> object:
        """Does the work without revealing the data's hash, or why work on the data failed."""
        try:
            reply = work()
        except Exception as error:
            if isinstance(request, Describe | Prepare):
                raise
            trace = type(error) is not UserError
            logging.getLogger(__name__).error("%s failed: %s", request.route, error, exc_info=trace)
            raise UserError(f"{request.route} failed; the site's own output says why") from None
        return replace(reply, fingerprint=self._alias(reply.fingerprint)) if isinstance(reply, Description) else reply

    def _alias(self, fingerprint: str) -> str:
        """A random name for the data's hash, which would confirm a guess at the data. It changes if the data does."""
        path = self.outbox / f"alias-{fingerprint}"
        if not path.exists():
            state.save(path, secrets.token_hex(16))
        return state.load(path, str)
