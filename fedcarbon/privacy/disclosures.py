"""A site's record of the sums that it has joined, by which it limits what comparing them can give away."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from fedcarbon import state
from fedcarbon.aggregation.messages import Cohort, Evaluate, Request
from fedcarbon.common.errors import UserError
from fedcarbon.privacy.cohorts import safe_together
from fedcarbon.privacy.policy import Policy
from fedcarbon.privacy.transcript import Transcript


@dataclass(frozen=True)
class Disclosures:
    """The cohorts and windows that one version of a site's data has been used for, in all runs.

    Attributes:
        folder: Where the record of that version is kept.
    """

    folder: Path
    policy: Policy
    transcript: Transcript

    def cohorts(self, subject: str) -> tuple[Cohort, ...]:
        """The cohorts in which the site has summed its values of `subject`."""
        path = self.folder / subject
        return state.load(path, tuple[Cohort, ...]) if path.exists() else ()

    def enter_cohorts(self, subject: str, cohorts: Sequence[Cohort]) -> None:
        """Records the cohorts of a sum before its values leave. Raises `UserError` if the policy forbids one."""
        earlier, least = self.cohorts(subject), self.policy.cohort
        for cohort in cohorts:
            sites = set(cohort.sites)
            if len(sites) < least:
                raise UserError(f"this site's policy demands {least} sites in each sum")
            comparable = (set(old.sites) for old in earlier if old.layout.keys() & cohort.layout.keys())
            if not all(safe_together(sites, old, least) for old in comparable):
                raise UserError("this site refuses a sum that differs by too few sites from an earlier one")
        new = [cohort for cohort in cohorts if cohort not in earlier]
        if new:
            state.save(self.folder / subject, (*earlier, *new), durable=True)

    def enter_request(self, request: Request) -> str:
        """Records the phase's cutoff and any test window. Returns why the policy forbids them, if it does."""
        if isinstance(request, Evaluate) and request.factors:
            return "sends no scores for a backtest with delay, which would change the mean by the late sites' alone"
        window = request.window if isinstance(request, Evaluate) else None
        series, cutoff = self.transcript.series, self.transcript.cutoff
        if not series:
            return ""
        first = series.frequency.floor(series.first)
        end = series.frequency.steps(first, series.last + timedelta(seconds=1))
        least = self.policy.least_window(end)

        def enter(kind: str, start: datetime, stop: datetime | None) -> bool:
            path = self.folder / kind
            known = state.load(path, list[int]) if path.exists() else []
            low, high = series.frequency.steps(first, start), series.frequency.steps(first, stop) if stop else end
            together = sorted({*known, low, high})
            allowed = min(high, end) - max(low, 0) >= least and _far_apart(together, end, least)
            if allowed and together != known:
                state.save(path, together, durable=True)
            return allowed

        if cutoff and not enter("cutoffs", cutoff, None):
            return (
                f"shares nothing for a test_start that leaves under {least} steps of its data, or that is so near to "
                "another used on the same data (policy.window); repeat that test_start, or move further from it"
            )
        if window and not enter("windows", window.start, window.stop):
            return (
                f"sends no scores for a test window that is under {least} steps long, or that differs by so few from "
                "an earlier one on the same data (policy.window)"
            )
        return ""


def _far_apart(positions: Sequence[int], end: int, least: int) -> bool:
    """Whether at least `least` of a series' `end` steps lie between any two of the ascending `positions`.

    Two positions past the end have none between them. The site's values would be the same for both, and the
    difference of the two sums would belong to the few sites whose data goes on.
    """
    return all(min(later, end) - max(earlier, 0) >= least for earlier, later in pairwise(positions))
