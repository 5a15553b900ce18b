import numpy as np
import pytest
from pages import result, series

from fedcarbon.evaluation.tables import backtest_tables


def rows(horizon):
    made = result(series(np.arange(900.0)), np.ones((456, horizon)), origins=np.arange(443, 899))
    return backtest_tables(made)["backtest"].to_pandas()


@pytest.mark.parametrize("horizon", [1, 28, 48])
def test_a_short_horizon_has_every_origin_and_lead(horizon):
    assert rows(horizon).groupby("lead").size().tolist() == [456 - lead for lead in range(horizon)]


def test_a_year_of_leads_takes_fewer_rows_than_four_weeks_and_meets_every_weekday():
    year = rows(365)
    assert len(year) < len(rows(28)) and year["lead"].nunique() == 365 and (year["lead"] == 1).sum() == 456
    assert year.query("lead == 100")["origin"].map(lambda day: day.weekday()).nunique() == 7
