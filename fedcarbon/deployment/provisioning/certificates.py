"""A federation's own certificate authority, and the server's certificate."""

import secrets
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedcarbon.common.errors import UserError
from fedcarbon.deployment import LOOPBACK
from fedcarbon.deployment.provisioning.keys import read_private, write_private
from fedcarbon.state import replacing

AUTHORITY_DAYS = 3650
LOCAL_NAME = "localhost"  # by which the proxy checks SuperLink


def make_authority(path: Path) -> None:
    """Writes a self-signed authority's certificate at `path`, and its key beside it."""
    key, name = ec.generate_private_key(ec.SECP256R1()), _name(f"fedcarbon authority {secrets.token_hex(4)}")
    unused = ("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement")
    usage = dict.fromkeys((*unused, "crl_sign", "encipher_only", "decipher_only"), False)
    draft = (
        _draft(name, name, key, AUTHORITY_DAYS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.KeyUsage(key_cert_sign=True, **usage), critical=True)
    )
    _write(path, draft.sign(key, SHA256()), key)


def make_certificate(path: Path, authority: Path, host: str, days: int) -> None:
    """Writes at `path` the server's certificate for `host`, signed by `authority`, and its key beside it.

    It also names loopback, where the server's own processes reach SuperLink.
    """
    issuer, key = read(authority), ec.generate_private_key(ec.SECP256R1())
    issuer_key = signer(authority)
    names = [_alternative(name) for name in dict.fromkeys((host, LOOPBACK, LOCAL_NAME))]
    draft = (
        _draft(_name("fedcarbon server"), issuer.subject, key, days)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False)
    )
    _write(path, draft.sign(issuer_key, SHA256()), key)


def signer(authority: Path) -> ec.EllipticCurvePrivateKey:
    """The private key of the `authority` certificate."""
    try:
        key = load_pem_private_key(read_private(key_of(authority)), None)
    except ValueError:
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey) or key.public_key() != read(authority).public_key():
        raise UserError(f"{key_of(authority)} is not the key of {authority.name}; restore it, or add authority=true")
    return key


def key_of(certificate: Path) -> Path:
    return certificate.with_suffix(".key")


def read(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(path.read_bytes())
    except (OSError, ValueError):
        raise UserError(f"{path} is missing or is not a certificate; restore it from the server's kit") from None


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    start = now - timedelta(days=1)  # for sites whose clocks run behind
    public, end = key.public_key(), now + timedelta(days=days)
    draft = x509.CertificateBuilder(issuer, subject, public, x509.random_serial_number(), start, end)
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _write(path: Path, certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> None:
    write_private(key_of(path), key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    with replacing(path, durable=True) as scratch:
        scratch.write_bytes(certificate.public_bytes(Encoding.PEM))
