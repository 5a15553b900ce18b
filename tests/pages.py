"""Made-up results for a report, which need no training."""

import numpy as np
import pandas as pd

from fedcarbon.common.frequency import DAILY
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation import metrics
from fedcarbon.evaluation.calibration import Band
from fedcarbon.evaluation.forecasts import ForecastResult, iso
from fedcarbon.report import run_page

LEVELS = (0.1, 0.9)
AWKWARD = [
    "</script><img src=x onerror=f()>",
    '<a href="//x">a</a>&amp;',
    "%{y} {{7*7}} [red]:smile:",
    "=1+1",
    "../../up, a/b\\c",
    "\x1b[31mred\x07\u202e",
    "\u5317\u4eac \u0645\u06cc\u200c\u0634\u0648\u062f",
    "__proto__",
]


def series(values, name="Plant", frequency=DAILY, freq="D", end="2024-03-31", unit="kt"):
    index = pd.date_range(end=end, periods=len(values), freq=freq)
    empty = pd.DataFrame(index=index)
    return SiteSeries(name, frequency, pd.Series(values, index, float), empty, empty, empty, unit=unit)


def result(site, point, width=0.05, origins=None):
    """From the last observation, unless `origins` are given."""
    point, values = np.atleast_2d(point).astype(float), site.values.to_numpy()
    origins, ahead = (np.array([len(values) - 1]), point.shape[1]) if origins is None else (origins, 0)
    band = Band(point, np.stack([point - width * np.abs(point), point + width * np.abs(point)]))
    times, observed = iso(site.times(ahead), site.frequency), np.r_[values, np.full(ahead, np.nan)]
    return ForecastResult(site.name, site.unit, times, observed, origins, LEVELS, band, values[origins], 1.0)


def info(sites, scores=None, **changes):
    data = {"source": "made up", "sites": len(sites), "frequency": str(sites[0].frequency), "notes": []}
    return {
        "data": data | {"synthetic": False, "citation": None},
        **{"mode": "federated", "model": "hybrid", "strategy": "fedavg", "horizon": 28, "quantiles": LEVELS},
        "window": scores and {"start": "2024-01-01T00:00:00", "steps": 91},
        "scores": scores or {},
        "summary": pd.DataFrame(list((scores or {}).values())).mean().to_dict(),
        "insights": {
            site.name: {"pooled": 0.3, "network": 0.5, "attention_0": 0.6, "attention_1": 0.4} for site in sites
        },
        "losses": {"backtest": [1.0, 0.9, 0.85], "final": [0.84]},
        "notes": [f"{site.name}: a note" for site in sites[:10]],
    } | changes


def write_page(path, names, watch=lambda backtest: backtest):
    random, origins = np.random.default_rng(0), np.arange(339, 399)
    sites = [
        series(1234.5 * (at + 1) * random.uniform(0.9, 1.1, 400), name, unit=name) for at, name in enumerate(names)
    ]
    noise = random.uniform(0.98, 1.02, (len(origins), 28))

    def backtests():
        return (result(site, site.values.mean() * noise, origins=origins) for site in sites)

    forecasts = [result(site, site.values.mean() * noise[0]) for site in sites]
    scores = dict.fromkeys(names, metrics.scores(next(backtests())))
    run_page.write(path, info(sites, scores), map(watch, backtests()), forecasts, sites)
    return path
