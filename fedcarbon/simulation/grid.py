"""A Flower `Grid` whose nodes live in our own workers."""

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat
from uuid import uuid4

from flwr.app import Context, Message, RecordDict
from flwr.serverapp import Grid, ServerApp
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

from fedcarbon.aggregation.federation import unreachable
from fedcarbon.client.participant import Participant
from fedcarbon.simulation.workers import Worker, WorkerLate, WorkerLost

RUN = SERVER_NODE = 1
AT_A_TIME = 64  # messages. Their sites are stepped as a cohort, and a worker holds no more replies than that
START_UP = 120  # seconds that a worker may take over its imports


class ResidentGrid(Grid):
    def __init__(self, workers: Sequence[Worker], participants: Sequence[Participant]) -> None:
        self._workers = workers
        self._run = Run.create_empty(RUN)
        self._replies: dict[str, Message] = {}
        self._nodes = dict(enumerate(participants, start=SERVER_NODE + 1))
        self._homes = _balance({node: one.data.size for node, one in self._nodes.items()}, len(workers))
        self._residents: list[dict[int, Participant]] = [{} for _ in workers]
        for node, participant in self._nodes.items():
            self._residents[self._homes[node]][node] = participant
        self._settled: set[int] = set()  # the workers that hold their participants
        self._forgetful: set[int] = set()  # nodes whose state went with their worker, unknown to the server as yet

    def serve(self, app: ServerApp) -> None:
        # Flower's own runtimes set this before they start an app; without it no Message can be made.
        TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = RUN, SERVER_NODE, 1
        app(self, Context(RUN, SERVER_NODE, {}, RecordDict(), {}))

    def set_run(self, run: Run) -> None:
        self._run = run

    @property
    def run(self) -> Run:
        return self._run

    def create_message(
        self, content: RecordDict, message_type: str, dst_node_id: int, group_id: str, ttl: float | None = None
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def get_node_ids(self) -> Iterable[int]:
        return sorted(self._homes)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        tickets = {str(uuid4()): message for message in messages}
        for ticket, message in tickets.items():
            for reply in self.send_and_receive([message]):
                self._replies[ticket] = reply
        return list(tickets)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        return [self._replies.pop(ticket) for ticket in message_ids if ticket in self._replies]

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> Iterable[Message]:
        shares: dict[int, list[Message]] = {}
        for message in messages:
            shares.setdefault(self._homes[message.metadata.dst_node_id], []).append(message)
        if len(shares) <= 1:
            return [reply for home, share in shares.items() for reply in self._deliver(home, share, timeout)]
        threads = ThreadPoolExecutor(len(shares))
        try:
            return [*chain.from_iterable(threads.map(self._deliver, shares, shares.values(), repeat(timeout)))]
        finally:
            threads.shutdown(wait=False)  # after Ctrl-C, the threads end when their workers are killed

    def _deliver(self, home: int, messages: list[Message], timeout: float | None) -> list[Message]:
        """A lost worker's sites are each reported lost once, so that the server restarts them in its successor."""
        worker = self._workers[home]
        residents = self._residents[home]
        asked = {message.metadata.dst_node_id for message in messages}
        if asked & self._forgetful:
            self._forgetful -= asked
            return [*map(unreachable, messages)]
        try:
            if home not in self._settled:
                worker.call("admit", residents, timeout and timeout + START_UP)
                self._settled.add(home)
            replies, begun = [], time.monotonic()
            for first in range(0, len(messages), AT_A_TIME):
                left = timeout and max(timeout - (time.monotonic() - begun), 1e-3)
                replies += worker.call("deliver", messages[first : first + AT_A_TIME], left)
            return replies
        except WorkerLost as loss:
            self._settled.discard(home)
            self._forgetful |= residents.keys() - asked
            return [] if isinstance(loss, WorkerLate) else [*map(unreachable, messages)]


def _balance(weights: Mapping[int, int], workers: int) -> dict[int, int]:
    """Heaviest first, each to the worker that has least so far."""
    loads, homes = [0] * workers, {}
    for node in sorted(weights, key=lambda node: -weights[node]):
        homes[node] = loads.index(min(loads))
        loads[homes[node]] += weights[node]
    return homes
