"""A site's side of a secure sum. `secure_sum.py` describes the two exchanges.

Between them the site keeps its values and its one-time key on the disk, and its reply to `Mask` follows from those. So
a site that restarts, or is asked twice, sends the same bytes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon import state
from fedcarbon.aggregation.messages import (
    Cohort,
    Contribution,
    Evaluate,
    Mask,
    Masked,
    Measure,
    Offer,
    OneTimeKey,
    PrivacySpec,
    Request,
    ShareSurprises,
    Train,
)
from fedcarbon.common.errors import UserError
from fedcarbon.privacy import fixed_point, pairwise
from fedcarbon.privacy.disclosures import Disclosures
from fedcarbon.privacy.filter import PrivacyFilter
from fedcarbon.privacy.transcript import Transcript
from fedcarbon.state import Arrays, digest

NOTHING_HELD = "this site holds nothing for that secure sum"


@dataclass(frozen=True)
class _Held:
    """Values that wait for their secure sum.

    Attributes:
        transcript: The site's, when it worked them out.
        view: A hash of all that the site was told before it worked them out.
        subject: What they are of. Sums of one subject can be compared, whatever the run's settings.
    """

    spec: PrivacySpec
    arrays: Arrays
    is_update: bool
    transcript: Transcript
    view: str
    subject: str
    private_key: str
    public_key: str


@dataclass(frozen=True)
class Masking:
    """The site's step. It answers a stage with the shapes of its arrays, and `Mask` with their masked values.

    Attributes:
        noise: Adds the site's share of any noise, given the spec, the values, whether they are an update, and the
            cohorts.
    """

    site: PrivacyFilter
    noise: Callable[[PrivacySpec, Arrays, bool, tuple[Cohort, ...]], Arrays] | None = None

    def __call__(self, request: Request, spec: PrivacySpec, reply: object) -> object:
        if isinstance(request, Mask):
            return self._mask(request, spec)
        if isinstance(reply, Contribution) and reply.arrays:
            return self._offer(request, spec, reply.arrays)
        return reply

    def _offer(self, request: Request, spec: PrivacySpec, arrays: Arrays) -> Contribution:
        fixed_point.check(arrays)
        transcript, membership = self.site.transcript, self.site.membership
        disclosures = self._disclosures(transcript)
        if not self.site.policy.allow_clear:
            refusal = disclosures.enter_request(request)
            if refusal:
                return Contribution({}, withheld=refusal)
        view = digest([transcript.told, spec, _as_to_all(request)])
        subject = digest([transcript.cutoff is None, _subject(request)])
        private, public = pairwise.new_keys()
        key = OneTimeKey(public, membership.sign(public, view) if membership else "")
        strangers = membership.strangers() if membership else ()
        held = _Held(spec, arrays, isinstance(request, Train), transcript, view, subject, private, public)
        state.save(self.site.outbox / "held", held)
        shapes = {name: np.array(array.shape, np.int64) for name, array in arrays.items()}
        return Contribution(shapes, Offer(key, self.site.policy.cohort, disclosures.cohorts(subject), strangers))

    def _mask(self, request: Mask, spec: PrivacySpec) -> Masked:
        path = self.site.outbox / "held"
        held = state.load(path, _Held) if path.exists() else None
        if not held or held.spec != spec:
            raise UserError(NOTHING_HELD)
        _check(request, held)
        keys = {site: request.keys[site] for cohort in request.cohorts for site in cohort.sites}
        if self.site.membership:
            self.site.membership.verify(keys, held.view)
        self._disclosures(held.transcript).enter_cohorts(held.subject, request.cohorts)
        arrays = self.noise(spec, held.arrays, held.is_update, request.cohorts) if self.noise else held.arrays
        vectors = []
        for cohort in request.cohorts:
            public = {site: keys[site].public for site in cohort.sites}
            vector, context = fixed_point.encode(arrays, cohort.layout), digest([held.view, cohort, public])
            vectors.append(pairwise.masked(vector, held.transcript.name, held.private_key, public, context))
        return Masked(tuple(vectors))

    def _disclosures(self, transcript: Transcript) -> Disclosures:
        folder = self.site.disclosures or self.site.outbox / "disclosures"
        return Disclosures(folder / transcript.data, self.site.policy, transcript)


def _check(request: Mask, held: _Held) -> None:
    """Raises `UserError` unless the request is for the held arrays, each at most once, under the held key."""
    name = held.transcript.name
    entries = [entry for cohort in request.cohorts for entry in cohort.layout.items()]
    own = {(key, array.shape) for key, array in held.arrays.items()}
    in_all = all(name in cohort.sites and cohort.layout for cohort in request.cohorts)
    if not in_all or len(set(entries)) < len(entries) or not own.issuperset(entries):
        raise UserError(NOTHING_HELD)
    if name not in request.keys or request.keys[name].public != held.public_key:
        raise UserError(NOTHING_HELD)


def _as_to_all(request: Request) -> Request:
    """The request without the effort of a simulation's stragglers, which a deployed site's policy refuses."""
    return replace(request, effort=1.0) if isinstance(request, Train) else request


def _subject(request: Request) -> object:
    """The request without what can be changed while the values stay comparable, such as a test window."""
    if isinstance(request, Measure):
        return request.route, request.rows, request.broadcast
    return request.route if isinstance(request, Evaluate | ShareSurprises) else _as_to_all(request)
