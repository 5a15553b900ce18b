"""How a file was understood."""

from pathlib import Path
from typing import Any

import pandas as pd

from fedcarbon.conf.settings import Settings
from fedcarbon.datasets.load import load
from fedcarbon.datasets.stored import fingerprint
from fedcarbon.datasets.summary import observations, summarize
from fedcarbon.evaluation.forecasts import iso
from fedcarbon.storage import spreadsheets
from fedcarbon.storage.folder import building
from fedcarbon.storage.provenance import identity, seal


def examine(settings: Settings, frame: pd.DataFrame | None) -> dict[str, Any]:
    panel = load(settings.data, frame)
    series, frequency = observations(panel), panel.sites[0].frequency
    if settings.output:
        work = identity("inspect", fingerprint(panel.sites))
        with building(Path(settings.output).expanduser(), work) as folder:
            times = iso(pd.DatetimeIndex(series["time"]), frequency)
            spreadsheets.write(series.assign(time=times), folder / "series.csv")
            seal(folder, work, {"source": panel.source, "notes": panel.notes})
    found = {"source": panel.source, "frequency": str(frequency), "notes": panel.notes, "citation": panel.citation}
    return found | {"sites": summarize(panel), "series": series}
