"""The Flower ClientApp."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from fedcarbon.client.participant import Participant
from fedcarbon.protocol import wire
from fedcarbon.protocol.messages import REQUESTS, News, Request


def client_app(attend: Callable[[Context], AbstractContextManager[Participant]]) -> ClientApp:
    """`attend` lends a node's participant for one message: from memory, or loaded from its folder and saved again."""
    app = ClientApp()

    def handle(kind: type[Request], message: Message, context: Context) -> Message:
        request, news = wire.decode(message.content, "request", kind), wire.decode(message.content, "news", News)
        with attend(context) as participant:
            return participant.gate.answer(message, request, partial(participant.handle, request, news))

    for kind in REQUESTS:
        category, action = kind.route.split(".")
        getattr(app, category)(action)(partial(handle, kind))
    return app
