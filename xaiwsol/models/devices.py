"""Choosing a device, and setting it up for speed at full precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from xaiwsol.errors import UsageError


def choose_device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise UsageError(f"There is no device '{name}' here. Use cpu, cuda or cuda:N.") from None
    return device


@contextmanager
def full_precision() -> Iterator[None]:
    """cuDNN convolves in TF32 by default, which moves gradients by more than 1 %."""
    before = torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before


@contextmanager
def lanes(device: torch.device, side_by_side: bool) -> Iterator[int]:
    """How many batches to run at once. On a CPU they share out torch's threads.

    Two batches on half the cores each beat one on all: no core waits at the end of an operation.
    """
    threads = torch.get_num_threads()
    count = 2 if device.type == "cpu" and threads % 2 == 0 and side_by_side else 1
    torch.set_num_threads(threads // count)
    try:
        yield count
    finally:
        torch.set_num_threads(threads)
