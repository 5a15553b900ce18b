"""Finding the table in a file, and the numbers in its cells."""

import gzip

import numpy as np
import pandas as pd
import pytest

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.read import read_tables

HEADER = "country,date,value\n"
ROWS = "France,2024-01-01,1.5\nFrance,2024-01-02,2.5\nSpain,2024-01-01,3.5\nSpain,2024-01-02,4.5\n"
PLAIN = HEADER + ROWS
EXPECTED = {"France": {"2024-01-01": 1.5, "2024-01-02": 2.5}, "Spain": {"2024-01-01": 3.5, "2024-01-02": 4.5}}
SAVED_AS = {
    "titles": "Emissions, by country\n\n" + PLAIN,
    "details right above": "Exported,2024-05-01\nRows,4\n" + PLAIN,
    "group names": "Where,When,What\n" + PLAIN,
    "row of units": HEADER + ",,t\n" + ROWS,
    "footer": PLAIN + "\nSource: made up, for a test, with, many, commas\nRetrieved,2024-05-01\n,,\n",
    "total": PLAIN + "Total,,12\n",
    "blank rows": PLAIN.replace("Spain", "\n  \nSpain", 1),
    "header repeated": PLAIN.replace("Spain", HEADER + "Spain", 1),
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
    "spaced quotes": "".join('"' + '", "'.join(line.split(",")) + '"\n' for line in PLAIN.splitlines()),
    "trailing separators": HEADER + ROWS.replace("\n", ",\n"),
    "old line ends": PLAIN.replace("\n", "\r").rstrip(),
    "byte-order mark": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "utf-16": PLAIN.encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_saved_another_way_reads_the_same(form, read, points):
    assert points(read(SAVED_AS[form])) == EXPECTED


def test_a_last_row_with_a_date_is_a_site_even_if_it_is_called_all(read):
    rows = "site,date,value\nNorth,2024-01-01,1\nNorth,2024-01-02,2\nAll,2024-01-02,2\n"
    assert [site.name for site in read(rows).sites] == ["All", "North"]


def test_a_column_is_found_whatever_its_spacing(read):
    rows = "date,CO2 (t),gdp\n2024-01-01,1,5\n2024-01-02,2,6\n"
    assert read(rows, value="co2(t)").sites[0].values.tolist() == [1, 2]


def test_skipped_titles_and_footers_are_quoted_in_the_notes(read):
    notes = "\n".join(read("My title\n\n" + PLAIN + "\nMy footnote\n").notes)
    assert "My title" in notes
    assert "My footnote" in notes


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\u00a0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("12,34,567.5", 1234567.5),
        ("0,125", 0.125),
        ("\u22127.5", -7.5),
        ("(7.5)", -7.5),
        ("7.5-", -7.5),
        ("7.5 ep", 7.5),
        ("\uff17.\uff15", 7.5),
        ("7,5E-2", 0.075),
    ],
)
def test_a_number_in_any_spelling_has_its_value(cell, number, read):
    assert read(f"year;value\n2020;1\n2021;{cell}\n").sites[0].values.tolist() == [1, number]


@pytest.mark.parametrize("marker", ["", "-", "\u2014", ":", ": c", "..", "n/a", "NaN", "#DIV/0!", "NO,NE", "inf"])
def test_a_marker_of_no_value_is_a_gap(marker, read):
    values = read(f"year;value\n2020;1\n2021;{marker}\n2022;3\n").sites[0].values
    np.testing.assert_array_equal(values, [1, np.nan, 3])


@pytest.mark.parametrize("cell", ["about 5", "5 k", "5 bn", "5\u00b2", "1.2.3.4"])
def test_text_among_numbers_is_refused_by_row_and_column(cell, refusal):
    message = refusal(f"year,value\n2019,1.5\n2020,1.5\n2021,{cell}\n2022,3.5\n")
    assert f"row 4, column 'value': '{cell}'" in message


@pytest.mark.parametrize(
    ("sign", "mark", "first"), [(".", "point", 1.234), (".", "comma", 1234), (",", "comma", 1.234)]
)
def test_numbers_that_fit_both_conventions_need_the_setting(sign, mark, first, read, refusal):
    text = f"year;value\n2020;1{sign}234\n2021;2{sign}345\n"
    assert "data.decimal" in refusal(text)
    assert read(text, decimal=mark).sites[0].values.iloc[0] == first


def test_another_column_settles_the_decimal_mark(read):
    assert read("year;value;share\n2020;1.234;0,5\n2021;2.345;0,25\n").sites[0].values.tolist() == [1234, 2345]


def test_an_unquoted_separator_in_a_number_is_refused(refusal):
    assert "row 4 has more cells" in refusal("year,value\n2019,800\n2020,900\n2021,1,234\n2022,950\n")


def test_a_quote_that_is_never_closed_is_refused(refusal):
    rows = "".join(f"A,{year},1\n" for year in range(2000, 2010))
    assert "quote" in refusal("site,year,value\n" + rows + '"B,2000,1\n' + rows.replace("A", "C"))


def test_a_stated_encoding_is_used_and_a_wrong_one_refused(read, refusal):
    content = PLAIN.replace("Spain", "España").encode("cp1252")
    assert read(content, encoding="cp1252").sites[0].name == "España"
    assert "data.encoding" in refusal(content, encoding="utf-8")


@pytest.mark.parametrize("content", [b"", b"\n\n", HEADER, "Nothing but words.\n"])
def test_a_file_without_rows_is_refused(content, refusal):
    assert "holds no table" in refusal(content)


def test_a_table_without_times_reads_with_its_two_header_rows_joined(write):
    path = write("""
        Make,Engine,Fuel use,,CO2
        ,(L),City,Road,(g/km)
        Alpha,2.4,9.9,7,199
        Beta,3.5,11.1,,256
        ,,,,
        Legend,,,,
        Engine,"size, in litres",,,
    """)
    (table,) = read_tables(path, DataSettings(), [])
    frame = table.to_frame()
    assert list(frame) == ["Make", "Engine (L)", "Fuel use City", "Fuel use Road", "CO2 (g/km)"]
    assert frame["Make"].to_dict() == {3: "Alpha", 4: "Beta"}
    assert frame["CO2 (g/km)"].tolist() == [199, 256]
    with pytest.raises(UserError, match="did you mean 'Make'"):
        table.find("Maker", "target")


def test_a_first_row_of_values_that_look_like_years_is_data(read):
    assert read("year,load\n1990,1995\n1991,2001\n").sites[0].values.tolist() == [1995, 2001]


def test_rows_that_leave_out_their_last_cells_keep_their_place(refusal):
    assert "row 6, column 'value'" in refusal("year,value,remark\n2018,1,a\n2019,2\n2020,3,b\n2021,4,c\n2022,oops\n")


@pytest.mark.parametrize("name", ["Buë Sîsâ-Roçnüvä", "北京", "Łódź", "CO\u2082 µg/m³"])
def test_a_name_in_utf8_is_never_taken_for_another_encoding(name, read):
    assert read(f"{name},site,year,value\n,{name},2020,1\n,{name},2021,2\n").sites[0].name == name


def test_a_number_that_may_mean_no_value_is_pointed_out_until_it_is_declared(read):
    text = "year,value\n2020,1\n2021,-999\n2022,3\n"
    assert any("-999" in note and "data.empty" in note for note in read(text).notes)
    np.testing.assert_array_equal(read(text, empty=(-999,)).sites[0].values, [1, np.nan, 3])


CELLS = [line.split(",") for line in PLAIN.splitlines()]


def marked_up(table, row, cell):
    return table.format("".join(row.format("".join(map(cell.format, cells))) for cells in CELLS))


UNUSUAL = {
    "no header": ROWS,
    "a title and no header": "Made-up readings\n" + ROWS,
    "comments": "# Made up, for a test\n" * 300 + PLAIN,
    "header in a comment": "# Made up\n# " + PLAIN,
    "spaces": PLAIN.replace(",", " "),
    "aligned": "Made up in 2024\n\n" + "".join(f"{a:<12}{b:<12}{c:>6}\n" for a, b, c in CELLS),
    "spaces and comments": "# Made up, 2024\n# " + PLAIN.replace(",", "  "),
    "spaces and no header": "% Made up\n" + ROWS.replace(",", " "),
    "row numbers without a name": HEADER + "".join(f"{at + 1},{row}\n" for at, row in enumerate(ROWS.split())),
    "details above": "Source,Latitude,Height\nMade up,12.5,40\n" + PLAIN,
    "page headers": "Report\n" + PLAIN.replace("Spain", "\nReport\n" + HEADER + "Spain", 1),
    "a block for each site": "France\ndate,value\n2024-01-01,1.5\n2024-01-02,2.5\n\n"
    "Spain\ndate,value\n2024-01-01,3.5\n2024-01-02,4.5\n",
    "web page": marked_up("<html><body><table>{}</table></body></html>", "<tr>{}</tr>", "<td><b>{}</b>&nbsp;</td>"),
    "merged cells": "<table><tr><th>country<th>date<th>value<tr><td rowspan=2>France<td>2024-01-01<td>1.5"
    "<tr><td>2024-01-02<td>2.5<tr><td rowspan=2>Spain<td>2024-01-01<td>3.5<tr><td>2024-01-02<td>4.5</table>",
    "xml": marked_up('<?xml version="1.0"?><Table>{}</Table>', "<Row>{}</Row>", "<Cell><Data>{}</Data></Cell>"),
    "packed": gzip.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("form", UNUSUAL)
def test_the_content_says_what_a_file_is_whatever_its_name(form, write, points):
    assert points(load(DataSettings(path=write(UNUSUAL[form], "export.xls")))) == EXPECTED


@pytest.mark.parametrize(
    ("row", "first"),
    [
        ("{0:%Y},{0:%m},{1}", "2020-01-01"),
        ("{0:%Y},{0:%b},{1}", "2020-01-01"),
        ("{0:%Y%m%d},{1}", "2020-01-01"),
        ("{0:%Y-%m-%d},{0:%Y-%m-28},{1}", "2020-01-01"),
        ("17,{0:%d.%m.%Y},{1},kWh", "2020-01-01"),
    ],
)
def test_without_a_header_the_first_row_is_data(row, first, read):
    months = pd.date_range(first, periods=30, freq="MS")
    values = read("".join(row.format(month, at + 0.5) + "\n" for at, month in enumerate(months))).sites[0].values
    assert values.index.equals(months)
    assert values.iloc[0] == 0.5


def test_a_blank_between_spaces_is_refused_since_its_column_is_unknown(refusal):
    assert "row 3 has 2 cells" in refusal("year a b\n2020 1 2\n2021   3\n2022 4 5\n2023 6 7\n")


def test_of_two_tables_the_user_chooses_one(read, refusal):
    text = "Meter 1\n" + PLAIN + "\nReturned\nwhere,day,kWh\n" + ROWS.replace(".5", ".25")
    assert "from row 9" in refusal(text)
    assert [read(text, table=number).sites[0].values.iloc[0] for number in (1, 2)] == [1.5, 1.25]
