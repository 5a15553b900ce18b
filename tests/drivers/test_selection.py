"""Every selector keeps one contract, and each that we wrote matches a reference or a worked example."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn.base import clone
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.feature_selection import RFE, RFECV, SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.preprocessing import scale
from statsmodels.tsa.stattools import grangercausalitytests, pacf_ols

from fedcarbon.common.errors import UserError
from fedcarbon.conf import catalog
from fedcarbon.drivers.selection import stepwise, temporal
from fedcarbon.drivers.selection.base import Rows
from fedcarbon.drivers.selection.rankings import ChiSquared, GreyRelation, MutualInformation, rankings
from fedcarbon.drivers.selection.relief import Relief
from fedcarbon.drivers.selection.transformer import selector
from fedcarbon.job import Choice

RMSE = "neg_root_mean_squared_error"
NAMES = list(catalog.entries("selector"))


def table(rows=200, columns=7, seed=0):
    """Columns 1 and 4 drive the target, now and a step later."""
    random = np.random.default_rng(seed)
    x = scale(random.normal(size=(rows, columns)) + 0.3 * random.normal(size=(rows, 1)))
    drive = x[:, 1] - x[:, 4]
    return x, drive + 0.6 * np.roll(drive, 1) + 0.5 * random.normal(size=rows)


def fitted(name, x, y, cv=2, site=None, time=None, **options):
    time = np.arange(len(y)) if time is None else time
    return selector(Choice(name, options), 0, cv, time, site).fit(x, y)


def quick(name):
    """Options that save time, for a selector that takes them."""
    fields = catalog.kind("selector", name).__dataclass_fields__
    return {key: value for key, value in {"judge": "linear", "trees": 8, "lags": 1}.items() if key in fields}


@pytest.mark.parametrize("name", NAMES)
def test_a_selector_finds_the_drivers_whatever_the_units_and_repeats(name, recwarn):
    x, y = table(600)
    x[:, 6] = 3.0
    frame = pd.DataFrame(x, columns=[*"abcdefg"])
    made = fitted(name, frame, y, keep=2, **quick(name))
    assert made.transform(frame).shape == (600, 2) and np.isfinite(made.scores_).all() and not made.support_[6]
    assert np.array_equal(clone(made).fit_transform(frame, y), made.transform(frame))
    assert made.transform(frame[:5]) == pytest.approx(made.transform(frame)[:5])
    if hasattr(made, "get_support"):
        assert [*frame.columns[made.get_support()]] == ["b", "e"]
        rescaled = fitted(name, x * [1, 0.01, 50, 1, 1, 9, 1] + 5, 1000 * y, keep=2, **quick(name))
        assert np.array_equal(rescaled.get_support(), made.get_support())
    assert not recwarn.list


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("error")
@settings(derandomize=True, max_examples=6, deadline=None)
@given(arrays(float, (12, 4), elements=st.sampled_from([0, 0.1, -3])), st.sampled_from([None, 1, 50]))
def test_constant_repeated_and_copied_columns_leave_something_finite(name, cells, keep):
    x = np.column_stack([cells, cells[:, 1]])
    made = fitted(name, x, cells[:, 0], keep=keep, **quick(name))
    assert made.transform(x).size and np.isfinite(made.transform(x)).all() and np.isfinite(made.scores_).all()


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_stepwise_selection_takes_scikit_learns_path(direction):
    (x, y), cv, model = table(60), TimeSeriesSplit(2), Ridge(stepwise.ALPHA)
    for keep in (2, 5):
        theirs = SequentialFeatureSelector(model, n_features_to_select=keep, direction=direction, scoring=RMSE, cv=cv)
        ours = fitted(direction, x, y, cv, keep=keep)
        assert np.array_equal(ours.get_support(), theirs.fit(x, y).get_support())
        assert ours.curve_[keep] == pytest.approx(
            -cross_val_score(model, ours.transform(x), y, scoring=RMSE, cv=cv).mean()
        )
    assert ours.curve_[7] == pytest.approx(-cross_val_score(model, x, y, scoring=RMSE, cv=cv).mean())


def test_elimination_and_its_curve_are_scikit_learns():
    x, y = table(80)
    assert np.array_equal(
        8 - fitted("rfe_ridge", x, y).scores_, RFE(Ridge(), n_features_to_select=1).fit(x, y).ranking_
    )
    # Folds that are standardised already, since we standardise each and scikit-learn does not.
    x, cv = np.vstack([scale(x[:40]), scale(x[40:])]), KFold(2)
    ours = fitted("rfe_linear", x, y, cv, judge="linear", tolerance=0)
    theirs = RFECV(LinearRegression(), cv=cv, scoring=RMSE).fit(x, y)
    assert [*ours.curve_.values()] == pytest.approx(-theirs.cv_results_["mean_test_score"])
    assert np.array_equal(ours.get_support(), theirs.get_support())


def test_a_curve_is_not_flattered_by_columns_that_fit_its_validation_rows_by_chance():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(60, 400)), scale(random.normal(size=60))
    curve = fitted("correlation", x, y, 5, judge="ridge").curve_
    peeking = x[:, np.argsort(-np.abs(y @ scale(x)))[:8]]
    assert -cross_val_score(Ridge(), peeking, y, scoring=RMSE).mean() < 0.9 < 1 < curve[8]


def test_a_forest_keeps_what_a_line_cannot_see():
    x = np.random.default_rng(0).uniform(-1, 1, (300, 6))
    made = fitted("rfe_forest", x, x[:, 2] ** 2 + np.abs(x[:, 5]), trees=8)
    assert [*np.flatnonzero(made.get_support())] == [2, 5] and made.curve_[2] < made.curve_[1] / 2


def test_the_rankings_are_the_textbook_statistics():
    x, y = table(400)
    found, lines = rankings(x, y, 0), [stats.linregress(column, y) for column in x.T]
    assert found["Correlation"] == pytest.approx([line.rvalue for line in lines])
    assert found["F-test"] == pytest.approx([(line.slope / line.stderr) ** 2 for line in lines])
    flag = x[:, 1] > 0
    counts = [flag[y <= np.median(y)].sum(), flag[y > np.median(y)].sum()]
    assert ChiSquared(bins=2).scores(Rows(flag[:, None] * 1.0, y)) == pytest.approx(stats.chisquare(counts).statistic)
    normal, noise = np.random.default_rng(0).normal(size=(2, 2000))
    known = [-np.log(1 - 0.5) / 2, np.log(2)]
    both = Rows(np.column_stack([normal + noise, normal > 0]), normal)
    assert MutualInformation().scores(both) == pytest.approx(known, abs=0.04)


def test_grey_grades_are_as_worked_by_hand():
    # Scaled, the target is 0, 1/2, 1. The gaps are 0, 0, 0; then 0, 1/4, 0 once turned over; then 1/2, 1/2, 0.
    rows = Rows(np.array([[1, 8, 5], [2, 7, 0], [3, 4, 10.0]]), np.array([10, 20, 30.0]))
    assert GreyRelation().scores(rows) == pytest.approx([1, (1 + 1 / 2 + 1) / 3, (1 / 3 + 1 / 3 + 1) / 3])


def test_relief_follows_the_papers_pseudocode_and_sees_an_interaction():
    x = np.random.default_rng(0).random((120, 4))
    y = (x[:, 0] - 0.5) * (x[:, 2] - 0.5)
    target, column, both = 0, np.zeros(4), np.zeros(4)
    for row in range(120):
        differences = np.abs(x - x[row]) / np.ptp(x, axis=0)
        for near in np.argsort(differences.sum(axis=1))[1:11]:
            apart = abs(y[near] - y[row]) / np.ptp(y)
            target, column, both = (
                target + apart / 10,
                column + differences[near] / 10,
                both + apart * differences[near] / 10,
            )
    scores = Relief().scores(Rows(x, y))
    assert scores == pytest.approx(both / target - (column - both) / (120 - target))
    assert scores[[0, 2]].min() > 0 > scores[[1, 3]].max()
    assert Relief().scores(Rows(np.tile(x, (12, 1)), np.tile(y, 12))) == pytest.approx(scores)


def test_components_are_scikit_learns():
    random = np.random.default_rng(0)
    x = np.repeat(random.normal(size=(500, 2)), 3, axis=1) * [1, 2, 3, 1, 2, 1] + 0.7 * random.normal(size=(500, 6))
    assert fitted("pca", x, x[:, 0]).transform(x) == pytest.approx(PCA(0.95).fit_transform(x))
    theirs = FactorAnalysis(2, tol=1e-4 * 500, svd_method="lapack", rotation="varimax").fit_transform(scale(x))
    assert np.abs(fitted("factor_analysis", x, x[:, 0]).transform(x)) == pytest.approx(np.abs(theirs), abs=1e-6)


def test_a_column_that_is_a_lag_scores_statsmodels_pacf():
    noise, y = np.random.default_rng(1).normal(size=400), np.zeros(400)
    for at in range(2, 400):
        y[at] = 0.5 * y[at - 1] - 0.4 * y[at - 2] + noise[at]
    made = fitted("pacf", np.column_stack([3 * np.roll(y, lag) + 1 for lag in (1, 2, 3, 4)]), y, lags=4)
    assert made.scores_ == pytest.approx(np.abs(pacf_ols(y, 4, efficient=False)[1:]), abs=2e-3)
    assert made.scores_[3] == pytest.approx(abs(pacf_ols(y, 4)[4]), rel=0.02)
    assert [*made.get_support()] == [True, True, False, False]


def test_granger_tests_are_statsmodels_in_any_order_of_the_rows():
    x, y = table()
    theirs = [grangercausalitytests(np.column_stack([y, column]), [3])[3][0]["ssr_ftest"][:2] for column in x.T]
    order = np.random.default_rng(0).permutation(200)
    rows = Rows(x[order], y[order], time=order)
    assert np.transpose(temporal.Granger().test(rows, temporal.history(rows, 3))) == pytest.approx(np.array(theirs))


def test_lags_stay_within_a_site_and_do_not_jump_its_gaps():
    time, site = np.array([0, 1, 2, 3, 4, 0, 1, 3, 4]), np.array([*"aaaaabbbb"])
    lagged = temporal.history(Rows(np.zeros((9, 1)), np.zeros(9), time=time, site=site), 1)
    assert lagged.tolist() == [[1, 2, 3, 4, 6, 8], [0, 1, 2, 3, 5, 7]]


@pytest.mark.parametrize(
    ("name", "options", "time", "message"),
    [
        ("granger", {}, None, "split=time"),
        ("pacf", {}, np.arange(200) // 2, "one row for each time"),
        ("pacf", {"lags": 100}, np.arange(200), "selector.lags=100 needs 203"),
        ("grey", {"keep": 0}, None, "selector.keep=0"),
        ("grey", {"judge": "linaer"}, None, "did you mean 'linear'"),
        ("grey", {"judge": {"name": "ridge", "alpha": -1}}, None, "selector.judge=ridge failed"),
    ],
)
def test_a_selector_that_cannot_work_says_why(name, options, time, message):
    with pytest.raises(UserError, match=message):
        selector(Choice(name, options), 0, 2, time).fit(*table())
