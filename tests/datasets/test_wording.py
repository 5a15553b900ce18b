"""Names of any kind survive the shell and the command line."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedcarbon.cli.overrides import tree
from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import setting

NAMES = st.text("ab1.0 &é北,:=[]{}()'\"$%#/-*", min_size=1, max_size=8)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(NAMES | st.lists(NAMES, max_size=2) | st.dictionaries(NAMES, NAMES | st.lists(NAMES, max_size=2), max_size=2))
def test_a_suggested_setting_reads_back_as_it_was_meant(value):
    assert tree(shlex.split(setting("where", value))) == {"data": {"where": value}}


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("{EU27 & UK:[France, Côte d'Ivoire]}", {"EU27 & UK": ["France", "Côte d'Ivoire"]}),
        ("""{"EU27 & UK": ['Korea, Rep.',北京]}""", {"EU27 & UK": ["Korea, Rep.", "北京"]}),
        (r"{a\ b\:c:[d\,e]}", {"a b:c": ["d,e"]}),
        ("{category (IPCC2006):[1.10,007,1.A]}", {"category (IPCC2006)": ["1.10", "007", "1.A"]}),
        ("{Load [MWh]:[Gas [kt],2024-01-01 10:30]}", {"Load [MWh]": ["Gas [kt]", "2024-01-01 10:30"]}),
    ],
)
def test_names_need_no_quotes_and_may_have_them(typed, value):
    assert tree([f"hierarchy={typed}"]) == tree([f"+hierarchy={typed}"]) == {"hierarchy": value}


def test_other_settings_keep_their_numbers_and_truths():
    assert tree(["space={low:1e-3,log:true,of:[1,null,a & b]}"])["space"] == {
        "low": 0.001,
        "log": True,
        "of": [1, None, "a & b"],
    }


def test_the_quoting_that_a_refusal_shows_works():
    with pytest.raises(UserError) as refusal:
        tree(["data.where={country:Korea, Rep.}"])
    shown = shlex.split(str(refusal.value).partition("as in ")[2])
    assert tree(shown) == {"data": {"where": {"country": "Korea, Rep."}}}
