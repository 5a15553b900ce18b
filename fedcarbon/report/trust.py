"""How far a run can be trusted, and what federating did for it, in words. They say only what was measured."""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from fedcarbon.common.wording import counted
from fedcarbon.report import wording
from fedcarbon.report.wording import Info, share

SLIGHT = 0.01  # a change in error that is not worth a yes or a no
LOOSE = 0.1  # how far the share of values inside their bands may stray from its promise without a warning
FEW = 10  # steps in a test


def test(info: Info) -> dict[str, Any]:
    """What the backtest showed. `forecast` and `update` have none, and pass on that of the run they continue."""
    if not info["summary"]:
        return info.get("test") or {}
    narrow = wording.promise(info) - _known(info["summary"]["coverage"]) > LOOSE
    words = " ".join(filter(None, [_accuracy(info), _calibration(info), _brevity(info)]))
    return {"words": words, "narrow": bool(narrow), "sharing": _sharing(info["sharing_gain"])}


def certainty(info: Info) -> str:
    """The answer to "How sure are we?": the backtest, and how the earlier run's forecast has fared."""
    reason = "no backtest" if info["window"] is None else "no scores, as the sites keep theirs"
    return (
        " ".join(filter(None, [_review(info), _from_test(info, "words")])) or f"This run cannot say: it has {reason}."
    )


def federation(info: Info) -> str:
    """The answer to "Did federating help?"."""
    if info["mode"] == "local":
        return "Each site trained alone in this run, so nothing was shared."
    if info["mode"] == "centralized":
        return "This run pooled the sites' data in one place, so it was not federated."
    if info["data"]["sites"] == 1 and "deployment" not in info:
        return "There is only one site, so there was nothing to federate."
    option = f"strategies={info['strategy']}" if info["strategy"] else f"models={info['model']}"
    command = f"run `fedcarbon benchmark {option}` on all the sites' data"
    return _from_test(info, "sharing") or f"This run did not measure it. To compare with each site alone, {command}."


def _from_test(info: Info, key: str) -> str:
    said = test(info).get(key, "")
    return f"{said} (That is from the first run's test.)" if said and not info["summary"] else said


def _sharing(gains: Mapping[str, float]) -> str:
    """Says whether federating helped. `gains` are the shares of each site's error that the other sites took away."""
    if not gains:
        return ""
    mean, best = fmean(gains.values()), max(gains, key=gains.__getitem__)
    words = "It made little difference. " if abs(mean) < SLIGHT else "Yes. " if mean > 0 else "No. "
    words += f"What the other sites shared {'cut' if mean >= 0 else 'raised'} the error by {abs(mean):.1%}"
    if len(gains) > 1:
        words += f" on average, and helped at {share(sum(gain > 0 for gain in gains.values()), len(gains))} sites"
        words += f", most at {best} ({gains[best]:.1%})" if gains[best] > 0 else ""
    return f"{words}."


def _accuracy(info: Info) -> str:
    name, step, mean, horizon = wording.metric(info), wording.step(info), info["summary"], wording.reach(info)
    if not _known(mean[f"naive_{name}"]) > 0:
        return "The values in the test window were missing or never changed, so the model's error cannot be judged."
    guess, error = wording.best_guess(info)
    # Without the sites' data, as at a deployment's server, the last value is the only guess that was scored.
    plain = f"the best plain guess, {guess}," if info["yardstick"] else f"repeating {guess}"
    words = "Tested on recent data that it had not seen, the model"
    if name == "mape":
        words += f" missed by {mean['mape']:.1f}% on average, forecasting {'up to ' if horizon > 1 else ''}"
        words += f"{counted(horizon, step)} ahead"
        first = _known(mean["mape_1"])
        words += f" ({first:.1f}% for the next {step})." if horizon > 1 and first >= 0 else "."
        words += f" {wording.capital(plain)} missed by {error:.1f}%."
    elif error > 0:
        words += f" had {mean['mase'] / error:.0%} of the error of {plain.rstrip(',')}."
    else:
        words += f" could not beat {plain} which made no error."
    errors = [(_known(row[name]), wording.best_guess(info, site)[1]) for site, row in info["scores"].items()]
    beaten = [own < guessed for own, guessed in errors if math.isfinite(own + guessed)]
    if len(beaten) > 1:
        words += f" The model beat the site's own best guess at {share(sum(beaten), len(beaten))} sites."
    return words


def _calibration(info: Info) -> str:
    promise, held = wording.promise(info), _known(info["summary"]["coverage"])
    if not promise or math.isnan(held):
        return ""
    plain = abs(held - promise) > LOOSE and info["window"]["steps"] >= FEW
    fault = f", so they are too {'narrow' if held < promise else 'wide'}" if plain else ""
    return f"Its bands are meant to hold {promise:.0%} of actual values, and held {held:.0%}{fault}."


def _brevity(info: Info) -> str:
    steps, step = info["window"]["steps"], wording.step(info)
    if steps < FEW:
        return f"The test covered only {counted(steps, step)}, so these figures are rough."
    return "The forecast reaches further ahead than could be tested." if steps < info["horizon"] else ""


def _review(info: Info) -> str:
    review = info.get("review")
    if not review or not math.isfinite(_known(review["mape"])):
        return ""
    words = f"On the {counted(review['points'], 'value')} observed since, the earlier forecast missed by "
    words += f"{review['mape']:.1f}% on average, and the best plain guess, {review['guess']}, "
    words += f"by {review['guess_mape']:.1f}%."
    return words + (f" Its bands held {review['coverage']:.0%} of them." if wording.promise(info) else "")


def _known(value: float | None) -> float:
    return math.nan if value is None else value
