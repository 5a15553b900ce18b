"""All the answers of one run, as the report and the workbook take them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fedcarbon.answers.outlook import Outlook
from fedcarbon.answers.timeline import Timeline
from fedcarbon.evaluation.forecasts import ForecastResult

MOST_RECENT = 400  # steps of a site in `recent.csv`
_UNNAMED = re.compile(r"(obs[_ ])?values?|amount|quantity|total|y|\d*", re.IGNORECASE)


@dataclass(frozen=True)
class Answers:
    """A run's answers. They are empty at a deployment's server, which sees no forecast.

    Attributes:
        outlooks: The largest first.
        forecasts: By site or group.
        timelines: By site.
        changes: The rows of `changes.csv`, like `revisions`. Both are `None` unless an earlier run was compared with.
    """

    outlooks: Sequence[Outlook] = ()
    forecasts: Mapping[str, ForecastResult] = field(default_factory=dict)
    timelines: Mapping[str, Timeline] = field(default_factory=dict)
    changes: pd.DataFrame | None = None
    revisions: pd.DataFrame | None = None

    @property
    def quantity(self) -> str | None:
        """What the data calls its values. `None` if its heading says nothing, or the sites' headings differ."""
        names = {_quantity(one) for one in self.timelines.values()}
        return names.pop() if len(names) == 1 else None

    def recent(self) -> pd.DataFrame:
        """The rows of `recent.csv`: the values that lead up to each forecast, with suspect ones left empty."""
        tables = []
        for site, result in sorted(self.forecasts.items()):
            now = result.origins[0] + 1
            steps = slice(max(now - int(np.clip(3 * result.band.point.shape[1], 30, MOST_RECENT)), 0), now)
            columns = {"site": site, "time": result.times[steps], "value": result.observed[steps], "unit": result.unit}
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables)


def _quantity(timeline: Timeline) -> str | None:
    series = timeline.series
    if series.measure and not _UNNAMED.fullmatch(series.measure):
        return series.measure
    in_carbon = re.search("co[2\u2082]", series.unit or "", re.IGNORECASE)
    return "emissions" if in_carbon and series.rules.quantity != "rate" else None
