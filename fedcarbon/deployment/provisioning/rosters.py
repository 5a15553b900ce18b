"""The roster in the kits: signing it at the server, and showing and accepting it at a site."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from fedcarbon import state
from fedcarbon.aggregation.messages import Roster
from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.deployment.provisioning import certificates, keys
from fedcarbon.deployment.provisioning.kits import Kit, ServerKit, SiteKit
from fedcarbon.privacy.roster import Membership, Peers, fingerprint, is_signed, signed


def signed_roster(kit: ServerKit) -> Roster:
    """The roster of the kit's sites. It is signed anew, with `ca.key`, only if the sites or the authority changed."""
    path, authority = _path(kit), certificates.read(kit.authority).public_key()
    try:
        saved = state.convert(Roster, json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        saved = None
    if saved and saved.sites == kit.sites and is_signed(saved, authority):
        return saved
    if not certificates.key_of(kit.authority).exists():
        raise UserError("the roster must be signed; put ca.key in the server's kit, and run `fedcarbon deploy roster`")
    roster = signed(kit.sites, certificates.signer(kit.authority))
    with state.replacing(path, durable=True) as scratch:
        scratch.write_text(json.dumps(asdict(roster), indent=1), "utf-8")
    return roster


def membership(kit: SiteKit) -> Membership:
    """What a site needs to check its peers."""
    return Membership(kit.name, _path(kit), keys.private_key(kit.key), certificates.read(kit.authority).public_key())


def accept(kit: ServerKit | SiteKit, accepted: str) -> None:
    """Lets a site trust the roster with the `accepted` fingerprint: now, or as soon as it is sent that."""
    if isinstance(kit, ServerKit):
        raise UserError("accept= is for a site's kit; at the server, leave it out")
    replace(Peers.load(_path(kit)), accepted=accepted).settled().save(_path(kit))


def describe(kit: ServerKit | SiteKit) -> Iterator[str]:
    """Lines that show the roster and its fingerprint, and at a site any change that waits to be accepted."""
    if isinstance(kit, ServerKit):
        yield from _lines("The roster", signed_roster(kit).sites)
        return
    peers = Peers.load(_path(kit))
    if peers.trusted:
        yield from _lines("This site's roster", peers.trusted)
    else:
        yield "This site has no roster yet; one comes with each run."
    if peers.strangers:
        yield from _lines("The server's roster", peers.offered)
        yield f"New, or with a new key: {listed(peers.strangers, len(peers.strangers))}"
        yield "Compare the fingerprint with the other sites, not through the server. If they have the same, run:"
        yield f"  fedcarbon deploy roster kit={kit.folder} accept={fingerprint(peers.offered)}"
    if peers.accepted:
        yield f"No roster with the accepted fingerprint {peers.accepted} has come yet."


def _lines(title: str, sites: Mapping[str, str]) -> list[str]:
    return [f"{title} has the fingerprint {fingerprint(sites)}", *(f"  {name}" for name in sorted(sites))]


def _path(kit: Kit) -> Path:
    return kit.folder / "roster.json"
