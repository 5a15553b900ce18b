"""The Flower ClientApp."""

from collections.abc import Callable
from functools import partial
from typing import NoReturn, Protocol

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from fedcarbon import __version__
from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import REQUESTS, PendingResults, Request
from fedcarbon.client.gate import Gate
from fedcarbon.common.errors import UserError


class MessageHandler(Protocol):
    """A participant as a runtime keeps it. Whatever `handle` does, loading and saving too, happens behind the gate."""

    @property
    def gate(self) -> Gate: ...

    def handle(self, request: Request, pending: PendingResults) -> object: ...


def client_app(find_handler: Callable[[Message, Context], MessageHandler]) -> ClientApp:
    """`find_handler` finds who answers a message: a participant in memory, or one that lives in its site's folder."""
    app = ClientApp()

    def handle(kind: type[Request], message: Message, context: Context) -> Message:
        handler = find_handler(message, context)
        try:
            request, pending = (
                wire.decode(message.content, "request", kind),
                wire.decode(message.content, "pending", PendingResults),
            )
        except (KeyError, TypeError, ValueError):
            return decline(handler.gate, message)
        return handler.gate.answer(message, request, pending, partial(handler.handle, request, pending))

    for kind in REQUESTS:
        category, action = kind.route.split(".")
        getattr(app, category)(action)(partial(handle, kind))
    return app


def decline(gate: Gate, message: Message) -> Message:
    """The reply to a message that is none of the protocol's requests."""

    def refuse() -> NoReturn:
        raise UserError(f"this site runs only fedcarbon {__version__}, to which the message means nothing")

    return gate.answer(message, Request(), PendingResults(), refuse)
