"""The words that a run's report opens with: where things are heading, and the answer to each question that follows."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fedcarbon.answers.calendar_effects import HOLIDAYS, SEASON
from fedcarbon.answers.collection import Answers
from fedcarbon.answers.outlook import Outlook
from fedcarbon.answers.periods import dates, spelled
from fedcarbon.answers.timeline import Timeline
from fedcarbon.answers.why import SO_FAR, TREND, YEAR_EARLIER
from fedcarbon.common.wording import counted
from fedcarbon.evaluation.anomalies import Anomaly
from fedcarbon.report import wording
from fedcarbon.report.wording import Info, amount, joined, share

_WAYS = {-1: "lower", 0: "the same", 1: "higher"}
_CAUSES = {SO_FAR: "what has been observed so far", TREND: "the trend", SEASON: "the season", HOLIDAYS: "holidays"}
MOST_NAMED = 3  # sites, revisions or suspect values in one answer
MATERIAL = 0.05  # a recent suspect value is named if it is off by this share of its site's mean value
SHOWN = 5e-4  # a smaller change rounds to 0.0%


def alike(outlooks: Sequence[Outlook]) -> list[Outlook]:
    """The largest group of sites that share a period and a comparison."""
    groups = Counter((one.period, one.against) for one in outlooks if one.against)
    usual = max(groups, key=groups.__getitem__, default=None)
    return [one for one in outlooks if (one.period, one.against) == usual]


def direction(info: Info, answers: Answers, narrow: bool = False) -> list[str]:
    """The opening sentences, headline first. Sites are counted and never added up, as one may lie inside another.

    Args:
        narrow: Whether the bands held too little in the test.
    """
    if not answers.outlooks:
        return []
    sites = [one for one in answers.outlooks if one.site in answers.timelines]
    group = alike(sites) or sites[:1]
    first, left_out = group[0], len(sites) - len(group)
    subject = _subject(first, answers.quantity)
    sums = [one for one in answers.outlooks if one.site not in answers.timelines]
    if sums:  # the user has said what adds up, so the largest such sum leads
        lines = [
            f"{_subject(sums[0], answers.quantity)} at {sums[0].site} is {_level(sums[0])}.",
            _range(info, sums[0]),
        ]
        lines += [f"The forecast is {_counted(group)}."] if first.against and len(group) > 1 else []
    elif len(group) == 1:
        lines = [f"{subject} at {first.site} is {_level(first)}.", _range(info, first)]
    else:
        largest = f"At the largest, {first.site}," if _comparable(group) else f"At {first.site}"
        lines = [f"{subject} is {_counted(group)}.", f"{largest} it is {_level(first)}.", _range(info, first)]
    if len(group) > 1 and wording.promise(info):
        lines += [_clear(group)]
    if narrow:
        lines += ["In the test, more values fell outside the bands than should, so the true ranges may be wider."]
    if str(first.against).endswith(" before"):
        lines += ["Part of a change on the period before may be seasonal."]
    if left_out:
        lines += [f"This leaves out {counted(left_out, 'site')} with other dates or too little history."]
    return [line for line in lines if line]


def questions(info: Info, answers: Answers) -> dict[str, str]:
    """The answer to each of an analyst's questions that this run can answer."""
    found = {
        "Are we on track?": _on_track(info, answers.outlooks),
        "What changed since the earlier run?": _changed(answers),
        "Why?": _why(sorted(alike(answers.outlooks), key=lambda one: one.site in answers.timelines)),
        "Is any value suspect?": _suspects(answers),
    }
    return {question: words for question, words in found.items() if words}


def _subject(one: Outlook, quantity: str | None) -> str:
    single = (one.total.weights > 0).sum() == 1 and not one.total.observed
    statistic = "" if single else " mean" if one.total.is_mean else " total"
    return f"The forecast{statistic}{f' of {quantity}' if quantity else ''} for {one.period}"


def _counted(group: Sequence[Outlook]) -> str:
    """How many sites go each way, such as "lower than in 2024 at 9 of 14 sites, and higher at 5"."""
    (most, count), *others = Counter(one.direction for one in group).most_common()
    ways = [f"{_than(most, group[0])} at {share(count, len(group))} sites"]
    ways += [f"{_WAYS[way]} at {number:,}" for way, number in others]
    return ", and ".join(filter(None, [", ".join(ways[:-1]), ways[-1]]))


def _comparable(group: Sequence[Outlook]) -> bool:
    return len({one.total.unit for one in group}) == 1 and not group[0].total.is_mean


def _than(way: int, one: Outlook) -> str:
    earlier = one.against if one.against == YEAR_EARLIER else f"in {one.against}"
    return f"{_WAYS[way]} {'than' if way else 'as'} {earlier}"


def _level(one: Outlook) -> str:
    level = amount(one.total.total, one.total.unit)
    if not one.against:
        return level
    size = f"{abs(one.changes[0]):.1%} " if one.direction and one.earlier else ""
    return f"{level}, {size}{_than(one.direction, one)}"


def _range(info: Info, one: Outlook) -> str:
    if not wording.promise(info):
        return ""
    _, low, high = one.changes
    changes = f" ({low:+.1%} to {high:+.1%})" if one.earlier else ""
    return f"The {wording.band(info)} is {amount(one.low)} to {amount(one.high)}{changes}."


def _clear(group: Sequence[Outlook]) -> str:
    sides = {way: [one.site for one in group if one.clear and one.direction == way] for way in (-1, 1)}
    found = [f"{'a rise' if way > 0 else 'a fall'} at {joined(names, 4)}" for way, names in sides.items() if names]
    if not found:
        return "None of the changes is larger than the likely error, so each could go either way."
    rest = " Elsewhere it could go either way." if sum(map(len, sides.values())) < len(group) else ""
    return f"Even allowing for the likely error, there is {'; and '.join(found)}.{rest}"


def _on_track(info: Info, outlooks: Sequence[Outlook]) -> str:
    tracked = sorted(((one, one.track) for one in outlooks if one.track), key=lambda pair: pair[1].chance)
    lines = []
    if len(tracked) > MOST_NAMED:
        likely = sum(track.chance >= 0.5 for _, track in tracked)
        lines += [f"The target is more likely met than missed at {share(likely, len(tracked))} sites. Furthest off:"]
    for one, track in tracked[: 1 if lines else None]:
        target = amount(track.target, one.total.unit)
        lines += [f"{one.site} has {_a_chance(track.chance)} of ending {one.period} at or under {target}."]
        if track.needed_rate < 0 <= one.total.limits[0]:
            lines += ["It has passed that already."]
        elif track.forecast_rate and math.isfinite(track.needed_rate):
            gap = (track.needed_rate - track.forecast_rate) / abs(track.forecast_rate)
            rate = amount(track.needed_rate) + ("" if one.total.is_mean else f" each {wording.step(info)}")
            side = "more" if gap > 0 else "less"
            start = f"From now on that allows an average of {rate}," if one.total.observed else "That is"
            lines += [f"{start} {abs(gap):.1%} {side} than is forecast."]
    return " ".join(lines)


def _a_chance(chance: float) -> str:
    return f"a chance of {wording.chance(chance).replace('<', 'under ').replace('>', 'over ')}"


def _changed(answers: Answers) -> str:
    if answers.changes is None or answers.revisions is None or answers.changes.empty:
        return ""
    return f"{_moved(answers.changes, answers.outlooks)} {_revised(answers, answers.revisions)}"


def _moved(changes: pd.DataFrame, outlooks: Sequence[Outlook]) -> str:
    """A sentence on the site whose total moved most: in its leading period, or else in the first that it has."""
    leads = changes["period"] == changes["site"].map({one.site: one.total.period for one in outlooks})
    rows = pd.concat([changes[leads], changes[~leads]]).drop_duplicates("site")
    moves = ((rows["after"] - rows["before"]) / rows["before"].abs().where(rows["before"] != 0)).fillna(0)
    if (moves.abs() < SHOWN).all():
        return "No forecast has moved by as much as 0.1%."
    row, move = rows.loc[moves.abs().idxmax()], moves[moves.abs().idxmax()]
    sources = {
        "revisions": "revised values",
        "actuals": "new values that differ from their forecast",
        "outlook": "the outlook for the rest",
    }
    steps = [f"{wording.signed(row[key])} from {words}" for key, words in sources.items() if row[key]]
    where = f"moved most at {row['site']}," if len(rows) > 1 else "moved"
    ends = f"from {amount(row['before'])} to {amount(row['after'], row['unit'])} ({move:+.1%})"
    return f"The figure for {spelled(row['period'])} {where} {ends}: {joined(steps)}."


def _revised(answers: Answers, revisions: pd.DataFrame) -> str:
    if revisions.empty:
        return "No earlier value was revised."
    named = []
    for row in revisions.nlargest(MOST_NAMED, "weight").to_dict("records"):
        frequency = answers.timelines[row["site"]].series.frequency
        when = dates(row["first"], row["last"] + pd.Timedelta(seconds=1), frequency)
        size = f"by {row['change']:+.1%}" if math.isfinite(row["change"]) else f"to {amount(row['after'])}"
        named.append(f"{_part_at(row['part'], row['site'])} {size} ({counted(row['steps'], 'value')}, {when})")
    more = f"; and {len(revisions) - len(named):,} more" if len(revisions) > len(named) else ""
    return f"The data revises {'; '.join(named)}{more}."


def _why(group: Sequence[Outlook]) -> str:
    if not group or not group[0].reasons or not group[0].reasons.earlier:
        return ""
    one, reasons = group[0], group[0].reasons
    causes = {_CAUSES.get(name, name): effect for name, effect in one.causes.items()}
    splits = {"sector": _largest(one.parts, reasons.earlier), "cause": _largest(causes, reasons.earlier)}
    lines = [f"By {split}, it comes mostly from {joined(shares)}." for split, shares in splits.items() if shares]
    if sum(map(len, splits.values())) < 2:  # all is trend, which explains nothing
        return ""
    change = (one.total.total - reasons.earlier) / abs(reasons.earlier)
    return " ".join([f"At {one.site}, the change on {reasons.against} is {change:+.1%}.", *lines])


def _largest(effects: Mapping[str, float], earlier: float) -> list[str]:
    changes = pd.Series(effects, dtype=float) / abs(earlier)
    shown = changes[changes.abs().nlargest(MOST_NAMED).index]
    return [f"{name} ({change:+.1%})" for name, change in shown.items() if abs(change) >= SHOWN]


def _suspects(answers: Answers) -> str:
    """Names the values that are still in doubt, or else the dismissed ones that would have mattered."""
    found = [
        (site, one)
        for site in answers.timelines
        for one in answers.forecasts[site].anomalies
        if one.verdict != "believed"
    ]
    doubtful = [(site, one) for site, one in found if one.verdict == "doubtful"]
    weighed = sorted(
        ((_weight(one, answers.timelines[site]), at) for at, (site, one) in enumerate(found)), reverse=True
    )
    material = doubtful or [found[at] for weight, at in weighed if weight >= 1]
    if not material:
        return ""
    named = [
        f"{_part_at(one.part, site)} on {one.time[:16].replace('T', ' ')} is {amount(one.value)}"
        + (f", where about {amount(one.estimate)} was expected" if math.isfinite(one.estimate) else "")
        for site, one in material[:MOST_NAMED]
    ]
    more = f"; and {len(found) - len(named):,} more" if len(found) > len(named) else ""
    doubt = " A range is wider while its site's latest value is in doubt." if doubtful else ""
    return (
        f"Yes, and the figures here leave {'them' if found[1:] else 'it'} out: {'; '.join(named)}{more}.{doubt} "
        "See `anomalies.csv`, and name any that is right in `data.trust`."
    )


def _weight(one: Anomaly, timeline: Timeline) -> float:
    """How far a suspect value is off, as a multiple of what is worth naming: much less if it is recent."""
    recent = int(one.time[:4]) >= timeline.observed.stop.year - 2
    worth = (MATERIAL if recent else 1) * (np.nanmean(np.abs(timeline.history)) or 1)
    return float(np.nan_to_num(abs(one.value - one.estimate) / worth, nan=1))


def _part_at(part: object, site: str) -> str:
    return f"{part} at {site}" if isinstance(part, str) else site
