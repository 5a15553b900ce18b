"""A worker's share of a simulated federation: participants that stay in memory from one message to the next."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from flwr.app import Context, Message, RecordDict
from threadpoolctl import ThreadpoolController

from fedcarbon.aggregation.messages import PendingResults, Request
from fedcarbon.client.app import client_app
from fedcarbon.client.gate import Gate
from fedcarbon.client.participant import Participant
from fedcarbon.common import libraries
from fedcarbon.common.errors import UserError
from fedcarbon.training import devices
from fedcarbon.training.lockstep import in_lockstep
from fedcarbon.training.threads import one_thread


@dataclass
class _Resident:
    participant: Participant
    disk_fault: OSError | None = None

    @property
    def gate(self) -> Gate:
        return self.participant.gate

    def handle(self, request: Request, pending: PendingResults) -> object:
        try:
            return self.participant.handle(request, pending)
        except OSError as error:
            self.disk_fault = error
            raise UserError("could not use its folder") from error


class Host:
    def __init__(self, device: devices.Device, preload: Sequence[str]) -> None:
        self._libraries = preload
        with suppress(UserError):  # `admit` reports it
            libraries.load(preload)
        # Once glibc has freed a block this large, it keeps smaller ones instead of asking the system for each.
        np.empty(30 << 20, np.uint8)
        self._device = device
        self._residents: dict[int, _Resident] = {}
        self._app = client_app(lambda _, context: self._residents[context.node_id])
        self._threads = ThreadpoolController()

    def admit(self, participants: Mapping[int, Participant]) -> None:
        libraries.load(self._libraries)
        self._residents = {node: _Resident(participant) for node, participant in participants.items()}

    def deliver(self, messages: Sequence[Message]) -> list[Message]:
        with one_thread(self._threads), devices.using(self._device):
            replies = in_lockstep([partial(self._app, message, _context(message)) for message in messages])
        # The disk is the whole run's. Going on without the sites that met it full would quietly change the result.
        for resident in self._residents.values():
            if resident.disk_fault:
                raise resident.disk_fault
        return replies


def _context(message: Message) -> Context:
    return Context(message.metadata.run_id, message.metadata.dst_node_id, {}, RecordDict(), {})
