"""One process's copy of a network in training, kept equal to those of the other processes."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from xaiwsol.attribution.program import evaluating
from xaiwsol.distributed import World
from xaiwsol.models.outputs import as_columns, logits_in

LEAST_SHARE = 4  # photos: fewer give a batch norm nothing to go by


def busy_processes(batch_size: int, world: World) -> int:
    return min(world.size, max(1, batch_size // LEAST_SHARE))


def share_of(batch: np.ndarray, world: World) -> np.ndarray:
    """This process's rows. In a small batch, the last processes get none."""
    busy = busy_processes(len(batch), world)
    return np.array_split(batch, busy)[world.rank] if world.rank < busy else batch[:0]


class _Logits(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, inputs: Tensor) -> Tensor:
        return as_columns(logits_in(self.module(inputs), len(inputs)), len(inputs))


class Replica:
    def __init__(self, module: nn.Module, blank: Tensor, world: World) -> None:
        self._module, self._blank, self._size = module, blank, world.size
        self.logits: Callable[[Tensor], Tensor] = _Logits(module)
        self._apart: Callable[[], AbstractContextManager[Any]] = nullcontext
        if world.size > 1:
            self._freeze_unused()
            self._group: Any = dist.new_group(backend="nccl" if blank.is_cuda else "gloo")
            self.logits = parallel = DistributedDataParallel(
                _Logits(module),
                [blank.device] if blank.is_cuda else None,
                process_group=self._group,
            )
            self._apart = parallel.no_sync

    def _freeze_unused(self) -> None:
        """The others would wait for the gradient of an auxiliary head, which never comes."""
        trained = [parameter for parameter in self._module.parameters() if parameter.requires_grad]
        gradients = torch.autograd.grad(self._idle_logits().sum(), trained, allow_unused=True)
        for parameter, gradient in zip(trained, gradients, strict=True):
            parameter.requires_grad_(gradient is not None)

    def _idle_logits(self) -> Tensor:
        with evaluating(self._module):
            return self.logits(self._blank)

    def passing(self, last: bool) -> AbstractContextManager[Any]:
        """For a forward and backward pass. The last of a step adds up all processes' gradients."""
        return nullcontext() if last else self._apart()

    def backward(self, loss: Tensor) -> None:
        (loss * self._size).backward()  # DistributedDataParallel takes the mean

    def idle(self, scale: Callable[[Tensor], Tensor]) -> None:
        """Take part in a pass with no photos. A scaler must `scale` a loss before it can step."""
        if self._size > 1:
            scale(0 * self._idle_logits().sum()).backward()

    def total(self, values: Tensor) -> Tensor:
        if self._size > 1:
            dist.all_reduce(values, group=self._group)
        return values

    def share_buffers(self) -> None:
        """Each batch norm has last seen only its own process's photos."""
        for buffer in self._module.buffers() if self._size > 1 else ():
            dist.broadcast(buffer, 0, self._group)
