"""The fastest routine for a convolution or a linear layer with fixed weights."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from xaiwsol.attribution.program import Program


def _is_for_onednn(weight: Tensor) -> bool:
    mkldnn: Any = torch.backends.mkldnn
    is_there = mkldnn.is_available() and mkldnn.enabled
    return is_there and weight.is_cpu and weight.dtype == torch.float32


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """On AMD's processors, oneDNN's product is twice as fast as the one that torch would take."""
    if _is_for_onednn(weight) and weight.ndim == 2 and not input.requires_grad:
        return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")
    return F.linear(input, weight, bias)


def with_fast_kernels(program: Program) -> Program:
    """On one thread, torch would give small batches' 1×1 convolutions to a far slower routine."""
    steps = []
    for step in program.steps:
        if step.name == "linear" and step.has_fixed_weights:
            step = replace(step, function=linear)
        elif step.name == "conv2d" and step.has_fixed_weights:
            weight, padding = step.arguments["weight"], step.arguments["padding"]
            is_batch = len(program.shapes[step.inputs[0]]) == 4
            if is_batch and _is_for_onednn(weight) and not isinstance(padding, str):
                step = replace(step, function=_convolution)
        steps.append(step)
    return replace(program, steps=steps)


def _convolution(input: Tensor, weight: Tensor, bias: Tensor | None, **geometry: Any) -> Tensor:
    return torch.mkldnn_convolution(input, weight, bias, **geometry)
