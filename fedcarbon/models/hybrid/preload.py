"""Imports the hybrid's libraries. A worker does this while it waits for the data to be read."""

import arch.univariate  # noqa: F401
import statsmodels.tsa.arima.estimators.hannan_rissanen  # noqa: F401
import xgboost  # noqa: F401

from fedcarbon.models.hybrid import learner, objective  # noqa: F401
