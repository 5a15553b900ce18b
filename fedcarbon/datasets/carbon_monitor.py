"""Carbon Monitor's daily estimates, downloaded from the publisher because they may not be redistributed."""

import hashlib
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path

import httpx
import platformdirs

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import DAY
from fedcarbon.datasets.series import Panel
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.read import NoTable

CITATION = (
    "Liu, Z. et al. Carbon Monitor, a near-real-time daily dataset of global CO2 emission from fossil fuel and "
    "cement production. Scientific Data 7, 392 (2020). https://carbonmonitor.org"
)
_COUNTRY = {"us": "US", "china": "CN"}


def carbon_monitor_panel(settings: DataSettings, read: Callable[[DataSettings], Panel]) -> Panel:
    """The chosen data set, from a cached copy that is renewed daily. `read` reads the file at a `path`."""
    cached = _cache_file(settings)
    settings = replace(
        settings,
        dayfirst=True,
        country=settings.country or _COUNTRY.get(settings.dataset),
        unit=settings.unit or (None if settings.dataset == "cities" else "MtCO2 per day"),
    )
    if cached.exists() and time.time() - cached.stat().st_mtime < DAY:
        panel = read(replace(settings, path=str(cached)))
    else:
        try:
            panel = _renew(cached, settings, read)
        except (httpx.HTTPError, httpx.InvalidURL, NoTable) as error:
            cause = _cause(error)
            if not cached.exists():
                raise UserError(
                    f"Could not download Carbon Monitor ({cause}); try again when online, or get the file from "
                    "carbonmonitor.org and pass data.path=FILE, or use data=demo"
                ) from error
            panel = read(replace(settings, path=str(cached)))
            note = f"Could not download Carbon Monitor ({cause}); used the copy of {_day_saved(cached)}"
            panel = replace(panel, notes=(note, *panel.notes))
        except OSError as error:
            raise UserError(f"Cannot write to {cached.parent} ({error.strerror}); set data.cache=FOLDER") from error
    source = f"Carbon Monitor ({settings.dataset}), downloaded {_day_saved(cached)}"
    return replace(panel, source=source, citation=CITATION)


def _cache_file(settings: DataSettings) -> Path:
    folder = Path(settings.cache).expanduser() if settings.cache else platformdirs.user_cache_path("fedcarbon")
    address = hashlib.sha256(settings.url.encode()).hexdigest()[:12]  # a mirror's copy is not the publisher's
    return folder / address / f"carbon_{settings.dataset}.csv"


def _renew(cached: Path, settings: DataSettings, read: Callable[[DataSettings], Panel]) -> Panel:
    """Replaces the cached copy in one step, and only with a download that reads."""
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        fresh = Path(folder, cached.name)
        _download(fresh, settings)
        panel = read(replace(settings, path=str(fresh)))
        fresh.replace(cached)
    return panel


def _download(target: Path, settings: DataSettings) -> None:
    query = {"source": f"carbon_{settings.dataset}"}
    timeout = httpx.Timeout(120, connect=10)
    with (
        httpx.stream("GET", settings.url, params=query, timeout=timeout, follow_redirects=True) as response,
        target.open("wb") as file,
    ):
        for chunk in response.raise_for_status().iter_bytes():
            file.write(chunk)
            if file.tell() > settings.max_megabytes * 2**20:
                raise UserError(f"The download is over {settings.max_megabytes:,} MB; raise data.max_megabytes")


def _cause(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"the server answered {error.response.status_code}"
    if isinstance(error, NoTable):  # a maintenance or sign-in page comes with status 200 too
        return "the reply is not a table"
    return " ".join(str(error).split()) or type(error).__name__


def _day_saved(file: Path) -> date:
    return date.fromtimestamp(file.stat().st_mtime)
