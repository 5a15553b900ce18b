"""The relay's routes on a real LinkState, between the real clients, without a network."""

import os
import socket
from contextlib import suppress

import numpy as np
import pytest
from flwr.app import ArrayRecord, Message, RecordDict
from flwr.app.message import remove_content_from_message
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID
from flwr.supercore.constant import FLWR_IN_MEMORY_DB_NAME, NOOP_FEDERATION_ID, TaskType
from flwr.supercore.inflatable.inflatable_object import get_all_nested_objects, get_object_tree
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.config_loader import get_federation_manager, get_objectstore_linkstate_factories
from starlette.applications import Starlette
from starlette.testclient import TestClient

from fedcarbon.deployment.provisioning import keys
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.server import relay
from fedcarbon.deployment.server.access import user_of
from fedcarbon.deployment.server.control import Control
from fedcarbon.deployment.site.connection import Connection


class Relayed:
    """A server's client and two sites' connections, all wired to one relay."""

    def __init__(self, client, state):
        self.state, self.server, self.sites = state, Control("https://testserver"), []
        self.server._client = client
        for name in ("north", "south"):
            kit = SiteKit.open(f"kits/sites/{name}")
            key = public_key_to_bytes(keys.private_key(kit.key).public_key())
            site = Connection(kit)
            site._client, site._node = client, state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, 30)
            state.activate_node(site._node, 30)
            self.sites.append(site)

    def ask(self):
        return list(self.server.push_messages([Message(content(1), site._node, "query") for site in self.sites]))

    def answers(self, ids):
        return {reply.metadata.src_node_id: value(reply) for reply in self.server.pull_messages(ids)}


def content(number):
    return RecordDict({"arrays": ArrayRecord([np.full(5, float(number))])})


def value(message):
    return message.content["arrays"].to_numpy_ndarrays()[0][0]


@pytest.fixture
def relayed(deploy, monkeypatch):
    deploy("init", "host=testserver", "sites=[North,South]")
    monkeypatch.setattr(relay, "LONG_POLL", 0.05)
    monkeypatch.setattr(relay, "POLL", 0.01)
    _, factory = get_objectstore_linkstate_factories(FLWR_IN_MEMORY_DB_NAME, get_federation_manager(False))
    state = factory.state()
    run = state.create_run("a/b", "1", "hash", {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP)
    TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = run, 1, 1
    app = Starlette(routes=relay.Relay(state).routes)
    app.state.linkstate_factory = factory
    with TestClient(app) as client:
        yield Relayed(client, state)


def test_messages_and_replies_pass_whole_and_leave_nothing_behind(relayed):
    ids = relayed.ask()
    for number, site in enumerate(relayed.sites, start=5):
        message = site.exchange(None)
        assert value(message) == 1
        assert site.exchange(Message(content(number), reply_to=message)) is None
    assert list(relayed.answers(ids).values()) in ([5, 6], [6, 5])
    assert not len(relayed.state.object_store) and not relayed.state.num_message_ins()


def test_a_request_whose_response_was_lost_can_be_repeated(relayed):
    (first, _), (second, _), site = relayed.ask(), relayed.ask(), relayed.sites[0]
    message = site.exchange(None)
    assert site.exchange(None).metadata.message_id == message.metadata.message_id == first
    reply = Message(content(5), reply_to=message)
    assert [site.exchange(reply).metadata.message_id for _ in range(2)] == [second, second]
    assert relayed.answers([first, second]) == {site._node: 5}


def test_a_site_that_has_restarted_is_not_handed_the_message_that_it_died_of(relayed):
    relayed.ask()
    site = relayed.sites[0]
    assert site.exchange(None)
    relayed.state.deactivate_node(site._node)
    relayed.state.activate_node(site._node, 30)
    assert site.exchange(None) is None


def test_a_stock_nodes_half_upload_holds_up_no_other_reply_and_counts_once_it_is_whole(relayed):
    ids, state, (stock, healthy) = relayed.ask(), relayed.state, relayed.sites
    half = Message(content(5), reply_to=state.get_message_ins(stock._node, 1)[0])
    half.metadata.__dict__["_message_id"] = half.object_id
    session = state.start_session(TaskIdentity.run_id)
    state.store_message_and_object_tree(remove_content_from_message(half), get_object_tree(half), session)
    healthy.exchange(Message(content(6), reply_to=healthy.exchange(None)))
    assert relayed.answers(ids) == {healthy._node: 6}
    for key, part in get_all_nested_objects(half).items():
        state.store_object(TaskIdentity.run_id, session, key, part.deflate())
    assert relayed.answers(ids[:1]) == {stock._node: 5}


def test_a_site_gets_and_answers_only_its_own_messages(relayed):
    ids, (north, south) = relayed.ask(), relayed.sites
    south.exchange(Message(content(9), reply_to=north.exchange(None)))
    assert relayed.answers(ids) == {}
    south._node = north._node
    with pytest.raises(Exception, match="401 Unauthorized"):
        south.exchange(None)


def test_the_kernel_names_the_user_of_an_open_connection_and_none_for_a_closed_one():
    user = 65534 if os.geteuid() == 0 else os.geteuid()
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        with suppress(OSError):  # in a user namespace that has only root
            os.fchown(client.fileno(), user, -1)
        user = os.fstat(client.fileno()).st_uid
        client.connect(server.getsockname())
        accepted, address = server.accept()
        with accepted:
            assert user_of(address, server.getsockname()) == user
            client.close()
            assert user_of(address, server.getsockname()) is None
