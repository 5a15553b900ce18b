"""A short name for a value, which changes if anything in it does."""

import hashlib

from fedcarbon.state import pack


def digest(value: object) -> str:
    text, arrays = pack(value)
    running = hashlib.sha256(text.encode())
    for array in arrays.values():
        running.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return running.hexdigest()
