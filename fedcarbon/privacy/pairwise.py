"""Pairwise masks that cancel in a sum (Bonawitz et al. 2017, section 4.0.1).

Each pair of sites agrees on a secret by X25519. HKDF turns the secret and the sum's context into a ChaCha20 key, whose
stream one of the two adds and the other subtracts:

    masked(i) = vector(i) + sum of stream(i, j) over j > i - sum of stream(j, i) over j < i      (mod 2^64)

The streams cancel only in the sum over all the sites, and only if all used the same context. No site ever reveals a
key or a stream, so there is nothing that a server could ask for by claiming that a site has dropped out.
"""

from collections.abc import Mapping

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fedcarbon.state import Array

_NONCE = bytes(16)  # each key makes only one stream


def new_keys() -> tuple[str, str]:
    """A private and a public key for one sum, in hexadecimal."""
    private = X25519PrivateKey.generate()
    return private.private_bytes_raw().hex(), private.public_key().public_bytes_raw().hex()


def masked(vector: Array, name: str, private: str, public: Mapping[str, str], context: str) -> Array:
    """One site's `vector` of uint64, with a mask for each of its peers.

    Args:
        name: The site's own, among the names in `public`.
        private: Its private key.
        public: The public key of every site in the sum, by name.
        context: All that the sites must agree on.
    """
    own = X25519PrivateKey.from_private_bytes(bytes.fromhex(private))
    result, zeros = vector.copy(), bytes(vector.nbytes)
    for peer in public.keys() - {name}:
        secret = own.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(public[peer])))
        key = HKDF(SHA256(), 32, salt=None, info=f"fedcarbon mask {context}".encode()).derive(secret)
        stream = np.frombuffer(Cipher(algorithms.ChaCha20(key, _NONCE), None).encryptor().update(zeros), "<u8")
        if name < peer:
            result += stream
        else:
            result -= stream
    return result
