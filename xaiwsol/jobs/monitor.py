"""How a job tells of its progress. This one is silent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Monitor:
    def note(self, text: str) -> None:
        """What every process of a team would say."""

    def fault(self, text: str) -> None:
        """What perhaps this process alone has found."""

    @contextmanager
    def progress(self, task: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yields the function that advances the task."""
        yield lambda steps: None
