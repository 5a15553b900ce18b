"""A site's suspect values as its user sees them: the rows of `anomalies.csv`, and notes."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.common.wording import counted, moment, setting
from fedcarbon.datasets.screening import Screening, Suspect, screen
from fedcarbon.datasets.series import Panel

MOST_NAMED = 3  # in one note
_LEFT_OUT = ("doubtful", "dismissed")


@dataclass(frozen=True)
class Anomaly:
    """A row of `anomalies.csv`. `part` is `None` where the site's total is suspect."""

    time: str
    part: str | None
    value: float
    estimate: float
    verdict: str
    reason: str


def notes_on(screening: Screening) -> list[str]:
    """One note on the values that are still in doubt, and one on those that were dismissed."""
    notes, index = [], screening.series.values.index
    doubtful, dismissed = ([one for one in screening.suspects if one.verdict == verdict] for verdict in _LEFT_OUT)
    if doubtful:
        days = sorted({index[one.position].strftime("%Y-%m-%d") for one in doubtful})
        trust = setting("trust", {screening.series.name: days})
        notes.append(
            f"the latest data is suspect, and may be incomplete or mistaken: {_described(doubtful, screening)}. "
            "It is left out, and the ranges are wider, until later values show whether the change lasts. "
            f"If it is right, set {trust}"
        )
    if dismissed:
        notes.append(
            f"left out {counted(len(dismissed), 'suspect value')}: {_described(dismissed, screening)}. "
            "If one is right, name its time in data.trust"
        )
    return notes


def panel_notes(panel: Panel) -> tuple[str, ...]:
    """The reader's notes and those on suspect values, for a command that writes no forecast to carry them."""
    return (*panel.notes, *(f"{site.name}: {note}" for site in panel.sites for note in notes_on(screen(site))))


def _described(suspects: list[Suspect], screening: Screening) -> str:
    """The latest few, each with its time, its part, and what was expected."""
    index, words = screening.series.values.index, []
    for one in suspects[-MOST_NAMED:]:
        expected = f", not about {_short(one.estimate)}" if np.isfinite(one.estimate) else ""
        time = moment(index[one.position].tz_localize(None))
        words.append(f"{one.part or 'the value'} on {time} is {_short(one.value)}{expected}")
    earlier = len(suspects) - len(words)
    return "; ".join(words) + (f"; and {earlier:,} more" if earlier else "")


def _short(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
