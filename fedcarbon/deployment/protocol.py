"""What a server and its sites must agree on. Releases with the same protocol number work together."""

import re

from fedcarbon import __version__
from fedcarbon.common.errors import UserError

# Raise this when a request or reply, a stage's arrays or their meaning, or a default that both sides rely on changes.
PROTOCOL = 2
GREETING_ROUTE = "/fedcarbon"
GREETING = f"{__version__} (protocol {PROTOCOL})"  # the first release sent its version alone
EXCHANGE_ROUTE = "/fedcarbon/exchange"  # takes a site's reply, and answers with its next message
LONG_POLL = 20  # seconds for which the server holds an idle site's request; web proxies commonly allow 60


def check_greeting(greeting: str) -> None:
    """Raises `UserError` unless the server that sent `greeting` speaks this site's protocol."""
    found = re.search(r"\(protocol (\d{1,9})\)", greeting)
    check_protocol(int(found[1]) if found else 1)


def check_protocol(server: int) -> None:
    """Raises `UserError`, which says who has to upgrade, unless the `server`'s protocol is this site's."""
    if server != PROTOCOL:
        raise UserError(
            f"this site's fedcarbon {__version__} speaks protocol {PROTOCOL}, and the server's speaks {server}; "
            f"upgrade fedcarbon at the {'site' if server > PROTOCOL else 'server'}"
        )
