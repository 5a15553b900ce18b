"""The CSV files of `whatif`. Each has the baseline's rows, and then those of the sites that each scenario changes."""

from collections.abc import Mapping

import pandas as pd

from fedcarbon.answers.collection import Answers
from fedcarbon.answers.events import BASELINE
from fedcarbon.answers.periods import AHEAD
from fedcarbon.evaluation.tables import quantile_name

Scenarios = Mapping[str, Answers]  # by name, with the baseline first


def forecast_table(found: Scenarios) -> pd.DataFrame:
    """A row for each scenario, site and lead."""
    tables = []
    for scenario, answers in found.items():
        for site, result in sorted(answers.forecasts.items()):
            now, point = result.origins[0] + 1, result.band.point[0]
            baseline = found[BASELINE].forecasts[site].band.point[0]
            columns = {"scenario": scenario, "site": site, "time": result.times[now:], "forecast": point}
            columns |= dict(zip(map(quantile_name, result.levels), result.band.quantiles[:, 0], strict=True))
            table = pd.DataFrame(columns | {"baseline": baseline, "difference": point - baseline, "unit": result.unit})
            tables.append(table if result.closed is None else table[~result.closed[now:]])
    return pd.concat(tables)


def totals_table(found: Scenarios) -> pd.DataFrame:
    """A row for each scenario, site and period. Where the run has no totals, the period is that of its first leads."""
    rows = []
    for scenario, answers in found.items():
        for one in sorted(answers.outlooks, key=lambda one: one.site):
            result = answers.forecasts[one.site]
            before = found[BASELINE].forecasts[one.site].sums
            assert before
            for total, baseline in zip(result.totals or [one.total], before.periods or [before.ahead], strict=True):
                track = one.track if total is one.total else None
                rows.append(
                    {
                        "scenario": scenario,
                        "site": one.site,
                        "period": one.period if total.kind == AHEAD else total.period,
                        "total": total.total,
                        **{quantile_name(level): total.quantile(level) for level in result.levels},
                        "baseline": baseline.total,
                        "difference": total.total - baseline.total,
                        "target": track and track.target,
                        "chance": track and track.chance,
                        "unit": total.unit,
                    }
                )
    return pd.DataFrame(rows)
