"""Answers a SuperNode's messages with the installed app.

Flower's own executor starts a process for each message, which unpacks and runs whatever code the server has sent. This
one never opens that bundle, so the server cannot choose what a site runs; and it keeps its imports between messages.
"""

import time
from typing import NoReturn

import httpx
from flwr.app import Context, Message
from flwr.common.constant import SubStatus
from flwr.proto.runtime_pb2 import AcquireTaskRequest
from flwr.supercore.constant import TaskType
from flwr.supercore.heartbeat import HeartbeatSender, make_task_heartbeat_fn_http
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supernode.runtime.run_clientapp import pull_task_input, push_message, push_task_output

from fedcarbon.aggregation.messages import REQUESTS
from fedcarbon.client.app import client_app, decline
from fedcarbon.deployment.processes import POLL
from fedcarbon.deployment.site.handler import SiteHandler
from fedcarbon.deployment.site.home import Home


def execute(address: str, secret: bytes, home: Home) -> NoReturn:
    signer = SuperExecAuthHttpInterceptor(master_secret=secret, protected_methods={"/flwr.proto.Runtime/AcquireTask"})
    with RuntimeHttpClient(f"http://{address}", interceptors=[signer]) as node:
        while True:
            try:
                token = node.AcquireTask(AcquireTaskRequest(supported_task_types=[TaskType.CLIENT_APP])).token
            except httpx.ConnectError:  # the SuperNode is still starting
                token = ""
            if token:
                _perform(address, token, home)
            else:
                time.sleep(POLL)


def answer(home: Home, message: Message, context: Context) -> Message:
    visit = SiteHandler.of(home, message)
    if message.metadata.message_type not in {kind.route for kind in REQUESTS}:
        return decline(visit.gate, message)
    return client_app(lambda *_: visit)(message, context)


def _perform(address: str, token: str, home: Home) -> None:
    """The steps of Flower's `run_clientapp`, less installing and loading the bundle."""
    with RuntimeHttpClient(f"http://{address}", interceptors=[RuntimeTokenHttpInterceptor(token)]) as task:
        heartbeat = HeartbeatSender(make_task_heartbeat_fn_http(task))
        heartbeat.start()
        try:
            message, context, _, _ = pull_task_input(task)
            push_message(task, answer(home, message, context), context)
        finally:
            heartbeat.stop()
        push_task_output(task, context, SubStatus.COMPLETED, "")
