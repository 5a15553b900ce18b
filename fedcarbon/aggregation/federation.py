"""The server's view of its participants: who they are, and messages to and from them."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from flwr.app import Error, Message
from flwr.serverapp import Grid

from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import Describe, Description, PendingResults, Prepare, PrivacySpec, Request, Roster
from fedcarbon.aggregation.reducers import Result, TooFewSites
from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.job import Job

R = TypeVar("R")

NODE_UNAVAILABLE = 5  # Flower's error code for this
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
    history: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by phase, column and round
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class Federation:
    """Sends requests to participants by name, and keeps each up to date with the results that it has missed."""

    def __init__(self, grid: Grid, job: Job, progress: Progress) -> None:
        self.ledger = Ledger()
        self.progress = progress
        self._spec = PrivacySpec(job.privacy)  # for requests that come without their own
        self.members: list[str] = []  # those with enough data for the current phase, in name order
        self._grid = grid
        self._quorum, self._deadline = job.quorum, job.deadline
        self._nodes: dict[str, int] = {}
        self._setup: Prepare | None = None
        self._results: dict[str, Callable[[str], Result]] = {}  # of this phase's stages, for a participant's name
        self._heard: dict[str, int] = {}  # how many of them each participant has had; no entry if it may be lost
        self._lost: set[str] = set()  # those who could not be reached when last asked

    @property
    def everyone(self) -> list[str]:
        return sorted(self._nodes)

    def meet(self, roster: Roster | None = None) -> dict[str, Description]:
        """Learns who is behind each node. Node numbers are random, so all later work goes by name."""
        nodes = list(self._grid.get_nodes())
        self._nodes = {node.name or f"node {node.node_id}": node.node_id for node in nodes}
        replies = self.ask_all(Describe(roster), self.everyone)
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

    def announce(self, stage: str, result: Callable[[str], Result]) -> None:
        """Queues a stage's result for each participant's next request, so one that misses an exchange catches up."""
        self._results[stage] = result

    def ask(
        self, requests: Mapping[str, Request[R]], spec: PrivacySpec | None = None, retry: bool = False
    ) -> dict[str, R]:
        """Sends each participant its request. Returns the well-formed replies in name order, and notes the rest.

        With `retry`, those who fail are asked once more.
        """
        replies = self._ask_once(requests, spec)
        failed = {name: request for name, request in requests.items() if name not in replies}
        if retry and failed:
            replies |= self._ask_once(failed, spec)
        return dict(sorted(replies.items()))

    def ask_all(self, request: Request[R], names: Iterable[str]) -> dict[str, R]:
        """Sends one request to all of `names`, and demands a quorum of replies."""
        requests = dict.fromkeys(names, request)
        replies = self.ask(requests, retry=True)
        self.demand_quorum(replies, requests, len(requests))
        return replies

    def demand_quorum(self, valid: Collection[str], sent_to: Iterable[str], asked: int) -> None:
        """Raises `TooFewSites`, with the latest reason, unless the `valid` replies are a quorum of `asked`."""
        if not self.quorate(len(valid), asked):
            blamed = tuple(f"{name}: " for name in sent_to if name not in valid)
            reason = next(
                (note for note in reversed(self.ledger.notes) if note.startswith(blamed)), "none is connected"
            )
            raise TooFewSites(
                len(valid),
                f"only {len(valid)} of {asked} sites answered, which is below quorum={self._quorum}; {reason}",
            )

    def _ask_once(self, requests: Mapping[str, Request[R]], spec: PrivacySpec | None) -> dict[str, R]:
        answers = self._exchange(requests, spec)
        for _ in range(RESENDS):
            if lost := {name: request for name, request in requests.items() if name in self._lost}:
                answers |= self._exchange(lost, spec)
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
            except (KeyError, TypeError, ValueError, EOFError):
                self.ledger.note(f"{name}: sent a malformed reply, which was refused")
        return replies

    def _exchange(self, requests: Mapping[str, Request], spec: PrivacySpec | None) -> dict[str, Message | None]:
        pending = {name: replace(self._pending(name, one), spec=spec or self._spec) for name, one in requests.items()}
        messages = [
            Message(wire.encode(request=request, pending=pending[name]), self._nodes[name], request.route)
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

    def _pending(self, name: str, request: Request) -> PendingResults:
        if isinstance(request, Describe | Prepare):
            return PendingResults()
        unheard = list(self._results.items())[self._heard.get(name, 0) :]
        return PendingResults(
            {stage: result(name) for stage, result in unheard}, None if name in self._heard else self._setup
        )

    def quorate(self, answered: int, asked: int) -> bool:
        return quorate(answered, asked, self._quorum)
