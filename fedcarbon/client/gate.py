"""The one way out of a site. Every reply and every error passes here, and is logged as it leaves."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from flwr.app import Error, Message

from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import PendingResults, Request
from fedcarbon.client.compression import compressed
from fedcarbon.common.errors import UserError
from fedcarbon.privacy.filter import PrivacyFilter, SiteStep

CLIENT_APP_RAISED = 2  # Flower's error code for this


@dataclass(frozen=True)
class Gate:
    """Passes each reply through `steps`, any compression and then `privacy`, and notes in `log` what left."""

    log: Path
    privacy: PrivacyFilter
    steps: tuple[SiteStep, ...] = ()

    def answer(
        self, message: Message, request: Request, pending: PendingResults, work: Callable[[], object]
    ) -> Message:
        """The reply to `message`: what may be sent of the `work`'s result, or an error that quotes no data."""

        def filtered() -> object:
            reply = work()
            for step in self.steps:
                reply = step(request, pending.spec, reply)
            return compressed(request, reply, self.privacy.outbox / "feedback")

        try:
            reply = self.privacy.answer(request, pending, filtered)
            if type(reply) is not request.reply:
                raise TypeError(f"{type(reply).__name__} is not the reply that {request.route} may send")
        except UserError as error:
            return self._refuse(message, str(error))
        except Exception as error:
            # A library's error text can quote the data, so only the site's own operator sees it.
            logging.getLogger(__name__).exception("%s failed", request.route)
            return self._refuse(message, f"{request.route} failed with {type(error).__name__}")
        content = wire.encode(reply=reply)
        shapes = [array.shape for record in content.array_records.values() for array in record.values()]
        self._record(message, sent=type(reply).__name__, bytes=wire.size(content), arrays=shapes)
        return Message(content, reply_to=message)

    def _refuse(self, message: Message, reason: str) -> Message:
        self._record(message, sent="Error", reason=reason)
        return Message(Error(CLIENT_APP_RAISED, reason), reply_to=message)

    def _record(self, message: Message, **entry: object) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        time, request = datetime.now(UTC).isoformat(timespec="seconds"), message.metadata.message_type
        with self.log.open("a", encoding="utf-8") as log:
            log.write(json.dumps({"time": time, "request": request, **entry}) + "\n")
