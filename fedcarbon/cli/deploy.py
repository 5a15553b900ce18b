"""The actions of `fedcarbon deploy`. Each imports what it needs, so that those which need little start at once."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from fedcarbon import api
from fedcarbon.cli import display
from fedcarbon.cli.display import say
from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.conf.settings import Tree, merge
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment.provisioning import issuing, rosters, units
from fedcarbon.deployment.provisioning.kits import Host, Interface, Port, ServerKit, SiteKit, SiteName, open_kit
from fedcarbon.deployment.ticket import INCOMPLETE, LATEST
from fedcarbon.job import Listed
from fedcarbon.privacy.roster import Fingerprint
from fedcarbon.privacy.settings import FEWEST_TO_MASK
from fedcarbon.state import pack

Days = Annotated[int, Field(ge=1, le=3650)]  # that the server's certificate is valid for
KITS, DAYS = Path("kits"), 730


@dataclass(frozen=True, kw_only=True)
class _Init:
    host: Host | None = None
    sites: Annotated[tuple[SiteName, ...], Listed] = ()
    port: Port = 8443
    listen: Interface | None = None
    days: Days = DAYS
    output: Path = KITS


@dataclass(frozen=True, kw_only=True)
class _Key:
    output: Path = Path("kit")


@dataclass(frozen=True, kw_only=True)
class _Kit:
    kit: str = "."


@dataclass(frozen=True, kw_only=True)
class _Member(_Kit):
    site: SiteName | None = None

    @property
    def name(self) -> str:
        if not self.site:
            raise UserError("say which site, with site=NAME")
        return self.site


@dataclass(frozen=True, kw_only=True)
class _Add(_Member):
    key: Path | None = None
    output: Path | None = None


@dataclass(frozen=True, kw_only=True)
class _Renew(_Kit):
    host: Host | None = None
    days: Days = DAYS
    authority: bool = False


@dataclass(frozen=True, kw_only=True)
class _Roster(_Kit):
    accept: Fingerprint | None = None


@dataclass(frozen=True, kw_only=True)
class _Unit(_Kit):
    part: units.Part = "service"
    every: units.Every = "month"


@dataclass(frozen=True, kw_only=True)
class _Status(_Kit):
    json: bool = False
    prometheus: bool = False


@dataclass(frozen=True, kw_only=True)
class _Site(_Kit):
    data: DataSettings | None = None


def init(settings: Tree) -> None:
    given = validate(_Init, settings)
    if not given.host:
        raise UserError("say how the sites will reach the server, with host=NAME or host=ADDRESS")
    folder = given.output.expanduser()
    made, sites = issuing.found(folder, given.host, given.port, given.listen, given.sites, given.days)
    say(f"The server's kit: {made.folder}")
    for one in sites:
        say(f"The kit for {one.name}: {one.folder}")
    say("Each kit holds a private key: move it to its machine by a safe way, and keep no copy.")
    say(next(rosters.describe(made)))
    if len(sites) < FEWEST_TO_MASK:
        say(f"Secure sums need {FEWEST_TO_MASK} sites. Add more, or have each set policy.allow_clear in its kit.yaml.")


def key(settings: Tree) -> None:
    public = issuing.own_key(validate(_Key, settings).output.expanduser())
    say(f"Send {public} to the server's operator, and put the files that you get back beside it.")


def add(settings: Tree) -> None:
    given = validate(_Add, settings)
    output = given.output.expanduser() if given.output else issuing.free_folder(KITS / "sites", given.name)
    with ServerKit.editing(given.kit) as kit:
        kit, made = issuing.admit(kit, given.name, given.key and given.key.expanduser(), output)
        say(f"The kit for {made.name}: {made.folder}")
        _tell_server(kit)
    say("Sites that have been in a run must accept the new roster, which `fedcarbon deploy roster` shows.")


def revoke(settings: Tree) -> None:
    given = validate(_Member, settings)
    with ServerKit.editing(given.kit) as kit:
        _tell_server(issuing.revoke(kit, given.name))
    say(f"The key of {given.name} is revoked.")


def roster(settings: Tree) -> None:
    given = validate(_Roster, settings)
    kit = open_kit(given.kit)
    if given.accept:
        rosters.accept(kit, given.accept)
    for line in rosters.describe(kit):
        say(line)


def renew(settings: Tree) -> None:
    given = validate(_Renew, settings)
    with ServerKit.editing(given.kit) as kit:
        issuing.renew(replace(kit, host=given.host or kit.host), given.days, given.authority)
    say("The server has a new certificate; restart it to use that.")
    if given.authority:
        say(f"Every site needs the new {kit.authority}.")
    if given.host not in (None, kit.host):
        say("Every site must change host in its kit.yaml.")


def unit(settings: Tree) -> None:
    given = validate(_Unit, settings)
    print(units.text(open_kit(given.kit), given.part, given.every), end="")


def server(settings: Tree) -> None:
    kit = ServerKit.open(validate(_Kit, settings).kit)
    from fedcarbon.deployment.server.service import serve

    serve(kit)


def site(settings: Tree) -> int:
    given = validate(_Site, merge({}, settings))
    kit = SiteKit.open(given.kit)
    from fedcarbon.deployment.site.service import serve

    return serve(kit, given.data)


def run(settings: Tree) -> int:
    return _submit(settings, None)


def update(settings: Tree) -> int:
    earlier = settings.pop("run", None)
    if not isinstance(earlier, str):
        raise UserError(f"say which run to update, with run=NAME or run={LATEST}")
    return _submit(settings, earlier)


def stop(settings: Tree) -> None:
    from fedcarbon.deployment.server.control import connected

    with connected(ServerKit.open(validate(_Kit, settings).kit)) as control:
        if active := control.active():
            control.stop(active.run_id)
    say("The run is stopped; its command resumes it." if active else "No run is going on.")


def status(settings: Tree) -> int:
    given = validate(_Status, settings)
    if given.json and given.prometheus:
        raise UserError("json=true and prometheus=true are two forms of the output; choose one")
    kit = open_kit(given.kit)
    from fedcarbon.deployment import metrics
    from fedcarbon.deployment.status import examine

    found = examine(kit)
    if given.prometheus:
        sys.stdout.write(metrics.exposition(found))
        return 0  # the metrics say how things stand, and a collector must get them above all when it is badly
    if given.json:
        print(pack(found)[0])
        return found.code
    for line in found.lines():
        say(line)
    if found.errors:
        raise UserError(found.errors[0])
    return found.code


def _submit(settings: Tree, earlier: str | None) -> int:
    kit = ServerKit.open(str(settings.pop("kit", ".")))
    from fedcarbon.deployment.server.submission import submit

    with _progress() as progress:
        done = submit(kit, settings, earlier, progress)
    display.results(done)
    name, no_forecast = (done.info["deployment"][key] for key in ("name", "no_forecast"))
    for site, reason in no_forecast.items():
        say(f"{site} got no forecast: {reason}")
    say(f"Each {'other ' if no_forecast else ''}site has its forecasts and its report in runs/{name} of its kit.")
    return INCOMPLETE if no_forecast else 0


def _tell_server(kit: ServerKit) -> None:
    """Gives the running server the kit's present sites. One that is not running reads them when it starts."""
    from fedcarbon.deployment.server.control import Unreachable, connected

    try:
        with connected(kit) as control:
            control.register(kit.sites)
    except Unreachable as error:
        if kit.running:
            raise UserError("the kit is changed, but the running server did not take it in; restart it") from error


@contextmanager
def _progress() -> Iterator[api.Progress]:
    """Shows a run's progress: as a bar on a terminal, and otherwise as a line for each step."""
    told = ""

    with display.progress() as bar:

        def progress(activity: str, done: float) -> None:
            nonlocal told
            bar(activity, done)
            if activity != told and not sys.stderr.isatty():
                print(activity, file=sys.stderr, flush=True)
            told = activity

        yield progress
