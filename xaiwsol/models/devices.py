"""Choosing a device, and making good use of its memory and cores."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from xaiwsol.distributed import ALONE, World
from xaiwsol.errors import InputError, UsageError
from xaiwsol.models.precision import HALVES, copied, has_float64
from xaiwsol.threads import processes_here


def choose_device(name: str | torch.device | None, world: World = ALONE) -> torch.device:
    """The processes of a node take its GPUs in turn."""
    name = str(name or "") or ("cuda" if torch.cuda.is_available() else "cpu")
    if name == "cuda" and world.size > 1 and torch.cuda.is_available():
        name = f"cuda:{world.local_rank % torch.cuda.device_count()}"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise UsageError(
            f"There is no device '{name}' here. Use cpu, cuda, cuda:N or mps."
        ) from None
    if device.type == "cuda" and world.size > 1:
        torch.cuda.set_device(device)  # or every process would open the first GPU as well
    return device


def training_device(name: str | torch.device | None, world: World) -> torch.device:
    device, is_numbered = choose_device(name, world), ":" in str(name)
    if device.type == "cuda" and (processes_here() if is_numbered else processes_on_a_gpu()) > 1:
        raise UsageError(
            "Each process needs a GPU of its own. Check --nproc-per-node and --device."
        )
    return device


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Deterministic kernels, and generators to seed. The caller's are restored."""
    before, torch.backends.cudnn.deterministic = torch.backends.cudnn.deterministic, True
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
            yield
    finally:
        torch.backends.cudnn.deterministic = before


def placed(module: nn.Module, device: torch.device | None) -> nn.Module:
    """The module on that device, in float32 or better. For any change it is copied."""
    tensors = [*module.parameters(), *module.buffers()]
    current = tensors[0].device if tensors else torch.device("cpu")
    wanted = torch.zeros(0, device=device).device if device else current
    if any(tensor.dtype in HALVES for tensor in tensors) or (
        wanted != current and not has_float64(wanted)
    ):
        return copied(module).float().to(wanted)
    return module if wanted == current else copied(module).to(wanted)


def processes_on_a_gpu() -> int:
    return math.ceil(processes_here() / torch.cuda.device_count())


def total_memory() -> float:
    """The machine's bytes. Past them the system would kill the process with no word."""
    return (
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else math.inf
    )


def free_memory(device: torch.device) -> int:
    """A GPU's bytes that this process may still use, with those that torch holds in reserve."""
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] // processes_on_a_gpu() + spare


@contextmanager
def out_of_memory(way_out: str) -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise InputError(f"The GPU ran out of memory. {way_out}") from None
    except RuntimeError as error:  # other devices have no class of error for it
        if not re.search("can't allocate memory|not enough memory|out of memory", str(error)):
            raise
        raise InputError(f"The memory ran out. {way_out}") from None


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
