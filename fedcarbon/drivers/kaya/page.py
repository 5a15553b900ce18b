"""A decomposition in words and charts, for the report and the terminal."""

from typing import Any

import pandas as pd

from fedcarbon.report.charts import Chart, Line, Lines, Waterfall
from fedcarbon.report.wording import number, signed

Sites = list[tuple[str, pd.DataFrame]]
MOST_PRINTED, MOST_CHARTED = 20, 500  # sites


def summary(shown: dict[str, Any]) -> list[Any]:
    """The terminal's lines and table, from the page's."""
    table = shown["table"]
    rest = len(table["rows"]) - MOST_PRINTED
    more = [f"The report has {rest:,} more sites."] if rest > 0 else []
    return [*shown["answer"], table | {"rows": table["rows"][:MOST_PRINTED]}, *more]


def context(effects: pd.DataFrame, target: str) -> dict[str, Any]:
    """What `kaya.html` shows."""
    effects = effects.rename(columns=lambda name: name.replace("_", " "))  # so that long names can wrap
    sites = _sites(effects)
    return {
        "target": target,
        "factors": [f"({name})" if " / " in name else name for name in effects.columns[1:]],
        "answer": _answer(sites, target),
        "table": _table(sites, effects.columns[1:]),
        "sites": [(site, _charts(site, rows, target)) for site, rows in sites[:MOST_CHARTED]],
    }


def _sites(effects: pd.DataFrame) -> Sites:
    """Each site with its effects by year, the largest emitter first."""
    sites = [(str(site), rows.droplevel("site")) for site, rows in effects.groupby("site")]
    return sorted(sites, key=lambda pair: -pair[1].iloc[-1, 0])


def _answer(sites: Sites, target: str) -> list[str]:
    site, rows = sites[0]
    before, after, terms = rows.iloc[0, 0], rows.iloc[-1, 0], rows.iloc[-1, 1:]
    moved = f"{'rose' if after > before else 'fell'} from {number(before)} to" if after != before else "stayed at"
    words = (
        f"{f'{site}: ' if site else ''}{target} {moved} {number(after)} between {rows.index[0]} and {rows.index[-1]}."
    )
    if terms.max() > 0:
        words += f" The largest push up came from \u201c{terms.idxmax()}\u201d ({signed(terms.max())})."
    if terms.min() < 0:
        words += f" The largest pull down came from \u201c{terms.idxmin()}\u201d ({signed(terms.min())})."
    if len(sites) == 1:
        return [words]
    ends = pd.DataFrame([rows.iloc[-1, 1:] for _, rows in sites]).reset_index(drop=True)
    overall = (
        f"{target} rose at {sum(rows.iloc[-1, 0] > rows.iloc[0, 0] for _, rows in sites):,} of {len(ends):,} sites."
    )
    for way, pushes in ("push up", ends), ("pull down", -ends):
        counts = pushes[pushes.max(axis=1) > 0].idxmax(axis=1).value_counts()
        if len(counts):
            overall += f" The largest {way} was most often \u201c{counts.index[0]}\u201d (at {counts.iloc[0]:,})."
    return [overall, words]


def _table(sites: Sites, factors: pd.Index) -> dict[str, list[Any]]:
    skipped = 0 if sites[0][0] else 1  # a table without sites needs no column for them
    rows = [
        [
            site,
            f"{rows.index[0]} to {rows.index[-1]}",
            *map(number, rows.iloc[[0, -1], 0]),
            *map(signed, [rows.iloc[-1, 0] - rows.iloc[0, 0], *rows.iloc[-1, 1:]]),
        ][skipped:]
        for site, rows in sites
    ]
    return {"headings": ["Site", "Years", "From", "To", "Change", *factors][skipped:], "rows": rows}


def _charts(site: str, rows: pd.DataFrame, target: str) -> list[Chart]:
    first, last, before, terms = rows.index[0], rows.index[-1], rows.iloc[0, 0], rows.iloc[:, 1:]
    lines = [Line(str(name), rows.index, values) for name, values in terms.items()]
    whole = Line("Change", rows.index, rows.iloc[:, 0] - before, role="observed")
    steps, whose = [before, *terms.iloc[-1]], f"{site}: " if site else ""
    return [
        Waterfall(f"{whose}{first} to {last}", [str(first), *terms], steps, str(last), x_title=target),
        Lines(f"{whose}Effects since {first}", [whole, *lines], y_title=target),
    ]
