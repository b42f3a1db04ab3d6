"""Sharing out the cores: mostly thread pools, for work that releases the GIL."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from threading import Lock, Thread
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
# NumPy parses a header with `ast`, which in Python 3.11 can fail on two threads at once.
READING_NPY = Lock()


def processes_here() -> int:
    """How many torchrun has started on this node."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def cores() -> int:
    """The cores that this process may use: on a cluster, fewer than the machine has."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (count or 1) // processes_here())


def end_with(parent: int) -> None:
    """For a worker process. Orphaned by kill -9, it would keep its memory and the pipes open."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def ordered_map(
    function: Callable[[T], R], items: Iterable[T], workers: int | None = None
) -> Iterator[R]:
    """Like `Executor.map`, but runs only a little ahead, so memory stays bounded."""
    workers = workers or cores()
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a slow task


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
