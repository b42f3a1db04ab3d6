"""A hash of what a network computes, whatever its code and its modules are called."""

import hashlib
from typing import Any

import torch
from torch import Tensor, nn

from xaiwsol.attribution.program import INPUT, Program, Value

# How torch is to run a step, which says nothing about its result.
_HINTS = {"cudnn_enabled", "cudnn_enable", "momentum", "memory_format", "device", "layout"}


def value_hashes(program: Program, module: nn.Module) -> dict[int, str]:
    """For each value of the program, a hash of all the operations that lead to it.

    A weight counts only by its place in the state dict, as the weights have a hash of their own.
    """
    weights = {_place(t): number for number, t in enumerate(module.state_dict().values())}
    hashes = {INPUT: "input"}

    def describe(argument: Any) -> Any:
        if isinstance(argument, Value):
            return hashes[argument.number]
        if isinstance(argument, Tensor):
            number = weights.get(_place(argument))
            return _summary(argument) if number is None else f"weight {number}"
        if isinstance(argument, list | tuple):
            return list(map(describe, argument))
        return float(argument) if isinstance(argument, int) else argument

    for step in program.steps:
        described = {key: describe(a) for key, a in step.arguments.items() if key not in _HINTS}
        # Later releases of torch add arguments that are off by default.
        arguments = sorted(item for item in described.items() if item[1])
        for place, output in enumerate(step.outputs):
            text = repr((step.name, arguments, place))
            hashes[output] = hashlib.sha256(text.encode()).hexdigest()[:24]
    return hashes


def _place(tensor: Tensor) -> tuple[int, torch.Size, tuple[int, ...]]:
    return tensor.data_ptr(), tensor.shape, tensor.stride()


def _summary(constant: Tensor) -> str:
    """To five digits, as a constant that the model derives is rounded otherwise on each machine."""
    values = constant.flatten().cpu().double().nan_to_num(0, 1e9, -1e9)
    ramp = torch.arange(len(values), dtype=torch.float64).mul_(0.618034).frac_().add_(1)
    positive, negative = (float(side.relu() @ ramp) for side in (values, -values))
    return f"{list(constant.shape)} {positive:z.4e} {negative:z.4e}"
