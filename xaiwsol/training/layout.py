"""The memory layout of a network in training."""

import torch
from torch import nn

_VECTOR = 16  # floats in AVX-512


def lay_out(module: nn.Module, device: torch.device) -> nn.Module:
    """Move it to the device with its channels last, which is faster, wherever that is safe."""
    module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in filter(_overruns, module.modules()) if device.type == "cpu" else ():
        layer.to(memory_format=torch.contiguous_format)
        layer.register_forward_pre_hook(lambda _, inputs: tuple(x.contiguous() for x in inputs))
    return module


def _overruns(layer: nn.Module) -> bool:
    """With channels last, its weights' gradient corrupts the heap: uxlfoundation/oneDNN#6035."""
    return (
        isinstance(layer, nn.Conv2d)
        and layer.kernel_size == (1, 1)
        and layer.stride != (1, 1)
        and layer.in_channels // layer.groups < _VECTOR
    )
