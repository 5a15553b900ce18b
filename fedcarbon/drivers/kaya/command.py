"""`fedcarbon kaya`. The settings are checked before anything heavy is imported."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fedcarbon import api
from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.drivers.kaya.settings import KayaSettings

if TYPE_CHECKING:
    from fedcarbon.storage.results import Run


def kaya(source: api.Source = None, /, **options: Any) -> Run:
    """Splits the change in `target` among `factors`. The result has the tables `effects` and `yearly`."""
    settings = validate(KayaSettings, api.tree_of(source, options))
    if not settings.factors:
        raise UserError("name the identity's columns in order, like target=co2 factors=[population,gdp,energy]")
    from fedcarbon.drivers.kaya import work

    return work.kaya(settings, api.frame_of(source))
