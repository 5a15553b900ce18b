"""One of Flower's strategies, from `flwr.serverapp.strategy`, as one of ours.

Flower's keep their state in attributes, and ours get theirs as arrays. So each round starts from a fresh copy, into
which the attributes are loaded, and that lets a run resume or go back to its best round.
"""

import logging
import random
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flwr.app import Array as FlowerArray
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import strategy as flower

from fedcarbon.common.errors import UserError
from fedcarbon.state import Array, Arrays, pack, unpack
from fedcarbon.strategies.base import Cohort, GradientCorrection, Strategy, Trainer, Update, Updates, by_site

_PROXIMAL = "proximal-mu"  # FedProx's key in a round's config
_RECORD = "\0record"


@dataclass(frozen=True, kw_only=True)
class FlowerStrategy(Strategy):
    """`inner` samples among the sites that `participation` draws, and sees the weights as one flat array.

    Sites report `num-examples` and `train_loss`, and heed FedProx's `proximal-mu`. Its evaluation is not used.
    """

    inner: Any

    def __post_init__(self) -> None:
        name = type(self.inner).__name__
        if not isinstance(self.inner, flower.Strategy):
            raise UserError(f"{name} is not of Flower's message API; use the one from flwr.serverapp.strategy")
        if isinstance(getattr(self.inner, "strategy", None), flower.Strategy):
            raise UserError(f"{name} wraps another strategy; pass that one, and set privacy=dp for noise")
        if isinstance(self.inner, flower.FedXgbBagging | flower.FedXgbCyclic):
            raise UserError(f"{name} combines trees, and a strategy here combines weights; choose another")

    @property
    def named_after(self) -> object:
        return self.inner

    def select(self, state: Arrays, cohort: Cohort) -> Sequence[str]:
        # Flower would wait for ever for nodes that are not there.
        needed = max(getattr(self.inner, key, 1) for key in ("min_available_nodes", "min_train_nodes"))
        if needed > cohort.size:
            raise UserError(f"Flower's strategy waits for {needed} nodes, and a round has {cohort.size}; lower that")
        nodes = {zlib.crc32(name.encode()) + 2: name for name in sorted(super().select(state, cohort))}
        inner, number = self._restored(state), int(state.get("round", 0)) + 1
        with _contained(int(cohort.random.integers(2**32))):
            messages = inner.configure_train(number, _record(state["weights"]), ConfigRecord(), _Nodes([*nodes]))
            sent = {nodes[message.metadata.dst_node_id]: message for message in messages}
        self._round.update(inner=inner, sent=sent, state=state)
        return list(sent)

    def broadcast(self, state: Arrays, participant: str) -> Arrays:
        message = self._round["sent"].get(participant) if self._round.get("state") is state else None
        if not message:
            return {"weights": state["weights"]}
        config = {key: value for record in message.content.config_records.values() for key, value in record.items()}
        unknown = config.keys() - {"server-round", _PROXIMAL}
        if unknown:
            raise UserError(
                f"Flower's strategy sends {min(unknown)!r}, which sites do not read; extend Strategy instead"
            )
        (record,) = message.content.array_records.values()
        return {"weights": _weights(record), _PROXIMAL: np.array(config.get(_PROXIMAL, 0.0))}

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        shared = broadcast["weights"]
        trained = trainer.train(shared, GradientCorrection(shared, float(broadcast[_PROXIMAL])))
        return trained.update(delta=trained.weights - shared), memory

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        inner, number = self._round["inner"], int(state.get("round", 0)) + 1
        replies = [self._reply(self._round["sent"][name], update) for name, update in updates.items()]
        with _contained(number):
            record, _ = inner.aggregate_train(number, replies)
        weights = state["weights"] if record is None else _weights(record).astype(np.float64)
        return {"weights": weights, "round": np.array(number)} | _saved(inner)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_round"}

    @cached_property
    def _round(self) -> dict[str, Any]:
        """What `select` leaves for the rest of its round."""
        return {}

    def _restored(self, state: Arrays) -> Any:
        inner = deepcopy(self.inner)
        if "attributes" in state:
            saved = unpack(dict, state["attributes"].tobytes().decode(), by_site(state, "attribute"))
            for name, value in saved.items():
                is_record = isinstance(value, dict) and _RECORD in value
                setattr(inner, name, _record(value[_RECORD]) if is_record else deepcopy(value))
        return inner

    def _reply(self, message: Message, update: Update) -> Message:
        ((key, sent),) = message.content.array_records.items()
        rows = getattr(self.inner, "weighted_by_key", "num-examples")
        metrics = MetricRecord({rows: update.rows, getattr(self.inner, "train_loss_key", "train_loss"): update.loss})
        trained = _record(_weights(sent) + update.arrays["delta"])
        return Message(RecordDict({key: trained, "metrics": metrics}), reply_to=message)


@dataclass(frozen=True)
class _Nodes:
    """All that Flower's strategies ask of a grid while they configure a round."""

    ids: list[int]

    def get_node_ids(self) -> list[int]:
        return self.ids


@contextmanager
def _contained(seed: int) -> Iterator[None]:
    """Seeds the `random` module, with which Flower samples, and holds back its log of every round."""
    logger, before = logging.getLogger("flwr"), random.getstate()
    level = logger.level
    random.seed(seed)
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
        random.setstate(before)


def _record(weights: Array) -> ArrayRecord:
    return ArrayRecord({"weights": FlowerArray(weights)})


def _weights(record: ArrayRecord) -> Array:
    return record.to_numpy_ndarrays()[0]


def _saved(inner: Any) -> Arrays:
    """The attributes of a Flower strategy, but for its functions."""
    attributes = {
        name: {_RECORD: _weights(value)} if isinstance(value, ArrayRecord) else value
        for name, value in vars(inner).items()
        if not callable(value)
    }
    try:
        text, arrays = pack(attributes)
    except TypeError as error:
        raise UserError(f"in {type(inner).__name__}, {error}; keep its state in numbers and arrays") from None
    return {"attributes": np.frombuffer(text.encode(), np.uint8)} | {f"attribute/{n}": one for n, one in arrays.items()}
