from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedcarbon import UserError
from fedcarbon.drivers.scenarios import plans
from fedcarbon.drivers.scenarios.rules import Given, TotalChange, Trend, Yearly

KNOWN = dict.fromkeys(("people", "gdp", "energy"), 2021)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "plans.yaml").write_bytes(text.encode(encoding))
        written, until = plans.load(str(tmp_path / "plans.yaml"))
        return {name: plans.plan(name, rules, KNOWN, until or 2024) for name, rules in written.items()}

    return read


@pytest.mark.parametrize(
    ("rule", "spellings"),
    [
        (Trend(), ["trend", "Trend"]),
        (Yearly(0), ["flat", "CONSTANT", "0%", "Flat.", "\uff46lat"]),
        (Yearly(5), ["5% a year", "+5 % per year", "up 5%/yr", "5 percent annually", "5% p.a.", "{yearly: 5%}"]),
        (Yearly(-2.5), ["-2.5% a year", "\u22122,5% yearly", "down by 2.5% each year"]),
        (TotalChange(-10, 2024), ["-10% in total", "down 10% overall", "-10% by 2024", "{total: -10%}"]),
        (TotalChange(20, 2023), ["+20% by 2023", "20% in total by 2023"]),
        (Given({2022: 1, 2023: 2, 2024: 3e3}), ["[1, 2, 3e3]", "{2024: 3000, 2022: 1, '2023': 2.0}"]),
    ],
)
def test_every_spelling_gives_the_same_rule(read, rule, spellings):
    for spelling in spellings:
        assert read(f"A:\n  energy: {spelling}")["A"] == {"people": Trend(), "gdp": Trend(), "energy": rule}


@pytest.mark.parametrize(
    "text",
    [
        "no: {gdp: trend, others: flat}",
        "scenarios:\r\n  no:\r\n    People: flat\r\n    energy: flat\r\n",
        "- {name: no, people: flat, energy: flat}",
        "base: &base {people: flat, energy: 1% a year}\nno: {<<: *base, energy: flat}",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_every_layout_gives_the_same_plan(read, text, encoding):
    assert read(text, encoding)["no"] == {"people": Yearly(0), "gdp": Trend(), "energy": Yearly(0)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A: {enrgy: flat}", "'enrgy' is not a driver; did you mean 'energy'"),
        ("A: {energy: 5%}", r"scenario 'A', energy: is '5%' yearly or in all\? Write \+5% a year, or \+5% in total"),
        ("A: {energy: 0.05}", "cannot read '0.05'; write trend"),
        ("A: {energy: {yearly: 0.05}}", "cannot read '0.05 yearly'"),
        ("A: {energy: -120% in total}", "more than everything"),
        ("A: {energy: 5000% a year}", "over the limit"),
        ("A: {energy: 5% by 2020}", "2020 is not ahead of the data"),
        ("A: {energy: [1, 2]}", "2 values for the 3 years 2022 to 2024"),
        ("A: {energy: {2023: 5}}", "the values end in 2023; add one for 2024"),
        ("A: {energy: {2024: lots}}", "'lots' is not a number"),
        ("A: {energy: {2024: nan}}", "'nan' is not a number"),
        ("A:\n  energy: flat\n  energy: trend", "line 3: 'energy' is given twice"),
        ("A: {energy: flat, Energy: trend}", "'energy' is given twice"),
        ("A: {}\nA: {}", "line 2: 'A' is given twice"),
        ("- {name: A}\n- {name: A}", "two scenarios are called 'A'"),
        ("energy: -5% a year", "scenario 'energy' names no drivers"),
        ("energy: flat", "scenario 'energy' names no drivers"),
        ("untill: 2030\nscenarios: {A: {}}", "did you mean 'until'"),
        ("until: soon\nA: {}", "'soon' is not a year"),
        ("A:\n\tenergy: flat", "line 2: .* indented with spaces"),
        ("", "no scenarios were found"),
        ("[" * 5000, "not plain YAML"),
        ("#" * 200_000, "over 100 kB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gets_one_line_with_its_cause(read, text, message):
    with pytest.raises(UserError, match=message) as raised:
        read(text)
    assert "\n" not in str(raised.value)


WORDS = st.sampled_from(["energy", "others", "until", "scenarios", "name", "yearly", "2024", "flat", "5%", "", "1"])


@given(st.recursive(WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3)))
def test_any_content_is_read_whole_or_refused(content):
    with suppress(UserError):
        for name, rules in plans.load({"A": content})[0].items():
            assert plans.plan(name, rules, KNOWN, 2024).keys() == KNOWN.keys()


def test_rules_give_the_values_worked_out_on_paper():
    years = np.array([2022, 2023, 2024])
    assert Yearly(10).path(2021, 100, years) == pytest.approx([110, 121, 133.1])
    assert TotalChange(-20, 2023).path(2021, 100, years) == pytest.approx([90, 80, 80])
    assert Given({2023: 120, 2025: 100}).path(2021, 100, years) == pytest.approx([110, 120, 110])


def test_the_shipped_example_is_read(read):
    found = read((Path(__file__).parents[2] / "examples/scenarios.yaml").read_text("utf-8"))
    assert found["Standstill"] == {"people": Yearly(0), "gdp": Yearly(0), "energy": TotalChange(-20, 2027)}
