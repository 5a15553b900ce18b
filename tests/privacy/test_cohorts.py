"""The masks and the rules for cohorts and windows, on their own."""

from datetime import datetime
from itertools import combinations

import numpy as np
import pytest

from fedcarbon import UserError
from fedcarbon.aggregation.messages import Cohort, Compute, SiteInfo
from fedcarbon.common.frequency import DAILY, Frequency
from fedcarbon.privacy import cohorts, disclosures, fixed_point, pairwise
from fedcarbon.privacy.disclosures import Disclosures
from fedcarbon.privacy.policy import Policy
from fedcarbon.privacy.transcript import Transcript

LAYOUT = {"x": (50,)}


def masked_sum(values, contexts):
    keys = {site: pairwise.new_keys() for site in values}
    public = {site: pair[1] for site, pair in keys.items()}
    vectors = {site: fixed_point.encode({"x": own}, LAYOUT) for site, own in values.items()}
    sent = [pairwise.masked(vectors[site], site, keys[site][0], public, context) for site, context in contexts.items()]
    return fixed_point.decode(np.sum(sent, axis=0), LAYOUT)


def test_masks_cancel_only_over_all_the_sites_and_only_in_one_context():
    random = np.random.default_rng(0)
    values = {site: random.normal(size=50) * 10.0 ** random.integers(-6, 6, 50) for site in "ABCD"}
    assert masked_sum(values, dict.fromkeys("ABCD", "one"))["x"] == pytest.approx(sum(values.values()), abs=1e-9)
    assert masked_sum(values, dict.fromkeys("ABC", "one")) is None
    assert masked_sum(values, dict.fromkeys("ABC", "one") | {"D": "another"}) is None


@pytest.mark.parametrize("seed", range(20))
def test_no_combination_of_the_sums_that_sites_allow_covers_fewer_than_three(seed):
    random, sites, allowed = np.random.default_rng(seed), range(13), []
    for _ in range(400):
        size = random.choice([3, 4, 6, 7, 9, 10, 12, 13])
        cohort = set(np.argsort(np.arange(13) + random.normal(0, 3, 13))[:size].tolist())
        # Each site knows only of the cohorts that it was in.
        if all(cohorts.safe_together(cohort, old, 3) for site in cohort for old in allowed if site in old):
            allowed.append(cohort)
    sums = np.array([[site in cohort for site in sites] for cohort in allowed], float)
    # A combination that is zero outside a pair of sites would be lost, with some rank, once their columns are removed.
    rank = np.linalg.matrix_rank(sums)
    assert all(np.linalg.matrix_rank(np.delete(sums, pair, axis=1)) == rank for pair in combinations(sites, 2))


@pytest.mark.parametrize(
    ("present", "earlier", "planned"),
    [
        ("ABCDEFG", [], "ABCDEFG"),
        ("AB", [], ""),
        ("ABDEFG", ["ABCDEFG"], "ABDE"),
        ("ABCDEF", ["ABCDEFG", "ABDE"], "ABDE"),
        ("ABC", ["ABCD"], ""),
        ("ABCD", ["ABC"], "ABC"),
        ("ABCDEFG", ["ABCD"], "ABCDEFG"),
    ],
)
def test_the_plan_is_the_largest_cohort_that_earlier_ones_allow(present, earlier, planned):
    before = [Cohort(tuple(sites), LAYOUT) for sites in earlier]
    found = cohorts.plan(dict.fromkeys(present, LAYOUT), dict.fromkeys(present, 3), before)
    assert found == ([Cohort(tuple(planned), LAYOUT)] if planned else [])


def test_each_array_has_its_own_cohort():
    layouts = {site: {"all": (1,)} | ({"some": (2,)} if site < "D" else {"few": (3,)}) for site in "ABCDE"}
    found = cohorts.plan(layouts, dict.fromkeys(layouts, 3), [])
    assert found == [Cohort(tuple("ABCDE"), {"all": (1,)}), Cohort(tuple("ABC"), {"some": (2,)})]


@pytest.mark.parametrize(
    ("frequency", "last", "allowed", "refused"),
    [
        (DAILY, "2021-12-31", "2021-12-18", "2021-12-19"),
        (Frequency("second", 3600), "2021-03-31T23", "2021-03-31T10", "2021-03-31T11"),
        (Frequency("month"), "2040-12-31", "2039-11-01", "2039-12-01"),
        (Frequency("month", 12), "2050-01-01", "2048-01-01", "2049-01-01"),
    ],
)
def test_a_cutoff_must_leave_fourteen_steps_or_a_tenth_of_a_short_series(tmp_path, frequency, last, allowed, refused):
    series = SiteInfo("A", frequency, datetime(2021, 1, 1), datetime.fromisoformat(last), "", (), (), ())
    for cutoff in allowed, refused:
        transcript = Transcript("A", "data", series, datetime.fromisoformat(cutoff))
        refusal = Disclosures(tmp_path / cutoff, Policy(), transcript).enter_request(Compute("any"))
        assert bool(refusal) == (cutoff == refused)


def test_the_record_outlasts_other_versions_of_the_data_but_does_not_grow_without_end(tmp_path, monkeypatch):
    def enter(version, sites):
        record = Disclosures(tmp_path / version, Policy(), Transcript("A", version, None))
        record.enter_cohorts("subject", [Cohort(tuple(sites), LAYOUT)])

    monkeypatch.setattr(disclosures, "VERSIONS_KEPT", 2)
    enter("first", "ABCD")
    enter("second", "ABC")
    with pytest.raises(UserError, match="differs by too few"):
        enter("first", "ABC")
    for version in "third", "fourth", "fifth":
        enter(version, "ABC")
    assert len(list(tmp_path.iterdir())) == 3
