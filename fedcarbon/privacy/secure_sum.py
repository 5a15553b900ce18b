"""One sum by Flower's SecAgg+ workflow, whose four exchanges go through the federation like any others."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, RecordDict
from flwr.common import FitIns, FitRes, Parameters, parameters_to_ndarrays
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS, Key
from flwr.server import LegacyContext
from flwr.server.workflow import constant
from flwr.server.workflow.secure_aggregation.secaggplus_workflow import SecAggPlusWorkflow, WorkflowState
from google.protobuf.message import DecodeError

from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.messages import Mask, PrivacySpec
from fedcarbon.aggregation.path import Exchange, Proceed
from fedcarbon.aggregation.reducers import Result, Sum, Sums
from fedcarbon.privacy import fixed_point, secagg_records
from fedcarbon.privacy.fixed_point import Layout
from fedcarbon.privacy.settings import SecAgg
from fedcarbon.privacy.spending import ServerContext
from fedcarbon.state import Array, Arrays

FEWEST_HOLDERS = 3  # of an array, unless the threshold is lower: a sum of one site's array would be that array
_FIRST = 2  # Flower's number for a node, after the server's own


@dataclass(frozen=True)
class SecureSum:
    """The server's step. Sites reply with the shapes of their arrays, and a secure sum then adds up the values."""

    privacy: SecAgg
    context: ServerContext

    def __call__(self, exchange: Exchange, proceed: Proceed) -> Result:
        assert isinstance(exchange.stage.reducer, Sum), "only sums can be made securely"
        stage = replace(exchange.stage, schema=exchange.stage.schema.without_bounds())
        return proceed(replace(exchange, stage=stage, decode=_blanks, combine=self._combine))

    def _combine(self, exchange: Exchange, blanks: Mapping[str, Arrays]) -> Sums:
        """The sums, or none with a note where too few sites were left for them."""
        federation, opened, release = self.context.federation, self.context.state.opened, exchange.spec.release

        def opening() -> None:
            opened.append(release)
            self.context.save()

        if release in opened:
            federation.ledger.note(f"{release}: interrupted as its masks came off, and so not summed a second time")
            return Sums()
        outlines = {site: {key: blank.shape for key, blank in arrays.items()} for site, arrays in blanks.items()}
        threshold = self.privacy.least(exchange.asked)
        sums = secure_sum(federation, exchange.spec, outlines, threshold, opening)
        if not sums or not federation.quorate(sums.sites, exchange.asked):
            federation.ledger.note(f"{release}: no secure sum, which needs {threshold} sites (privacy.threshold)")
            return Sums()
        return sums


def _blanks(shapes: Arrays) -> Arrays:
    """Arrays of these shapes that take no memory, for the schema's check."""
    try:
        return {key: np.broadcast_to(0.0, tuple(shape)) for key, shape in shapes.items()}
    except (TypeError, ValueError):
        return {"": np.array(np.nan)}  # which is refused


def secure_sum(
    federation: Federation,
    spec: PrivacySpec,
    outlines: Mapping[str, Layout],
    threshold: int,
    opening: Callable[[], None],
) -> Sums | None:
    """`opening` is called before the masks come off, which is done only once, as two sums have a difference.

    Until then nothing has been learnt, so the sum can begin again without a site that Flower cannot do without.
    """
    names = sorted(outlines)
    while len(names) >= threshold:
        if not (layout := _layout(outlines, names, threshold)):
            return Sums({}, {}, len(names))
        attempt = _Attempt(federation, spec, names, layout, threshold)
        try:
            with _quiet():
                if attempt.collect() and _layout(outlines, attempt.active, threshold) == layout:
                    opening()
                    if (integers := attempt.unmask()) is None:
                        return None
                    holders = Counter(key for name in attempt.summed for key in outlines[name])
                    return Sums(fixed_point.decode(integers, layout), holders, len(attempt.summed))
        except (DecodeError, EOFError, IndexError, KeyError, TypeError, ValueError):
            federation.ledger.note("a site sent a malformed share, which spoilt a secure sum")
            return None
        if attempt.active == names:
            break
        names = attempt.active
    return None


def _layout(outlines: Mapping[str, Layout], names: Iterable[str], threshold: int) -> dict[str, tuple[int, ...]]:
    counts = Counter(entry for name in names for entry in outlines[name].items())
    return dict(sorted(entry for entry, count in counts.items() if count >= min(FEWEST_HOLDERS, threshold)))


class _Attempt:
    """Stands in for the grid and the legacy strategy that the workflow expects."""

    def __init__(
        self, federation: Federation, spec: PrivacySpec, names: list[str], layout: Layout, threshold: int
    ) -> None:
        self.summed: list[str] = []
        self._federation, self._terms, self._layout = federation, spec, dict(layout)
        self._names = dict(enumerate(names, _FIRST))
        self._mean: Array | None = None
        self._state = WorkflowState()
        self._workflow = SecAggPlusWorkflow(
            1.0,  # every site holds a share of every other's keys, so that the threshold is one of sites
            threshold,
            max_weight=secagg_records.RANGES[Key.MAX_WEIGHT],
            clipping_range=secagg_records.RANGES[Key.CLIPPING_RANGE],
            quantization_range=fixed_point.LEVELS,
            modulus_range=fixed_point.MODULUS,
        )
        records = RecordDict()
        records[constant.MAIN_CONFIGS_RECORD] = ConfigRecord({constant.Key.CURRENT_ROUND: 1})
        records[constant.MAIN_PARAMS_RECORD] = ArrayRecord()
        stand_in: Any = self
        self._arguments = stand_in, LegacyContext(Context(0, 1, {}, records, {}), strategy=stand_in), self._state

    @property
    def active(self) -> list[str]:
        return sorted(self._names[number] for number in self._state.active_node_ids)

    def collect(self) -> bool:
        """Flower can make up for a lost site only once that site has shared its keys."""
        for stage in self._workflow.setup_stage, self._workflow.share_keys_stage:
            if not stage(*self._arguments) or len(self.active) < len(self._names):
                return False
        return self._workflow.collect_masked_vectors_stage(*self._arguments)

    def unmask(self) -> Array | None:
        self.summed = self.active
        self._workflow.unmask_stage(*self._arguments)
        return None if self._mean is None else np.rint(self._mean * len(self.summed))

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> list[Message]:
        sent = {self._names[message.metadata.dst_node_id]: message for message in messages}
        requests = {
            name: Mask(
                message.metadata.dst_node_id,
                secagg_records.to_array(message.content.config_records[RECORD_KEY_CONFIGS]),
                self._layout,
            )
            for name, message in sent.items()
        }
        replies = []
        for name, reply in self._federation.ask(requests, self._terms).items():
            content = secagg_records.fit_result([])
            content[RECORD_KEY_CONFIGS] = secagg_records.from_array(reply.record)
            replies.append(Message(content, reply_to=sent[name]))
        return replies

    def configure_fit(self, number: int, parameters: Parameters, manager: object) -> list[tuple[object, FitIns]]:
        return [(SimpleNamespace(node_id=node), FitIns(parameters, {})) for node in self._names]

    def aggregate_fit(self, number: int, results: list[tuple[object, FitRes]], failures: object) -> tuple[None, dict]:
        (self._mean,) = parameters_to_ndarrays(results[0][1].parameters)
        return None, {}


@contextmanager
def _quiet() -> Iterator[None]:
    """The workflow prints each step. What goes wrong is in the run's notes."""
    logger = logging.getLogger("flwr")
    was, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was
