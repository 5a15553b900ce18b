import holidays
import numpy as np
import pandas as pd
import pytest

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.countries import country_code
from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings


@pytest.fixture(scope="module")
def demo():
    return load(DataSettings())


def test_the_default_is_fourteen_countries_labelled_synthetic(demo):
    assert demo.synthetic
    assert len(demo.sites) == 14
    for site in demo.sites:
        assert site.country == country_code(site.name)
        np.testing.assert_allclose(site.parts.sum(axis=1), site.values)


def test_a_site_has_weekly_annual_holiday_and_volatility_structure(demo):
    values = next(site for site in demo.sites if site.name == "Germany").values
    days = values.index
    holiday = days.isin(pd.DatetimeIndex(list(holidays.country_holidays("DE", years=range(2020, 2025)))))
    assert values[days.day_of_week == 6].mean() < 0.92 * values[days.day_of_week == 2].mean()
    assert values[days.month == 1].mean() > 1.1 * values[days.month == 7].mean()
    assert (values / values.shift(7))[holiday & (days.day_of_week < 5)].mean() < 0.92
    shocks = np.log(values.mask(holiday)).diff(7).abs()
    assert shocks.autocorr(14) > 0.08  # far enough apart to share no day


def test_more_sites_and_days_extend_the_panel_and_another_seed_changes_it(demo):
    large = {site.name: site.values for site in load(DataSettings(sites=16, days=40)).sites}
    assert len(large) == 16
    for site in demo.sites:
        assert large[site.name].equals(site.values.iloc[:40])
    assert not load(DataSettings(sites=1, days=40, seed=1)).sites[0].values.equals(large["Germany"])


@pytest.mark.parametrize(("name", "size"), [("sites", 0), ("days", 0), ("days", 10**9), ("seed", -1)])
def test_a_size_out_of_range_is_refused(name, size):
    with pytest.raises(UserError, match=f"data.{name}="):
        load(DataSettings(**{name: size}))
