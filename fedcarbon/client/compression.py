"""A site's step of compression. It follows any simulated fault, since a faulty site compresses like any other."""

from pathlib import Path

import numpy as np

from fedcarbon.aggregation.compression import PACKED, Codec
from fedcarbon.aggregation.messages import Contribution, Request, Train
from fedcarbon.client.round_state import RoundStates

_RESIDUAL = "residual"


def compressed(request: Request, reply: object, folder: Path) -> object:
    """The reply with its large arrays packed, if the request asks for that.

    With error feedback, what top-k leaves out of `delta` is kept in `folder`, and added to the site's next `delta`.
    """
    if not isinstance(request, Train) or not request.packing or not isinstance(reply, Contribution):
        return reply
    settings, arrays = request.packing.settings, dict(reply.arrays)
    codec = Codec(settings, request.broadcast["weights"].size)
    if settings.top and settings.feedback and "delta" in arrays and codec.takes(arrays["delta"]):
        states = RoundStates(folder, {})
        kept = states.before(request.packing.phase, request.round)
        arrays["delta"] = arrays["delta"] + kept.optimizers.get(_RESIDUAL, {}).get("delta", 0.0)
        residual = np.nan_to_num(arrays["delta"], posinf=0.0, neginf=0.0)
        residual[codec.positions(arrays["delta"])] = 0.0
        kept.optimizers[_RESIDUAL] = {"delta": residual}
        states.keep(kept, request.round)
    random = np.random.default_rng(request.packing.seed)
    packed = {PACKED + key: codec.pack(array, random) for key, array in arrays.items() if codec.takes(array)}
    return Contribution({key: array for key, array in arrays.items() if PACKED + key not in packed} | packed)
