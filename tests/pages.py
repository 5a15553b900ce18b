"""Made-up results for a report, which need no training."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedcarbon.answers.collection import Answers
from fedcarbon.answers.facts import facts_of
from fedcarbon.answers.outlook import outlooks
from fedcarbon.answers.timeline import Timeline
from fedcarbon.common.frequency import DAILY
from fedcarbon.datasets.screening import screen
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation import metrics
from fedcarbon.evaluation.calibration import Band
from fedcarbon.evaluation.forecasts import ForecastResult, forecast, iso
from fedcarbon.job import Job
from fedcarbon.models.baselines import Repeater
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


def answers(*pairs, targets=None, **job):
    """For pairs of a site and its forecast, which is also its expected value."""
    made, timelines, reasons, job = {}, {}, {}, Job(**job)
    for site, point in pairs:
        point, screening, model = np.array(point, float), screen(site), Repeater(len(point), 1, 1.0)
        found = forecast(model, screening, job, None)
        made[site.name] = replace(found, band=result(site, point).band, sums=found.sums.following(point))
        facts = facts_of(model, screening, made[site.name], job)
        timelines[site.name], reasons[site.name] = Timeline(site, facts.history, len(point)), facts.reasons
    frequency = pairs[0][0].frequency
    return Answers(outlooks(list(made.values()), reasons, frequency, targets or {}, bool(job.until)), made, timelines)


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
        "yardstick": {},
        "sharing_gain": {},
        "losses": {"backtest": [1.0, 0.9, 0.85], "final": [0.84]},
        "notes": [f"{site.name}: a note" for site in sites[:10]],
    } | changes


def write_page(path, names, watch=lambda backtest: backtest):
    """Each site is a copy of one, so that a thousand are quick to make."""
    random, origins = np.random.default_rng(0), np.arange(339, 399)
    site, noise = series(1234.5 * random.uniform(0.9, 1.1, 400)), random.uniform(0.98, 1.02, (len(origins), 28))
    one, sites = answers((site, 1234.5 * noise[0])), [replace(site, name=name, unit=name) for name in names]
    total, made = one.outlooks[0].total, one.forecasts[site.name]
    found = Answers(
        [
            replace(one.outlooks[0], site=name, total=replace(total, unit=name), parts={name: 1, "Rest": 2})
            for name in names[:4]
        ]
        + [replace(one.outlooks[0], site=name, earlier=float(at)) for at, name in enumerate(names[4:])],
        {name: replace(made, site=name, unit=name) for name in names},
        dict.fromkeys(names, one.timelines[site.name]),
    )

    def backtests():
        return (result(site, 1234.5 * noise, origins=origins) for site in sites)

    scores = dict.fromkeys(names, metrics.scores(next(backtests())))
    run_page.write(path, info(sites, scores), map(watch, backtests()), found)
    return path
