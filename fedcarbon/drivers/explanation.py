"""What the table says of its features. This describes the data, and no model is chosen by it."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from fedcarbon.common.seeds import generator
from fedcarbon.drivers.encoding import Encoding
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.predictor import Predictor
from fedcarbon.drivers.selection import rankings as ranking

MOST_SHUFFLED = 100  # features; in a wider table, those that follow the target most closely
SHUFFLED_CELLS = 20_000  # rows times features, which bounds the time
MOST_TERMS = 500


def correlations(examples: Examples) -> pd.DataFrame:
    """Pearson's correlations among the target and the number columns that follow it most closely."""
    numbers = examples.features.select_dtypes(float)
    closest = _closeness(examples).drop(examples.features.columns.difference(numbers.columns)).nlargest(MOST_SHUFFLED)
    table = numbers[closest.index]
    table.insert(0, examples.target_name, examples.target)
    return table.corr()


def rankings(examples: Examples, seed: int) -> pd.DataFrame:
    """Scores each feature in four ways. A correlation keeps its sign; a column of labels gets its strongest level's."""
    encoding = Encoding.of(examples.features)
    scores = pd.DataFrame(ranking.rankings(encoding(examples.features), examples.target, seed))
    features = pd.Index([feature for feature, _ in encoding.columns], name="feature")
    table = scores.groupby(features, sort=False).agg(lambda levels: max(levels, key=abs))
    return table.iloc[np.argsort(-table.abs().rank().mean(axis=1).to_numpy(), kind="stable")].reset_index()


def least_squares(examples: Examples) -> tuple[pd.DataFrame, dict[str, float]] | None:
    """The OLS table on all rows, in the columns' own units. A label's first level is its reference."""
    from statsmodels.regression.linear_model import OLS

    encoding = Encoding.of(examples.features)
    x, names = np.column_stack([np.ones(len(examples)), encoding(examples.features)]), encoding.columns
    if x.shape[1] > min(MOST_TERMS, len(x) - 2):
        return None
    # Row i of `terms` gives coefficient i from those of the standardised columns.
    terms = np.eye(x.shape[1])
    for at, number in enumerate(encoding.numbers, 1):
        terms[0, at], terms[at, at] = -number.centre / number.scale, 1 / number.scale
    kept = _independent(x, [feature for feature, _ in names])
    fitted = OLS(examples.target, x[:, kept]).fit()
    terms = terms[np.ix_(kept, kept)]
    coefficient, error = terms @ fitted.params, np.sqrt(np.einsum("ij,jk,ik->i", terms, fitted.cov_params(), terms))
    with np.errstate(divide="ignore", invalid="ignore"):
        t, reach = coefficient / error, stats.t.ppf(0.975, fitted.df_resid) * error
        fit = {"r2": fitted.rsquared, "adjusted_r2": fitted.rsquared_adj, "f": fitted.fvalue}
    table = pd.DataFrame(
        {
            "term": np.array(["intercept", *(name for _, name in names)], object)[kept],
            "coefficient": coefficient,
            "std_error": error,
            "t": t,
            "p": 2 * stats.t.sf(np.abs(t), fitted.df_resid),
            "low": coefficient - reach,
            "high": coefficient + reach,
        }
    )
    return table, {key: float(value) for key, value in fit.items()}


def importances(predictor: Predictor, test: Examples, seed: int) -> pd.DataFrame:
    """By how much the RMSE on test rows rises when one feature is shuffled among them."""
    random, names = generator(seed, "importances"), _closeness(test).nlargest(MOST_SHUFFLED).index
    size = min(SHUFFLED_CELLS // len(names), 2000)
    # Few rows are taken several times over, each time with another partner.
    rows = test.take(np.resize(random.permutation(len(test)), size))

    def rmse(features: pd.DataFrame) -> float:
        return float(np.sqrt(np.mean((predictor(features, rows.site) - rows.target) ** 2)))

    base, rises = rmse(rows.features), {}
    for name in names:
        shuffled = rows.features.copy(deep=False)
        shuffled[name] = rows.features[name].array[random.permutation(size)]
        rises[name] = rmse(shuffled) - base
    table = pd.DataFrame({"feature": list(rises), "rmse_rise": list(rises.values())})
    return table.sort_values("rmse_rise", ascending=False, kind="stable", ignore_index=True)


def _closeness(examples: Examples) -> pd.Series:
    """The size of each number column's correlation with the target, and 1 for a label."""
    numbers = examples.features.select_dtypes(float).reset_index(drop=True)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a column may be constant, or blank
        sizes = numbers.corrwith(pd.Series(examples.target)).abs().fillna(0)
    return sizes.reindex(examples.features.columns, fill_value=1.0)


def _independent(x: np.ndarray, features: list[str]) -> list[int]:
    """The columns that are no sum of earlier ones. A label's levels are tried from its last to its first."""
    order = sorted(range(1, x.shape[1]), key=lambda at: (features.index(features[at - 1]), -at))
    gram, kept = x.T @ x, []
    for at in (0, *order):
        if gram[at, at] > 1e-9 * len(x):
            kept.append(at)
            gram = gram - np.outer(gram[at], gram[at]) / gram[at, at]
    return sorted(kept)
