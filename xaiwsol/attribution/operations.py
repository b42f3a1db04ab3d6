"""What is known of each tensor operation: its kind, and its plain gradient."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import cast

import torch
from torch import Tensor

from xaiwsol.attribution.kernels import Geometry, convolution_back, linear
from xaiwsol.attribution.program import Program, Step, Value, Values, replaced


class Kind(Enum):
    LINEAR = auto()
    RELU = auto()
    MAX_POOL = auto()
    RECTIFIER = auto()  # ReLU's kin
    POINTWISE = auto()
    PRODUCT = auto()  # of two tensors that both depend on the image
    MIXING = auto()  # a smooth function of many values: a norm, a softmax, attention
    UNKNOWN = auto()


_KINDS = {
    Kind.LINEAR: """add sub subtract rsub neg affine columns mean sum cumsum to type_as
        avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d
        adaptive_avg_pool3d reshape reshape_as view_as flatten unflatten squeeze unsqueeze expand
        expand_as broadcast_to repeat tile permute transpose swapaxes swapdims movedim moveaxis t
        mT numpy_T cat concat concatenate hstack stack select slice narrow split split_with_sizes
        tensor_split chunk unbind diagonal triu tril roll flip rot90 pad constant_pad_nd unfold
        im2col col2im pixel_shuffle pixel_unshuffle channel_shuffle upsample_nearest2d
        _upsample_nearest_exact2d upsample_bilinear2d _upsample_bilinear2d_aa upsample_bicubic2d
        _upsample_bicubic2d_aa""",
    Kind.PRODUCT: """mul multiply matmul linalg_matmul mm bmm addmm baddbmm addcmul einsum tensordot
        linear bilinear conv1d conv2d conv3d conv_transpose2d""",
    Kind.RELU: "relu",
    Kind.MAX_POOL: """max_pool1d max_pool2d max_pool3d max_pool1d_with_indices
        max_pool2d_with_indices adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d""",
    Kind.RECTIFIER: """relu6 hardtanh clamp clamp_min clamp_max clip threshold leaky_relu elu celu
        selu gelu silu mish hardswish softplus prelu""",
    Kind.POINTWISE: """sigmoid log_sigmoid hardsigmoid tanh exp expm1 log log1p sqrt rsqrt
        reciprocal pow square abs sign erf sin cos acos least_norm""",
    Kind.MIXING: """layer_norm rms_norm group_norm instance_norm softmax log_softmax logsumexp norm
        linalg_norm linalg_vector_norm frobenius_norm var std var_mean std_mean div max amax
        maximum min amin minimum median topk sort prod glu cosine_similarity cdist
        scaled_dot_product_attention lstm gru rnn_tanh rnn_relu lstm_cell gru_cell""",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}
# Linear in these arguments, while the others, such as an index, do not depend on the image.
_LINEAR_IN = {
    "batch_norm": {"input"},
    "where": {"self", "other"},
    "grid_sampler": {"input"},
    **{name: {"self"} for name in ("div", "masked_fill", "repeat_interleave")},
    **{name: {"self"} for name in ("index", "index_select", "gather")},
}
_RECURRENT = {"lstm", "gru", "rnn_tanh", "rnn_relu"}


def kind(step: Step) -> Kind:
    """The step's kind, by its operation and by which of its arguments depend on the image."""
    usual = _KIND_OF.get(step.name, Kind.UNKNOWN)
    if step.name in _LINEAR_IN and _LINEAR_IN[step.name].issuperset(step.varying):
        return Kind.UNKNOWN if step.arguments.get("training") else Kind.LINEAR
    if usual is Kind.PRODUCT and len(step.varying) == 1:
        return Kind.LINEAR
    if step.name == "einsum" and len(step.varying) > 2:  # halfway is exact only for two factors
        return Kind.MIXING
    if usual in (Kind.RECTIFIER, Kind.POINTWISE) and step.varying != ("self",):
        return Kind.UNKNOWN
    return usual


def final_bias(program: Program) -> Tensor | None:
    """The final layer's bias, if a linear layer with one gives the logits."""
    value = program.output
    _, classes = program.shapes[value]
    for step in reversed(program.steps):
        if value not in step.outputs:
            continue
        if step.name not in ("columns", "reshape", "flatten", "squeeze"):
            bias = step.arguments.get("bias") if step.name in ("linear", "conv2d") else None
            return bias if isinstance(bias, Tensor) and len(bias) == classes else None
        value = step.inputs[0]
    return None


Gradients = Sequence[Tensor | None]
# From the gradients of a step's outputs to those of its inputs.
Pullback = Callable[[Gradients], Gradients]


def only(gradients: Gradients) -> Tensor:
    """The gradient of a step that has one output."""
    return cast(Tensor, gradients[0])


def fixed_pullback(step: Step, program: Program) -> Pullback | None:
    """The pullback of the common linear steps, which needs nothing from the forward pass."""
    if kind(step) is not Kind.LINEAR:
        return None
    arguments = step.arguments
    shapes = [program.shapes[value] for value in step.inputs]
    shape = shapes[0]
    if step.name == "add" and arguments["alpha"] == 1 and len(step.varying) == len(shapes):
        broadcasts = set(shapes) != {program.shapes[step.outputs[0]]}
        return None if broadcasts else lambda gradients: [gradients[0]] * len(shapes)
    if step.name == "cat" and list(map(Value, step.inputs)) == arguments["tensors"]:
        sizes = [part[arguments["dim"]] for part in shapes]
        return lambda gradients: only(gradients).split(sizes, arguments["dim"])
    if step.name == "permute":
        back = sorted(range(len(shape)), key=lambda axis: arguments["dims"][axis] % len(shape))
        return lambda gradients: [only(gradients).permute(back)]
    if step.name in ("reshape", "flatten", "squeeze", "unsqueeze"):
        return lambda gradients: [only(gradients).reshape(shape)]
    if not isinstance(arguments.get("input"), Value):
        return None
    if step.name == "affine":
        return lambda gradients: [gradients[0] * arguments["scale"]]
    if step.name == "linear":
        return lambda gradients: [linear(only(gradients), arguments["weight"].t())]
    if step.name == "conv2d" and not isinstance(arguments["padding"], str):
        output = program.shapes[step.outputs[0]]
        convolve = convolution_back(arguments["weight"], Geometry.of(arguments), shape, output)
        return lambda gradients: [convolve(only(gradients))]
    return None


def differentiable(step: Step) -> Step:
    """The step as autograd needs it: it will not save the inference tensors of a recording."""
    arguments = replaced(step.arguments, Tensor, lambda t: t.clone() if t.is_inference() else t)
    if step.name in _RECURRENT:  # cuDNN keeps what their gradient needs only in training
        arguments |= {"train": True, "dropout": 0.0}
    return replace(step, arguments=arguments)


def autograd_pullback(step: Step, values: Values) -> Pullback:
    """The pullback of any step, by running it again under autograd."""
    inputs = {value: values[value].detach() for value in step.inputs}
    for tensor in inputs.values():
        tensor.requires_grad_(tensor.is_floating_point())
    with torch.enable_grad():
        outputs = differentiable(step).run(inputs)

    def pullback(gradients: Gradients) -> Gradients:
        pairs = zip(outputs, gradients, strict=True)
        live = [(y, gradient) for y, gradient in pairs if gradient is not None and y.requires_grad]
        if not live:
            return [None] * len(inputs)
        sources = [tensor for tensor in inputs.values() if tensor.requires_grad]
        ends, seeds = zip(*live, strict=True)
        slopes = torch.autograd.grad(ends, sources, seeds, retain_graph=True, allow_unused=True)
        by_source = dict(zip(sources, slopes, strict=True))
        return list(map(by_source.get, inputs.values()))

    return pullback
