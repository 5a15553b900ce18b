"""Nothing is counted twice, and nothing is taken for a subtotal that is none."""

import itertools

import numpy as np
import pandas as pd
import pytest

from fedcarbon.common.subsets import closest_subset


def walks(count, seed, years=25):
    """Positive series of unlike sizes, as the categories of an inventory are."""
    random = np.random.default_rng(seed)
    return random.lognormal(4, 1, (count, 1)) * np.exp(random.normal(0.01, 0.04, (count, years)).cumsum(axis=1))


def table(sites):
    """{site: {part: values}} with the years across."""
    rows = {(site, part): values for site, parts in sites.items() for part, values in parts.items()}
    frame = pd.DataFrame(rows).T.rename_axis(["country", "sector"])
    return frame.rename(columns=lambda at: str(2000 + at)).round(2).reset_index()


def assert_totals(panel, totals):
    for site in panel.sites:
        np.testing.assert_allclose(site.values, totals[site.name], rtol=1e-3, atol=0.2)


def test_the_closest_subset_is_that_of_trying_them_all():
    random = np.random.default_rng(0)
    columns, target = random.normal(size=(30, 6)), random.normal(size=30) * 3
    subsets = np.array(list(itertools.product([False, True], repeat=6)))
    best = subsets[np.linalg.norm(columns @ subsets.T - target[:, None], axis=0).argmin()]
    assert closest_subset(columns, target).tolist() == best.tolist()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("count", [1, 6])
def test_a_random_tree_with_names_that_say_nothing_gives_the_sum_of_its_leaves(seed, count, read):
    random = np.random.default_rng(seed)
    groups = np.split(random.permutation(14), [3, 5, 9, 12])
    names = random.permutation([f"Kind {letter}" for letter in "abcdefghijklmnopqrs"])
    sites, totals = {}, {}
    for site in range(count):
        leaves = walks(14, [seed, site])
        leaves[groups[-1][0]] *= -0.5 if seed % 2 else 1  # removals by forests
        sums = [leaves[group].sum(axis=0) for group in groups[:3]]
        sites[f"S{site}"] = dict(zip(names, [*leaves, *sums, sums[0] + sums[1], leaves.sum(axis=0)], strict=True))
        totals[f"S{site}"] = leaves.sum(axis=0)
    panel = read(table(sites))
    assert_totals(panel, totals)
    assert list(panel.sites[0].parts) == sorted(names[:14])


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("parts", "years"), [(4, 6), (30, 12), (12, 40)])
def test_unrelated_parts_are_all_added(seed, parts, years, read):
    leaves = walks(parts, seed, years).round(seed % 3)
    assert read(table({"A": {f"P{at}": row for at, row in enumerate(leaves)}})).sites[0].parts.shape[1] == parts


def test_small_counts_and_twins_are_not_subtotals(read):
    counts = np.random.default_rng(0).poisson([[4], [2], [2], [1]], (4, 60))
    assert read(table({"A": dict(zip("abcd", counts, strict=True))})).sites[0].parts.shape[1] == 4
    a, b = walks(2, 0)
    assert read(table({"A": {"Boiler 1": a, "Boiler 10": a, "Pilot": b / 1e4}})).sites[0].parts.shape[1] == 3


A, B, C, D, E = walks(5, 1)
INVENTORIES = {
    "codes with some subsectors": {"1 Energy": A + B + C, "1.A Fuels": A + B, "1.A.1 Power": A, "2 Industry": D},
    "packed codes": {"CRF1": A + B + C, "CRF1A": A, "CRF1B": B, "CRF2": D},
    "letters": {"C": A + B + C, "C10": A, "C11": B, "D": D},
    "paths": {"Energy": A + B + C, "Energy|Power": A, "Waste": D},
    "of which": {"Energy": A + B + C, "of which: coal": A, "Waste": D},
    "memo outside the total": {"Total": A + B + C + D, "a": A, "b": B + C, "d": D, "Bunkers": E},
    "a total with some of its parts": {"All sectors": A + B + C + D, "a": A, "b": B},
    "two totals": {"Total excluding LUCF": A + B + C + D + E, "Total including LUCF": A + B + C + D}
    | {"Energy": A + B, "Heat": A, "Roads": B, "Farms": C + D + E, "LUCF": -E, "Bunkers": E / 3},
    "two breakdowns": {"Total": A + B + C + D, "Coal": A + B, "Gas": C + D, "Homes": A + C, "Works": B + D},
    "a named subtotal": {"Total energy": A + B, "Heat": A, "Roads": B, "Farms": C, "Waste": D},
    "a breakdown that starts late": {"Energy": A + B + C, "Waste": D}
    | {name: np.where(np.arange(25) < 15, np.nan, part) for name, part in (("Heat", A + B), ("Roads", C))},
}


@pytest.mark.parametrize("form", INVENTORIES)
def test_an_inventory_gives_its_published_total(form, read):
    panel = read(table({"Peru": INVENTORIES[form]}))
    assert_totals(panel, {"Peru": A + B + C + D})
    assert any("not added" in note for note in panel.notes)


def test_a_site_without_the_breakdown_keeps_its_subtotal(read):
    sites = {"Peru": {"Energy": A + B, "Heat": A, "Roads": B, "Waste": D}, "Chad": {"Energy": C, "Waste": E}}
    sites["Togo"] = {"Energy": C + D, "Heat": C, "Waste": A}
    sites |= {f"S{at}": {name: at * part for name, part in sites["Peru"].items()} for at in range(1, 6)}
    totals = {"Peru": A + B + D, "Chad": C + E, "Togo": A + C + D} | {f"S{at}": at * (A + B + D) for at in range(1, 6)}
    assert_totals(read(table(sites)), totals)


@pytest.mark.parametrize("own", ["Total", None])
def test_a_sectors_own_row_is_not_added_to_its_subsectors(own, read):
    frame = table({"Peru": dict(enumerate([A + B, A, B, C + D, C]))})
    frame = frame.assign(sector=["Energy"] * 3 + ["Farms"] * 2, subsector=[own, "Heat", "Other", own, "Other"])
    assert_totals(read(frame, part="sector,subsector"), {"Peru": A + B + C + D})


def test_the_user_can_have_all_parts_added(read):
    assert_totals(read(table({"Peru": {"a": A, "b": B, "c": A + B}}), subtotals="keep"), {"Peru": 2 * (A + B)})


def test_two_years_are_enough_where_the_sum_is_exact(read):
    text = "sector,2021,2022\nEnergy,30.5,33.7\nPower,10.2,12.1\nRoads,20.3,21.6\nWaste,5.5,6.5\n"
    assert read(text).sites[0].values.tolist() == pytest.approx([36, 40.2])


def test_one_site_may_have_more_parts_than_years(read):
    leaves = walks(60, 0, 30)
    parts = {f"leaf {at}": leaf for at, leaf in enumerate(leaves)}
    for size in (5, 20, 60):
        parts |= {f"group {size} {at}": group.sum(axis=0) for at, group in enumerate(np.split(leaves, 60 // size))}
    assert_totals(read(table({"Peru": parts})), {"Peru": leaves.sum(axis=0)})


def test_a_subtotal_is_found_though_most_sites_lack_its_breakdown(read):
    sites, totals = {}, {}
    for site in range(12):
        leaves = walks(7, site)
        parts = {"Energy": leaves[:4].sum(axis=0)} | dict(zip("abcdefg", leaves, strict=True))
        sites[f"S{site}"] = {
            name: part for name, part in parts.items() if site % 3 == 0 or name not in "abcd"[site % 2 :]
        }
        totals[f"S{site}"] = leaves.sum(axis=0)
    assert_totals(read(table(sites)), totals)
