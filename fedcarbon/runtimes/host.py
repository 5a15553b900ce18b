"""A worker's share of a simulated federation: participants that stay in memory from one message to the next."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext

from flwr.app import Context, Message, RecordDict
from threadpoolctl import ThreadpoolController

from fedcarbon.client.app import client_app
from fedcarbon.client.participant import Participant


class Host:
    def __init__(self) -> None:
        self._participants: dict[int, Participant] = {}
        self._app = client_app(lambda context: nullcontext(self._participants[context.node_id]))
        self._threads = ThreadpoolController()

    def admit(self, participants: Mapping[int, Participant]) -> None:
        self._participants = dict(participants)

    def deliver(self, messages: Sequence[Message]) -> list[Message]:
        with self._one_thread():
            return [self._app(message, _context(message)) for message in messages]

    @contextmanager
    def _one_thread(self) -> Iterator[None]:
        """More threads would change the rounding, and with it the result."""
        with self._threads.limit(limits=1):
            yield


def _context(message: Message) -> Context:
    return Context(message.metadata.run_id, message.metadata.dst_node_id, {}, RecordDict(), {})
