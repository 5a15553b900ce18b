"""Any regressor of the catalog, as a projection needs it."""

from dataclasses import replace

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.drivers import training
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.drivers.scenarios.response import Fitter, Model


def fitter(entry: Entry, drivers: pd.DataFrame, time: str | None, seed: int) -> Fitter:
    """A function that fits the regressor `entry` to drivers and emissions.

    `drivers` holds every value that the model will meet, since one that reaches zero can have no elasticity.
    """
    if "plain" in entry.estimator().get_params():
        entry = replace(entry, options={"plain": tuple(drivers.columns[(drivers <= 0).any()])} | entry.options)

    def fit(features: pd.DataFrame, emissions: pd.Series) -> Model:
        examples = Examples(features, emissions.to_numpy(), str(emissions.name), time_name=time)
        try:
            return training.fit(entry, examples, seed)
        except (UserError, ValueError, TypeError) as error:  # the last two are how libraries refuse
            raise UserError(f"model={entry.name} cannot fit {emissions.name}: {error}") from None

    return fit
