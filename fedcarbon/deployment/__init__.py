"""A federation on separate machines, on Flower's SuperLink and its Fleet API."""

import os

LOOPBACK = "127.0.0.1"
NO_PROXY = {"no_proxy": "*"}  # for the server's processes, which speak only to each other

# A stock SuperNode's processes talk over loopback, which an organisation's web proxy must never be asked to carry.
os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), LOOPBACK]))
