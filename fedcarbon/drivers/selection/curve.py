"""How many columns of a ranking to keep: a regressor tries the best few, for ever fewer, on the validation folds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator
from sklearn.metrics import root_mean_squared_error

from fedcarbon.common.errors import UserError
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.drivers.selection.base import ByCurve, Rows, Selection, ranked
from fedcarbon.state import Array

MOST_ROWS = 4000  # of a fold's either side: enough to tell subsets apart
_QUICK_TREES = {"name": "xgboost", "n_estimators": 40, "max_depth": 4, "max_bin": 64, "learning_rate": 0.3}


def _named(given: Any) -> dict[str, Any]:
    """The judge's name and options. A name alone has its entry's options; options alone change the default judge."""
    return (given if "name" in given else _QUICK_TREES | given) if isinstance(given, dict) else {"name": given}


@dataclass(frozen=True)
class Ranking(ByCurve, ABC):
    """A selector that scores each column, and keeps as many of the best as the regressor `judge` gains by."""

    judge: Annotated[dict[str, Any], BeforeValidator(_named)] = field(default_factory=_QUICK_TREES.copy)

    @abstractmethod
    def scores(self, rows: Rows) -> Array:
        """A score (columns,) for each column; higher is better."""

    def sizes(self, columns: int) -> list[int]:
        """The numbers of columns to try, from all down to one: by about a third at a time, and singly from eight."""
        sizes = [columns]
        while sizes[-1] > 1:
            last = sizes[-1]
            sizes.append(max(8, round(last * 0.7)) if last > 8 else last - 1)
        return sorted({*sizes, min(self.keep or 1, columns)}, reverse=True)

    def select(self, rows: Rows) -> Selection:
        sizes, errors = self.sizes(rows.x.shape[1]), []
        for fold in rows.folds:
            train, test = (rows.take(side).sample(MOST_ROWS) for side in fold)
            # Ranked afresh, or the validation rows would have helped to pick the columns that they score.
            order = ranked(self.scores(train))
            errors.append([self._error(train, test, np.sort(order[:size])) for size in sizes])
        curve = dict(sorted(zip(sizes, np.mean(errors, axis=0).tolist(), strict=True)))
        return Selection.best(self.scores(rows), self.count(curve), curve)

    def _error(self, train: Rows, test: Rows, columns: Array) -> float:
        options = dict(self.judge)
        name = str(options.pop("name"))
        judge = Entry.named(name, options).estimator(train.seed)
        try:
            return root_mean_squared_error(test.y, judge.fit(train.x[:, columns], train.y).predict(test.x[:, columns]))
        except (ValueError, TypeError) as error:
            reason = str(error).partition("\n")[0]
            raise UserError(f"selector.judge={name} failed ({reason}); mend its options, or name another") from error
