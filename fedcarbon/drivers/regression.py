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
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.predictor import FittedRegressor
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.drivers.results import Regression, writing
from fedcarbon.drivers.saved import LEVELS, SavedModel
from fedcarbon.drivers.scores import scores
from fedcarbon.drivers.settings import RegressSettings, resolved


def regress(settings: RegressSettings, frame: pd.DataFrame | None, progress: Progress) -> Regression:
    with trainer(settings) as train:
        examples = sampled(reading.read(settings, frame), settings)
        config = resolved(replace(settings, data=settings.data.anchored()))  # for `scenario run=`
        with writing("regress", config, settings.output, examples.frames()) as draft:
            evaluation = evaluate(examples, settings, train, progress)
            progress("training on all rows", 0.9)
            final, tables, info = _final(evaluation, settings, train), draft.tables, draft.info
            tables |= _tables(evaluation, final.name, settings.seed)
            _saved(final, examples, tables["predictions"], settings).save(draft.folder)

            progress("report", 1.0)
            info |= description(evaluation, settings)
            info |= {"best": final.name, "options": final.options, "facts": final.facts}
            info["notes"] = list(dict.fromkeys([*final.facts["notes"], *info["notes"]]))
            if ols := explanation.least_squares(examples):
                tables["ols"], info["ols"] = ols
            page.write(draft.report, info, tables)
            info["summary"] = page.summary(info, tables)
    return Regression(draft.target)


def description(evaluation: Evaluation, settings: RegressSettings) -> dict[str, Any]:
    examples, (known, held) = evaluation.examples, evaluation.splits[0]
    duplicates = len(examples) - len(np.unique(examples.groups))
    warnings, notes = leaks.warnings(examples), [*evaluation.notes, *examples.notes]
    if evaluation.rule == "random" and duplicates:
        warnings.append(f"{counted(duplicates, 'row')} repeat others, and split=random tests some on their own copies")
    if evaluation.rule != "time" and examples.time is not None:
        warnings.append(f"split={evaluation.rule} tests on times between those of training, which is not forecasting")
    if blank := [repr(name) for name, cells in examples.features.select_dtypes(float).items() if cells.hasnans]:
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
    """The best model that can learn from all the rows. The latest may hold a zero that no split trained on."""
    refusals: list[str] = []
    for name in evaluation.ranking:
        [fit] = train(evaluation.examples, settings, settings.seed, [name])
        if isinstance(fit, FittedRegressor):
            return replace(fit, facts=fit.facts | {"notes": [*refusals, *fit.facts.get("notes", ())]})
        refusals.append(f"{name} cannot be trained on all the rows: {fit.reason}")
    raise UserError(refusals[0])


def _saved(
    final: FittedRegressor, examples: Examples, predictions: pd.DataFrame, settings: RegressSettings
) -> SavedModel:
    low, high = (predictions["actual"] - predictions["predicted"]).quantile(LEVELS)
    encoding = final.predictor.encoding
    used = {feature for feature, name in encoding.columns if name in final.facts.get("selected", [name])}
    unused = tuple(name for name in examples.features if name not in used and "selected" in final.facts)
    return SavedModel(
        final.name,
        examples.target_name,
        final.predictor,
        errors=(min(low, 0), max(high, 0)),
        site=examples.site_name if final.predictor.by_site else None,
        unused=unused,
        empty=settings.data.empty,
        extrapolates=Entry.named(final.name).extrapolates,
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
