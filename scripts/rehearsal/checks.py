"""Claims and waits, either of which ends the rehearsal if it fails."""

import time
from collections.abc import Callable

PATIENCE = 300  # seconds for any one thing to happen, which only a failure uses up
BEGUN = time.monotonic()


class Failure(Exception):
    pass


def check(holds: object, claim: str) -> None:
    if not holds:
        raise Failure(f"not so: {claim}")
    print(f"{time.monotonic() - BEGUN:5.0f} s  {claim}", flush=True)


def wait_for(condition: Callable[[], object], what: str, seconds: float = PATIENCE, poll: float = 0.05) -> None:
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            raise Failure(f"waited {seconds:.0f} s for {what}")
        time.sleep(poll)
