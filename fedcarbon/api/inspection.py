"""What `inspect` does: reads the data, and describes it."""

from dataclasses import dataclass

import pandas as pd

from fedcarbon.conf.settings import Settings
from fedcarbon.datasets.load import load
from fedcarbon.datasets.stored import fingerprint
from fedcarbon.datasets.summary import observations, summarize
from fedcarbon.evaluation.anomalies import panel_notes
from fedcarbon.evaluation.forecasts import iso
from fedcarbon.storage.output import output_folder


@dataclass(frozen=True)
class Inspection:
    """How the data was understood."""

    source: str
    frequency: str
    sites: pd.DataFrame  # a row for each
    series: pd.DataFrame  # site, time, value
    notes: tuple[str, ...]
    citation: str | None


def examine(settings: Settings, frame: pd.DataFrame | None) -> Inspection:
    panel = load(settings.data, frame)
    series, frequency = observations(panel), panel.sites[0].frequency
    if settings.output:
        with output_folder("inspect", settings.output, fingerprint(panel.sites)) as draft:
            draft.tables["series"] = series.assign(time=iso(pd.DatetimeIndex(series["time"]), frequency))
            draft.info |= {"source": panel.source, "notes": panel_notes(panel)}
    return Inspection(panel.source, str(frequency), summarize(panel), series, panel_notes(panel), panel.citation)
