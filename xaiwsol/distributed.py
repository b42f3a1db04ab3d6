"""The processes that torchrun starts for one command. Without it, there is this one alone."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from xaiwsol.errors import InputError

T = TypeVar("T")
_JOINING = timedelta(minutes=10)
_WAITING = timedelta(days=7)  # for the slowest share


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    group: Any = None

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        """Each process's value, by rank, once all have come this far."""
        values = [value] * self.size
        if self.size > 1:
            from torch.distributed import all_gather_object

            all_gather_object(values, value, self.group)
        return values

    def wait(self) -> None:
        self.gather(None)

    def from_first(self, make: Callable[[], T]) -> T:
        """Only the first process calls `make`, so only it needs the files that `make` reads."""
        holder: list[Any] = [make() if self.is_first else None]
        if self.size > 1:
            from torch.distributed import broadcast_object_list

            broadcast_object_list(holder, 0, self.group)
        return holder[0]

    def agree(self, what: str, value: object) -> None:
        first, *others = self.gather(value)
        for rank, theirs in enumerate(others, 1):
            if theirs != first:
                raise InputError(
                    f"Processes 0 and {rank} have different {what}. Give every node the same "
                    "command and files."
                )


ALONE = World()


def torchrun_place() -> tuple[int, int]:
    """This process's rank, and how many there are."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


@contextmanager
def joined() -> Iterator[World]:
    if torchrun_place()[1] == 1:
        yield ALONE
        return
    import torch.distributed as dist

    try:
        if not (users := dist.is_initialized()):
            dist.init_process_group("gloo", timeout=_JOINING)
        group = dist.new_group(timeout=_WAITING, backend="gloo")
        yield World(dist.get_rank(), dist.get_world_size(), int(os.environ["LOCAL_RANK"]), group)
        dist.destroy_process_group(group if users else None)
    except RuntimeError as error:
        if isinstance(error, dist.DistError) or "gloo" in str(error).lower():
            raise InputError(
                "Another process of this job has stopped or cannot be reached; see its log. Repeat "
                f"the command to go on.\n{str(error).splitlines()[0]}"
            ) from error
        raise
