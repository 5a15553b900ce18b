"""A panel as tables and notes, to check how the data was understood."""

import numpy as np
import pandas as pd

from fedcarbon.common.wording import counted, listed, moment
from fedcarbon.datasets.schedule import closed_steps
from fedcarbon.datasets.series import Panel, SiteSeries


def summarize(panel: Panel) -> pd.DataFrame:
    """A row for each site. `gaps` counts the steps without a value, and `longest_gap` the most of them in a row."""
    return pd.DataFrame([_describe(site) for site in panel.sites])


def observations(panel: Panel) -> pd.DataFrame:
    """Every observed point as `site, time, value`, with parts summed."""
    observed = {site.name: site.values.dropna() for site in panel.sites}
    return pd.concat(observed, names=["site", "time"]).rename("value").reset_index()


def _describe(site: SiteSeries) -> dict[str, object]:
    return {
        "site": site.name,
        "parts": site.parts.shape[1],
        "first": site.values.index[0],
        "last": site.values.index[-1],
        "points": site.values.count(),
        "gaps": site.values.isna().sum(),
        "longest_gap": _longest_gap(site)[0],
        "country": site.country,
        "unit": site.unit,
    }


def gap_notes(panel: Panel) -> list[str]:
    """One note for all the sites that have gaps, if any has. Steps that a site never has are not gaps."""
    gappy = [site for site in panel.sites if (site.values.isna() & ~closed_steps(site, 0)).any()]
    gaps = {site.name: _longest_gap(site) for site in gappy}
    if not gaps:
        return []
    site, (steps, end) = max(gaps.items(), key=lambda item: item[1][0])
    longest = f"{counted(steps, 'step')} at {site}, up to {moment(end)}"
    return [f"Gaps at {listed(gaps)}, which are never scored; the longest is {longest}"]


def _longest_gap(site: SiteSeries) -> tuple[int, pd.Timestamp]:
    """The number of steps in the site's longest gap, and the time of its last."""
    observed = np.flatnonzero(site.values.notna())
    lengths = np.diff(observed, prepend=-1) - 1
    return int(lengths.max()), site.values.index[observed[lengths.argmax()] - 1]
