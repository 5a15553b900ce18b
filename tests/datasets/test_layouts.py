"""Which column is taken for what."""

import numpy as np
import pandas as pd
import pytest

from fedcarbon.datasets.extension import extend

EXPECTED = {"France": {"2020-01-01": 3, "2021-01-01": 7}, "Spain": {"2020-01-01": 11, "2021-01-01": 15}}
LAYOUTS = {
    "long": "country,year,co2\nFrance,2020,3\nFrance,2021,7\nSpain,2020,11\nSpain,2021,15\n",
    "names and codes": ",iso,Entity,Year,co2\n0,FRA,France,2020,3\n1,FRA,France,2021,7\n2,ESP,Spain,2020,11\n"
    "3,ESP,Spain,2021,15\n",
    "unknown headings": "Land,Jahr,Menge\nFrance,2020,3\nFrance,2021,7\nSpain,2020,11\nSpain,2021,15\n",
    "years across": "Party,Base year,2018,2019,2020,Latest (2021),Change since 2020\n"
    "France,1,-,-,3,7,4\nSpain,1,,,11,15,4\n",
    "years in a pattern": "Area,Y2021,Y2020\nFrance,7,3\nSpain,15,11\n",
    "years and sectors": "country,sector,2020,2021\nFrance,A,1,3\nFrance,B,2,4\nSpain,A,5,7\nSpain,B,6,8\n",
    "packed key": "freq,geo\\TIME\t2020 \t2021 \nA,France\t3 \t7 p\nA,Spain\t11 \t15 \n",
    "sites across": "year,France (t),Spain (t)\n2020,3,11\n2021,7,15\n",
    "sectors across": "country,year,Power,Industry,Total\nFrance,2020,1,2,3\nFrance,2021,3,4,7\nSpain,2020,5,6,11\n"
    "Spain,2021,7,8,15\n",
}
UNLIKE = """
    geo,gas,unit,2020,2021
    AT,CO2,kt,1,2
    AT,CH4,kt,3,4
    AT,CO2,t per head,5,6
    AT,CH4,t per head,7,8
"""
CARBON = "million tonnes of carbon per year"
WEATHER = """
    site,date,value,load,fc_wind,fc_sun
    A,2024-01-01,1,10,5,6
    A,2024-01-02,2,20,7,8
    A,2024-01-03,,,9,10
"""


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_one_table_reads_the_same_without_settings(layout, read, points):
    assert points(read(LAYOUTS[layout])) == EXPECTED


def test_the_notes_say_which_column_was_taken_for_what(read):
    notes = read(LAYOUTS["names and codes"]).notes
    assert "Columns taken: site = 'Entity'; time = 'Year'; value = 'co2'" in notes
    assert "Columns not used: 'Unnamed: 0', 'iso'" in notes


def test_months_across_and_years_down_make_one_monthly_series(read):
    site = read("Year,Jan,Feb,Mar,Apr\n2020,1,2,3,4\n2021,5,6,,\n").sites[0]
    assert site.values.dropna().index.strftime("%y-%m").tolist() == [
        "20-01",
        "20-02",
        "20-03",
        "20-04",
        "21-01",
        "21-02",
    ]


def test_nixtla_columns_with_numbered_series_need_no_settings(read, points):
    days = pd.to_datetime(["2024-01-01", "2024-01-02"] * 2)
    frame = pd.DataFrame({"unique_id": [1, 1, 2, 2], "ds": days, "y": [1, 2, 3, 4], "price": 9.5})
    assert points(read(frame)) == {"1": {"2024-01-01": 1, "2024-01-02": 2}, "2": {"2024-01-01": 3, "2024-01-02": 4}}


@pytest.mark.parametrize(
    "index", [pd.date_range("2020", periods=2, freq="YS"), pd.period_range("2020", "2021", freq="Y")]
)
def test_an_index_of_times_is_the_time_column(index, read, points):
    assert points(read(pd.DataFrame({"France": [3, 7], "Spain": [11, 15]}, index=index))) == EXPECTED


def test_codes_keep_their_zeros_and_are_never_taken_for_gaps(read, points):
    assert list(points(read("plant,year,value\n007,2020,1\n007,2021,1\n7,2020,2\n7,2021,2\n"))) == ["007", "7"]
    assert list(points(read("geo,year,value\nNA,2020,1\nNA,2021,1\nNO,2020,2\nNO,2021,2\n"))) == ["NA", "NO"]


def test_the_finest_of_nested_columns_is_the_site_and_the_country_gives_holidays(read):
    rows = "".join(f"US,{state},{year},1\n" for state in ("Georgia", "Ohio") for year in (2020, 2021))
    sites = read("country,state,year,value\n" + rows).sites
    assert [(site.name, site.country) for site in sites] == [("Georgia", "US"), ("Ohio", "US")]


def test_several_value_columns_are_left_to_a_setting(read, refusal, points):
    text = "year,CO,NO,dust\n2020,1,2,4\n2021,10,20,50\n"
    assert all(fix in refusal(text) for fix in ("data.value", "data.columns=parts", "data.columns=sites"))
    assert read(text, value="DUST").sites[0].values.tolist() == [4, 50]
    assert read(text, value="?O", columns="parts").sites[0].values.tolist() == [3, 30]
    assert list(points(read(text, columns="sites"))) == ["CO", "NO", "dust"]


@pytest.mark.parametrize("setting", ["site", "time", "value", "part"])
def test_an_unknown_column_is_refused_with_the_nearest(setting, refusal):
    assert refusal(LAYOUTS["long"], **{setting: "contry"}).startswith(
        f"data.{setting}: data.csv has no column 'contry'; did"
    )


def test_unlike_series_are_never_summed_and_the_suggested_filter_works(read, refusal):
    assert """data.where='{gas:CO2,unit:"t per head"}'""" in refusal(UNLIKE)
    assert "differ in gas" in refusal(UNLIKE, where={"unit": "kt"})
    assert "unlike units" in refusal(UNLIKE, part="gas,unit")
    site = read(UNLIKE, where={"gas": "CO2", "unit": "t per head"}).sites[0]
    assert (site.values.tolist(), site.unit) == ([5, 6], "t per head")
    assert read(UNLIKE, where={"unit": "kt"}, part="gas").sites[0].values.tolist() == [4, 6]
    assert "did you mean 'kt'" in refusal(UNLIKE, where={"unit": "ktt"})


def test_sector_columns_in_unlike_units_are_refused(refusal):
    assert "unlike units (GWh, kt)" in refusal("year,Power (GWh),Industry (kt)\n2020,1,2\n2021,3,4\n")


@pytest.mark.parametrize(
    ("head", "unit"),
    [
        ("year,Load [MWh]", "MWh"),
        ("year,MtCO2 per day", "MtCO2 per day"),
        ("year,emissions_ktco2", "ktco2"),
        ("year,value\n,kg", "kg"),
        ("Totals, in kt CO2 equivalent\n\nyear,value", "kt CO2 equivalent"),
        ("year,Power (public)", None),
    ],
)
def test_a_unit_stated_anywhere_is_kept(head, unit, read):
    assert read(head + "\n2020,1\n2021,2\n").sites[0].unit == unit


def test_covariates_are_used_only_when_named_and_future_ones_run_on(read):
    assert read(WEATHER).sites[0].past.shape == (2, 0)
    site = read(WEATHER, past=("*",), future=("fc_*",)).sites[0]
    assert site.past.to_dict("list") == {"load": [10, 20]}
    assert list(site.future) == ["fc_sun", "fc_wind"]
    np.testing.assert_array_equal(site.future, [[6, 5], [8, 7], [10, 9]])
    assert site.future.index.equals(site.times(1))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"past": ("lood",)}, "did you mean 'load'"),
        ({"future": ("value",), "value": "value"}, "already the"),
        ({"past": ("load",), "future": ("load",)}, "in both"),
    ],
)
def test_a_covariate_that_cannot_be_one_is_refused(settings, cause, refusal):
    assert cause in refusal(WEATHER, **settings)


@pytest.mark.parametrize(
    "text",
    [
        "year,France power,Spain power\n2020,1,2\n2021,3,4\n",
        "year,Gas,Gas price\n2020,1,2\n2021,3,4\n",
        "site,source,year,value\nA,survey,2020,1\nA,model,2020,2\nA,survey,2021,1\n",
    ],
)
def test_series_that_may_not_be_parts_are_not_summed_unasked(text, refusal):
    assert "part" in refusal(text)


def test_a_kind_of_area_is_not_the_area(read):
    rows = "".join(f"{area},{year},1\n" for area in ("EU,Continental", "Peru,Country") for year in (2020, 2021))
    assert [site.name for site in read("Area,Area type,Year,Value\n" + rows).sites] == ["EU", "Peru"]


def test_a_frame_may_have_years_for_an_index_and_flags_and_lists_for_columns(read):
    frame = pd.DataFrame({"y": [1, 2], "strike": [True, False], "tags": [["a"], []]}, index=[2020, 2021])
    assert read(frame, future=("strike",)).sites[0].future["strike"].tolist() == [1, 0]


def test_a_setting_of_the_demo_given_with_a_file_is_pointed_out(read):
    assert read(LAYOUTS["long"], sites=1).notes[-1] == "Ignored data.sites: only for the demo data"


@pytest.mark.parametrize(
    ("title", "unit"),
    [
        ("All values in million tonnes of carbon per year. For values in Mt of CO2 multiply by 3.664", CARBON),
        ("Emissions\nUnit:,Thousand tonnes\nSome were split (e.g. 1993 for two of them)", "Thousand tonnes"),
        ("Sinks (uncertainty of \u00b10.9 GtC/yr on average)\nFigures in GtC/yr for all countries", "GtC/yr"),
        ("Emissions in France (kt CO2e)\nNote (1 MtC = 3.664 MtCO2)", "kt CO2e"),
        ("GDP (constant 2015 US$)", "constant 2015 US$"),
        ("Revised (per the 2006 guidelines) (see https://a.org/b) (imports/exports)", ""),
        ("To convert to values in tonnes of CO2 multiply by 3.664\nRose (about 5% a year)", ""),
        ("Mine output (excl. Mt Isa) (n/a before 2000) (1990/91)", ""),
    ],
)
def test_a_remark_is_never_taken_for_the_unit(title, unit, read):
    assert read(title + "\n\nyear,value\n2020,1\n2021,2\n").sites[0].unit == (unit or None)


def test_of_several_columns_of_units_that_of_the_value_counts(read):
    text = "year,output,output_units,co2,co2_units\n2020,1,MWh,2,t\n2021,3,MWh,4,t\n"
    assert [read(text, value=name).sites[0].unit for name in ("output", "co2")] == ["MWh", "t"]


def test_a_covariate_of_words_has_a_column_for_each_label(read):
    text = "year,value,state\n2020,1,Running\n2021,2,outage\n2022,3,\n2023,,running\n"
    future = read(text, future=("state",)).sites[0].future
    assert list(future) == ["state = outage", "state = running"]
    np.testing.assert_array_equal(future, [[0, 1], [1, 0], [np.nan, np.nan], [0, 1]])


def test_in_a_column_that_marks_events_a_blank_means_none(read):
    text = "year,value,event\n2020,1,\n2021,2,strike\n2022,3,\n"
    assert read(text, past=("event",)).sites[0].past["event = strike"].tolist() == [0, 1, 0]


def test_a_label_that_newer_data_lacks_is_zero_there(read):
    old, new = (
        read(f"site,year,value,shut\nA,{year},1,no\nA,{year + 1},1,{last}\n", future=("shut",)).sites[0]
        for year, last in ((2020, "yes"), (2022, "no"))
    )
    assert extend(old, new, False, []).future["shut = yes"].tolist() == [0, 1, 0, 0]


def test_the_heading_of_the_values_names_the_measure_unless_it_is_a_site_or_a_time(read):
    layouts = ("long", "sites across", "years across")
    assert [read(LAYOUTS[layout]).sites[0].measure for layout in layouts] == ["co2", None, None]
