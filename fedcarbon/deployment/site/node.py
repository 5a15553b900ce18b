"""The site's process: Flower's SuperNode, and beside it the executor that takes the place of Flower's SuperExec."""

import os
import secrets
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NoReturn

from flwr.supernode.cli import flower_supernode

from fedcarbon.deployment import LOOPBACK
from fedcarbon.deployment.processes import free_port
from fedcarbon.deployment.provisioning.keys import write_private
from fedcarbon.deployment.provisioning.kits import SiteKit, endpoint
from fedcarbon.deployment.site.executor import execute
from fedcarbon.deployment.site.home import Home


def main(folder: Path) -> NoReturn:
    kit, port = SiteKit.open(folder), free_port()
    secret, secret_file = secrets.token_bytes(32), kit.state / "executor.secret"
    write_private(secret_file, secret)  # without it, any user of this machine could take the site's messages
    sys.argv = [
        *("flower-supernode", "--superlink", kit.address, "--root-certificates", str(kit.authority)),
        *("--auth-supernode-private-key", str(kit.key), "--host", LOOPBACK, "--port", str(port)),
        *("--isolation", "process", "--superexec-auth-secret-file", str(secret_file)),
        *("--max-retries", "3"),  # the service retries sooner than Flower's growing pauses, and can say what is wrong
    ]
    executor = partial(execute, endpoint(LOOPBACK, port), secret, Home.of(kit))
    threading.Thread(target=_to_the_end, args=[executor], daemon=True).start()
    _to_the_end(flower_supernode)


def _to_the_end(half: Callable[[], None]) -> NoReturn:
    """Neither half is any use alone, and a SuperNode that has given up would linger on its web server's thread."""
    try:
        half()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
