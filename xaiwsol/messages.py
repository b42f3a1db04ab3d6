"""Notes and progress, on standard error. `contextlib.redirect_stderr` silences them."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from xaiwsol.distributed import torchrun_place

T = TypeVar("T")
_LOG_SECONDS = 30


def printable(text: str) -> str:
    """File names and ids may hold escape codes, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def warn(text: str) -> None:
    """Print a fault, on whichever process has found it."""
    print(printable(text), file=sys.stderr, flush=True)


def note(text: str) -> None:
    """Print a note, on the first process only."""
    if torchrun_place()[0] == 0:
        warn(text)


@contextmanager
def progress(task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar, or in a log file a line now and then. Yields the function that advances it."""
    rank, size = torchrun_place()
    task += f" (process 0 of {size})" if size > 1 else ""
    if rank or not sys.stderr.isatty():
        yield _logger(task, total)
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        row = bar.add_task(printable(task), total=total)
        yield lambda steps: bar.advance(row, steps)


def tracked(items: Iterable[T], task: str, total: int) -> Iterator[T]:
    """The items, with progress as they are taken."""
    with progress(task, total) as advance:
        for item in items:
            yield item
            advance(1)


def _logger(task: str, total: int) -> Callable[[int], None]:
    done = 0
    started = last = time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, last
        done += steps
        if (now := time.monotonic()) - last > _LOG_SECONDS and done:
            last = now
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            note(f"{task}: {done:,} of {total:,}, {left} left")

    return advance
