"""Formats, archives and several files at once."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings

SERIES = "date,value\n2024-01-01,1\n2024-01-02,2\n"


def at(path, **settings):
    return load(DataSettings(path=str(path), **settings))


def names(panel):
    return [site.name for site in panel.sites]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def long_table(values):
    keys = [["A", "B"], pd.date_range("2024-01-30", periods=4), ["Industry", "Power", "Waste"]]
    table = pd.MultiIndex.from_product(keys, names=["site", "date", "sector"]).to_frame(index=False)
    return table.assign(value=values)


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    values=st.lists(st.floats(-1e18, 1e18), min_size=24, max_size=24),
    rows=st.permutations(range(24)),
    columns=st.permutations(range(4)),
)
def test_any_order_and_format_gives_the_bits_of_a_sum_in_name_order(tmp_path, values, rows, columns):
    table = long_table(values).iloc[rows, columns]
    table.to_csv(tmp_path / "t.csv.gz", index=False)
    table.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    table.to_csv(tmp_path / "t.tsv.zip", index=False, sep="\t")
    table.to_parquet(tmp_path / "t.parquet")
    wide = table.pivot(index=["site", "date"], columns="sector", values="value").iloc[:, ::-1]
    panels = [*map(at, tmp_path.iterdir()), load(DataSettings(), table), load(DataSettings(), wide)]

    parts = np.reshape(values, (2, 4, 3)) + 0.0
    expected = parts[..., 0] + parts[..., 1] + parts[..., 2]
    for panel in panels:
        assert np.array([site.values for site in panel.sites]).tobytes() == expected.tobytes()
        assert panel.sites[0].values.index.equals(pd.date_range("2024-01-30", periods=4))


def test_a_workbook_with_merged_labels_and_a_notes_sheet_reads_like_its_frame(tmp_path, points):
    table = long_table(np.arange(24) ** 2 / 8)
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Made up", "for a test"]}).to_excel(book, sheet_name="Notes", index=False)
        table.set_index(["site", "date", "sector"]).to_excel(book, sheet_name="Data", startrow=2, startcol=1)
    panel = at(tmp_path / "t.xlsx")
    assert points(panel) == points(load(DataSettings(), table))
    assert any("Notes" in note for note in panel.notes)


def test_sheets_without_a_site_column_are_sites_unless_one_is_chosen(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for number, sheet in enumerate(["North", "South"]):
            pd.DataFrame({"year": [2020, 2021], "value": number}).to_excel(book, sheet_name=sheet, index=False)
    assert names(at(tmp_path / "book.xlsx")) == ["North", "South"]
    assert at(tmp_path / "book.xlsx", sheet="South").sites[0].values.tolist() == [1, 1]
    with pytest.raises(UserError, match="did you mean 'South'"):
        at(tmp_path / "book.xlsx", sheet="Suoth")


def test_a_folder_or_glob_has_a_site_for_each_file_and_names_what_it_skips(write, tmp_path):
    write(SERIES, "in [1]/north.csv")
    write(gzip.compress(SERIES.encode()), "in [1]/south.CSV.gz")
    write("", "in [1]/empty.csv")
    write("Read me", "in [1]/README.md")
    write(SERIES, "in [1]/.hidden.csv")
    panel = at(tmp_path / "in [1]")
    assert names(panel) == ["north", "south"]
    assert all(any(name in note for note in panel.notes) for name in ("empty.csv", "README.md"))
    assert names(at(tmp_path / "*" / "n*.csv")) == ["north"]


@pytest.mark.parametrize(
    ("files", "sites"),
    [
        (["plant_2023.csv", "plant_2024.csv"], ["plant"]),
        (["plant_1001.csv", "plant_1002.csv"], ["plant_1001", "plant_1002"]),
        (["east/data.csv", "west/data.csv"], ["east", "west"]),
        (["east/2023.csv", "east/2024.csv"], ["east"]),
    ],
)
def test_files_named_for_their_year_or_all_alike_take_the_rest_of_the_path(files, sites, write, tmp_path):
    for year, name in zip(["2023", "2024"], files, strict=True):
        write(SERIES.replace("2024", year), name)
    assert names(at(tmp_path)) == sites


def test_an_archive_with_a_table_of_metadata_gives_only_the_series(write):
    members = {"a.csv": SERIES, "meta.csv": "code,rank\nA,1\nB,2\n", "__MACOSX/._a.csv": "x"}
    panel = at(write(zipped(members), "all.zip"))
    assert names(panel) == ["a"]
    assert any("meta.csv" in note for note in panel.notes)


def test_a_country_renamed_between_files_is_one_site_under_its_latest_name(write, tmp_path):
    write("country,year,value\nUS,2020,1\nUS,2021,2\nEU27 & UK,2020,5\nEU27 & UK,2021,6\n", "old.csv")
    write("country,year,value\nUnited States,2021,2\nUnited States,2022,3\nEU27,2022,7\n", "new.csv")
    panel = at(tmp_path)
    assert names(panel) == ["EU27", "EU27 & UK", "United States"]
    assert panel.sites[2].values.tolist() == [1, 2, 3]
    assert at(tmp_path, rename={"EU27 & UK": "EU27"}).sites[0].values.tolist() == [5, 6, 7]


def test_files_that_disagree_on_a_date_are_both_named(write, tmp_path):
    write("site,year,value\nA,2020,1\nA,2021,2\n", "old.csv")
    write("site,year,value\nA,2021,9\nA,2022,3\n", "new.csv")
    with pytest.raises(UserError, match=r"A has different values for 2021-01-01, in new.csv, old.csv"):
        at(tmp_path)


@pytest.mark.parametrize("name", ["big.csv", "big.csv.gz", "big.zip", "big.xlsx"])
def test_data_over_the_limit_when_unpacked_is_refused(name, write):
    text = b"0" * 2**21
    content = text if name.endswith("csv") else gzip.compress(text) if name.endswith("gz") else zipped({"a.csv": text})
    with pytest.raises(UserError, match=r"data\.max_megabytes"):
        at(write(content, name), max_megabytes=1)


@pytest.mark.parametrize("name", ["cut.csv.gz", "cut.zip", "cut.xlsx", "cut.parquet"])
def test_a_damaged_file_is_refused_by_name(name, write):
    content = gzip.compress(SERIES.encode()) if name.endswith("gz") else zipped({"a.csv": SERIES})
    with pytest.raises(UserError, match=f"Cannot read .*{name}"):
        at(write(content[:30], name))


def test_a_path_with_no_file_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"no file at .*absent\.csv.*data\.path"):
        at(tmp_path / "absent.csv")
