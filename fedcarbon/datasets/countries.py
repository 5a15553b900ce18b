"""Which country a site's name stands for: for its holidays, and to know it again under another name."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

import pycountry

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.datasets.limits import MAX_SITES

FEWEST_REGIONS, SHARE_OF_REGIONS = 5, 0.8  # of the sites, that must be named after one country's regions
_DIRECTIONS = re.compile(r"((north|south|east|west)(ern)? ?)+|central|centre")
# Names in common use that ISO 3166 lacks.
_OTHER_NAMES = {
    "BN": ["Brunei"],
    "CD": ["DR Congo", "Democratic Republic of the Congo", "Democratic Republic of Congo", "Congo, Dem. Rep."],
    "CG": ["Congo, Rep."],
    "CI": ["Ivory Coast"],
    "CN": ["Mainland China"],
    "CV": ["Cape Verde"],
    "EG": ["Egypt, Arab Rep."],
    "FM": ["Micronesia", "Micronesia, Fed. Sts."],
    "GB": ["UK", "Great Britain", "Britain"],
    "GR": ["EL"],
    "HK": ["Hong Kong SAR, China"],
    "IR": ["Iran, Islamic Rep."],
    "KP": ["Korea, Dem. People's Rep."],
    "KR": ["Korea", "Korea, Rep.", "Republic of Korea"],
    "LA": ["Lao PDR"],
    "MK": ["Macedonia"],
    "MM": ["Burma"],
    "MO": ["Macau", "Macao SAR, China"],
    "PR": ["Puerto Rico (US)"],
    "PS": ["Palestine", "West Bank and Gaza"],
    "RU": ["Russia"],
    "SO": ["Somalia, Fed. Rep."],
    "SZ": ["Swaziland"],
    "TL": ["East Timor"],
    "TR": ["Turkey"],
    "VE": ["Venezuela, RB"],
    "XK": ["XK", "XKX", "Kosovo"],
    "YE": ["Yemen, Rep."],
}


@lru_cache(maxsize=MAX_SITES)
def country_code(name: str) -> str | None:
    """The ISO 3166 alpha-2 code of the country with this name or code."""
    return _codes().get(_letters(name))


def identity(name: str) -> str:
    """A key that two names share only if they are one country's, or differ in nothing but case and spacing."""
    code = country_code(name)
    if code:
        return f"country:{code}"
    return "name:" + " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def holiday_countries(
    sites: Sequence[str], setting: str | None, stated: Mapping[str, str], notes: list[str]
) -> dict[str, str | None]:
    """Each site's holiday calendar: from the setting, else the country `stated` beside it, else its own name."""
    if setting is not None:
        code = country_code(setting)
        if code is None and setting.casefold() != "none":
            raise UserError(f"data.country={setting} is not a country; give an ISO 3166 code such as CN, or none")
        return dict.fromkeys(sites, code)

    found = _known_codes({site: stated[site] for site in sites if site in stated})
    if found:
        notes.append(f"Holidays follow the country column ({listed(sorted(set(found.values())))})")
    rest = [site for site in sites if site not in found]
    named = _known_codes({site: site for site in rest})
    if named and _are_countries(len(named), rest):
        found |= named
        taken = (site if site == code else f"{site} ({code})" for site, code in named.items())
        notes.append(f"Taken as countries, for their holidays: {listed(taken)}; data.country overrides this")
    elif named:
        notes.append(f"Not taken as countries, since the other sites are not: {listed(named)}")
    rest = [site for site in sites if site not in found]
    code = _country_of_regions(rest)
    if code:
        found |= dict.fromkeys(rest, code)
        notes.append(f"Taken as regions of {code}, for its holidays: {listed(rest)}; data.country overrides this")
    without = [site for site in sites if site not in found]
    if without:
        notes.append(f"No holidays for {listed(without)}; data.country sets one country for all sites")
    return {site: found.get(site) for site in sites}


def _country_of_regions(sites: Sequence[str]) -> str | None:
    """The one country whose provinces or states nearly all the sites are named after."""
    if len(sites) < FEWEST_REGIONS:
        return None
    votes = Counter(code for site in sites for code in _regions().get(_letters(site), ()))
    likely = [code for code, count in votes.items() if count >= max(SHARE_OF_REGIONS * len(sites), FEWEST_REGIONS)]
    return likely[0] if len(likely) == 1 else None


@cache
def _regions() -> dict[str, set[str]]:
    """The countries that have a first-level region of each name. A name may end in a word for "province"."""
    regions = [one for one in pycountry.subdivisions if not one.parent_code]
    endings = Counter((one.country_code, _letters(one.name).rpartition(" ")[2]) for one in regions)
    countries = defaultdict(set)
    for region in regions:
        name = _letters(region.name)
        stem, _, ending = name.rpartition(" ")
        countries[name].add(region.country_code)
        if stem and endings[region.country_code, ending] >= 3:
            countries[stem].add(region.country_code)
    # Anybody's sites may be called North and South.
    return {name: codes for name, codes in countries.items() if not _DIRECTIONS.fullmatch(name)}


def _known_codes(names: Mapping[str, str]) -> dict[str, str]:
    """For each site whose entry in `names` is a country, that country's code."""
    codes = {site: country_code(name) for site, name in names.items()}
    return {site: code for site, code in codes.items() if code}


def _are_countries(matches: int, sites: Sequence[str]) -> bool:
    if 2 * matches < len(sites):
        return False
    if matches == len(sites):
        return True
    # Over half of the US states' postal codes are also countries' codes, so a majority is not enough.
    states = {state.code.removeprefix("US-") for state in pycountry.subdivisions.get(country_code="US") or ()}
    return sum(site.upper() in states for site in sites) <= matches


@cache
def _codes() -> dict[str, str]:
    fields = ("alpha_2", "alpha_3", "name", "common_name", "official_name")
    codes = {
        _letters(getattr(country, field)): country.alpha_2
        for country in pycountry.countries
        for field in fields
        if getattr(country, field, None)
    }
    return codes | {_letters(name): code for code, names in _OTHER_NAMES.items() for name in names}


def _letters(name: str) -> str:
    """A name without the case, accents, punctuation and articles in which publishers differ."""
    plain = re.sub("[\\u0300-\\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    words = re.findall(r"[^\W_]+", plain.replace(".", "").replace("&", " and "))
    return " ".join("saint" if word == "st" else word for word in words if word != "the")
