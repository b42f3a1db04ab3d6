"""A model as other libraries expect it: a module that returns logits, and is theirs to hook."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from xaiwsol.attribution.kinds import Setup
from xaiwsol.attribution.program import INPUT, Step, Value, execute, per_axis, record
from xaiwsol.attribution.rewrite import fold_batch_norms
from xaiwsol.models.outputs import as_columns, logits_in
from xaiwsol.models.precision import copied, unrounded

_UNSQUASH = {"softmax": torch.log, "log_softmax": lambda z: z, "sigmoid": torch.logit}
_POOLING = "kernel_size", "padding", "ceil_mode", "count_include_pad"


class Scores(nn.Module):
    """A copy of the model for any batch, whose output is the scores that targets refer to."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.model = copied(setup.module).eval()
        self.readout = setup.readout
        for part in self.model.modules():
            if isinstance(part, nn.RNNBase):  # cuDNN has their gradient only in training
                part.dropout = 0.0
                part.training = True
        self.final_activation = record(setup.module, setup.example[:1]).final_activation

    def forward(self, images: Tensor) -> Tensor:
        with unrounded():
            logits = logits_in(self.model(images), len(images))
        logits = as_columns(
            _UNSQUASH[self.final_activation](logits) if self.final_activation else logits,
            len(images),
        )
        return self.readout(logits) if self.readout else logits


class Layered(nn.Module):
    """The recorded model at the example's size: batch norms folded, and a module for each step.

    Libraries that hook modules would miss a ReLU that is a function, or a residual sum.
    """

    def __init__(self, setup: Setup, summing: Callable[[], nn.Module] | None = None) -> None:
        super().__init__()
        self.readout = setup.readout
        self.parts = nn.ModuleList()
        with torch.no_grad():
            program = fold_batch_norms(record(setup.module, setup.example), set())
        self.output = program.output
        self.steps = [self._as_module(step, summing) for step in program.steps]

    def _as_module(self, step: Step, summing: Callable[[], nn.Module] | None) -> Step:
        given: dict[str, Any] = {
            k: v.clone() if isinstance(v, Tensor) else v for k, v in step.arguments.items()
        }
        part: nn.Module
        if step.name == "relu":
            part = nn.ReLU()
        elif step.name == "adaptive_avg_pool2d":
            part = nn.AdaptiveAvgPool2d(given["output_size"])
        elif step.name == "avg_pool2d":
            options: dict[str, Any] = {key: given[key] for key in _POOLING}
            part = nn.AvgPool2d(stride=given["stride"] or None, **options)
        elif step.name in ("conv2d", "linear", "affine") and len(step.inputs) == 1:
            part = _weighted(step.name, given)
        elif step.name == "add" and summing and len(step.inputs) == 2:
            self.parts.append(total := summing())
            operands = {"x": list(map(Value, step.inputs))}
            return replace(step, function=lambda x: total(torch.stack(x, -1)), arguments=operands)
        else:
            return replace(step, arguments=given)
        self.parts.append(part)
        return replace(step, function=lambda x: part(x), arguments={"x": Value(step.inputs[0])})

    def forward(self, images: Tensor) -> Tensor:
        logits = execute(self.steps, {INPUT: images}, {self.output})[self.output]
        return self.readout(logits) if self.readout else logits


def _weighted(name: str, given: dict[str, Any]) -> nn.Module:
    part: nn.Linear | nn.Conv2d
    if name == "affine":  # a batch norm that could not be folded
        given = {"weight": given["scale"].view(-1, 1, 1, 1), "bias": given["shift"].flatten()}
        part = nn.Conv2d(1, 1, 1, device="meta")
        part.groups = len(given["bias"])
    elif name == "linear":
        part = nn.Linear(1, 1, device="meta")
    else:
        part = nn.Conv2d(1, 1, 1, device="meta")
        for key in ("stride", "padding", "dilation"):
            setattr(part, key, given[key] if isinstance(given[key], str) else per_axis(given[key]))
        part.groups = given["groups"]
    part.weight = nn.Parameter(given["weight"], requires_grad=False)
    part.bias = None if given["bias"] is None else nn.Parameter(given["bias"], requires_grad=False)
    return part
