"""What a site has been told in a run, as a hash.

The masks of a secure sum depend on it. A server could otherwise give all sites but one a model or a setting that
makes their values zero, and read that one's from the sum (Pasquini, Francati and Ateniese 2022).
"""

import secrets
from dataclasses import dataclass, field, replace
from datetime import datetime

from fedcarbon.aggregation.messages import Description, PendingResults, Prepare, Request, SiteInfo
from fedcarbon.state import digest


@dataclass(frozen=True)
class Transcript:
    """A site's place in a run. None of it is sent.

    Attributes:
        name: The participant's own.
        data: The hash of its data.
        series: Its description, if it holds a series.
        cutoff: Where the training data of the present phase ends, if before the end of the data.
        told: A hash of the phase's `Prepare`, and of every result since, in order. Where that is not known it is
            random, and so equal to no other site's.
    """

    name: str
    data: str
    series: SiteInfo | None
    cutoff: datetime | None = None
    told: str = field(default_factory=secrets.token_hex)

    @classmethod
    def of(cls, description: Description) -> "Transcript":
        """The transcript at the start of a run."""
        return cls(description.participant, description.fingerprint, next(iter(description.sites), None))

    def in_doubt(self) -> "Transcript":
        """The transcript of a site that may or may not have taken in its last message."""
        return Transcript(self.name, self.data, self.series)

    def after(self, request: Request, pending: PendingResults) -> "Transcript":
        """The transcript once the site has taken in a request and the results that came with it."""
        if isinstance(request, Prepare):
            return replace(self, cutoff=request.phase.cutoff, told=digest(request))
        begun = self.after(pending.restart, PendingResults()) if pending.restart else self
        told = begun.told
        for stage, result in pending.results.items():
            told = digest([told, stage, result])
        return replace(begun, told=told)
