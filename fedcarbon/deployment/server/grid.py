"""SuperLink's `Grid`, made patient with sites that are away and quick to notice those that are lost."""

import math
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Protocol

from flwr.app import Message, RecordDict
from flwr.proto.node_pb2 import NodeInfo
from flwr.serverapp import Grid
from flwr.supercore.run import Run

from fedcarbon.aggregation import wire
from fedcarbon.aggregation.federation import unreachable
from fedcarbon.aggregation.messages import Conclude, Readiness
from fedcarbon.deployment.ticket import Ticket

POLL = 1.0  # seconds between looks at who is connected; the relay ends the wait when the last reply comes
CLOCK_SLACK = 5  # seconds that Flower lets a site's clock run ahead


class Carrier(Protocol):
    """The part of a `Grid` that moves messages."""

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]: ...

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]: ...


class PatientGrid(Grid):
    """Holds a message for an absent site until `patience` seconds after it went away, and then stops waiting for it.

    Args:
        grid: Flower's, which knows who is connected.
        carrier: Moves the messages: the relay's client, or `grid` itself.
        ticket: Is added to every message.

    Attributes:
        seconds: What each exchange took, by route.
        forecast: The sites that have said that they made their forecast.
    """

    def __init__(self, grid: Grid, carrier: Carrier, ticket: Ticket, patience: float) -> None:
        self.seconds: dict[str, list[float]] = {}
        self.forecast: set[str] = set()
        self._grid, self._carrier, self._ticket, self._patience = grid, carrier, ticket, patience
        self._nodes: list[NodeInfo] = []
        self._away: dict[int, float] = {}  # since when

    def muster(self, names: Collection[str] | None, count: int) -> list[NodeInfo]:
        """Waits up to `patience` for `count` sites, of those in `names` if given. Those present make up the run."""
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
        while (held or sent) and time.monotonic() - begun < (timeout or math.inf):
            looked, online = time.monotonic(), self._online()
            ready = [held.pop(node) for node in online if node in held]
            for key, message in zip(self.push_messages(ready) if ready else [], ready, strict=False):
                if key:
                    sent[key] = message, online[message.metadata.dst_node_id].last_activated_at
                else:
                    replies.append(unreachable(message))
            replies += self._collect(sent, online)
            given_up = [node for node in held if time.monotonic() - self._away[node] >= self._patience]
            replies += [unreachable(held.pop(node)) for node in given_up]
            if held or sent:
                time.sleep(max(0, looked + POLL - time.monotonic()))
        for route in routes:
            self.seconds.setdefault(route, []).append(round(time.monotonic() - begun, 2))
        if Conclude.route in routes:
            self._note_forecasts(replies)
        return [*replies, *map(unreachable, held.values())]

    def _note_forecasts(self, replies: Iterable[Message]) -> None:
        for reply in replies:
            with suppress(KeyError, TypeError, ValueError):  # an error, or a malformed reply
                self.forecast.update(wire.decode(reply.content, "reply", Readiness).sites)

    def _stamped(self, message: Message, timeout: float | None) -> Message:
        message.content = RecordDict({**message.content, **wire.encode(ticket=self._ticket)})
        if timeout:
            message.metadata.ttl = timeout + CLOCK_SLACK  # or a slow site would work through a backlog for nothing
        return message

    def _collect(self, sent: dict[str, tuple[Message, str]], online: dict[int, NodeInfo]) -> list[Message]:
        """Returns the replies that have come, and an error for each that never will. Removes both from `sent`."""
        answers = (
            {reply.metadata.reply_to_message_id: reply for reply in self.pull_messages(list(sent))} if sent else {}
        )
        replies = []
        for key, (message, connected) in list(sent.items()):
            node, answer = message.metadata.dst_node_id, answers.get(key)
            if answer and answer.metadata.src_node_id == node:
                replies.append(answer)
            elif answer or node not in online or online[node].last_activated_at != connected:
                # SuperLink has answered in the node's place, or the node has restarted and forgotten the message.
                replies.append(unreachable(message))
            else:
                continue
            del sent[key]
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
        return self._carrier.push_messages(messages)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        return self._carrier.pull_messages(message_ids)

    def set_run(self, run: Run) -> None:
        self._grid.set_run(run)

    @property
    def run(self) -> Run:
        return self._grid.run

    def create_message(
        self, content: RecordDict, message_type: str, dst_node_id: int, group_id: str, ttl: float | None = None
    ) -> Message:
        return self._grid.create_message(content, message_type, dst_node_id, group_id, ttl)
