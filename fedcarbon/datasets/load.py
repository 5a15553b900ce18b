"""The one way in: settings, and perhaps a frame, to a panel."""

import pandas as pd

from fedcarbon.datasets.countries import holiday_countries
from fedcarbon.datasets.series import Panel, SiteSeries
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.errors import UserError
from fedcarbon.frequency import DAILY


def load(settings: DataSettings, frame: pd.DataFrame | None = None) -> Panel:
    """The panel in `frame` if there is one, else in the files at `settings.path`, else from `settings.source`."""
    if frame is not None:
        return _panel(frame, settings, "a data frame")
    if settings.path is not None:
        return _read(settings)
    if settings.source == "carbon_monitor":
        from fedcarbon.datasets.carbon_monitor import carbon_monitor_panel

        return carbon_monitor_panel(settings, _read)
    from fedcarbon.datasets.demo import demo_panel

    return demo_panel(settings.sites, settings.days, settings.seed)


def _read(settings: DataSettings) -> Panel:
    try:
        return _panel(pd.read_csv(settings.path, float_precision="round_trip"), settings, str(settings.path))
    except FileNotFoundError:
        raise UserError(f"There is no file at {settings.path}; check data.path") from None


def _panel(frame: pd.DataFrame, settings: DataSettings, source: str) -> Panel:
    site, time = settings.site or frame.columns[0], settings.time or frame.columns[1]
    value, part = settings.value or frame.columns[-1], settings.part or ("sector" if "sector" in frame else None)
    frame = frame.assign(**{time: pd.to_datetime(frame[time])})
    notes: list[str] = []
    countries = holiday_countries(sorted(frame[site].unique()), settings.country, {}, notes)
    sites = []
    for name, rows in frame.groupby(site):
        wide = rows.pivot(index=time, columns=part, values=value) if part else rows.set_index(time)[[value]]
        wide = wide.sort_index().asfreq("D").rename_axis(index=None, columns=None).astype(float)
        none = wide[[]]
        total = wide.sum(axis=1, skipna=False)
        sites.append(SiteSeries(name, DAILY, total, wide if part else none, none, none, countries[name]))
    return Panel(tuple(sites), source, notes=tuple(notes))
