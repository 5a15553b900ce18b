"""A site's part in a secure sum: Flower's SecAgg+ mod, with its keys kept on the disk between messages."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from flwr.app import ConfigRecord, Context, Message, MessageType, Metadata, RecordDict
from flwr.app.message import make_message
from flwr.client.mod import secaggplus_mod
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS, RECORD_KEY_STATE, Key, Stage

from fedcarbon import state
from fedcarbon.aggregation.messages import Contribution, Mask, Masked, PrivacySpec, Request, Train
from fedcarbon.common.errors import UserError
from fedcarbon.privacy import fixed_point, secagg_records
from fedcarbon.state import Array, Arrays

_LIFETIME = 86_400  # seconds, for a message that never leaves this process


@dataclass(frozen=True)
class _Held:
    """Values that wait for their secure sum."""

    spec: PrivacySpec
    arrays: Arrays
    is_update: bool


@dataclass(frozen=True)
class Masking:
    """The site's step. It sends only the shapes of a contribution, and holds the values for the `Mask` requests.

    Attributes:
        outbox: The folder in which values and keys wait.
        noise: Adds the site's share of any noise, given the spec, the values,
            whether they are an update, and the threshold.
    """

    outbox: Path
    noise: Callable[[PrivacySpec, Arrays, bool, int], Arrays] | None = None

    def __call__(self, request: Request, spec: PrivacySpec, reply: object) -> object:
        if isinstance(request, Mask):
            return answer(request, self.outbox / "keys", partial(self._addend, spec, request.layout))
        if not isinstance(reply, Contribution):
            return reply
        fixed_point.check(reply.arrays)
        state.save(self.outbox / "held", _Held(spec, reply.arrays, isinstance(request, Train)))
        return Contribution({key: np.array(array.shape, np.int64) for key, array in reply.arrays.items()})

    def _addend(self, spec: PrivacySpec, layout: fixed_point.Layout, threshold: int) -> Array:
        """Zeros stand in for arrays that the site lacks, and carry its share of the noise like the rest."""
        held = state.load(self.outbox / "held", _Held)
        if held.spec != spec:
            raise UserError("this site holds nothing for that secure sum")
        arrays = {key: held.arrays.get(key, np.zeros(shape)) for key, shape in layout.items()}
        if self.noise:
            arrays = self.noise(spec, arrays, held.is_update, threshold)
        return fixed_point.encode(arrays, layout)


def answer(request: Mask, keys: Path, addend: Callable[[int], Array]) -> Masked:
    """`addend` gives the site's integers, for a sum that will hold at least so many sites."""
    configs = secagg_records.from_array(request.record)
    stage = configs[Key.STAGE]
    _check(configs)
    kept = ConfigRecord() if stage == Stage.SETUP else secagg_records.from_array(state.load(keys, Masked).record)
    context = Context(0, request.number, {}, RecordDict({RECORD_KEY_STATE: kept}), {})
    metadata = Metadata(0, "", 1, request.number, "", "", time.time(), _LIFETIME, MessageType.TRAIN)

    def contribute(message: Message, _: Context) -> Message:
        return Message(secagg_records.fit_result([addend(int(str(kept["threshold"])))]), reply_to=message)

    reply = secaggplus_mod(make_message(metadata, RecordDict({RECORD_KEY_CONFIGS: configs})), context, contribute)
    if stage == Stage.UNMASK:
        keys.unlink()
    else:
        state.save(keys, Masked(secagg_records.to_array(context.state.config_records[RECORD_KEY_STATE])))
    return Masked(secagg_records.to_array(reply.content.config_records[RECORD_KEY_CONFIGS]))


def _check(configs: Any) -> None:
    """The mod takes any ranges and threshold, and would hand over both of the secrets that hide one site."""
    if configs[Key.STAGE] == Stage.SETUP:
        majority = configs[Key.THRESHOLD] > max(1, configs[Key.SAMPLE_NUMBER] / 2)
        if not majority or any(configs[key] != value for key, value in secagg_records.RANGES.items()):
            raise UserError("this site refuses a secure sum with other ranges, or with a threshold below a majority")
    if configs[Key.STAGE] == Stage.UNMASK:
        named = [*configs[Key.ACTIVE_NODE_ID_LIST], *configs[Key.DEAD_NODE_ID_LIST]]
        if len({*named}) < len(named):
            raise UserError("this site refuses to unmask a sum in which a site is named twice")
