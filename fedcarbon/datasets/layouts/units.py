"""The unit of the values, from wherever a table states it. A remark that merely mentions a unit is not one."""

import re

from fedcarbon.datasets.tables.cells import words
from fedcarbon.datasets.tables.table import Column, Table

_GAS = r"(?:CO[2\u2082]|GHG|CH4|N2O|C\b)"
_MASS_OF_GAS = r"(?:[kMGg]|mm)?(?:t|g|tonnes?|tons?)[ _]?(?:of )?(?:CO[2\u2082]|GHG)"
_SCALE = (
    r"(?:in|of|thousands?|millions?|billions?|trillions?|quadrillions?|mio\.?|mrd\.?|tsd\.?|mn|bn|metric|short|long"
    r"|current|constant|ppp|international|us|cubic|square|degrees?|'?000s?|1[,. ]?000|100|10\^?\d+|(?:19|20)\d\d)"
)
_BASE = (
    rf"(?:(?:[kmgtp]|mm)?(?:t|g|toe|tce)[ _-]?(?:{_GAS}\w*)?|[kmgtpe]?(?:w(?:h|e|th|p)?|j|va|var)(?:_?(?:el|th))?"
    r"|(?:kilo|mega|giga|tera|peta)?(?:ton(?:ne)?[sn]?|toneladas|gram(?:me)?s?|joules?|watt[- ]?(?:hour)?s?)"
    r"|lbs?|pounds|pp[mbt]v?|usd|eur|euros?|gbp|dollars|index|percent(?:age)?|per cent|(?:mm|[km])?btus?|therms?"
    r"|lit(?:re|er)s?|gallons?|barrels|bbl|[mb]cm|[mbt]cf|n?m[23\u00b2\u00b3]|met(?:re|er)s|feet|km)(?![^\W_])"
    r"|(?:[^\W\d]{1,4}[23\u00b2\u00b3]?)/(?:100 ?km|[^\W\d]{1,3}[23\u00b2\u00b3]?|day|year|hour)(?![\w/])"
    r"|[a-z]{0,2}[%$\u20ac\u00a3\u00b0]|per\b"
)
_UNIT = re.compile(rf"(?:{_SCALE} )*(?:{_BASE})", re.IGNORECASE)
_REMARK = re.compile(
    r"[=\u00b1<>~;]|\be\.g\b|\bi\.e\b|https?:|and/or|^[ny]/[an]\b|^w/o"
    r"|\b(see|uncertain\w*|error|margin|confidence|about|approx\w*|multiply|divide|convert\w*|unless|is|are|was|were"
    r"|the|for|since|until|only)\b",
    re.IGNORECASE,
)
_MOST_WORDS = 8
_BRACKETS = re.compile(r"\s*[(\[\uff08]([^()\[\]]+)[)\]\uff09]")
_BARE = re.compile(rf"(?:^|(?<=[ _])){_MASS_OF_GAS}.*|(?<=_)(?:[kmg]?t|kg|[kmgt]wh)$", re.IGNORECASE)
_SENTENCE_END = re.compile(r"\n|(?<!\be\.g)(?<!\bi\.e)(?<!Mio)(?<!Mrd)(?<!Tsd)\.(?:\s+|$)|;")
_ASIDE = re.compile(r"convert|conversion|multipl|divid|uncertain|e\.g\.|i\.e\.|example|previous|earlier|=", re.I)
_STATED = re.compile(r"(?im)\b(?:units?(?: of measure(?:ment)?)?|einheit|unit\u00e9) ?(?:[:=]\s*|\n)(.+?)\.?$")
_AFTER_IN = re.compile(r"(?i)(?=\b(?:in|en) ([^,:()]+?)(?:$|[,:(]| (?:for|by|from|unless|and|at|since|in|with) ))")
_COLUMN = re.compile(r"(?P<of>.*?) ?\b(units?|uom)( of measure(ment)?| measure)?|einheit|unité")


def is_unit(text: str) -> bool:
    """Whether the text is a unit and no more, as "million tonnes of carbon per year" is."""
    return bool(_UNIT.match(text)) and not _REMARK.search(text) and len(text.split()) <= _MOST_WORDS


def unit_column(columns: list[Column], values: list[Column]) -> Column | None:
    """The column that gives the unit of each row's values: "unit", or "quantity_units" beside "quantity"."""
    names = {words(column.name) for column in values}
    matches = [(column, _COLUMN.fullmatch(words(column.name))) for column in columns if column.kind == "text"]
    found = {match["of"] or "": column for column, match in reversed(matches) if match}
    own = [column for of, column in found.items() if of in names]
    return own[0] if len(own) == len(names) == 1 else found.get("")


def heading_unit(column: Column) -> str | None:
    """The unit in a row of units, or in a heading such as "Load [MWh]" or "emissions_ktco2"."""
    under = column.unit.strip("()[] ")
    if is_unit(under):
        return under
    bare = _BARE.search(_BRACKETS.sub("", column.name))
    return bracketed_unit(column.name) or (bare[0] if bare else None)


def table_unit(table: Table) -> str | None:
    """The unit in a column that describes the table's one indicator, or else in its titles."""
    for _, column in sorted(table.columns.items()):
        is_note = re.search("note|remark|comment|source", column.name.lower())
        if column.kind == "text" and len(set(column.sample)) == 1 and not is_note:
            unit = bracketed_unit(column.sample[0])
            if unit:
                return unit
    candidates = _STATED.findall(table.title)
    for sentence in _SENTENCE_END.split(table.title):
        if not _ASIDE.search(_BRACKETS.sub("", sentence)):
            candidates += [*_AFTER_IN.findall(sentence), *reversed(_BRACKETS.findall(sentence))]
    return next(filter(is_unit, map(_trimmed, candidates)), None)


def bracketed_unit(text: str) -> str | None:
    """The last unit that stands in brackets in the text."""
    return next(filter(is_unit, map(_trimmed, reversed(_BRACKETS.findall(text)))), None)


def without_unit(heading: str) -> str:
    """The heading without any unit in brackets."""
    return _BRACKETS.sub(lambda match: "" if is_unit(_trimmed(match[1])) else match[0], heading) or heading


def _trimmed(text: str) -> str:
    return text.strip().removeprefix("in ")
