"""Runs whole federations side by side.

Each worker holds one, so none waits for another at the end of a round. The servers, which do little, are threads of
this process. With fewer jobs than workers, a job has several.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

from fedcarbon.common.progress import Progress
from fedcarbon.simulation.workers import Worker

J = TypeVar("J")
R = TypeVar("R")


@contextmanager
def parallel_map(
    work: Callable[[J, Sequence[Worker], Progress], R], jobs: Sequence[J], workers: Sequence[Worker]
) -> Iterator[Iterator[tuple[J, R]]]:
    """Each job with its result, as they finish. On leaving, a job that is running stops at its next progress report."""
    count, stopped = max(1, min(len(workers), len(jobs))), threading.Event()
    idle: SimpleQueue[Sequence[Worker]] = SimpleQueue()
    for lane in range(count):
        idle.put(workers[lane::count])

    def heed(activity: str, done: float) -> None:
        if stopped.is_set():
            raise CancelledError

    def run(job: J) -> tuple[J, R]:
        lane = idle.get()
        try:
            return job, work(job, lane, heed)
        finally:
            idle.put(lane)

    threads = ThreadPoolExecutor(count)
    try:
        # A lone worker lives in this process, where only the main thread can be interrupted.
        yield map(run, jobs) if count == 1 else (f.result() for f in as_completed(threads.submit(run, j) for j in jobs))
    finally:
        stopped.set()
        threads.shutdown(cancel_futures=True)
