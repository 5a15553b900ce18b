"""Flower's SecAgg+ records, as they travel inside our own messages and so through each site's gate."""

import numpy as np
from flwr.app import ConfigRecord, RecordDict
from flwr.common import Code, FitRes, Status, ndarrays_to_parameters
from flwr.common.secure_aggregation.secaggplus_constants import Key
from flwr.common.serde import config_record_from_proto, config_record_to_proto
from flwr.compat.common.recorddict_compat import fitres_to_recorddict
from flwr.proto import recorddict_pb2

from fedcarbon.privacy import fixed_point
from fedcarbon.state import Array

RANGES = {
    Key.CLIPPING_RANGE: float(fixed_point.LARGEST),
    Key.TARGET_RANGE: fixed_point.LEVELS,
    Key.MOD_RANGE: fixed_point.MODULUS,
    Key.MAX_WEIGHT: 1.0,
}


def to_array(record: ConfigRecord) -> Array:
    return np.frombuffer(config_record_to_proto(record).SerializeToString(), np.uint8)


def from_array(array: Array) -> ConfigRecord:
    return config_record_from_proto(recorddict_pb2.ConfigRecord.FromString(array.tobytes()))


def fit_result(arrays: list[Array]) -> RecordDict:
    """The only form that SecAgg+ takes. Flower sends the weight and the metrics unmasked, so they say nothing."""
    return fitres_to_recorddict(FitRes(Status(Code.OK, ""), ndarrays_to_parameters(arrays), 1, {}), keep_input=False)
