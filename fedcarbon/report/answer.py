"""The words that a run's report opens with. They say only what the run measured."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from fedcarbon.common.wording import counted, listed
from fedcarbon.report import wording
from fedcarbon.report.heading import JUST_BEFORE, Heading
from fedcarbon.report.wording import Info, share

_WORDS = {-1: "lower", 0: "the same", 1: "higher"}
SLIGHT = 0.01  # a change in error that is not worth a yes or a no
LOOSE = 0.1  # how far the share of values inside their bands may stray from its promise without a warning
FEW = 10  # steps in a test


def alike(headings: Sequence[Heading]) -> list[Heading]:
    """The largest group of sites that share a period and a comparison."""
    groups = Counter((one.period, one.basis) for one in headings)
    usual = max(groups, key=groups.__getitem__, default=None)
    return [one for one in headings if (one.period, one.basis) == usual]


def direction(info: Info, headings: Sequence[Heading]) -> list[str]:
    """A headline, then its details. Sites are counted and never added up, as one may lie inside another."""
    if not (group := alike(headings)):
        return []
    first, sites = group[0], info["data"]["sites"]
    if len(group) == 1:
        level = f"{wording.number(first.level)} {first.unit or ''}".strip()
        lines = [f"For {first.period}, emissions at {first.site} are forecast to be {_change(first)}."]
        subject = "The forecast values average" if len(first.past) > 1 else "The forecast is"
        lines += [f"{subject} {level}.{_range(info, first)}"]
    else:
        counts = Counter(one.direction for one in group)
        (most, count), *others = counts.most_common()
        rest = ", and ".join(f"{_WORDS[way]} at {number:,}" for way, number in others)
        rest = rest and (", and " if len(others) == 1 else ", ") + rest
        than = f"{_WORDS[most]} {'than' if most else 'as'} {first.basis}"
        lines = [f"For {first.period}, emissions are forecast to be {than} at {share(count, len(group))} sites{rest}."]
        if len({one.unit for one in group}) == 1:
            top = max(group, key=lambda one: abs(one.level))
            largest = "the largest" + (" of these" if len(group) < sites else "")
            lines += [f"At {largest}, {top.site}, they are {_change(top)}.{_range(info, top)}"]
        if wording.promise(info):
            lines += [_clear(group)]
    if trust(info).get("narrow"):
        lines += ["In the test, more values fell outside the bands than should, so the true ranges may be wider."]
    if first.basis == JUST_BEFORE:
        lines += ["The data does not cover the same period a year earlier, so part of any change may be seasonal."]
    if len(group) < sites:
        lines += [f"This leaves out {counted(sites - len(group), 'site')} with other dates or too little history."]
    return lines


def trust(info: Info) -> dict[str, Any]:
    """What the backtest showed. `forecast` and `update` have none, and pass on that of the run they continue."""
    if not info["summary"]:
        return info.get("test") or {}
    narrow = wording.promise(info) - _known(info["summary"]["coverage"]) > LOOSE
    words = " ".join(filter(None, [_accuracy(info), _calibration(info), _brevity(info)]))
    return {"words": words, "narrow": bool(narrow)}


def certainty(info: Info) -> str:
    if (said := trust(info).get("words", "")) and not info["summary"]:
        said = f"In the first run, {said[0].lower()}{said[1:]}"
    reason = "no backtest" if info["window"] is None else "no scores, as the sites keep theirs"
    return " ".join(filter(None, [said, _review(info)])) or f"This run cannot say: it has {reason}."


def federation(info: Info, gains: Mapping[str, float]) -> str:
    """`gains` are the shares of the error of each site's regressions that pooling saved in the test window."""
    if info["mode"] == "local":
        return "Each site trained alone in this run, so nothing was shared."
    if info["mode"] == "centralized":
        return "This run pooled the sites' data in one place, so it was not federated."
    if info["data"]["sites"] == 1 and "deployment" not in info:
        return "There is only one site, so there was nothing to federate."
    option = f"strategies={info['strategy']}" if info["strategy"] else f"models={info['model']}"
    command = f"run `fedcarbon benchmark {option}` on all the sites' data, with the same settings"
    if not gains:
        return f"This run did not measure it. To compare with each site training alone, {command}."
    mean, best = fmean(gains.values()), max(gains, key=gains.__getitem__)
    words = "It made little difference. " if abs(mean) < SLIGHT else "Yes, in the test. " if mean > 0 else "No. "
    words += f"Sharing {'cut' if mean >= 0 else 'raised'} the error of the model's regressions by {abs(mean):.1%}"
    if len(gains) > 1:
        words += f" on average, and helped at {share(sum(gain > 0 for gain in gains.values()), len(gains))} sites"
        words += f", most at {best} ({gains[best]:.1%})" if gains[best] > 0 else ""
    return f"{words}. That leaves out the network and the trees; to test the whole model against chance, {command}."


def _change(one: Heading) -> str:
    size = f"{abs(one.changes[0]):.1%} " if one.direction and one.earlier else ""
    return f"{size}{_WORDS[one.direction]} {'than' if one.direction else 'as'} {one.basis}"


def _range(info: Info, one: Heading) -> str:
    _, low, high = one.changes
    return f" The likely range is {low:+.1%} to {high:+.1%}." if wording.promise(info) and one.earlier else ""


def _clear(group: Sequence[Heading]) -> str:
    ranked = sorted((one for one in group if one.clear), key=lambda one: -abs(one.level - one.earlier))
    sides = {word: [one.site for one in ranked if one.direction == way] for word, way in (("fall", -1), ("rise", 1))}
    if not (found := [f"a {word} at {listed(names, 4)}" for word, names in sides.items() if names]):
        return "None of the changes is larger than the likely error, so each could go either way."
    rest = " Elsewhere it could go either way." if len(ranked) < len(group) else ""
    return f"Even allowing for the likely error, there is {'; and '.join(found)}.{rest}"


def _accuracy(info: Info) -> str:
    name, step, mean = wording.metric(info), wording.step(info), info["summary"]
    horizon = wording.reach(info)
    words = "Tested on recent data that it had not seen, the model"
    if not _known(mean[f"naive_{name}"]) > 0:
        return "The values in the test window were missing or never changed, so the model's error cannot be judged."
    if name == "mape":
        words += f" missed by {mean['mape']:.1f}% on average, forecasting {'up to ' if horizon > 1 else ''}"
        words += f"{counted(horizon, step)} ahead"
        first = _known(mean["mape_1"])
        words += f" ({first:.1f}% for the next {step})." if horizon > 1 and first >= 0 else "."
        words += f" Simply repeating the last value missed by {mean['naive_mape']:.1f}%"
    else:
        words += f" had {mean['mase'] / mean['naive_mase']:.0%} of the error of simply repeating the last value"
    skills = [skill for row in info["scores"].values() if math.isfinite(skill := _known(row["skill"]))]
    beaten = f"; the model beat that at {share(sum(skill > 0 for skill in skills), len(skills))} sites"
    return f"{words}{beaten * (len(skills) > 1)}."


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
    if not (review := info.get("review")) or not math.isfinite(_known(review["mape"])):
        return ""
    words = f"On the {counted(review['points'], 'point')} observed since, the earlier forecast missed by "
    words += f"{review['mape']:.1f}% on average, against {review['naive_mape']:.1f}% for repeating the last value."
    return words + (f" Its bands held {review['coverage']:.0%} of them." if wording.promise(info) else "")


def _known(value: float | None) -> float:
    return math.nan if value is None else value
