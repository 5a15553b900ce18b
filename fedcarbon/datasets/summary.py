"""A panel as tables, to check how the data was understood."""

import numpy as np
import pandas as pd

from fedcarbon.datasets.series import Panel, SiteSeries


def summarize(panel: Panel) -> pd.DataFrame:
    """A row for each site. `gaps` counts the steps without a value, and `longest_gap` the most of them in a row."""
    return pd.DataFrame([_describe(site) for site in panel.sites])


def observations(panel: Panel) -> pd.DataFrame:
    """Every observed point as `site, time, value`, with parts summed."""
    observed = {site.name: site.values.dropna() for site in panel.sites}
    return pd.concat(observed, names=["site", "time"]).rename("value").reset_index()


def _describe(site: SiteSeries) -> dict[str, object]:
    observed = np.flatnonzero(site.values.notna())
    return {
        "site": site.name,
        "parts": site.parts.shape[1],
        "first": site.values.index[0],
        "last": site.values.index[-1],
        "points": len(observed),
        "gaps": len(site.values) - len(observed),
        "longest_gap": int(np.diff(observed).max(initial=1)) - 1,
        "country": site.country,
        "unit": site.unit,
    }
