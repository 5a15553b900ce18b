"""A federation on separate machines, on Flower's SuperLink and SuperNodes."""

import os

LOOPBACK = "127.0.0.1"

# Flower's processes talk to each other over loopback, which an organisation's web proxy must never be asked to carry.
os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), LOOPBACK]))
