"""The ClientApp for a stock SuperNode, which loads it in a fresh process for each message."""

import os
from pathlib import Path

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from fedcarbon.aggregation.messages import REQUESTS
from fedcarbon.common.errors import UserError
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment.logs import logging_as
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.site.executor import answer
from fedcarbon.deployment.site.home import Home
from fedcarbon.simulation.workers import ONE_THREAD


def _attend(message: Message, context: Context) -> Message:
    os.environ.update(ONE_THREAD)  # for the libraries that are yet to be imported
    home = home_of(context)
    with logging_as(home.name):
        return answer(home, message, context)


def home_of(context: Context) -> Home:
    """The site that the node's config names: by its kit, or in Flower's simulation a site of the demo."""
    config = context.node_config
    if "kit" in config:
        return Home.of(SiteKit.open(str(config["kit"])))
    if "partition-id" not in config:
        raise UserError("""this SuperNode has no kit; start it with --node-config 'kit="DIR"'""")
    from fedcarbon.datasets.load import load

    data, number = DataSettings(sites=int(config["num-partitions"])), int(config["partition-id"])
    return Home(Path("sites", str(number)).resolve(), load(data).sites[number].name, data)


app = ClientApp()
for _kind in REQUESTS:
    _category, _action = _kind.route.split(".")
    getattr(app, _category)(_action)(_attend)
