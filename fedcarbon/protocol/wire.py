"""Our dataclasses as Flower records."""

from typing import TypeVar

from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict

from fedcarbon.state import pack, unpack

T = TypeVar("T")


def encode(**values: object) -> RecordDict:
    content = RecordDict()
    for name, value in values.items():
        text, arrays = pack(value)
        content[name] = ConfigRecord({"json": text})
        content[f"{name}.arrays"] = ArrayRecord({key: Array(array) for key, array in arrays.items()})
    return content


def decode(content: RecordDict, name: str, kind: type[T]) -> T:
    arrays = {key: array.numpy() for key, array in content.array_records[f"{name}.arrays"].items()}
    return unpack(kind, str(content.config_records[name]["json"]), arrays)


def size(content: RecordDict) -> int:
    return sum(record.count_bytes() for record in content.values())
