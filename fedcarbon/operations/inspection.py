"""How a file was understood."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from fedcarbon.datasets.load import load
from fedcarbon.datasets.stored import fingerprint
from fedcarbon.datasets.summary import observations, summarize
from fedcarbon.evaluation.outlook import iso
from fedcarbon.operations.folder import building, listing
from fedcarbon.settings import Settings
from fedcarbon.spreadsheets import as_text


def examine(settings: Settings, frame: pd.DataFrame | None) -> dict[str, Any]:
    panel = load(settings.data, frame)
    series, frequency = observations(panel), panel.sites[0].frequency
    if settings.output:
        work = f"inspect {fingerprint(panel.sites)}"
        with building(Path(settings.output).expanduser(), work) as folder:
            sites = series["site"].map({site.name: as_text(site.name) for site in panel.sites})
            table = series.assign(site=sites, time=iso(pd.DatetimeIndex(series["time"]), frequency))
            table.to_csv(folder / "series.csv", index=False)
            info = {
                "command": "inspect",
                "work": work,
                "source": panel.source,
                "notes": panel.notes,
                "files": listing(folder),
            }
            (folder / "run.json").write_text(json.dumps(info, indent=1), "utf-8")
    found = {"source": panel.source, "frequency": str(frequency), "notes": panel.notes, "citation": panel.citation}
    return found | {"sites": summarize(panel), "series": series}
