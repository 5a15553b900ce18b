"""A site's record of the sums that it has joined, by which it limits what comparing them can give away."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from fedcarbon import state
from fedcarbon.aggregation.messages import Cohort, Evaluate, Request, SiteInfo
from fedcarbon.common.errors import UserError
from fedcarbon.privacy.cohorts import safe_together
from fedcarbon.privacy.policy import Policy
from fedcarbon.privacy.transcript import Transcript

VERSIONS_KEPT = 100  # beside the present one, in case a site goes back to an earlier file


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
            self._save(subject, (*earlier, *new))

    def enter_request(self, request: Request) -> str:
        """Records the phase's cutoff and any test window. Returns why the policy forbids them, if it does."""
        series, cutoff = self.transcript.series, self.transcript.cutoff
        if not series or not (cutoff or isinstance(request, Evaluate)):
            return ""
        steps = _Steps(series)
        least = self.policy.least_window(steps.between(datetime.min, steps.end))
        if cutoff and not self._enter("cutoffs", cutoff, steps.end, steps, least):
            used = [f"{time:%Y-%m-%dT%H:%M}".removesuffix("T00:00") for time in self._times("cutoffs")[:-1]]
            return (
                f"shares nothing unless test_start is {least} steps before the end of its data, and as far from any "
                f"other used on that data (policy.window); {f'set test_start={used[-1]}' if used else 'set it earlier'}"
            )
        if not isinstance(request, Evaluate) or not request.window:
            return ""
        if request.factors:
            return "sends no scores for a backtest with delay, which would change the mean by the late sites' alone"
        if not self._enter("windows", request.window.start, request.window.stop, steps, least):
            return (
                f"sends no scores for a test window that is under {least} steps long, or that differs by so few from "
                "an earlier one on the same data (policy.window)"
            )
        return ""

    def _times(self, kind: str) -> list[datetime]:
        path = self.folder / kind
        return state.load(path, list[datetime]) if path.exists() else []

    def _enter(self, kind: str, start: datetime, stop: datetime, steps: "_Steps", least: int) -> bool:
        """Adds a stretch's ends to the times of this `kind`, if `least` steps then still lie between any two.

        Two times past the end of the series have no steps between them. The site's values would be the same for both,
        and the difference of the two sums would belong to the few sites whose data goes on.
        """
        known = self._times(kind)
        together = sorted({*known, start, stop})
        if any(steps.between(*pair) < least for pair in [(start, stop), *pairwise(together)]):
            return False
        if together != known:
            self._save(kind, together)
        return True

    def _save(self, name: str, record: object) -> None:
        """Writes a record. The first of a new version of the data displaces the records of the oldest versions."""
        if not self.folder.exists():
            versions = sorted(self.folder.parent.glob("*/"), key=lambda folder: folder.stat().st_mtime)
            for folder in versions[:-VERSIONS_KEPT]:
                shutil.rmtree(folder)
        state.save(self.folder / name, record, durable=True)


@dataclass(frozen=True)
class _Steps:
    """Counts the steps of a series."""

    series: SiteInfo

    @property
    def end(self) -> datetime:
        """A time just after its last step."""
        return self.series.last + timedelta(seconds=1)

    def between(self, start: datetime, stop: datetime) -> int:
        """How many of its steps lie from `start` up to `stop`."""
        first = self.series.frequency.floor(self.series.first)
        low, high = (self.series.frequency.steps(first, min(max(time, first), self.end)) for time in (start, stop))
        return high - low
