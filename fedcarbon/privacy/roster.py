"""The roster: every site's name and public key, signed by the federation's authority.

A signature alone would not stop an operator who holds the authority's key from adding sites of its own. So each site
keeps the first roster that it is sent, and takes in a new name or key only once its own operator has accepted the new
roster's fingerprint. Sites that read out the same fingerprint to each other have the same peers.
"""

import hashlib
import json
import logging
import re
import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA384
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from pydantic import AfterValidator

from fedcarbon import state
from fedcarbon.aggregation.messages import OneTimeKey, Roster
from fedcarbon.common.errors import UserError

_ECDSA = ec.ECDSA(SHA384())


def _whole_fingerprint(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{5}(-[0-9a-f]{5}){7}", text):
        raise ValueError("give the whole fingerprint, as `fedcarbon deploy roster` prints it")
    return text


Fingerprint = Annotated[str, AfterValidator(_whole_fingerprint)]


def fingerprint(sites: Mapping[str, str]) -> str:
    """A hash of the sites' names and keys, in groups of digits that can be read out."""
    return "-".join(textwrap.wrap(hashlib.sha256(_statement("roster", sorted(sites.items()))).hexdigest()[:40], 5))


def signed(sites: Mapping[str, str], authority: ec.EllipticCurvePrivateKey) -> Roster:
    """The roster of `sites`, which maps names to public keys in OpenSSH's form."""
    return Roster(dict(sites), authority.sign(_statement("roster", sorted(sites.items())), _ECDSA).hex())


def is_signed(roster: Roster, authority: object) -> bool:
    """Whether the roster's signature is that of the public key `authority`."""
    return _verifies(authority, roster.signature, _statement("roster", sorted(roster.sites.items())))


@dataclass(frozen=True)
class Peers:
    """What a site knows of the roster. Keys are by name.

    Attributes:
        trusted: The roster that the site goes by.
        offered: The latest that the server has sent.
        accepted: The fingerprint of a roster that the site's operator has accepted, until that roster comes.
    """

    trusted: dict[str, str] = field(default_factory=dict)
    offered: dict[str, str] = field(default_factory=dict)
    accepted: str | None = None

    @classmethod
    def load(cls, path: Path) -> "Peers":
        """Reads a site's file, which it lacks before its first run."""
        try:
            return state.convert(cls, json.loads(path.read_bytes())) if path.exists() else cls()
        except ValueError:
            raise UserError(f"this site's {path.name} is damaged; restore it there") from None

    def save(self, path: Path) -> None:
        with state.replacing(path, durable=True) as scratch:
            scratch.write_text(json.dumps(asdict(self), indent=1), "utf-8")

    def settled(self) -> "Peers":
        """Trusts the offered roster if it is the first, if it only drops sites, or if its fingerprint was accepted."""
        first = not self.trusted and not self.accepted
        if self.offered and fingerprint(self.offered) == self.accepted:
            return Peers(self.offered, self.offered)  # only once, or it could bring back a key that is revoked later
        known = self.offered.items() <= self.trusted.items()
        return replace(self, trusted=self.offered) if self.offered and (first or known) else self

    @property
    def strangers(self) -> tuple[str, ...]:
        """The offered names that are new, or that have a new key."""
        return tuple(sorted(name for name, key in self.offered.items() if self.trusted.get(name) != key))


@dataclass(frozen=True)
class Membership:
    """A deployed site's place in its federation.

    Attributes:
        path: The file of its `Peers`.
        key: Its own key, which signs its one-time keys.
        authority: The public key that signs rosters.
    """

    name: str
    path: Path
    key: ec.EllipticCurvePrivateKey
    authority: object

    def receive(self, roster: Roster) -> None:
        """Takes in the roster that comes at the start of a run. Raises `UserError` if it cannot be right."""
        if not is_signed(roster, self.authority):
            raise UserError("the roster is not signed by the authority in this site's ca.crt; get the present ca.crt")
        keys = [_public_key(text) for text in roster.sites.values()]
        own = [name for name, key in zip(roster.sites, keys, strict=True) if key == self.key.public_key()]
        if own != [self.name] or len({*roster.sites.values()}) < len(keys):
            raise UserError(
                "the roster gives this site another key, or one key to two sites; ask the server's operator"
            )
        before = Peers.load(self.path)
        peers = replace(before, offered=roster.sites).settled()
        if peers != before:
            peers.save(self.path)
            waiting = f"; not yet accepted: {', '.join(peers.strangers)}" if peers.strangers else ""
            logging.getLogger(__name__).warning(
                "The roster's fingerprint is %s%s. See `fedcarbon deploy roster`.", fingerprint(roster.sites), waiting
            )

    def strangers(self) -> tuple[str, ...]:
        """The sites in the server's roster with which this one will not be in a sum."""
        peers = Peers.load(self.path)
        if not peers.offered:
            raise UserError("this site has been sent no roster; start the server with `fedcarbon deploy server`")
        return peers.strangers

    def sign(self, public: str, view: str) -> str:
        """The signature of a one-time key, for a sum that the site sees as `view`."""
        return self.key.sign(_statement("one-time key", self.name, public, view), _ECDSA).hex()

    def verify(self, keys: Mapping[str, OneTimeKey], view: str) -> None:
        """Raises `UserError` unless each site of the trusted roster signed its key for the same `view`."""
        peers = Peers.load(self.path)
        for name, key in keys.items():
            if name not in peers.trusted:
                raise UserError("this site refuses a secure sum with a site that is not in its roster")
            statement = _statement("one-time key", name, key.public, view)
            if not _verifies(_public_key(peers.trusted[name]), key.signature, statement):
                raise UserError(f"this site refuses a secure sum, as {name} did not sign its key for the same request")


def _statement(*parts: object) -> bytes:
    """What is signed. Its first words keep it apart from all else that the same keys sign."""
    return json.dumps(["fedcarbon", *parts]).encode()


def _public_key(text: str) -> object:
    try:
        return load_ssh_public_key(text.encode())
    except (ValueError, UnsupportedAlgorithm):
        return None


def _verifies(key: object, signature: str, statement: bytes) -> bool:
    if not isinstance(key, ec.EllipticCurvePublicKey):
        return False
    try:
        key.verify(bytes.fromhex(signature), statement, _ECDSA)
    except (InvalidSignature, ValueError):
        return False
    return True
