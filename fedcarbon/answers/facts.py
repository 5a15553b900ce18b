"""What a site works out for the answers while it has its model at hand. This never leaves the site's own folder."""

from dataclasses import dataclass

from fedcarbon.answers.periods import leading
from fedcarbon.answers.timeline import Timeline
from fedcarbon.answers.why import Reasons, reasons
from fedcarbon.datasets.schedule import closed_steps
from fedcarbon.datasets.screening import Screening
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.totals import filled_in
from fedcarbon.job import Job
from fedcarbon.models.base import Forecaster
from fedcarbon.state import Array


@dataclass(frozen=True)
class Facts:
    """A site's screened history, as in `Timeline`, and the reasons for its forecast's change if it has a comparison."""

    history: Array
    reasons: Reasons | None


def screened_history(screening: Screening) -> Array:
    """The values as the totals count them: gaps and suspect values filled in, and NaN at closed steps."""
    return filled_in(screening.repaired().values.to_numpy(), closed_steps(screening.series, 0))


def facts_of(forecaster: Forecaster, screening: Screening, result: ForecastResult, job: Job) -> Facts:
    """Works out a site's `Facts` for `result`, its forecast from the screened series' last step."""
    history = screened_history(screening)
    timeline = Timeline(screening.series, history, result.band.point.shape[1])
    assert result.sums
    return Facts(history, reasons(forecaster, screening, timeline, result, leading(result.sums, bool(job.until))))
