"""What is known of each tensor operation: its kind, and its plain gradient."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import cast

import torch
from torch import Tensor

from xaiwsol.attribution.program import Program, Step, Value, Values, per_axis


class Kind(Enum):
    LINEAR = auto()
    RELU = auto()
    MAX_POOL = auto()
    RECTIFIER = auto()  # ReLU's kin
    POINTWISE = auto()
    PRODUCT = auto()  # of two tensors that both depend on the image
    MIXING = auto()  # a smooth function of many values: a norm, a softmax, attention
    UNKNOWN = auto()


_LINEAR = {
    *(
        "add",
        "sub",
        "rsub",
        "neg",
        "affine",
        "columns",
        "mean",
        "sum",
        "avg_pool2d",
        "adaptive_avg_pool2d",
    ),
    *("reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "expand", "repeat", "permute"),
    *("transpose", "t", "cat", "concat", "stack", "select", "slice", "narrow", "split", "chunk"),
    *("split_with_sizes", "unbind", "index", "index_select", "roll", "flip", "pad", "to"),
    *("type_as", "upsample_nearest2d", "upsample_bilinear2d", "channel_shuffle"),
}
_PRODUCTS = {"mul", "matmul", "mm", "bmm", "conv2d", "linear"}


_KINDS = {
    Kind.RELU: "relu",
    Kind.MAX_POOL: "max_pool2d",
    Kind.RECTIFIER: """relu6 hardtanh clamp clamp_min clip threshold leaky_relu elu celu selu gelu
        silu mish hardswish softplus prelu""",
    Kind.POINTWISE: "sigmoid hardsigmoid tanh exp log sqrt rsqrt reciprocal pow square abs erf",
    Kind.MIXING: """layer_norm rms_norm group_norm instance_norm softmax log_softmax norm var std
        scaled_dot_product_attention linalg_vector_norm div amax adaptive_max_pool2d maximum""",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}


def kind(step: Step) -> Kind:
    varying = {name for name, argument in step.arguments.items() if isinstance(argument, Value)}
    if step.name in _LINEAR:
        return Kind.LINEAR
    if step.name in _PRODUCTS:
        return Kind.LINEAR if len(varying) == 1 else Kind.PRODUCT
    if step.name == "addcmul":
        return Kind.PRODUCT
    if (step.name == "batch_norm" and not step.arguments["training"]) or (
        step.name in ("div", "masked_fill") and varying == {"self"}
    ):
        return Kind.LINEAR
    found = _KIND_OF.get(step.name, Kind.UNKNOWN)
    return (
        Kind.UNKNOWN if found in (Kind.RECTIFIER, Kind.POINTWISE) and varying != {"self"} else found
    )


def mixed_axes(step: Step, rank: int) -> list[int]:
    """The axes along which a mixing step's values act on each other."""
    if "normalized_shape" in step.arguments:
        return list(range(-len(step.arguments["normalized_shape"]), 0))
    if step.name.endswith("softmax"):
        return [step.arguments["dim"]]
    return [-2, -1] if step.name == "scaled_dot_product_attention" else list(range(1, rank))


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
    if step.name == "cat" and list(map(Value, step.inputs)) == arguments["tensors"]:
        sizes = [program.shapes[value][arguments["dim"]] for value in step.inputs]
        return lambda gradients: cast(Tensor, gradients[0]).split(sizes, arguments["dim"])
    if step.name == "permute":
        back = sorted(range(len(shape)), key=lambda axis: arguments["dims"][axis] % len(shape))
        return lambda gradients: [cast(Tensor, gradients[0]).permute(back)]
    if step.name in ("reshape", "flatten", "squeeze", "unsqueeze"):
        return lambda gradients: [cast(Tensor, gradients[0]).reshape(shape)]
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
