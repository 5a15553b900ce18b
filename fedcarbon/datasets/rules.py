"""Gives each series the rules that the `data.*` settings, or else its unit and its values, imply."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.wording import listed
from fedcarbon.datasets.countries import identity
from fedcarbon.datasets.quantity import in_steps, quantity_of
from fedcarbon.datasets.series import Panel, Rules, SiteSeries
from fedcarbon.datasets.settings import DataSettings, Verdicts

# The settings that apply to data from any source.
RULE_KEYS = ("quantity", "bounds", "year_starts", "screen", "trust", "distrust")
_NOTES = {
    "rate": "the values are a rate, a share or an index, so a period gets their mean and not their sum",
    "reading": "the values look cumulative, like meter readings, so the rise in each step is what is forecast",
}


def with_rules(panel: Panel, settings: DataSettings) -> Panel:
    """The panel with each site's rules set, running readings turned into amounts, and notes on what was assumed."""
    sites = [replace(site, rules=_rules(site, settings)) for site in panel.sites]
    notes = list(panel.notes)
    for quantity, note in _NOTES.items():
        names = [site.name for site in sites if site.rules.quantity == quantity]
        if names and not settings.quantity:
            notes.append(f"{listed(names)}: {note}; if they are amounts that add up, set data.quantity=amount")
    known = {identity(site.name) for site in sites}
    for key, verdicts in (("trust", settings.trust), ("distrust", settings.distrust)):
        unknown = [name for name in verdicts if identity(name) not in known] if isinstance(verdicts, Mapping) else []
        if unknown:
            hint = choices(unknown[0], [site.name for site in sites])
            notes.append(f"data.{key} names {unknown[0]!r}, which is not a site in this data; {hint}")
    return replace(panel, sites=tuple(map(in_steps, sites)), notes=tuple(notes))


def _rules(site: SiteSeries, settings: DataSettings) -> Rules:
    low, high = settings.bounds
    if low is not None and high is not None and low >= high:
        raise UserError(f"data.bounds=[{low:g},{high:g}] leaves no room; give the least value first")
    quantity: Any = settings.quantity or quantity_of(site)
    trust, distrust = _own(settings.trust, site.name), _own(settings.distrust, site.name)
    return Rules(quantity, settings.bounds, settings.year_starts or 1, settings.screen, trust, distrust)


def _own(verdicts: Verdicts, site: str) -> tuple[str, ...]:
    if not isinstance(verdicts, Mapping):
        return verdicts
    return tuple(time for name, times in verdicts.items() if identity(name) == identity(site) for time in times)
