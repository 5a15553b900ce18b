"""Routes that carry whole messages in and out of SuperLink's state.

Flower's own routes move a message as dozens of objects, a request each, and are polled every three seconds. These take
one request a message and answer as soon as there is news. Stock SuperNodes and grids share the same state, and so work
beside them.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress

from flwr.app import Message
from flwr.app.message import remove_content_from_message
from flwr.common.constant import HEARTBEAT_DEFAULT_INTERVAL
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import PullMessagesRequest, PullMessagesResponse, PushMessagesRequest
from flwr.proto.node_pb2 import Node
from flwr.proto.runtime_pb2 import (
    PullAppMessagesRequest,
    PullAppMessagesResponse,
    PushAppMessagesRequest,
    PushAppMessagesResponse,
)
from flwr.server.superlink.linkstate import LinkState
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents
from flwr.supercore.object_store import NoObjectInStoreError
from flwr.superlink.routers.fleet.node_auth import authenticate_node
from google.protobuf.message import DecodeError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from fedcarbon.deployment.protocol import EXCHANGE_ROUTE, LONG_POLL
from fedcarbon.deployment.server.control import PULL_ROUTE, PUSH_ROUTE
from fedcarbon.deployment.server.grid import POLL

RECHECK = 3  # seconds between looks for what Flower's own routes have stored, of which no event tells


class Relay:
    """The routes' state. All of its methods run on the web server's event loop."""

    def __init__(self, state: LinkState) -> None:
        self._state = state
        # By node: the message that it has yet to answer, and the time at which it had then last signed in.
        self._in_hand: dict[int, tuple[Message, str]] = {}
        self._mail: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._awaited: set[str] = set()  # the messages whose replies the ServerApp is waiting for
        self._all_answered = asyncio.Event()
        self._arriving: dict[str, Message] = {}  # replies whose objects may be on their way, by the message answered
        self._closed = False

    @property
    def routes(self) -> list[Route]:
        endpoints = {EXCHANGE_ROUTE: self.exchange, PUSH_ROUTE: self.push, PULL_ROUTE: self.pull}
        return [Route(path, endpoint, methods=["POST"]) for path, endpoint in endpoints.items()]

    def close(self) -> None:
        """Ends the sites' waiting requests, so that the server can stop at once."""
        self._closed = True
        for event in self._mail.values():
            event.set()

    async def exchange(self, request: Request) -> Response:
        """For a site: takes its reply, if it has one, and waits up to `LONG_POLL` seconds for its next message.

        A message is handed out until it is answered, so a request whose response was lost can simply be repeated.
        """
        try:
            node = Node(node_id=int(request.query_params["node"]))
            request.state.protobuf_request = PullMessagesRequest(node=node)
            authenticate_node(request)  # before the body is read, which may be large
            for reply in PushMessagesRequest.FromString(await request.body()).messages_list:
                self._accept(node.node_id, message_from_proto(reply))
        except (ClientDisconnect, DecodeError, KeyError, TypeError, ValueError):
            raise HTTPException(400) from None
        self._state.acknowledge_node_heartbeat(node.node_id, HEARTBEAT_DEFAULT_INTERVAL)
        message = await self._wait_for_message(node.node_id)
        messages = [message_to_proto(message)] if message else []
        return Response(PullMessagesResponse(messages_list=messages).SerializeToString())

    async def push(self, request: Request) -> Response:
        """For the ServerApp: stores messages, and returns the id of each, or "" where SuperLink refused it."""
        ids = []
        for sent in PushAppMessagesRequest.FromString(await request.body()).messages_list:
            ids.append(self._store(message_from_proto(sent)))
            self._mail[sent.metadata.dst_node_id].set()
        return Response(PushAppMessagesResponse(message_ids=ids).SerializeToString())

    async def pull(self, request: Request) -> Response:
        """For the ServerApp: waits up to `POLL` seconds for all replies, and returns those that have wholly arrived."""
        run = int(request.query_params["run"])
        asked = set(PullAppMessagesRequest.FromString(await request.body()).message_ids)
        replies = self._collect(run, asked)
        missing = asked - replies.keys()
        if missing:
            self._awaited = set(missing)
            self._all_answered.clear()
            await _wait(self._all_answered, POLL)
            replies |= self._collect(run, missing)
        return Response(
            PullAppMessagesResponse(messages_list=map(message_to_proto, replies.values())).SerializeToString()
        )

    def _accept(self, node: int, reply: Message) -> None:
        """Stores a node's reply. One that comes twice, or to a message that the node does not hold, is dropped."""
        asked = reply.metadata.reply_to_message_id
        if node not in self._in_hand or self._in_hand[node][0].metadata.message_id != asked:
            return
        self._release(node)
        self._store(reply)
        self._awaited.discard(asked)
        if not self._awaited:
            self._all_answered.set()

    async def _wait_for_message(self, node: int) -> Message | None:
        """The node's next message, or `None` after `LONG_POLL` seconds or once the node signs out or in again."""
        session, end = self._session(node), time.monotonic() + LONG_POLL
        while session and self._session(node) == session and time.monotonic() < end and not self._closed:
            self._mail[node].clear()
            message = self._next_message(node, session)
            if message:
                return message
            await _wait(self._mail[node], min(RECHECK, end - time.monotonic()))
        return None

    def _next_message(self, node: int, session: str) -> Message | None:
        if node in self._in_hand and self._in_hand[node][1] != session:
            self._release(node)  # the ServerApp has seen the restart too, and asks again
        if node not in self._in_hand:
            waiting = self._state.get_message_ins(node, limit=1)
            if not waiting:
                return None
            self._in_hand[node] = waiting[0], session
        try:
            return self._whole(self._in_hand[node][0])
        except NoObjectInStoreError:  # its run has ended
            self._release(node)
            return self._next_message(node, session)

    def _collect(self, run: int, asked: set[str]) -> dict[str, Message]:
        """The whole replies to `asked`, by the message answered. A stock node's half upload holds up no other."""
        self._arriving = {key: reply for key, reply in self._arriving.items() if key in asked}
        new = self._state.get_message_res(asked - self._arriving.keys(), run)
        self._arriving |= {reply.metadata.reply_to_message_id: reply for reply in new}
        self._state.delete_messages({*self._arriving})
        replies = {}
        for key, reply in list(self._arriving.items()):
            with suppress(NoObjectInStoreError):  # an upload that was given up; its node will be found to be lost
                whole = reply if reply.has_error() else self._whole(reply)
                if whole:
                    replies[key] = whole
                    self._state.object_store.delete(self._arriving.pop(key).metadata.message_id)
        return replies

    def _store(self, message: Message) -> str:
        """Stores a message as Flower's own routes would: its content as objects, apart from its metadata."""
        store, metadata = self._state.object_store, message.metadata
        with no_object_id_recompute():
            metadata.__dict__["_message_id"] = message.object_id  # Flower has no setter for it
            objects = get_all_nested_objects(message)
            for key in store.preregister(metadata.run_id, get_object_tree(message)):
                store.put(key, objects[key].deflate())
        keep = self._state.store_message_res if metadata.reply_to_message_id else self._state.store_message_ins
        if keep(remove_content_from_message(message)):
            return metadata.message_id
        store.delete(metadata.message_id)
        return ""

    def _whole(self, message: Message) -> Message | None:
        """A stored message with its content, or `None` while some of that has yet to arrive."""
        store, key = self._state.object_store, message.metadata.message_id
        contents = {
            part.object_id: store.get(part.object_id) or b"" for part in iterate_object_tree(store.get_object_tree(key))
        }
        if not all(contents.values()):
            return None
        whole = inflate_object_from_contents(key, contents)
        assert isinstance(whole, Message)
        whole.metadata.__dict__["_message_id"] = key
        return whole

    def _release(self, node: int) -> None:
        message, _ = self._in_hand.pop(node)
        self._state.object_store.delete(message.metadata.message_id)

    def _session(self, node: int) -> str | None:
        """When the node signed in, or `None` if it is not signed in."""
        online = self._state.get_node_info(node_ids=[node], statuses=["online"])
        return online[0].last_activated_at if online else None


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
