"""The made-up cases in ../shared/cases that concern reading, each with the right answer that its folder gives."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

import fedcarbon
from fedcarbon.common.errors import UserError

CASES = Path(__file__).resolve().parents[3] / "shared" / "cases"
pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason="the cases are not in ../shared/cases")


def case(name):
    number, file = name.split("/")
    return next(CASES.glob(f"{number}-*")) / file


@pytest.mark.parametrize(
    ("name", "typed", "points", "first", "value", "unit"),
    [
        ("01/input.csv", "", 72, "2018-04-01", 100, None),
        ("01/long.csv", "", 72, "2018-04-01", 100, None),
        ("01/long.csv", "data.time=year,month", 72, "2018-04-01", 100, None),
        ("05/named.csv", "", 32, "2005-01-01", 100, "Mt"),
        ("05/input.csv", "", 32, "2005-01-01", 100, "kt CO2 / yr"),
        ("05/input.csv", "'data.part=category (IPCC2006)'", 32, "2005-01-01", 100, "kt CO2 / yr"),
        ("15/input.csv", "", 48, "2005-01-01", 90, "million tonnes of carbon per year"),
        ("16/input.csv", "", 144, "2023-03-25 00:00+01:00", 1000, "MW"),
        ("16/input.csv", "data.timezone=Europe/Madrid", 144, "2023-03-25 00:00+01:00", 1000, "MW"),
        ("17/input.csv", "data.value=ND data.timezone=Europe/London", 290, "2023-10-26 00:00+01:00", 20010, None),
        ("18/input.csv", "", 48, "2020-01-01", 101, "Mt"),
        ("19/input.csv", "", 72, "2022-04-12 00:00-07:00", 1000, "MWh"),
        ("19/input.csv", "'data.time_format=%m/%d/%Y %I %p %Z'", 72, "2022-04-12 00:00-07:00", 1000, "MWh"),
        ("20/fao.csv", "data.value=Y*", 32, "2005-01-01", 100.5, "kt"),
        ("20/trace.csv", "", 32, "2005-01-01", 200, "tonnes"),
        ("20/brackets.csv", """'data.where={"category (IPCC2006)":0}'""", 32, "2005-01-01", 100, "kt CO2 / yr"),
        ("20/weeks.csv", "", 608, "2019-01-07", 702.31, None),
        ("20/weeks.csv", "data.time_format=%G%V", 608, "2019-01-07", 702.31, None),
        ("22/input.txt", "", 48, "2019-01-01", 400, None),
        ("24/input.csv", "", 60, "2024-01-01", 30, None),
        ("25/input.xls", "data.value=Taux", 48, "2024-06-01", 40, None),
    ],
)
def test_a_case_reads_as_it_should(name, typed, points, first, value, unit, typed_load):
    sites = typed_load([f"data.path={case(name)}", *shlex.split(typed)]).sites
    assert sum(site.values.count() for site in sites) == points
    assert (sites[0].values.index[0], sites[0].values.iloc[0], sites[0].unit) == (pd.Timestamp(first), value, unit)


@pytest.mark.parametrize(
    ("name", "typed", "cause", "points", "value"),
    [
        ("17/input.csv", [], "period 49", 290, 20010),
        ("22/input.csv", ["data.value=average"], "more cells than the header has names", 48, 400),
        ("23/input.csv", [], "from row 31", 24, 0.4),
    ],
)
def test_a_case_that_is_refused_reads_with_the_advice(name, typed, cause, points, value, typed_load, advice):
    arguments = [f"data.path={case(name)}", *typed]
    with pytest.raises(UserError, match=cause) as refusal:
        typed_load(arguments)
    values = typed_load([*arguments, *advice(refusal.value)[:1]]).sites[0].values
    assert (values.count(), values.iloc[0]) == (points, value)


def test_twice_monthly_data_has_two_steps_in_the_total_of_a_month(tmp_path):
    done = fedcarbon.run(str(case("04/twice_a_month.csv")), totals="month", workers=1, output=str(tmp_path / "out"))
    assert done.table("totals")["total"].iloc[0] == pytest.approx(200, rel=0.03)


def test_an_outage_that_is_written_as_a_word_is_forecast(tmp_path):
    done = fedcarbon.run(str(case("21/input.csv")), data={"future": ["status"]}, workers=1, output=str(tmp_path / "o"))
    outage = done.table("forecast").query("site == 'A' and '2024-06-20' <= time <= '2024-06-24'")
    assert len(outage) == 5
    assert outage["forecast"].between(5, 20).all()
