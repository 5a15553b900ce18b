"""The server's view of its participants: send, check the replies, demand a quorum."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from flwr.app import Error, Message
from flwr.serverapp import Grid
from pydantic import ValidationError

from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import Describe, Description, PendingResults, Prepare, PrivacySpec, Request
from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.state import Arrays

R = TypeVar("R")

NODE_UNAVAILABLE = 5  # Flower's error code for this
NOT_FINITE = "sent values that are not finite numbers, which were refused; a lower learning rate may help"
RESENDS = 2  # to a site that was lost with a request in hand, so that a quick restart costs it nothing


def quorate(answered: int, asked: int, quorum: float) -> bool:
    return answered >= max(1, math.ceil(round(quorum * asked, 9)))  # 0.28 * 25 is just over 7


def unreachable(message: Message) -> Message:
    """What a grid answers for a node that is away, or that went away with the message."""
    return Message(Error(NODE_UNAVAILABLE, "could not be reached, and missed an exchange"), reply_to=message)


@dataclass
class Ledger:
    """What happened in a run, for the report."""

    exchanges: int = 0
    bytes_to_sites: int = 0
    bytes_from_sites: int = 0
    losses: dict[str, list[float]] = field(default_factory=dict)  # by phase, then round
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class Federation:
    def __init__(self, grid: Grid, quorum: float, deadline: float, progress: Progress) -> None:
        self.ledger = Ledger()
        self.progress = progress
        self.terms: PrivacySpec | None = None  # for requests that come without their own
        self.members: list[str] = []  # those with enough data for the current phase, in name order
        self._grid = grid
        self._quorum, self._deadline = quorum, deadline
        self._nodes: dict[str, int] = {}
        self._setup: Prepare | None = None
        self._results: dict[str, Callable[[str], Arrays]] = {}  # of this phase's stages, for a participant's name
        self._heard: dict[str, int] = {}  # how many of them each participant has had; no entry if it may be lost
        self._lost: set[str] = set()  # those who could not be reached when last asked

    @property
    def everyone(self) -> list[str]:
        return sorted(self._nodes)

    def meet(self) -> dict[str, Description]:
        """Learns who is behind each node. Node numbers are random, so all later work goes by name."""
        nodes = list(self._grid.get_nodes())
        self._nodes = {node.name or f"node {node.node_id}": node.node_id for node in nodes}
        replies = self.ask_all(Describe(), self.everyone)
        for name in (node.name for node in nodes if node.name in replies):
            if replies[name].participant != name:
                raise UserError(f"the key of {name!r} answers as {replies[name].participant!r}; give it its own kit")
        names = Counter(reply.participant for reply in replies.values())
        if twice := [name for name, count in names.items() if count > 1]:
            raise UserError(f"two participants are both called {twice[0]!r}; give each site its own name")
        self._nodes = {reply.participant: self._nodes[node] for node, reply in replies.items()}
        return {reply.participant: reply for reply in sorted(replies.values(), key=lambda reply: reply.participant)}

    def enrol(self, setup: Prepare, unfit: Iterable[str]) -> None:
        """Begins a phase. A participant that did not answer its `setup` is still a member, and may join later."""
        self.members = sorted(self._nodes.keys() - set(unfit))
        self._setup, self._results = setup, {}
        self._heard = dict.fromkeys(self._heard, 0)

    def announce(self, stage: str, result: Callable[[str], Arrays]) -> None:
        """The result travels with each participant's next request, so one that misses an exchange catches up."""
        self._results[stage] = result

    def ask(self, requests: Mapping[str, Request[R]], terms: PrivacySpec | None = None) -> dict[str, R]:
        """One exchange. Returns the well-formed replies in name order, and notes the rest."""
        answers = self._exchange(requests, terms)
        for _ in range(RESENDS):
            if lost := {name: request for name, request in requests.items() if name in self._lost}:
                answers |= self._exchange(lost, terms)
        # Going on would use up the rounds without training, and leave nothing worth resuming.
        lost_members = sorted(self._lost & {*self.members})
        if lost_members and not self.quorate(len(self.members) - len(lost_members), len(self.members)):
            raise UserError(
                f"{', '.join(lost_members)} cannot be reached, which leaves too few sites for quorum={self._quorum}; "
                "bring them back, and repeat the command to resume"
            )
        replies: dict[str, R] = {}
        for name, answer in sorted(answers.items()):
            if answer is None or answer.has_error():
                self.ledger.note(f"{name}: {answer.error.reason if answer else 'missed the deadline of an exchange'}")
                continue
            try:
                replies[name] = wire.decode(answer.content, "reply", requests[name].reply)
            except (KeyError, TypeError, ValueError, EOFError) as error:
                infinite = isinstance(error, ValidationError) and error.errors()[0]["type"] == "finite_number"
                self.ledger.note(f"{name}: {NOT_FINITE if infinite else 'sent a malformed reply, which was refused'}")
        return replies

    def _exchange(self, requests: Mapping[str, Request], terms: PrivacySpec | None) -> dict[str, Message | None]:
        news = {name: replace(self._news(name, one), terms=terms or self.terms) for name, one in requests.items()}
        messages = [
            Message(wire.encode(request=request, news=news[name]), self._nodes[name], request.route)
            for name, request in requests.items()
        ]
        self.ledger.exchanges += 1
        self.ledger.bytes_to_sites += sum(wire.size(message.content) for message in messages)
        received = self._grid.send_and_receive(messages, timeout=self._deadline)
        by_node = {answer.metadata.src_node_id: answer for answer in received}
        answers = {name: by_node.get(self._nodes[name]) for name in requests}
        self._lost -= requests.keys()
        for name, answer in answers.items():
            if answer and not answer.has_error():
                self.ledger.bytes_from_sites += wire.size(answer.content)
                self._heard[name] = len(self._results)
                continue
            self._heard.pop(name, None)  # it may have done none, some or all of the work
            if answer and answer.error.code == NODE_UNAVAILABLE:
                self._lost.add(name)
        return answers

    def ask_all(
        self, request: Request[R], names: Iterable[str] | None = None, terms: PrivacySpec | None = None
    ) -> dict[str, R]:
        """An exchange that the run cannot do without, so those who fail are asked once more."""
        requests = dict.fromkeys(self.members if names is None else names, request)
        replies = self.ask(requests, terms)
        if failed := {name: request for name in requests if name not in replies}:
            replies = dict(sorted((replies | self.ask(failed, terms)).items()))
        if not self.quorate(len(replies), len(requests)):
            blamed = tuple(f"{name}: " for name in requests if name not in replies)
            raise UserError(
                f"only {len(replies)} of {len(requests)} sites answered, which is below quorum={self._quorum}; "
                + next((note for note in reversed(self.ledger.notes) if note.startswith(blamed)), "none is connected")
            )
        return replies

    def _news(self, name: str, request: Request) -> PendingResults:
        if isinstance(request, Describe | Prepare):
            return PendingResults()
        unheard = list(self._results.items())[self._heard.get(name, 0) :]
        return PendingResults(
            {stage: result(name) for stage, result in unheard}, None if name in self._heard else self._setup
        )

    def quorate(self, answered: int, asked: int) -> bool:
        return quorate(answered, asked, self._quorum)

    def sound(self, arrays: Mapping[str, Arrays], shapes: Mapping[str, tuple[int, ...] | None] | None) -> list[str]:
        """The senders whose arrays are finite and rightly shaped.

        `shapes` lists the arrays that must be there. Where it gives no shape, the one that most senders use is right.
        """
        votes = Counter((key, array.shape) for sent in arrays.values() for key, array in sent.items())
        expected = dict(shape for shape, _ in reversed(votes.most_common()))
        expected |= {key: shape for key, shape in (shapes or {}).items() if shape is not None}
        accepted = []
        for name, sent in arrays.items():
            complete = shapes is None or sent.keys() == shapes.keys()
            if not complete or any(array.shape != expected[key] for key, array in sent.items()):
                self.ledger.note(f"{name}: sent arrays of the wrong shape, which were refused")
            elif not all(array.dtype.kind in "fiu" and np.isfinite(array).all() for array in sent.values()):
                self.ledger.note(f"{name}: {NOT_FINITE}")
            else:
                accepted.append(name)
        return accepted
