"""What a gate does for privacy: it holds each request to the site's policy, and each reply to the request's terms."""

import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from fedcarbon import state
from fedcarbon.aggregation.messages import (
    Describe,
    Description,
    Mask,
    Prepare,
    PrivacySpec,
    Request,
    Scores,
    Statistics,
)
from fedcarbon.common.digests import digest
from fedcarbon.common.errors import UserError
from fedcarbon.privacy import fixed_point, gaussian
from fedcarbon.privacy.ledger import BudgetLedger
from fedcarbon.privacy.policy import Policy
from fedcarbon.privacy.settings import DP, NONE, Privacy, SecAgg, privacy_of, protects
from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Update


@dataclass(frozen=True)
class _Held:
    """Values that wait for their secure sum."""

    terms: PrivacySpec
    arrays: Arrays
    bound: float


@dataclass(frozen=True)
class PrivacyFilter:
    outbox: Path  # lasts as long as the run can be resumed
    ledger: BudgetLedger
    run: str
    policy: Policy = field(default_factory=Policy)

    def answer(self, request: Request, terms: PrivacySpec | None, work: Callable[[], object]) -> object:
        privacy = privacy_of(terms.privacy if terms else NONE)
        self.policy.admit(privacy)
        if not terms or not protects(privacy):
            return work()
        reply = work() if isinstance(request, Describe | Prepare) else _discreetly(request, work)
        if isinstance(request, Mask) and isinstance(privacy, SecAgg):
            from fedcarbon.privacy import masking

            return masking.answer(request, self.outbox / "keys", partial(self._addend, terms, privacy, request.layout))
        match reply:
            case Description():
                return replace(reply, fingerprint=self._alias(reply.fingerprint))
            case Scores():
                return Scores({})
            case Statistics():
                return Statistics(self._release(terms, privacy, reply.arrays, 1.0))
            case Update() if isinstance(privacy, DP):
                return Update.bare(self._release(terms, privacy, {"delta": reply.arrays["delta"]}, privacy.clip))
            case Update():
                return Update.bare(self._release(terms, privacy, reply.weighted(), 1.0))
        return reply

    def _alias(self, fingerprint: str) -> str:
        """A hash would confirm a guess at the data. This tells only whether it has changed since the run began."""
        if not (path := self.outbox / f"alias-{fingerprint}").exists():
            state.save(path, secrets.token_hex(16))
        return state.load(path, str)

    def _release(self, terms: PrivacySpec, privacy: Privacy, arrays: Arrays, bound: float) -> Arrays:
        if isinstance(privacy, DP):
            arrays = gaussian.clipped(arrays, bound) if terms.cost else {}
        if isinstance(privacy, SecAgg):
            fixed_point.check(arrays)
            state.save(self.outbox / "held", _Held(terms, arrays, bound))
            return {key: np.array(array.shape, np.int64) for key, array in arrays.items()}
        assert isinstance(privacy, DP)
        # A second answer with fresh noise would be a second release, so the first is sent again.
        path = self.outbox / digest(terms)
        if arrays and not path.exists():
            state.save(path, self._paid(terms, privacy, arrays, bound, sharers=1))
        return state.load(path, Arrays) if arrays else {}

    def _addend(self, terms: PrivacySpec, privacy: Privacy, layout: fixed_point.Layout, threshold: int) -> Array:
        """Zeros stand in for arrays that the site lacks, and carry its share of the noise like the rest."""
        held = state.load(self.outbox / "held", _Held)
        if held.terms != terms or (isinstance(privacy, DP) and not terms.cost):
            raise UserError("this site holds nothing for that secure sum")
        arrays = {key: held.arrays.get(key, np.zeros(shape)) for key, shape in layout.items()}
        if isinstance(privacy, DP):
            arrays = self._paid(terms, privacy, arrays, held.bound, privacy.sharers(threshold))
        return fixed_point.encode(arrays, layout)

    def _paid(self, terms: PrivacySpec, privacy: DP, arrays: Arrays, bound: float, sharers: int) -> Arrays:
        self.ledger.charge(self.run, terms.cost, self.policy)
        if privacy.noise == "server":
            return arrays
        return gaussian.noised(arrays, gaussian.deviation(bound, terms.cost) / sharers**0.5)


def _discreetly(request: Request, work: Callable[[], object]) -> object:
    """Why work on the data failed is a fact about the data."""
    try:
        return work()
    except Exception as error:
        logging.getLogger(__name__).error("%s failed: %s", request.route, error, exc_info=type(error) is not UserError)
        raise UserError(f"{request.route} failed; the site's own output says why") from None
