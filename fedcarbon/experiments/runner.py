"""Runs an experiment's jobs side by side, and caches their results so that an interrupted command resumes.

A job is a benchmark's cell, a tuning trial or a study's case. Each worker holds a whole federation, so none waits for
another at the end of a round. The servers, which do little, are threads of this process.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Generic, TypeVar

from fedcarbon import state
from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.simulation.workers import Worker
from fedcarbon.storage.folder import WORK, checkpoint_in

J = TypeVar("J")
R = TypeVar("R")


@dataclass
class Runner(Generic[R]):
    """Runs keyed jobs, in one batch or several, and reports how many are done.

    Args:
        result_type: The dataclass that a job returns, which `state.save` must be able to write.
        folder: The output folder that is being built. It is kept after an interruption once a job has finished.
        progress: Told "3 of 20 trials" and the like.
        total: The number of jobs expected over all batches.
        noun: What the jobs are called, in the plural.
        workers: Shared out among the running jobs. With one or none, the jobs run in turn in this thread.
        cache: The subfolder for the results. The default one is deleted when the output is complete.
        on_error: Turns a job's `UserError` into a result, which is not cached. By default the error is raised.
    """

    result_type: type[R]
    folder: Path
    progress: Progress
    total: int
    noun: str
    workers: Sequence[Worker] = ()
    cache: str = WORK
    on_error: Callable[[UserError], R] | None = None
    done: int = 0
    reused: int = 0  # how many of those were found in the cache

    def path(self, key: str) -> Path:
        """The file that caches a job's result."""
        return self.folder / self.cache / f"{key}.safetensors"

    def run(
        self,
        work: Callable[[J, Sequence[Worker], Progress], R],
        jobs: Mapping[str, J],
        after: Callable[[J], None] = lambda job: None,
    ) -> dict[str, R]:
        """Returns every job's result by its key, and runs only the jobs that are not cached.

        Args:
            work: Runs one job on the workers that it is given, and reports to the progress function that it is given.
            jobs: By key, in the order in which to start them. Jobs with equal keys must give equal results.
            after: Called in this thread for each job, once it has finished or was found in the cache.
        """
        results = {key: state.load(self.path(key), self.result_type) for key in jobs if self.path(key).exists()}
        self.reused += len(results)
        for key in results:
            after(jobs[key])
        self._advance(len(results))

        def compute(key: str, workers: Sequence[Worker], check_stopped: Progress) -> R:
            try:
                result = work(jobs[key], workers, check_stopped)
            except UserError as error:
                if self.on_error is None:
                    raise
                return self.on_error(error)
            check_stopped("", 1.0)  # the workers may have been stopped under the job
            checkpoint_in(self.folder).touch()
            state.save(self.path(key), result, durable=True)
            return state.load(self.path(key), self.result_type)  # exactly what a resumed command would get

        with _parallel_map(compute, [key for key in jobs if key not in results], self.workers) as finished:
            for key, result in finished:
                results[key] = result
                after(jobs[key])
                self._advance(1)
        return results

    def _advance(self, count: int) -> None:
        self.done += count
        self.progress(f"{self.done} of {self.total} {self.noun}", self.done / self.total)


@contextmanager
def _parallel_map(
    work: Callable[[J, Sequence[Worker], Progress], R], jobs: Sequence[J], workers: Sequence[Worker]
) -> Iterator[Iterator[tuple[J, R]]]:
    """Gives each job with its result, as they finish. On leaving, a running job stops at its next progress report."""
    count = max(1, min(len(workers), len(jobs)))
    stopped = threading.Event()
    idle: SimpleQueue[Sequence[Worker]] = SimpleQueue()
    for first in range(count):
        idle.put(workers[first::count])

    def check_stopped(activity: str, done: float) -> None:
        if stopped.is_set():
            raise CancelledError

    def run(job: J) -> tuple[J, R]:
        own = idle.get()
        try:
            return job, work(job, own, check_stopped)
        finally:
            idle.put(own)

    threads = ThreadPoolExecutor(count)
    try:
        if count == 1:  # a lone worker lives in this process, where only the main thread can be interrupted
            yield map(run, jobs)
        else:
            yield (future.result() for future in as_completed(threads.submit(run, job) for job in jobs))
    finally:
        stopped.set()
        threads.shutdown(cancel_futures=True)
