"""A site's record of the sums that it has joined, by which it limits what comparing them can give away."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from fedcarbon import state
from fedcarbon.aggregation.messages import Cohort, Window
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

    @property
    def is_cut(self) -> bool:
        """Whether the present phase trains on less than all of the site's series."""
        return bool(self.transcript.series) and self._position(self.transcript.cutoff) < self._position(None)

    def enter_window(self, window: Window | None) -> str:
        """Records the phase's cutoff, and any test `window`. Returns why the policy forbids them, if it does.

        Each end of a stretch of data must be one that was used before, or lie the least window away from all of those.
        """
        if not self.transcript.series:
            return ""
        end, cutoff = self._position(None), self._position(self.transcript.cutoff)
        least = self.policy.least_window(end)
        if not self._enter("cutoffs", {cutoff, end}, least):
            return (
                f"shares nothing for a test_start within {least} steps of the end of its data, or of another that "
                "was used on the same data (policy.window); repeat that test_start, or move further from both"
            )
        if window and not self._enter("windows", {self._position(window.start), self._position(window.stop)}, least):
            return (
                f"sends no scores for a test window that is under {least} steps long, or that differs by so few from "
                "an earlier one on the same data (policy.window)"
            )
        return ""

    def _enter(self, kind: str, positions: Collection[int], least: int) -> bool:
        """Adds to the recorded positions of this `kind`, unless two would then be under `least` steps apart."""
        path = self.folder / kind
        known = state.load(path, list[int]) if path.exists() else []
        together = sorted({*known, *positions})
        if any(0 < abs(position - other) < least for position in positions for other in together):
            return False
        if together != known:
            state.save(path, together, durable=True)
        return True

    def _position(self, time: datetime | None) -> int:
        """How many of the series' steps lie before `time`, or in all."""
        series = self.transcript.series
        assert series
        first = series.frequency.floor(series.first)
        length = series.frequency.steps(first, series.last + timedelta(seconds=1))
        return length if time is None else min(max(series.frequency.steps(first, time), 0), length)
