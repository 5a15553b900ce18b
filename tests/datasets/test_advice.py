"""Every setting that a refusal suggests works, when it is pasted after the settings that were refused."""

import shlex

import pandas as pd
import pytest

from fedcarbon.common.errors import UserError
from fedcarbon.datasets import limits

HOURS = pd.date_range("2023-10-29", periods=25, freq="h", tz="Europe/Berlin")
MONTHS = "Oct,Nov,Dec,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep"
TWELVE = ",1" * 12


def yearly(header, *rows):
    """Each row for three years, with a value of its own."""
    return f"{header},year,value\n" + "".join(
        f"{row},{year},{7 * at + year % 5 + 0.5}\n" for at, row in enumerate(rows) for year in (2020, 2021, 2022)
    )


REFUSED = {
    "series": (yearly("site,Gas (IPCC) & co", "A,CO2", '''A,"N2O, ""direct"" d'été"'''), ""),
    "series after a filter": (
        yearly("site,gas,model", "A,CO2,x", "A,CO2,y", "A,CH4,x", "A,CH4,y"),
        "data.where={gas:CO2}",
    ),
    "series with flags": (yearly("site,item,flag", "A,Rice,E", "A,Soy,") + "A,Soy,X,2023,1\n", ""),
    "series with a blank": (yearly("site,scenario", "A,", "A,high"), ""),
    "series by number": (yearly("site,element", "A,7231", "A,7273"), ""),
    "series within parts": (yearly("site,sector,gas", "A,x,CO2", "A,x,CH4", "A,y,CO2", "A,y,CH4"), ""),
    "units": (yearly("site,unit", "A,kt", "A,% of 1990"), ""),
    "sites": (yearly("state,plant", "Ohio,North", "Utah,North", "Ohio,South", "Ohio,East"), ""),
    "parts": (yearly("sector,fuel", "a,coal", "a,gas", "b,coal", "b,gas"), ""),
    "a doubtful total": (yearly("sector", "Total fossil", "b", "c"), ""),
    "several totals": ("year,Total with forests,Total without forests\n2020,1,2\n2021,3,5\n", "data.columns=parts"),
    "values": ('year,"CO2, total [kt]",b & c\n2020,1,2\n2021,3,4\n', ""),
    "runs of years": ("area,a [t] 2020,a [t] 2021,a [t] 2020F,a [t] 2021F\nPeru,1,2,3,4\n", ""),
    "times": ("billed,paid,value\n2020-01-01,2020-03-09,1\n2020-02-01,2020-03-09,2\n2020-03-01,2020-05-02,2\n", ""),
    "day or month": ("date,value\n01/02/2024,1\n02/02/2024,2\n03/02/2024,3\n", ""),
    "decimals": ("year;value\n2020;1.234\n2021;2.345\n", ""),
    "markers": ("year,value\n2017,1\n2018,n.b.\n2019,1\n2020,w/held\n2021,2\n2022,-9\n2023,4\n", "data.empty=[-9]"),
    "a stray row": ("date,value\n2020-01-01,1\n2020-01-02,2\nCarried over,2\n2020-01-03,2\n2020-01-04,2\n", ""),
    "a repeated hour": ("time,value\n" + "".join(f"{one:%Y-%m-%d %H:%M},{at}\n" for at, one in enumerate(HOURS)), ""),
    "winter time all year": (
        "time,value\n" + "".join(f"2023-03-26 0{at}:00,5\n" for at in range(6)),
        "data.timezone=CET",
    ),
    "fifty periods": ("date,period,value\n" + "".join(f"2023-10-29,{at + 1},5\n" for at in range(50)), ""),
    "fiscal years": (f"year,{MONTHS}\nFY2019{TWELVE}\nFY2020{TWELVE}\n", ""),
    "fiscal quarters": ("year,Q1,Q2,Q3,Q4\nFY19,1,2,3,4\nFY20,1,2,3,4\n", ""),
    "a name too few": ("year,co2\n2020,1.5,7\n2021,2.5,7\n", "data.value=co2"),
    "two tables": ("year,in\n2020,1\n2021,2\n\nyear,out\n2020,3\n2021,4\n", ""),
    "no header": ("North,kiln,2020,1\nNorth,mill,2020,2\nNorth,kiln,2021,3\nNorth,mill,2021,5\n", ""),
    "a comma in a name": (yearly("country", '"Korea, Rep."', "Japan"), "'data.where={country:[Korea, Rep.,Japan]}'"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_each_suggested_setting_reads_the_table(kind, write, typed_load, advice):
    def follow(arguments, patience):
        """A further refusal is fine if it is about another doubt, and its own advice works."""
        try:
            assert typed_load(arguments).sites[0].values.count() > 1
        except UserError as refusal:
            suggested = advice(refusal)
            assert suggested and patience and not {*suggested} & {*arguments}, str(refusal)
            for setting in suggested:
                follow([*arguments, setting], patience - 1)

    text, typed = REFUSED[kind]
    arguments = [f"data.path={write(text)}", *shlex.split(typed)]
    with pytest.raises(UserError):
        typed_load(arguments)
    follow(arguments, 2 if kind in ("sites", "fiscal quarters") else 1)


def test_too_many_cells_are_refused_with_the_size_that_reads_them(write, typed_load, advice, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_CELLS", 5)
    path = f"data.path={write(yearly('site', 'A'))}"
    with pytest.raises(UserError, match="12 cells, over the limit of 5") as refusal:
        typed_load([path])
    assert typed_load([path, *advice(refusal.value)]).sites[0].values.count() == 3
