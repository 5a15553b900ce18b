"""One message at a deployed site: load the participant from the site's folder, let it answer, save what changed."""

import errno
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flwr.app import Message

from fedcarbon import state
from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import Conclude, Describe, Evaluate, PendingResults, Prepare, Request
from fedcarbon.client.gate import Gate
from fedcarbon.client.participant import Participant, ParticipantState
from fedcarbon.client.series import series_participant
from fedcarbon.common.errors import DiskFault, UserError
from fedcarbon.conf.algorithms import CatalogResolver
from fedcarbon.deployment import runs
from fedcarbon.deployment.protocol import check_protocol
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.site.intake import Intake
from fedcarbon.deployment.site.workspace import Workspace
from fedcarbon.deployment.ticket import Ticket
from fedcarbon.state import digest
from fedcarbon.training.threads import one_thread

log = logging.getLogger(__name__)


@dataclass
class Resident:
    """A participant in memory, with its data. `saved` is the digest of its state on the disk, once it has one."""

    intake: Intake
    participant: Participant
    saved: str | None = None


Residence = dict[Workspace, Resident]  # holds the one of the run that is going on


@dataclass(frozen=True)
class SiteHandler:
    """The `MessageHandler` of a deployed site, for the run on `ticket`."""

    home: Home
    ticket: Ticket | None
    residence: Residence

    @classmethod
    def of(cls, home: Home, message: Message, residence: Residence) -> "SiteHandler":
        """The handler for the run that `message` names. Its ticket is `None` if that names none."""
        try:
            return cls(home, wire.decode(message.content, "ticket", Ticket), residence)
        except (KeyError, TypeError, ValueError):
            return cls(home, None, residence)

    @property
    def gate(self) -> Gate:
        return self.home.gate(self.ticket)

    def handle(self, request: Request, pending: PendingResults) -> object:
        if not self.ticket:
            raise UserError("the message names no valid run; start runs with `fedcarbon deploy run`")
        check_protocol(self.ticket.protocol)
        try:
            with one_thread():  # as in the local runtime, whose results these must equal
                return self._answer(self.ticket, request, pending)
        except OSError as error:
            log.error("%s", error)
            raise DiskFault(disk_fault(error)) from None

    def _answer(self, ticket: Ticket, request: Request, pending: PendingResults) -> object:
        space = self.home.workspace(ticket)
        space.check_inventory()
        if isinstance(request, Describe) or not space.intake.exists():
            self._begin(ticket, space)
        resident = self._resident(space)
        participant = resident.participant
        if isinstance(request, Describe):
            return participant.handle(request, pending)
        if not (resident.saved or isinstance(request, Prepare) or pending.restart):
            participant.restore(state.load(space.state, ParticipantState))
            resident.saved = digest(participant.state)
        reply = participant.handle(request, pending)
        now = digest(participant.state)
        if now != resident.saved:  # a round of training leaves it as it was
            state.save(space.state, participant.state)
            resident.saved = now
        if isinstance(request, Evaluate):
            state.save(space.window, request.window)
        if isinstance(request, Conclude):
            from fedcarbon.deployment.site.publishing import publish

            with _private("write its results"):
                publish(self.home, ticket, space, resident.intake, participant.state)
            self.residence.clear()
            self._prune(space)
        return reply

    def _resident(self, space: Workspace) -> Resident:
        if space not in self.residence:
            intake = state.load(space.intake, Intake)
            sites = intake.panel().sites
            participant = series_participant(self.home.name, sites, space.run, CatalogResolver(), intake.saved)
            self.residence.clear()
            self.residence[space] = Resident(intake, participant)
        return self.residence[space]

    def _begin(self, ticket: Ticket, space: Workspace) -> None:
        """Reads the site's data for a run, and deletes stale work.

        A resumed run reads the data again, so that the server can tell whether it has changed.
        """
        results = self.home.results(ticket.name)
        if results.exists() and getattr(runs.Record.read(results), "token", None) != ticket.token:
            raise UserError(f"this site already has a run called {ticket.name}; give output another name")
        if not self.home.data:
            raise UserError("this site has no data yet; set it there with `fedcarbon deploy site data.path=FILE`")
        log.info("%s the run %s", "Resuming" if space.intake.exists() else "Joining", ticket.name)
        self.residence.clear()
        # A finished run's work is kept until the next run, in case the server was interrupted at the very end.
        # Work under this name with another token is from a start that the server has no checkpoint of.
        for other in self._other_work(space):
            if other.stem == ticket.name or Workspace(other).finished.exists():
                shutil.rmtree(other)
        self._prune(space)
        with _private("read its data"):
            state.save(space.intake, Intake.read(self.home, self.home.data, ticket), durable=True)

    def _prune(self, space: Workspace) -> None:
        """Prunes the kit's runs, and deletes the log of each automatically named update of which nothing is left."""
        runs.prune(self.home.runs, self.home.keep, self._other_work(space))
        live = {folder.stem for folder in (space.folder, *self._other_work(space), *self.home.runs.glob("*"))}
        for sent in (self.home.folder / "sent").glob("*.jsonl"):
            if runs.is_automatic_update(sent.stem) and sent.stem not in live:
                sent.unlink()

    def _other_work(self, space: Workspace) -> list[Path]:
        return [folder for folder in self.home.work.glob("*/") if folder != space.folder]


def disk_fault(error: OSError) -> str:
    """What the server may learn of an error of the disk, whose own text names a path."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "its disk is full; make room there"
    return "a file of its own is missing, damaged or out of reach; the site's own output says which"


@contextmanager
def _private(purpose: str) -> Iterator[None]:
    """Logs a `UserError`, which may quote values and paths, and raises one that names only the `purpose`."""
    try:
        yield
    except UserError as error:
        log.error("%s", error)
        raise UserError(f"could not {purpose}; the site's own output says why") from None
