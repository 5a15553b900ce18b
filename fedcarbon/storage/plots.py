"""Draws a finished run's forecast with Plotly, for a notebook."""

import html
from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

COLOURS = ("0,114,178", "213,94,0", "0,158,115", "204,121,167", "230,159,0", "86,180,233")  # Okabe and Ito's
PANEL_HEIGHT = 280


def forecast_figure(forecast: pd.DataFrame, recent: pd.DataFrame, sites: Sequence[str]) -> go.Figure:
    """A panel for each of the `sites`, with its `recent` values, and its forecast and band under each scenario."""
    figure = make_subplots(len(sites), 1, subplot_titles=[html.escape(site, quote=False) for site in sites])
    quantiles = forecast.filter(regex=r"^q\d").columns
    scenarios = forecast["scenario"] if "scenario" in forecast else pd.Series("Forecast", forecast.index)
    for row, site in enumerate(sites, 1):
        past, ahead = recent[recent["site"] == site], forecast[forecast["site"] == site]
        figure.add_scatter(x=past["time"], y=past["value"], name="Actual", line_color="#1d2733", row=row, col=1)
        for at, name in enumerate(scenarios.unique()):
            own, colour = ahead[scenarios[ahead.index] == name], COLOURS[at % len(COLOURS)]
            common = {"x": own["time"], "name": html.escape(name, quote=False), "row": row, "col": 1}
            edge = {"mode": "lines", "line_width": 0, "hoverinfo": "skip", "showlegend": False, **common}
            figure.add_scatter(y=own[quantiles[0]], **edge)
            figure.add_scatter(y=own[quantiles[-1]], fill="tonexty", fillcolor=f"rgba({colour},0.2)", **edge)
            figure.add_scatter(y=own["forecast"], line_color=f"rgb({colour})", **common)
        unit = ahead["unit"].dropna()
        figure.update_yaxes(title_text=html.escape(unit.iloc[0], quote=False) if len(unit) else None, row=row, col=1)
    # One entry in the key for each name, which switches it in every panel.
    figure.for_each_trace(lambda trace: trace.update(legendgroup=trace.name))
    figure.update_traces(showlegend=False, selector=lambda trace: trace.yaxis != "y")
    return figure.update_layout(template="plotly_white", height=100 + PANEL_HEIGHT * len(sites), margin={"t": 50})
