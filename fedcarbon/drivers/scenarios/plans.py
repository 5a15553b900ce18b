"""Reads scenarios as people write them."""

import math
import re
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.wording import quoted
from fedcarbon.datasets.tables.table import spelling
from fedcarbon.drivers.scenarios.rules import Given, Plan, Rule, TotalChange, Trend, Yearly

MOST_BYTES, MOST_SCENARIOS = 100_000, 20
MOST_YEARLY, LARGEST = 200, 1e30  # a percentage and a value, beyond which the arithmetic could overflow
_OTHERS = "others"
_FORMS = "write trend, flat, +2% a year, -10% in total, or values such as {2030: 120}"
_WORDS: dict[str, Rule] = {"trend": Trend(), **dict.fromkeys(("flat", "constant", "unchanged"), Yearly(0))}
_PERCENT = re.compile(
    r"(?:(?P<up>up|\+)|(?P<down>down|[-\u2212\u2013]))? ?(?:by )?"
    r"(?P<size>\d{1,6}(?:[.,]\d+)?|\.\d+) ?(?:%|per ?cent|pct) ?"
    r"(?:(?P<yearly>(?:a|per|each|every|/) ?(?:year|yr|y|a|annum)|yearly|annual(?:ly)?|p\.? ?a\.?)"
    r"|(?P<total>(?:in )?total|in all|overall)? ?(?:by (?P<by>\d{4}))?)"
)


class _Loader(yaml.BaseLoader):
    """Leaves every value as text, so that a scenario may be called `no`, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{quoted(key.value)} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return {**mapping.pop("<<"), **mapping} if isinstance(mapping.get("<<"), dict) else mapping


def load(source: str | Mapping[str, Any] | None) -> tuple[dict[str, Any], int | None]:
    """Each scenario as it is written, and the target year if one is stated. The source is a file or its content."""
    written = {"Trend": {}} if source is None else _read(Path(source)) if isinstance(source, str) else source
    top = dict(written) if isinstance(written, Mapping) else {"scenarios": written}
    until = _year(top.pop("until"), "write one like `until: 2030`") if "until" in top else None
    named = top.pop("scenarios", None)
    if named is None:
        named = top
    elif top:
        key = str(next(iter(top)))
        raise UserError(f"unknown key {quoted(key)} beside the scenarios; {choices(key, ['until'])}")
    if isinstance(named, list) and all(isinstance(entry, Mapping) and "name" in entry for entry in named):
        names = [_text(entry["name"]) for entry in named]
        if len(set(names)) < len(names):
            raise UserError(f"two scenarios are called {quoted(max(names, key=names.count))}; rename one")
        named = {_text(entry["name"]): {key: entry[key] for key in entry if key != "name"} for entry in named}
    if not isinstance(named, Mapping) or not named:
        raise UserError("no scenarios were found; write each as a name with its drivers, like `Low: {energy: flat}`")
    if len(named) > MOST_SCENARIOS:
        raise UserError(f"{len(named)} scenarios are over the limit of {MOST_SCENARIOS}; split them among files")
    return {str(name): rules for name, rules in named.items()}, until


def plan(name: str, written: Any, known: Mapping[str, int], until: int) -> Plan:
    """A rule for each driver. `known` has the year from which each one's rule takes over."""
    place = f"scenario {quoted(name)}"
    if not isinstance(written, Mapping):
        if name in (*known, _OTHERS) or (written and _text(written).lower() not in _WORDS):
            raise UserError(f"{place} names no drivers; write it like `Low: {{{next(iter(known))}: flat}}`")
        written = {_OTHERS: written or "trend"}
    alike = {driver.casefold(): driver for driver in (_OTHERS, *known)}
    keys = [key if key in known else alike.get(str(key).casefold(), str(key)) for key in written]
    spelt = dict(zip(keys, written.values(), strict=True))
    if len(spelt) < len(keys):
        raise UserError(f"{place}: {quoted(max(keys, key=keys.count))} is given twice; keep one")
    if unknown := [key for key in spelt if key not in known and key != _OTHERS]:
        raise UserError(f"{place}: {quoted(unknown[0])} is not a driver; {choices(unknown[0], [*known, _OTHERS])}")
    rules = {}
    for driver, year in known.items():
        try:
            rules[driver] = _rule(spelt.get(driver, spelt.get(_OTHERS, "trend")), year, until)
        except UserError as error:
            raise UserError(f"{place}, {driver if driver in spelt else _OTHERS}: {error}") from None
    return rules


def _read(path: Path) -> Any:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise UserError(f"scenarios={path} is over {MOST_BYTES // 1000} kB; give a short YAML file of scenarios")
        return yaml.load(content, _Loader)
    except OSError as error:
        raise UserError(f"cannot read scenarios={path} ({error.strerror}); give the path of a YAML file") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        fix = "write each `name: value` once, indented with spaces"
        raise UserError(f"{path}, line {line}: {error.problem}; {fix}") from None
    except (yaml.YAMLError, RecursionError):
        raise UserError(f"scenarios={path} is not plain YAML in UTF-8; save it again as that") from None


def _rule(written: Any, known: int, until: int) -> Rule:
    if isinstance(written, list | tuple):
        if len(written) != until - known:
            fix = f"give one for each year, or name the years, like {{{until}: 120}}"
            raise UserError(f"{len(written)} values for the {until - known} years {known + 1} to {until}; {fix}")
        written = dict(enumerate(written, known + 1))
    if isinstance(written, Mapping):
        if [*written] not in (["yearly"], ["total"]):
            return _given(written, known, until)
        [(span, size)] = written.items()
        written = f"{_text(size)} {span}"
    text = " ".join(spelling(_text(written)).split())
    return _WORDS.get(text) or _change(text, known, until)


def _change(text: str, known: int, until: int) -> Rule:
    found = _PERCENT.fullmatch(text)
    if not found:
        raise UserError(f"cannot read {quoted(text)}; {_FORMS}")
    percent = float(found["size"].replace(",", ".")) * (-1 if found["down"] else 1)
    if percent < -100:
        raise UserError(f"{quoted(text)} is a fall of more than everything; use -100% at most")
    if found["yearly"] and percent > MOST_YEARLY:
        raise UserError(f"{quoted(text)} is over the limit of +{MOST_YEARLY}% a year; give the values instead")
    if found["yearly"] or not percent:
        return Yearly(percent)
    if not (found["total"] or found["by"]):
        raise UserError(f"is {quoted(text)} yearly or in all? Write {percent:+g}% a year, or {percent:+g}% in total")
    return TotalChange(percent, _ahead(int(found["by"] or until), known))


def _given(written: Mapping[Any, Any], known: int, until: int) -> Given:
    values = dict(sorted((_ahead(_year(year, _FORMS), known), _number(value)) for year, value in written.items()))
    if max(values, default=known) < until:
        raise UserError(f"the values end in {max(values, default=known)}; add one for {until}, or set an earlier until")
    return Given(values)


def _ahead(year: int, known: int) -> int:
    if year <= known:
        raise UserError(f"{year} is not ahead of the data, which reach {known}; name years from {known + 1}")
    return year


def _year(written: Any, fix: str) -> int:
    text = _text(written)
    if not re.fullmatch(r"\d{4}", text):
        raise UserError(f"{quoted(text)} is not a year; {fix}")
    return int(text)


def _number(written: Any) -> float:
    text = _text(written)
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) < LARGEST:
        raise UserError(f"{quoted(text)} is not a number; write values in the column's own unit, like 1200.5")
    return value


def _text(written: Any) -> str:
    # YAML's aliases can nest a short file into something too long to print.
    return reprlib.repr(written) if isinstance(written, list | dict) else str(written).strip()
