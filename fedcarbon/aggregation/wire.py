"""Our dataclasses as Flower records.

In a simulation a thousand sites are sent the same arrays. Equal ones are held once, and so must not be written to.
"""

from hashlib import sha256
from typing import TypeVar
from weakref import WeakValueDictionary

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict

from fedcarbon.state import pack, unpack

T = TypeVar("T")
_encoded: WeakValueDictionary[bytes, Array] = WeakValueDictionary()
_decoded: WeakValueDictionary[bytes, np.ndarray] = WeakValueDictionary()


def encode(**values: object) -> RecordDict:
    content = RecordDict()
    for name, value in values.items():
        text, arrays = pack(value)
        content[name] = ConfigRecord({"json": text})
        content[f"{name}.arrays"] = ArrayRecord({key: _encode(array) for key, array in arrays.items()})
    return content


def decode(content: RecordDict, name: str, kind: type[T]) -> T:
    arrays = {key: _decode(array) for key, array in content.array_records[f"{name}.arrays"].items()}
    return unpack(kind, str(content.config_records[name]["json"]), arrays)


def size(content: RecordDict) -> int:
    return sum(record.count_bytes() for record in content.values())


def _encode(array: np.ndarray) -> Array:
    encoded = Array(array)
    return _encoded.setdefault(sha256(encoded.data).digest(), encoded)


def _decode(encoded: Array) -> np.ndarray:
    if (array := _decoded.get(digest := sha256(encoded.data).digest())) is None:
        array = _decoded[digest] = encoded.numpy()
        array.flags.writeable = False
    return array
