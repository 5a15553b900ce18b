"""Publishers' own files, which may not be redistributed and so lie outside the repository."""

from pathlib import Path

import pytest

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.summary import observations
from fedcarbon.datasets.tables.read import read_tables

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real data is not in ../shared/data")


def real(name, **settings):
    return load(DataSettings(path=str(DATA / name), **settings))


@pytest.mark.parametrize(
    ("name", "value", "sites", "points", "total"),
    [
        ("carbon_monitor_2024.csv", None, 14, 5950, 85986.2),
        ("carbon_monitor_2020.xlsx", None, 14, 9366, 125048),
        ("carbon_monitor_full_download_aviation.csv", None, 14, 25564, 8284.73),
        ("china_sectors_wide.csv", "OT", 1, 2192, 65869.7),
        ("world_bank_co2.csv", None, 251, 13554, 1.19881e7),
        ("world_bank_energy_per_capita.csv", None, 227, 6569, 1.42566e7),
        ("world_bank_gdp_per_capita.csv", None, 262, 14541, 1.25881e8),
        ("smard_quarter_hour.csv", "Netzlast [MWh] Originalauflösungen", 1, 12638, 172925565.25),
    ],
)
def test_an_export_gives_its_known_sites_points_and_sum(name, value, sites, points, total):
    table = observations(real(f"exports/{name}", value=value))
    assert (table["site"].nunique(), len(table)) == (sites, points)
    assert table["value"].sum() == pytest.approx(total, rel=5e-6)


def test_an_inventory_includes_its_last_year_despite_the_heading():
    values = next(site for site in real("exports/unfccc_totals.xlsx").sites if site.name == "Türkiye").values
    assert (round(values["1990-01-01"]), round(values["2021-01-01"])) == (219526, 564390)


def test_an_export_of_unlike_series_reads_once_one_is_chosen():
    with pytest.raises(UserError, match=r"unlike units.*data\.where"):
        real("exports/eurostat_ghg.tsv")
    assert len(real("exports/eurostat_ghg.tsv", where={"unit": "T_HAB", "src_crf": "TOTXMEMONIA"}).sites) == 31


def test_a_table_of_vehicles_loses_its_legend():
    (table,) = read_tables(str(DATA / "exports/nrcan_vehicles_2021.csv"), DataSettings(), [])
    assert table.to_frame()["CO2 Emissions (g/km)"].count() == len(table) == 883


@pytest.mark.parametrize(
    ("name", "settings", "sites", "frequency"),
    [
        ("daily/global.csv.gz", {}, 14, "daily"),
        ("panels/us_states_monthly.csv", {"site": "state", "value": "emissions_ktco2"}, 53, "monthly"),
        ("panels/grid_intensity_hourly", {"value": "carbon_intensity"}, 5, "hourly"),
        ("panels/beijing_air_hourly", {"site": "station", "value": "PM2.5"}, 12, "hourly"),
    ],
)
def test_a_panel_reads_with_only_its_columns_named(name, settings, sites, frequency):
    panel = real(name, **settings)
    assert [str(site.frequency) for site in panel.sites] == [frequency] * sites
