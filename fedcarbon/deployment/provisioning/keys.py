"""Private files, and the keys by which sites prove who they are."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_ssh_private_key,
    load_ssh_public_key,
)

from fedcarbon.common.errors import UserError
from fedcarbon.state import replacing


def write_private(path: Path, content: bytes) -> None:
    with replacing(path, durable=True) as scratch:
        scratch.touch(0o600, exist_ok=False)  # before it has any content
        scratch.write_bytes(content)


def read_private(path: Path) -> bytes:
    if not path.is_file():
        raise UserError(f"{path} is missing; put the key that belongs to this kit there")
    if path.stat().st_mode & 0o077:
        raise UserError(f"{path} is open to other users; make it private with chmod 600")
    return path.read_bytes()


def make_key(path: Path) -> str:
    """Writes a key in the form that Flower asks for, with its public half beside it, and returns that half."""
    key = ec.generate_private_key(ec.SECP384R1())
    write_private(path, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    path.with_suffix(".pub").write_text(f"{_text(key.public_key())}\n", "ascii")
    return _text(key.public_key())


def private_key(path: Path) -> ec.EllipticCurvePrivateKey:
    try:
        key = load_ssh_private_key(read_private(path), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise UserError(f"{path} is not an ECDSA key without a passphrase; restore it, or have the site added anew")
    return key


def public_key(text: str) -> ec.EllipticCurvePublicKey:
    key = load_ssh_public_key(text.encode())
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise ValueError("not an ECDSA key")
    return key


def read_public(path: Path) -> str:
    """Reads a public key, and returns it without its comment, so that one key has one spelling."""
    try:
        return _text(public_key(path.read_text("utf-8")))
    except (OSError, ValueError, UnsupportedAlgorithm):
        raise UserError(f"{path} is not a public ECDSA key; give the site.pub from `fedcarbon deploy key`") from None


def _text(key: ec.EllipticCurvePublicKey) -> str:
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
