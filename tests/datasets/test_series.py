"""Parts, repeats and faults of single sites."""

import numpy as np
import pandas as pd
import pytest

from fedcarbon.datasets.assembly import assemble
from fedcarbon.datasets.summary import summarize

NAN = np.nan


def with_parts(**parts):
    wide = pd.DataFrame(parts).assign(year=lambda frame: 2000 + frame.index)
    return wide.melt("year", var_name="sector").dropna()


def test_a_time_without_a_running_part_is_a_gap_unless_absence_means_zero(read):
    table = with_parts(a=[1, 2, 3, 4], b=[10, NAN, 30, NAN])
    panel = read(table)
    np.testing.assert_array_equal(panel.sites[0].values, [11, NAN, 33])
    assert any("lacks b at 2 times from 2001-01-01" in note for note in panel.notes)
    assert read(table, absent_parts="zero").sites[0].values.tolist() == [11, 2, 33, 4]


def test_a_part_that_starts_later_changes_no_earlier_total(read):
    table = with_parts(a=[0.1, 0.2, 0.3, 0.4], b=[NAN, NAN, 30, 40], c=[0.0] * 4)
    site, earlier = read(table).sites[0], read(table[table["year"] < 2002]).sites[0]
    assert site.values.tolist() == [*earlier.values, 30.3, 40.4]
    assert site.parts["b"].tolist() == [0, 0, 30, 40]


def test_a_total_among_the_parts_is_never_added_to_them(read):
    site = read(with_parts(a=[1, 2], b=[10, 20], Total=[11, 22])).sites[0]
    assert (site.values.tolist(), list(site.parts)) == ([11, 22], ["a", "b"])
    assert read(with_parts(a=[1, 2], b=[10, 20], Total=[50, 60])).sites[0].values.tolist() == [50, 60]
    assert any("OT, that equals the sum" in note for note in read(with_parts(a=[1, 2], b=[5, 7], OT=[6, 9])).notes)


def test_a_part_spelled_in_another_case_once_is_the_same_part(read):
    table = with_parts(Power=[1, 2, 3], Waste=[10, 20, 30])
    table.iloc[0, 1] = "POWER"
    assert read(table).sites[0].parts.to_dict("list") == {"Power": [1, 2, 3], "Waste": [10, 20, 30]}


@pytest.mark.parametrize("seed", range(3))
def test_a_date_twice_is_refused_by_site_and_date_only_if_the_values_differ(seed, read, refusal):
    table = pd.DataFrame({"site": list("AABBB"), "year": [2020, 2021, 2020, 2021, 2021], "value": [1, 2, 3, 4, 4]})
    assert read(table.sample(frac=1, random_state=seed)).sites[1].values.tolist() == [3, 4]
    table.loc[4, "value"] = 5
    assert refusal(table.sample(frac=1, random_state=seed)).startswith("B has different values for 2021-01-01")


def test_a_site_without_values_is_named_and_the_rest_are_summarized(read):
    panel = read("country,2018,2019,2020,2021,2022,2023\nChad,,,,,,\nPeru,,0,,,-2,\nTogo,7,7,7,7,7,7\n")
    assert "Skipped 1 site with no values: Chad" in panel.notes
    peru, togo = summarize(panel).to_dict("records")
    assert (peru["first"].year, peru["last"].year, peru["country"]) == (2019, 2022, "PE")
    assert [(site["points"], site["gaps"], site["longest_gap"]) for site in (peru, togo)] == [(2, 2, 2), (6, 0, 0)]


def test_a_column_of_sites_that_is_mostly_empty_is_refused(refusal):
    assert "data.site" in refusal("site,year,value\nA,2020,1\n,2021,2\n,2022,2\nB,2020,3\n,2021,4\n")


@pytest.mark.parametrize("limit", ["MAX_SITES", "MAX_CELLS"])
def test_a_panel_over_a_limit_is_refused(limit, refusal, monkeypatch):
    monkeypatch.setattr(assemble, limit, 2)
    assert "over the limit of 2" in refusal("site,2020,2021\nA,1,2\nB,1,2\nC,1,2\n")
