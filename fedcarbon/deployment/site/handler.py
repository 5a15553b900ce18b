"""One message at a deployed site: load the participant from the site's folder, let it answer, save what changed."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flwr.app import Message
from threadpoolctl import threadpool_limits

from fedcarbon import state
from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import Conclude, Describe, Evaluate, PendingResults, Prepare, Request
from fedcarbon.client.gate import Gate
from fedcarbon.client.participant import Participant, ParticipantState
from fedcarbon.client.series import series_participant
from fedcarbon.common.errors import UserError
from fedcarbon.conf.algorithms import CatalogResolver
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.site.intake import Intake
from fedcarbon.deployment.site.workspace import Workspace
from fedcarbon.deployment.ticket import Ticket, check_version
from fedcarbon.state import digest
from fedcarbon.storage.results import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SiteHandler:
    home: Home
    ticket: Ticket | None

    @classmethod
    def of(cls, home: Home, message: Message) -> "SiteHandler":
        try:
            return cls(home, wire.decode(message.content, "ticket", Ticket))
        except (KeyError, TypeError, ValueError):
            return cls(home, None)

    @property
    def gate(self) -> Gate:
        return self.home.gate(self.ticket)

    def handle(self, request: Request, pending: PendingResults) -> object:
        try:
            if not self.ticket:
                raise UserError("the message names no valid run; start runs with `fedcarbon deploy run`")
            check_version(self.ticket.version)
            with threadpool_limits(1):  # as in the local runtime, whose results these must equal
                return self._answer(self.ticket, request, pending)
        except UserError as error:
            log.warning("Refused %s: %s", request.route, error)
            raise

    def _answer(self, ticket: Ticket, request: Request, pending: PendingResults) -> object:
        space = self.home.workspace(ticket)
        if isinstance(request, Describe) or not space.intake.exists():
            self._begin(ticket, space)
        with _private("load its state"):
            intake = state.load(space.intake, Intake)
            sites = intake.panel().sites
            participant = series_participant(self.home.name, sites, space.run, CatalogResolver(), intake.saved)
            if isinstance(request, Describe):
                return participant.handle(request, pending)
            before = None if isinstance(request, Prepare) or pending.restart else _restore(participant, space.state)
        reply = participant.handle(request, pending)
        if digest(participant.state) != before:  # a round of training leaves it as it was
            state.save(space.state, participant.state)
        if isinstance(request, Evaluate):
            state.save(space.window, request.window)
        if isinstance(request, Conclude):
            from fedcarbon.deployment.site.publishing import publish

            with _private("write its results"):
                publish(self.home, ticket, space, intake, participant.state)
            print(f"Results in {self.home.results(ticket.name)}", flush=True)
        return reply

    def _begin(self, ticket: Ticket, space: Workspace) -> None:
        """A resumed run reads the data again, so that the server can tell whether it has changed."""
        results = self.home.results(ticket.name)
        if results.exists() and _token(results) != ticket.token:
            raise UserError(f"this site already has a run called {ticket.name}; give output another name")
        if not self.home.data:
            raise UserError("this site has no data yet; set it there with `fedcarbon deploy site data.path=FILE`")
        earlier = self.home.results(ticket.earlier) if ticket.earlier else None
        with _private("read its data"):
            state.save(space.intake, Intake.read(self.home.name, self.home.data, earlier))
        # A finished run's work is kept until the next run, in case the server was interrupted at the very end.
        # Work under this name with another token is from a start that the server has no checkpoint of.
        for other in self.home.work.iterdir():
            if other != space.folder and (other.stem == ticket.name or Workspace(other).finished.exists()):
                shutil.rmtree(other)


def _restore(participant: Participant, path: Path) -> str:
    participant.restore(state.load(path, ParticipantState))
    return digest(participant.state)


def _token(results: Path) -> str | None:
    try:
        return Run(results).info["deployment"]["token"]
    except (UserError, KeyError):
        return None


@contextmanager
def _private(purpose: str) -> Iterator[None]:
    """These errors quote values and paths, so the server learns only that there was one."""
    try:
        yield
    except UserError as error:
        log.error("%s", error)
        raise UserError(f"could not {purpose}; the site's own output says why") from None
