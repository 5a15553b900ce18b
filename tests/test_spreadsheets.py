import csv

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from fedcarbon.storage import spreadsheets

LABELS = st.text("=+-@'\",;\t\r\n a1\u4e2d", min_size=1, max_size=5)


@given(heading=LABELS, label=LABELS, kind=st.sampled_from(["str", "object", "category"]))
def test_no_text_is_written_as_a_formula_and_all_of_it_comes_back(tmp_path_factory, heading, label, kind):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    spreadsheets.write(pd.DataFrame({heading: pd.Series([label, None], dtype=kind), "number": [-1.5, 2]}), path)
    with path.open(newline="", encoding="utf-8") as file:
        (first, _), (cell, number), blank = csv.reader(file)
    assert first[0] not in "=+-@\t\r\n" and cell[0] not in "=+-@\t\r\n"
    assert [*map(spreadsheets.from_text, (first, cell))] == [text.replace("\r", "\n") for text in (heading, label)]
    assert [number, blank] == ["-1.5", ["", "2.0"]]
