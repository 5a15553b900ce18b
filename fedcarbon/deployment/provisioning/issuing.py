"""Makes kits, and changes who belongs to a federation."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from fedcarbon.common.disk import sync
from fedcarbon.common.errors import UserError, choices
from fedcarbon.deployment.provisioning import certificates, keys
from fedcarbon.deployment.provisioning.kits import ServerKit, SiteKit


def found(
    output: Path, host: str, port: int, listen: str | None, names: Sequence[str], days: int
) -> tuple[ServerKit, list[SiteKit]]:
    """Makes a federation's kits in the folder `output`: the server's, and one for each site in `names`."""
    for at, name in enumerate(names):
        _check_new(name, names[:at])
    _make_folder(output)
    server = ServerKit(folder=_make_folder(output / "server"), host=host, port=port, listen=listen)
    renew(server, days, authority=True)
    sites = []
    for name in names:
        server, site = admit(server, name, None, free_folder(output / "sites", name))
        sites.append(site)
    return server, sites


def admit(server: ServerKit, name: str, public: Path | None, output: Path) -> tuple[ServerKit, SiteKit]:
    """Adds a site, and makes its kit in `output`. Returns the server's kit as it now is, and the site's.

    With `public`, the file of the site's own public key, the new kit holds no secret. Without it a key is made.
    """
    _check_new(name, list(server.sites))
    key = public and keys.read_public(public)
    if key in (*server.sites.values(), *server.revoked):
        fate = "was revoked" if key in server.revoked else "is another site's"
        raise UserError(f"key={public} {fate}; have the site make a new one with `fedcarbon deploy key`")
    site = SiteKit(folder=_make_folder(output), host=server.host, port=server.port, name=name)
    shutil.copyfile(server.authority, site.authority)
    sync(site.authority)
    site.save()
    server = replace(server, sites=server.sites | {name: key or keys.make_key(site.key)})
    server.save()
    return server, site


def revoke(server: ServerKit, name: str) -> ServerKit:
    """Removes a site, and bars its key for good. Returns the server's kit as it now is."""
    if name not in server.sites:
        raise UserError(f"no site is called {name!r}; {choices(name, server.sites)}")
    kept = {other: key for other, key in server.sites.items() if other != name}
    server = replace(server, sites=kept, revoked=(*server.revoked, server.sites[name]))
    server.save()
    return server


def renew(server: ServerKit, days: int, authority: bool) -> None:
    """Makes a server certificate that is valid for `days`, and with `authority` a new authority to sign it."""
    if authority:
        certificates.make_authority(server.authority)
    certificates.make_certificate(server.certificate, server.authority, server.host, days)
    server.save()


def own_key(output: Path) -> Path:
    """Makes a site's key in the new folder `output`, and returns the path of its public half."""
    path = _make_folder(output) / "site.key"
    keys.make_key(path)
    return path.with_suffix(".pub")


def free_folder(parent: Path, name: str) -> Path:
    """A path in `parent` that is named after a site, and does not exist yet."""
    stem = re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:40] or "site"
    folders = (parent / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _check_new(name: str, others: Sequence[str]) -> None:
    if name.casefold() in map(str.casefold, others):
        raise UserError(f"there is already a site called {name!r}; choose another name, or revoke that one first")


def _make_folder(folder: Path) -> Path:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"output={folder} is not empty, and keys are never overwritten; choose a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder
