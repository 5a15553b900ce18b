"""What `regress` does: read, compare, train the best on all rows, explain, and write."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.common.wording import counted, listed
from fedcarbon.drivers import explanation, leaks, page, reading
from fedcarbon.drivers.evaluation import Evaluation, Trainer, evaluate, sampled, trainer
from fedcarbon.drivers.intervals import fit_intervals
from fedcarbon.drivers.predictor import FittedRegressor, floor_of
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.drivers.results import Regression, writing
from fedcarbon.drivers.saved import SavedModel
from fedcarbon.drivers.scores import scores
from fedcarbon.drivers.settings import RegressSettings, resolved
from fedcarbon.drivers.sharing import recalls_rows

_HOLDS_ROWS = "The saved {} holds training rows, so share model/ only as you would the table"


def regress(settings: RegressSettings, frame: pd.DataFrame | None, progress: Progress) -> Regression:
    """Compares the models on `frame`, or else on the files in the settings, and writes the folder with the best."""
    with trainer(settings) as train:
        examples = leaks.without_summands(sampled(reading.read(settings, frame), settings), settings.features)
        config = resolved(replace(settings, data=settings.data.anchored()))  # for `scenario run=`
        with writing("regress", config, settings.output, examples.frames()) as draft:
            evaluation = evaluate(examples, settings, train, progress)
            progress("training on all rows", 0.9)
            final, tables, info = _final(evaluation, settings, train), draft.tables, draft.info
            tables |= _tables(evaluation, final.name, settings.seed)
            _saved(final, evaluation, settings).save(draft.folder)

            progress("report", 1.0)
            info |= description(evaluation, settings)
            info |= {"best": final.name, "options": final.options, "facts": final.facts}
            info["notes"] = list(dict.fromkeys([*final.facts["notes"], *info["notes"]]))
            ols = explanation.least_squares(examples)
            if ols:
                tables["ols"], info["ols"] = ols
            page.write(draft.report, info, tables)
            info["summary"] = page.summary(info, tables)
    return Regression(draft.target)


def description(evaluation: Evaluation, settings: RegressSettings) -> dict[str, Any]:
    """What `run.json` says of the table and its splits, with the warnings and notes on them."""
    examples, (known, held) = evaluation.examples, evaluation.splits[0]
    duplicates = len(examples) - len(np.unique(examples.groups))
    warnings, notes = leaks.warnings(examples), [*evaluation.notes, *examples.notes]
    if evaluation.rule == "random" and duplicates:
        warnings.append(f"{counted(duplicates, 'row')} repeat others, and split=random tests some on their own copies")
    if evaluation.rule != "time" and examples.time is not None:
        warnings.append(f"split={evaluation.rule} tests on times between those of training, which is not forecasting")
    blank = [repr(name) for name, cells in examples.features.select_dtypes(float).items() if cells.hasnans]
    if blank:
        notes.append(f"Blanks were estimated from the rest of their rows in {listed(blank)}")
    return {
        "source": examples.source,
        "target": examples.target_name,
        "features": list(examples.features.columns),
        "time": examples.time_name,
        "site": examples.site_name,
        "rows": len(examples),
        "duplicates": duplicates,
        "split": evaluation.rule,
        "splits": len(evaluation.splits),
        "training_rows": len(known),
        "test_rows": len(held),
        "mode": settings.mode,
        "selector": settings.selector and settings.selector.name,
        "tuner": settings.tuner and settings.tuner.name,
        "guesses": evaluation.guesses,
        "warnings": warnings,
        "notes": notes,
    }


def _final(evaluation: Evaluation, settings: RegressSettings, train: Trainer) -> FittedRegressor:
    """The best model that can learn from all the rows, which may hold a zero that no split trained on.

    Unless the user named the models, one that would give its rows back is passed over while another is left.
    """
    examples, test_rmse = evaluation.examples, evaluation.leaderboard.set_index("name")["rmse"]
    notes: list[str] = []
    recalling = []
    for name in evaluation.ranking:
        [fit] = train(examples, settings, settings.seed, [name])
        if not isinstance(fit, FittedRegressor):
            notes.append(f"{name} cannot be trained on all the rows: {fit.reason}")
        elif settings.mode:
            return _with_notes(fit, notes)
        elif not settings.models and recalls_rows(examples.target, fit.predictor(examples.features), test_rmse[name]):
            recalling.append(fit)
            notes.append(f"{name} was not saved, since it would give back its training rows; models={name} saves it")
        else:
            entry = Entry.named(name, settings.regressor.get(name), as_default=not settings.models)
            return _with_notes(fit, [*notes, _HOLDS_ROWS.format(name)] if entry.holds_rows else notes)
    if not recalling:
        raise UserError(notes[0])
    return _with_notes(recalling[0], [_HOLDS_ROWS.format(recalling[0].name)])


def _with_notes(fit: FittedRegressor, notes: list[str]) -> FittedRegressor:
    return replace(fit, facts=fit.facts | {"notes": [*notes, *fit.facts.get("notes", ())]})


def _saved(final: FittedRegressor, evaluation: Evaluation, settings: RegressSettings) -> SavedModel:
    examples, encoding = evaluation.examples, final.predictor.encoding
    used = {feature for feature, name in encoding.columns if name in final.facts.get("selected", [name])}
    unused = tuple(name for name in examples.features if name not in used and "selected" in final.facts)

    trials = evaluation.of(final.name)
    tested = np.concatenate([evaluation.splits[trial.split].test for trial in trials])
    first = np.unique(tested, return_index=True)[1]  # splits overlap, and a row must not vouch for itself
    rows, predicted = examples.take(tested[first]), np.concatenate([trial.predicted for trial in trials])[first]
    # Sites do not pool their features.
    known = [] if settings.mode else [name for name in examples.features if name in used]
    error_size, errors = fit_intervals(rows.target, predicted, rows.features[known])
    return SavedModel(
        final.name,
        examples.target_name,
        replace(final.predictor, floor=floor_of(examples.target)),
        errors,
        site=examples.site_name if final.predictor.by_site else None,
        unused=unused,
        empty=settings.data.empty,
        extrapolates=Entry.named(final.name).extrapolates,
        error_size=error_size,
    )


def _tables(evaluation: Evaluation, best: str, seed: int) -> dict[str, pd.DataFrame]:
    examples = evaluation.examples
    tables = {
        "leaderboard": evaluation.leaderboard,
        "splits": evaluation.by_split,
        "predictions": evaluation.predictions(best),
        "importances": explanation.importances(evaluation.first[best], examples.take(evaluation.splits[0].test), seed),
        "correlations": explanation.correlations(examples).reset_index(names="feature", allow_duplicates=True),
        "rankings": explanation.rankings(examples, seed),
    }
    if examples.site is not None:
        tables["sites"] = pd.DataFrame(
            {"name": name, "site": site, "rows": len(rows)}
            | scores(rows["actual"].to_numpy(), rows["predicted"].to_numpy(), examples.features.shape[1])
            for name in evaluation.leaderboard["name"]
            for site, rows in evaluation.predictions(name).groupby("site")
        )
    return tables
