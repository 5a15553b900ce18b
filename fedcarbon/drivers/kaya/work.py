"""What `kaya` does: read, decompose, and write."""

from dataclasses import asdict

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.drivers import annual, reading
from fedcarbon.drivers.kaya import page
from fedcarbon.drivers.kaya.decomposition import decompose
from fedcarbon.drivers.kaya.factors import chain, denominators, without_per
from fedcarbon.drivers.kaya.settings import KayaSettings
from fedcarbon.drivers.results import writing
from fedcarbon.drivers.settings import TableSettings
from fedcarbon.report.page import render
from fedcarbon.storage.results import Run

_APART = "name the column that tells them apart, with data.site= or, for sectors and fuels, data.part="


class _Factors(TableSettings):
    features_key = "factors"


def kaya(settings: KayaSettings, frame: pd.DataFrame | None) -> Run:
    """Splits each site's change in the target among the factors, and writes the folder with the effects."""
    parts = (settings.data.part,) if settings.data.part else ()
    data = annual.located(TableSettings(data=settings.data, target=settings.target), frame)
    wanted = _Factors(data=data, target=settings.target, features=(*settings.factors, *parts), categories=parts)
    examples = reading.read(wanted, frame, keep_blank=True)
    table = annual.by_year(examples, _APART, examples.features.columns[-1] if parts else None)
    texts = [*table.select_dtypes(exclude=float)]
    if texts:
        raise UserError(f"factors: {texts[0]!r} holds names and not numbers; leave it out")

    notes = [*examples.notes]
    per, name = denominators([*table], settings.per, notes), examples.target_name
    levels, factors = chain(table, per, bool(parts), notes)
    yearly = decompose(levels, factors, settings, notes)
    with writing("kaya", asdict(settings), settings.output, examples.frames()) as draft:
        shown = page.context(yearly, without_per(name) if name in per else name)
        render("kaya.html", draft.report, notes=notes, source=examples.source, settings=settings, **shown)
        draft.tables |= _tables(yearly)
        draft.info |= {"summary": page.summary(shown), "notes": notes}
    return Run(draft.target)


def _tables(yearly: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """`effects.csv` and `yearly.csv`. A row has one factor's effect, and the emissions at both ends of its period."""
    ends = yearly.iloc[:, 0].rename("after").reset_index().rename(columns={"year": "end"})
    first = ends.groupby("site").transform("first").set_axis(["start", "before"], axis=1)
    periods = ends.join(first)[["site", "start", "end", "before", "after"]].set_axis(yearly.index)
    effects = yearly.iloc[:, 1:].rename_axis(columns="factor").stack().rename("effect").reset_index("factor")
    table = periods.join(effects).reset_index(drop=True).query("start < end")
    return {"effects": table[table["end"] == table.groupby("site")["end"].transform("max")], "yearly": table}
