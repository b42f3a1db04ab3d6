"""What is known of each tensor operation: its kind, and its plain gradient."""

from collections.abc import Callable, Sequence
from enum import Enum, auto

import torch
from torch import Tensor

from xaiwsol.attribution.program import Program, Step, Value, Values, per_axis


class Kind(Enum):
    LINEAR = auto()
    RELU = auto()
    MAX_POOL = auto()
    OTHER = auto()


_LINEAR = {
    *("add", "sub", "rsub", "neg", "affine", "mean", "sum", "avg_pool2d", "adaptive_avg_pool2d"),
    *("reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "expand", "repeat", "permute"),
    *("transpose", "t", "cat", "concat", "stack", "select", "slice", "narrow", "split", "chunk"),
    *("split_with_sizes", "unbind", "index", "index_select", "roll", "flip", "pad", "to"),
    *("type_as", "upsample_nearest2d", "upsample_bilinear2d", "channel_shuffle"),
}
_PRODUCTS = {"mul", "matmul", "mm", "bmm", "conv2d", "linear"}


def kind(step: Step) -> Kind:
    factors = sum(isinstance(argument, Value) for argument in step.arguments.values())
    if step.name in _LINEAR or (step.name in _PRODUCTS and factors == 1):
        return Kind.LINEAR
    if step.name == "batch_norm" and factors == 1 and not step.arguments["training"]:
        return Kind.LINEAR
    if step.name == "div" and not isinstance(step.arguments["other"], Value):
        return Kind.LINEAR
    return {"relu": Kind.RELU, "max_pool2d": Kind.MAX_POOL}.get(step.name, Kind.OTHER)


# From the gradients of a step's outputs to those of its inputs.
Pullback = Callable[[Sequence[Tensor | None]], Sequence[Tensor | None]]


def fixed_pullback(step: Step, program: Program) -> Pullback | None:
    """The pullback of the common linear steps, which needs nothing from the forward pass."""
    arguments, shape = step.arguments, program.shapes[step.inputs[0]]
    if kind(step) is not Kind.LINEAR:
        return None
    if (
        step.name == "add"
        and arguments["alpha"] == 1
        and arguments["self"] is not arguments["other"]
    ):
        operands = [a.number for a in arguments.values() if isinstance(a, Value)]
        if all(program.shapes[v] == program.shapes[step.outputs[0]] for v in operands) and len(
            operands
        ) == len(step.inputs):
            return lambda gradients: [gradients[0]] * len(operands)
    if not isinstance(arguments.get("input"), Value):
        return None
    if step.name == "affine":
        return lambda gradients: [gradients[0] * arguments["scale"]]
    if step.name == "linear":
        return lambda gradients: [gradients[0] @ arguments["weight"]]
    if step.name == "conv2d" and not isinstance(arguments["padding"], str):
        weight = arguments["weight"]
        geometry = [per_axis(arguments[key]) for key in ("stride", "padding", "dilation")]
        only_input = [True, False, False]

        def conv_pullback(gradients: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
            unread = torch.empty(
                shape, dtype=weight.dtype, device=weight.device, memory_format=torch.channels_last
            )
            return torch.ops.aten.convolution_backward(
                gradients[0],
                unread,
                weight,
                None,
                *geometry,
                False,
                [0, 0],
                arguments["groups"],
                only_input,
            )[:1]

        return conv_pullback
    return None


def autograd_pullback(step: Step, values: Values) -> Pullback:
    """The pullback of any step, by running it again under autograd."""
    inputs = {value: values[value].detach() for value in step.inputs}
    for tensor in inputs.values():
        tensor.requires_grad_(tensor.is_floating_point())
    # Constants made while recording are inference tensors, which autograd will not save.
    copies = {
        key: argument.clone()
        for key, argument in step.arguments.items()
        if isinstance(argument, Tensor) and argument.is_inference()
    }
    with torch.enable_grad():
        outputs = Step(step.name, step.function, step.arguments | copies, step.outputs).run(inputs)

    def pullback(gradients: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
        live = [
            (y, g)
            for y, g in zip(outputs, gradients, strict=True)
            if g is not None and y.requires_grad
        ]
        if not live:
            return [None] * len(inputs)
        sources = [tensor for tensor in inputs.values() if tensor.requires_grad]
        ends, seeds = zip(*live, strict=True)
        found = iter(
            torch.autograd.grad(ends, sources, seeds, retain_graph=True, allow_unused=True)
        )
        return [next(found) if tensor.requires_grad else None for tensor in inputs.values()]

    return pullback
