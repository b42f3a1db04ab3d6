"""The fastest routine for a convolution or a linear layer with fixed weights, forward and back.

The choice goes by shapes and the device alone, so a run is repeatable. Where torch lacks oneDNN's
packed operators, and off a CPU or float32, its plain ones serve.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from xaiwsol.attribution.program import per_axis

# Of the input, and of anything to add before the ReLU if there is one.
Convolve = Callable[..., Tensor]
_ONE, _NONE = [1, 1], [0, 0]
_TILES_AT_ONCE, _LEAST_TILES, _LEAST_CHANNELS = 256, 48, 128  # where Winograd's algorithm wins
_FEW_CHANNELS = 8
_mkldnn: Any = torch.ops.mkldnn


class Geometry(NamedTuple):
    padding: list[int]
    stride: list[int] = _ONE
    dilation: list[int] = _ONE
    groups: int = 1

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> "Geometry":
        padding, stride, dilation = (per_axis(arguments[key]) for key in cls._fields[:3])
        return cls(padding, stride, dilation, arguments["groups"])


def is_packable(weight: Tensor) -> bool:
    backend: Any = torch.backends.mkldnn
    is_there = backend.is_available() and backend.enabled and hasattr(_mkldnn, "_linear_pointwise")
    return is_there and weight.is_cpu and weight.dtype == torch.float32


def channels_last(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """On AMD's processors, oneDNN's product is twice as fast as the one that torch would take."""
    if is_packable(weight) and weight.ndim == 2 and not input.requires_grad:
        return _mkldnn._linear_pointwise(input, weight, bias, "none", [], "")
    return F.linear(input, weight, bias)


def convolution(
    weight: Tensor,
    bias: Tensor | None,
    geometry: Geometry,
    shape: torch.Size,
    with_relu: bool = False,
    may_round: bool = True,
) -> Convolve:
    """For a packable weight and inputs of that shape. Winograd's rounds ten times as coarsely."""
    tiles = shape[0] * -(-shape[2] // 4) * -(-shape[3] // 4)
    is_usual = weight.shape[2:] == (3, 3) and geometry == Geometry(_ONE)
    if (
        may_round
        and is_usual
        and min(weight.shape[:2]) >= _LEAST_CHANNELS
        and tiles >= _LEAST_TILES
    ):
        return _by_winograd(weight, bias, shape, with_relu)
    packed = _mkldnn._reorder_convolution_weight(channels_last(weight), *geometry, list(shape))

    def convolve(input: Tensor, addend: Tensor | None = None) -> Tensor:
        # With one channel or one pixel the layouts are alike, and torch 2.6 fails to fuse the sum.
        if addend is not None and not (addend := channels_last(addend)).is_contiguous():
            operands = input, addend, packed, bias, *geometry
            return _mkldnn._convolution_pointwise.binary(
                *operands, "add", None, "relu" if with_relu else None, [], None
            )
        after = "relu" if with_relu and addend is None else "none"
        output = _mkldnn._convolution_pointwise(input, packed, bias, *geometry, after, [], "")
        return output if addend is None else _finished(output, addend, with_relu)

    return convolve


def is_dense(weight: Tensor, geometry: Geometry, shape: torch.Size) -> bool:
    """As in timm's VGG, whose first such layer is most of its weights, and needs no packed copy."""
    return weight.shape[1:] == shape[1:] and geometry == Geometry(_NONE)


def dense(input: Tensor, weight: Tensor, bias: Tensor | None, **_geometry: object) -> Tensor:
    """A convolution as large as its input."""
    return linear(input.flatten(1), weight.flatten(1), bias)[..., None, None]


def _finished(output: Tensor, addend: Tensor | None, with_relu: bool) -> Tensor:
    output = output if addend is None else output.add_(addend)
    return output.relu_() if with_relu else output


def _by_winograd(
    weight: Tensor, bias: Tensor | None, shape: torch.Size, with_relu: bool
) -> Convolve:
    from xaiwsol.attribution import winograd  # most networks need no numba

    (images, channels, height, width), transform = shape, torch.tensor(winograd.WEIGHT_TRANSFORM)
    places = torch.kron(transform, transform).float() @ weight.permute(2, 3, 0, 1).reshape(9, -1)
    rows, across = images * -(-height // 4), -(-width // 4)
    at_once = -(-rows // -(-rows * across // _TILES_AT_ONCE))
    # One grouped convolution is the 36 products of matrices.
    grouped = Geometry(_NONE, groups=winograd.PLACES)
    tiled = torch.Size([1, winograd.PLACES * channels, at_once, across])
    multiply = convolution(places.view(-1, channels, 1, 1), None, grouped, tiled)

    def convolve(input: Tensor, addend: Tensor | None = None) -> Tensor:
        pixels = input.permute(0, 2, 3, 1).contiguous().numpy()
        output = input.new_empty(images, height, width, len(places[0]) // channels)
        for first in range(0, rows, at_once):
            tiles = input.new_empty(min(at_once, rows - first), across, 6, 6, channels)
            winograd.to_tiles(pixels, first, tiles.numpy())
            products = multiply(tiles.flatten(2)[None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            winograd.from_tiles(
                products.reshape(*tiles.shape[:4], -1).numpy(), first, output.numpy()
            )
        output = output if bias is None else output.add_(bias)
        return _finished(output.permute(0, 3, 1, 2), addend, with_relu)

    return convolve


def convolution_back(
    weight: Tensor, geometry: Geometry, shape: torch.Size, output: torch.Size
) -> Convolve:
    """From the gradient by the `output` to that by the input of that `shape`."""
    (padding, stride, dilation, groups), kernel = geometry, weight.shape[2:]
    if is_dense(weight, geometry, shape):
        return lambda gradient: linear(gradient.flatten(1), weight.flatten(1).t()).view(shape)
    reach = [d * (k - 1) - p for d, k, p in zip(dilation, kernel, padding, strict=True)]
    if is_packable(weight) and len(shape) == 4 and min(reach) >= 0:
        # It is a forward convolution with the weights turned round.
        turned = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1).flip(2, 3)
        if stride == _ONE:
            return convolution(turned, None, Geometry(reach, _ONE, dilation, groups), output)
        if kernel == (1, 1):
            return _scattering(
                convolution(turned, None, Geometry(_NONE, groups=groups), output), stride, shape
            )
        if groups == 1 and dilation == _ONE and shape[1] <= _FEW_CHANNELS:
            return _by_phases(weight, geometry, shape, output)
        if groups == 1:
            return _transposed(weight, geometry, shape, output)
    # No bias, not transposed and no output padding; only the input's gradient.
    options = None, stride, padding, dilation, False, _NONE, groups, [True, False, False]
    layout = torch.channels_last if len(shape) == 4 else None

    def back(gradient: Tensor) -> Tensor:
        unread = torch.empty(shape, dtype=weight.dtype, device=weight.device, memory_format=layout)
        return torch.ops.aten.convolution_backward(gradient, unread, weight, *options)[0]

    return back


def _transposed(
    weight: Tensor, geometry: Geometry, shape: torch.Size, output: torch.Size
) -> Convolve:
    padding, stride, dilation, groups = geometry
    axes = zip(shape[2:], weight.shape[2:], padding, stride, dilation, strict=True)
    options = (
        padding,
        [(n + 2 * p - d * (k - 1) - 1) % s for n, k, p, s, d in axes],
        stride,
        dilation,
        groups,
    )
    packed = _mkldnn._reorder_convolution_transpose_weight(
        channels_last(weight), *options, list(output)
    )
    return lambda gradient: _mkldnn._convolution_transpose_pointwise(
        gradient, packed, None, *options, "none", [], ""
    )


def _scattering(convolve: Convolve, stride: list[int], shape: torch.Size) -> Convolve:
    def back(gradient: Tensor) -> Tensor:
        whole = gradient.new_zeros(shape[0], *shape[2:], shape[1]).permute(0, 3, 1, 2)
        whole[:, :, :: stride[0], :: stride[1]] = convolve(gradient)
        return whole

    return back


def _by_phases(
    weight: Tensor, geometry: Geometry, shape: torch.Size, output: torch.Size
) -> Convolve:
    """Each place within the stride becomes its own channels, as a stem's three fill no vector."""
    (down, across), (top, left) = geometry.stride, geometry.padding
    rows, columns = -(-weight.shape[2] // down), -(-weight.shape[3] // across)
    padded = F.pad(
        weight, (0, columns * across - weight.shape[3], 0, rows * down - weight.shape[2])
    )
    phases = padded.reshape(*weight.shape[:2], rows, down, columns, across).permute(
        3, 5, 1, 0, 2, 4
    )
    convolve = convolution(
        phases.flatten(0, 2).flip(2, 3), None, Geometry([rows - 1, columns - 1]), output
    )

    def back(gradient: Tensor) -> Tensor:
        parts = convolve(gradient).unflatten(1, (down, across, -1))
        whole = parts.permute(0, 4, 1, 5, 2, 3).flatten(1, 2).flatten(2, 3).permute(0, 3, 1, 2)
        cuts = -left, shape[3] + left - whole.shape[3], -top, shape[2] + top - whole.shape[2]
        return F.pad(whole, cuts)

    return back
