"""The privacy part of a site's gate. Holds each request to the site's policy, and each reply to the run's privacy."""

import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fedcarbon import state
from fedcarbon.aggregation.messages import Describe, Description, Mask, PendingResults, Prepare, PrivacySpec, Request
from fedcarbon.common.errors import DiskFault, UserError
from fedcarbon.job import Choice
from fedcarbon.privacy.ledger import BudgetLedger
from fedcarbon.privacy.policy import SIMULATED, Policy
from fedcarbon.privacy.roster import Membership
from fedcarbon.privacy.settings import Privacy, SecAgg
from fedcarbon.privacy.transcript import Transcript

SiteStep = Callable[[Request, PrivacySpec, object], object]  # may change a reply, or refuse it by raising `UserError`


@dataclass(frozen=True)
class PrivacyFilter:
    """Applies a run's privacy at one site. The defaults are those of a simulation, whose sites have one owner.

    Attributes:
        resolve: Builds the privacy that a message names.
        outbox: A folder for what the steps must remember. It lasts as long as the run can be resumed.
        ledger: The site's record of its privacy budget, in which the run is called `run`.
        disclosures: A folder for the record of its secure sums, if that is to outlast the run.
        membership: Its key and roster. Without them, peers' keys are not checked.
        hides_hash: Whether the data's hash stays at the site even in a run without privacy.
    """

    resolve: Callable[[Choice], Privacy]
    outbox: Path
    ledger: BudgetLedger
    run: str
    policy: Policy = SIMULATED
    disclosures: Path | None = None
    membership: Membership | None = None
    hides_hash: bool = False

    def answer(self, request: Request, pending: PendingResults, work: Callable[[], object]) -> object:
        """Does the `work` if the policy allows it, and returns what may be sent of its reply."""
        privacy = self.resolve(pending.spec.privacy)
        self.policy.admit(privacy, request)
        if isinstance(request, Describe) and request.roster and self.membership:
            self.membership.receive(request.roster)
        if isinstance(request, Mask) and not pending.results and not pending.restart:
            reply = None  # the masking step has the values, so the participant need not be loaded
        elif isinstance(privacy, SecAgg):
            reply = self._transcribed(request, pending, work)
        else:
            reply = _discreetly(request, work) if privacy.hides_sites else work()
        if isinstance(reply, Description):
            hidden = privacy.hides_sites or self.hides_hash
            fingerprint = self._alias(reply.fingerprint) if hidden else reply.fingerprint
            reply = replace(reply, fingerprint=fingerprint, nowcasts=self.policy.nowcast)
        for step in privacy.site_steps(self):
            reply = step(request, pending.spec, reply)
        return reply

    @property
    def transcript(self) -> Transcript:
        """What the site has been told in a run with secure sums."""
        if not self._transcript_path.exists():
            raise UserError("this site has lost its place in the run; repeat the command to resume it")
        return state.load(self._transcript_path, Transcript)

    @property
    def _transcript_path(self) -> Path:
        return self.outbox / "transcript"

    def _transcribed(self, request: Request, pending: PendingResults, work: Callable[[], object]) -> object:
        """Does the work, and brings the transcript up to date. Work that fails leaves it in doubt."""
        if isinstance(request, Describe):
            self._transcript_path.unlink(missing_ok=True)
            description = work()
            assert isinstance(description, Description)
            state.save(self._transcript_path, Transcript.of(description))
            return description
        if not isinstance(request, Prepare) and not pending.results and not pending.restart:
            return _discreetly(request, work)
        before = self.transcript
        state.save(self._transcript_path, before.in_doubt())
        reply = _discreetly(request, work)
        state.save(self._transcript_path, before.after(request, pending))
        return reply

    def _alias(self, fingerprint: str) -> str:
        """A random name that stands for the data's hash, since the hash itself would confirm a guess at the data."""
        path = self.outbox / f"alias-{fingerprint}"
        if not path.exists():
            state.save(path, secrets.token_hex(16))
        return state.load(path, str)


def _discreetly(request: Request, work: Callable[[], object]) -> object:
    """Does the work without revealing why work on the data failed."""
    try:
        return work()
    except Exception as error:
        if isinstance(request, Describe | Prepare) or isinstance(error, DiskFault):
            raise
        trace = type(error) is not UserError
        logging.getLogger(__name__).error("%s failed: %s", request.route, error, exc_info=trace)
        raise UserError(f"{request.route} failed; the site's own output says why") from None
