"""Runs many sites' work in step, so that what they all ask for at one point is computed in one go.

A site's code is written for one site. Where it calls `together`, it is paused until the other sites have come to such a
call or have finished. So a strategy's local rule and the training loop need not know of the cohort.
"""

from collections.abc import Callable, Hashable, Sequence
from contextvars import copy_context
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

A = TypeVar("A")
R = TypeVar("R")


class _Paused(greenlet):
    """A task that can wait for the others."""


def together(compute: Callable[[list[A]], Sequence[R]], kind: Hashable, argument: A) -> R:
    """The result of `compute` for `argument`, worked out with those of all tasks that give this `compute` and `kind`.

    Outside `in_lockstep` it is computed alone. No state of the process may be relied on across this call.
    """
    task = getcurrent()
    if not isinstance(task, _Paused):
        return compute([argument])[0]
    assert task.parent is not None
    return task.parent.switch((compute, kind), argument)


def in_lockstep(tasks: Sequence[Callable[[], R]]) -> list[R]:
    """Runs the `tasks`, and returns their results in order. An error of a joint computation is raised in each task."""
    running = [_Paused(task) for task in tasks]
    for task in running:
        task.gr_context = copy_context()
    latest: dict[_Paused, Any] = {task: task.switch() for task in running}
    while waiting := [task for task in running if not task.dead]:
        groups: dict[Any, list[_Paused]] = {}
        for task in waiting:
            groups.setdefault(latest[task][0], []).append(task)
        for (compute, _), group in groups.items():
            try:
                results = compute([latest[task][1] for task in group])
            except Exception as error:
                latest |= {task: task.throw(error) for task in group}
            else:
                latest |= {task: task.switch(result) for task, result in zip(group, results, strict=True)}
    return [latest[task] for task in running]
