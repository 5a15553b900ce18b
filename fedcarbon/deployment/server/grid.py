"""SuperLink's `Grid`, made patient with sites that are away and quick to notice those that are lost."""

import math
import time
from collections.abc import Collection, Iterable

from flwr.app import Message, RecordDict
from flwr.proto.node_pb2 import NodeInfo
from flwr.serverapp import Grid
from flwr.supercore.run import Run

from fedcarbon.aggregation import wire
from fedcarbon.aggregation.federation import unreachable
from fedcarbon.deployment.ticket import Ticket

POLL = 0.25  # seconds, where Flower's own loop sleeps for 3
CLOCK_SLACK = 5  # seconds that Flower lets a site's clock run ahead


class PatientGrid(Grid):
    """Holds a message for an absent site until `patience` seconds after it went away, and then stops waiting for it."""

    def __init__(self, grid: Grid, ticket: Ticket, patience: float) -> None:
        self.seconds: dict[str, list[float]] = {}  # that each exchange took, by route
        self._grid, self._ticket, self._patience = grid, ticket, patience
        self._nodes: list[NodeInfo] = []
        self._away: dict[int, float] = {}  # since when

    def muster(self, names: Collection[str] | None, count: int) -> list[NodeInfo]:
        """Waits for `count` sites, of those named if any are. The run is theirs who are there by then."""
        end = time.monotonic() + self._patience
        while True:
            self._nodes = [node for node in self._online().values() if names is None or node.name in names]
            if len(self._nodes) >= count or time.monotonic() >= end:
                return self._nodes
            time.sleep(POLL)

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> Iterable[Message]:
        begun = time.monotonic()
        held = {message.metadata.dst_node_id: self._stamped(message, timeout) for message in messages}
        routes = {message.metadata.message_type for message in held.values()}
        sent: dict[str, tuple[Message, str]] = {}  # by id, each with the time at which its node had last connected
        replies: list[Message] = []
        while time.monotonic() - begun < (timeout or math.inf):
            online = self._online()
            replies += self._collect(sent, online)
            if ready := [held.pop(node) for node in online if node in held]:
                for ticket, message in zip(self.push_messages(ready), ready, strict=False):
                    if ticket:
                        sent[ticket] = message, online[message.metadata.dst_node_id].last_activated_at
                    else:
                        replies.append(unreachable(message))
            given_up = [node for node in held if time.monotonic() - self._away[node] >= self._patience]
            replies += [unreachable(held.pop(node)) for node in given_up]
            if not held and not sent:
                break
            time.sleep(POLL)
        for route in routes:
            self.seconds.setdefault(route, []).append(round(time.monotonic() - begun, 2))
        return [*replies, *map(unreachable, held.values())]

    def _stamped(self, message: Message, timeout: float | None) -> Message:
        message.content = RecordDict({**message.content, **wire.encode(ticket=self._ticket)})
        if timeout:
            message.metadata.ttl = timeout + CLOCK_SLACK  # or a slow site would work through a backlog for nothing
        return message

    def _collect(self, sent: dict[str, tuple[Message, str]], online: dict[int, NodeInfo]) -> list[Message]:
        """Takes from `sent` what has been answered, and what never will be."""
        answers = (
            {reply.metadata.reply_to_message_id: reply for reply in self.pull_messages(list(sent))} if sent else {}
        )
        replies = []
        for ticket, (message, connected) in list(sent.items()):
            node, answer = message.metadata.dst_node_id, answers.get(ticket)
            if answer and answer.metadata.src_node_id == node:
                replies.append(answer)
            elif answer or node not in online or online[node].last_activated_at != connected:
                # SuperLink has answered in the node's place, or the node has restarted and forgotten the message.
                replies.append(unreachable(message))
            else:
                continue
            del sent[ticket]
        return replies

    def _online(self) -> dict[int, NodeInfo]:
        # Flower's simulation gives its nodes no status.
        online = {node.node_id: node for node in self._grid.get_nodes() if node.status in ("online", "")}
        absent = (node for node in self.get_node_ids() if node not in online)
        self._away = {node: self._away.get(node, time.monotonic()) for node in absent}
        return online

    def get_nodes(self) -> Iterable[NodeInfo]:
        return self._nodes

    def get_node_ids(self) -> Iterable[int]:
        return [node.node_id for node in self._nodes]

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        return self._grid.push_messages(messages)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        return self._grid.pull_messages(message_ids)

    def set_run(self, run: Run) -> None:
        self._grid.set_run(run)

    @property
    def run(self) -> Run:
        return self._grid.run

    def create_message(
        self, content: RecordDict, message_type: str, dst_node_id: int, group_id: str, ttl: float | None = None
    ) -> Message:
        return self._grid.create_message(content, message_type, dst_node_id, group_id, ttl)
