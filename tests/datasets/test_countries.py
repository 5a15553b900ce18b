import holidays
import pycountry
import pytest

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.countries import holiday_countries, identity


def countries(sites, setting=None):
    notes = []
    return list(holiday_countries(sites, setting, {}, notes).values()), "\n".join(notes)


@pytest.mark.parametrize(
    "names",
    [
        ("US", "U.S.", "USA", "United States", "United States of America"),
        ("UK", "GB", "United Kingdom"),
        ("Russia", "Russian Federation"),
        ("Turkey", "Türkiye", "TURKIYE"),
        ("Korea, Rep.", "South Korea"),
        ("WORLD", "World"),
    ],
)
def test_one_place_under_several_names_has_one_identity(names):
    assert len(set(map(identity, names))) == 1


def test_different_places_have_different_identities():
    names = ["EU27", "EU27 & UK", "US Total", "Plant 1.1", "Plant 11", "北京", "上海"]
    names += [country.name for country in pycountry.countries]
    assert len(set(map(identity, names))) == len(names)


def test_every_country_has_a_holiday_calendar():
    found, _ = countries([country.name for country in pycountry.countries] + ["Kosovo"])
    assert set(found) <= set(holidays.list_supported_countries())


def test_aggregates_among_countries_have_no_holidays():
    found, notes = countries(["DEU", "EL", "France", "WORLD"])
    assert found == ["DE", "GR", "FR", None]
    assert "No holidays for WORLD" in notes


@pytest.mark.parametrize("sites", [["Georgia", "Ohio", "Texas"], ["CISO", "PJM", "SE"], ["CA", "CO", "DE", "TX"]])
def test_a_country_s_name_among_states_or_grids_is_not_a_country(sites):
    found, notes = countries(sites)
    assert not any(found)
    assert "Not taken as countries" in notes


def test_the_setting_overrides_names_and_must_be_a_country():
    assert countries(["Anhui", "France"], "China")[0] == ["CN", "CN"]
    assert countries(["France"], "none")[0] == [None]
    with pytest.raises(UserError, match=r"data\.country=XX"):
        countries(["France"], "XX")


def test_sites_named_after_one_countrys_provinces_get_its_holidays_but_compass_points_get_none():
    provinces = ["Anhui", "Beijing", "Fujian", "Guangdong", "Hebei", "Inner Mongolia"]
    assert set(holiday_countries(provinces, None, {}, []).values()) == {"CN"}
    assert set(holiday_countries(["North", "South", "East", "West", "Central"], None, {}, []).values()) == {None}
