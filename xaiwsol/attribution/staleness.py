"""Noticing that a module has changed since it was recorded."""

from typing import Any

import torch
from torch import Tensor, nn

_PIECE = 4096
_PLAIN = {bool, int, float, str}


class Watch:
    """torch's version counters miss `.data` and fused optimisers, so the weights are read."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module
        self._probe = torch.rand(_PIECE, generator=torch.Generator().manual_seed(0)) + 1
        self._state: object = None

    def has_changed(self) -> bool:
        """Since the last call."""
        parts = list(self._module.modules())
        owned: list[Any] = []
        for part in parts:
            attributes = vars(part) | {"training": None}
            owned += [*part._parameters.values(), *part._buffers.values(), *attributes.values()]
        tensors = [value.detach() for value in owned if isinstance(value, Tensor) and value.numel()]
        layout = [(id(p), *p._forward_hooks, *p._forward_pre_hooks) for p in parts]
        owned += [item for value in owned if type(value) is tuple for item in value]
        settings = [value for value in owned if type(value) in _PLAIN]
        places = [(t.data_ptr(), t.dtype) for t in tensors]
        sums = torch.cat([self._sums(t) for t in tensors]).cpu().numpy() if tensors else b""
        before, self._state = self._state, (layout, settings, places, bytes(sums))
        return before != self._state

    def _sums(self, tensor: Tensor) -> Tensor:
        """Of the values in the order of their memory, each weighted by its place."""
        if not tensor.is_contiguous():
            tensor = tensor.permute(tensor.dim_order())
        values = tensor.reshape(-1).float()
        if (rest := len(values) % _PIECE) == len(values):
            return values
        rows = values[rest:].view(-1, _PIECE)
        return torch.cat([values[:rest], rows @ self._probe.to(rows.device)])
