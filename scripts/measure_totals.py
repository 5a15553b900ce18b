"""How well `totals=year` foresees the end of the year, beside a rule of thumb.

Usage: python scripts/measure_totals.py DAILY_FILE [MODEL [FIRST_YEAR LAST_YEAR]]

Each year's data is cut four times. A run is trained at the first cut, and `forecast` goes on from it at the others.
The rule is the year to date, plus the rest of last year scaled by half of this year's change.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import fedcarbon
from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings

CUTS = ("03-31", "06-30", "09-30", "11-30")


def rule_of_thumb(totals, year, cut):
    so_far, last_year = (totals.loc[str(one) : f"{one}-{cut}"].sum() for one in (year, year - 1))
    rest = totals.loc[str(year - 1)].sum() - last_year
    return so_far + rest * (1 + (so_far / last_year - 1) / 2)


def year_ends(table, totals, model, year, folder):
    """A row for each site and cut, with the errors in percent."""
    first, truth = None, totals.loc[str(year)].sum()
    for cut in CUTS:
        known, output = table[table["date"] <= f"{year}-{cut}"], folder / f"{year}-{cut}"
        if first:
            run = fedcarbon.forecast(first, known, output=output)
        else:
            run = first = fedcarbon.run(known, model=model, totals="year", horizon=275, workers=1, output=output)
        ours = run.totals.query(f"period == '{year}'").set_index("site")
        points = run.forecast[run.forecast["time"].dt.year == year].groupby("site")["forecast"].sum()
        guesses = {
            "total": ours["total"],
            "points": ours["observed"] + points,
            "rule": rule_of_thumb(totals, year, cut),
        }
        errors = pd.DataFrame({name: 100 * (guess / truth - 1).abs() for name, guess in guesses.items()})
        yield errors.assign(held=100.0 * truth.between(ours["q10"], ours["q90"]), year=year, cut=cut)


def main(path, model="hybrid", first="2021", last="2024"):
    sites = load(DataSettings(path=path)).sites
    totals = pd.DataFrame({site.name: site.values for site in sites})
    parts = pd.concat({site.name: site.parts.stack().dropna() for site in sites}, names=["site", "date", "sector"])
    table = parts.rename("value").reset_index()
    with TemporaryDirectory() as folder:
        years = range(int(first), int(last) + 1)
        rows = pd.concat(rows for year in years for rows in year_ends(table, totals, model, year, Path(folder)))
    columns = ["total", "points", "rule", "held"]
    print(
        "Mean error in % of totals.csv, of the sum of the point forecasts and of the rule; % held by the 80% interval"
    )
    for groups in (rows.groupby(level=0), rows.groupby("year"), rows.groupby("cut")):
        print(groups[columns].mean().round(2).to_string(), end="\n\n")
    print(rows[columns].mean().round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
