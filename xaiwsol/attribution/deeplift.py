"""DeepLIFT's sweep. Each rule keeps the sum: slopes times changes add up to the output's change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from xaiwsol.attribution.max_pools import MaxPoolRule
from xaiwsol.attribution.operations import Gradients, Kind, autograd_pullback, kind, only
from xaiwsol.attribution.program import Program, Step, Values
from xaiwsol.attribution.rules import Gradient, Plain, Readout, unknown_operation

ImageAxes = Callable[[], Mapping[int, int]]  # by value; found only if a rule asks for them
_PATH_STEPS = 16
_DIVISIONS = {"div", "rsqrt", "reciprocal", "pow"}
# These bend ever more sharply towards zero, so a change is small only beside the value itself.
_SCALE_FREE = {"pow", "sqrt", "rsqrt", "reciprocal", "log", "sign", "least_norm"}


class _Term(NamedTuple):
    """An input or output of a step, in the sum that is kept along `axes`."""

    slope: Tensor
    change: Tensor
    axes: list[int]

    def total(self, tensor: Tensor) -> Tensor:
        return tensor.sum(self.axes, keepdim=True) if self.axes else tensor


class DeepLift(Gradient):
    """The rescale rule: slopes between the baseline's activations and the image's."""

    def __init__(
        self, steps: list[Step], baseline: Values, output: int, image_axes: ImageAxes
    ) -> None:
        self.logits = baseline[output]
        self.baseline: Values = {}
        self.constants: dict[int, tuple[Tensor, ...]] = {}  # by the step's output
        self.pools: dict[int, MaxPoolRule] = {}  # likewise
        self.axes: dict[tuple[int, int], list[int]] = {}  # by the step's output and the value
        for step in steps:
            key = step.outputs[0]
            if kind(step) is Kind.RELU:
                self.constants[key] = (_once(baseline[step.inputs[0]]).clone(),)
            elif kind(step) in (Kind.RECTIFIER, Kind.POINTWISE):
                self.constants[key] = _pointwise_constants(step, _once(baseline[step.inputs[0]]))
            elif kind(step) is Kind.MAX_POOL:
                self.pools[key] = MaxPoolRule(step, _once(baseline[step.inputs[0]]))
            elif kind(step) is not Kind.LINEAR:
                for value in self.reads(step):
                    self.baseline[value] = baseline[value]
                    if kind(step) is Kind.MIXING:
                        rank = baseline[value].ndim
                        self.axes[key, value] = _mixed_axes(step, value, rank, image_axes)

    @classmethod
    def refusal(cls, program: Program, steps: list[Step]) -> str | None:
        return unknown_operation("DeepLIFT", steps)

    @staticmethod
    def reads(step: Step) -> tuple[int, ...]:
        both_ends = kind(step) in (Kind.RECTIFIER, Kind.POINTWISE, Kind.MIXING)
        return step.inputs + step.outputs if both_ends else step.inputs

    @staticmethod
    def on_baseline(step: Step) -> Step:
        """Zeros divided by their own length stay zeros, as in `F.normalize`."""
        if step.name not in _DIVISIONS:
            return step
        return replace(step, function=lambda **given: step.function(**given).nan_to_num(0, 0, 0))

    def cross(self, step: Step, values: Values, gradients: Gradients, plain: Plain) -> Gradients:
        step_kind = kind(step)
        if step_kind is Kind.LINEAR:
            return plain()(gradients)
        x = values[step.inputs[0]]
        gradient = only(gradients)
        if step_kind is Kind.RELU:
            return [_through_relu(x, self.constants[step.outputs[0]][0], gradient)]
        if step_kind in (Kind.RECTIFIER, Kind.POINTWISE):
            before, after, tangent, small = self.constants[step.outputs[0]]
            change = x - before
            slope = (values[step.outputs[0]] - after).div_(change)
            return [torch.where(change.abs_() <= small, tangent, slope).mul_(gradient)]
        if step_kind is Kind.MAX_POOL:
            pool = self.pools[step.outputs[0]]
            return plain()(gradients) if pool.is_plain else [pool.multipliers(x, gradient)]
        return self._at_midpoint(step, values, gradients)

    def _at_midpoint(self, step: Step, values: Values, gradients: Gradients) -> Gradients:
        """The gradient halfway is exact for a product. For the rest it is corrected to be."""

        def ends(value: int) -> tuple[Tensor, Tensor]:
            before, after = self.baseline[value], values[value]
            if step.name == "softmax" and value in step.inputs:  # a mask's -inf has not changed
                return before.nan_to_num(torch.nan), after.nan_to_num(torch.nan)
            return before, after

        both = {value: ends(value) for value in self.reads(step)}
        halfway = {value: torch.lerp(*both[value], 0.5) for value in step.inputs}
        slopes = autograd_pullback(step, halfway)(gradients)
        if kind(step) is Kind.PRODUCT:
            return slopes

        def terms(numbers: Sequence[int], their_slopes: Gradients) -> dict[int, _Term]:
            return {
                v: _Term(slope, both[v][1] - both[v][0], self.axes[step.outputs[0], v])
                for v, slope in zip(numbers, their_slopes, strict=True)
                if slope is not None
            }

        inputs, outputs = terms(step.inputs, slopes), terms(step.outputs, gradients)
        corrected = _conserving(list(inputs.values()), list(outputs.values()))
        return list(map(dict(zip(inputs, corrected, strict=True)).get, step.inputs))

    def through_readout(self, readout: Readout, logits: Tensor, gradient: Tensor) -> Tensor:
        """The mean gradient on the line from the baseline's logits, corrected to keep the sum."""
        change = logits - self.logits
        slope = torch.zeros_like(logits)
        for step in range(_PATH_STEPS):
            point = self.logits + (step + 0.5) / _PATH_STEPS * change
            slope += super().through_readout(readout, point, gradient) / _PATH_STEPS
        scores = _Term(gradient, readout(logits) - readout(self.logits), [1])
        return _conserving([_Term(slope, change, [1])], [scores])[0]


def _through_relu(x: Tensor, before: Tensor, gradient: Tensor) -> Tensor:
    if not (x.is_cpu and x.ndim == 4 and x.dtype == gradient.dtype == torch.float32):
        size = x.abs().add_(before.abs()).add_(torch.finfo(x.dtype).tiny)
        return x.relu().add_(before.relu()).div_(size).mul_(gradient)
    from xaiwsol.attribution.rescale import rescaled  # other methods need no numba

    out = torch.empty_like(x, memory_format=torch.channels_last)
    tensors = (t.permute(0, 2, 3, 1).contiguous() for t in (x, before, gradient, out))
    rescaled(*(tensor.view(len(tensor), -1).numpy() for tensor in tensors))
    return out


def _pointwise_constants(step: Step, before: Tensor) -> tuple[Tensor, ...]:
    """The baseline's input, output and slope, and the change up to which that slope is used."""
    after = only(DeepLift.on_baseline(step).run({step.inputs[0]: before}))
    tangent = only(autograd_pullback(step, {step.inputs[0]: before})([torch.ones_like(after)]))
    scale = before.abs() if step.name in _SCALE_FREE else before.new_ones(())
    return before, after, tangent.nan_to_num(0, 0, 0), scale * torch.finfo(before.dtype).eps ** 0.5


def _mixed_axes(step: Step, value: int, rank: int, image_axes: ImageAxes) -> list[int]:
    """The axes along which a mixing step's values act on each other: never that of the images."""
    if "normalized_shape" in step.arguments:
        return list(range(-len(step.arguments["normalized_shape"]), 0))
    if step.name.endswith("softmax"):
        return [step.arguments["dim"]]
    if step.name == "scaled_dot_product_attention":
        return [-2, -1]
    return [axis for axis in range(rank) if axis != image_axes().get(value)]


def _conserving(inputs: Sequence[_Term], outputs: Sequence[_Term]) -> list[Tensor]:
    """The inputs' nearest slopes whose products with the changes sum to the outputs'."""

    def added(parts: Sequence[Tensor]) -> Tensor:
        return torch.stack([part.flatten() for part in parts]).sum(0)

    sums, wanted = ([t.total(t.slope * t.change) for t in terms] for terms in (inputs, outputs))
    length = added([term.total(term.change.square()) for term in inputs])
    # Where next to nothing changed, the shortfall is rounding noise.
    moved = length > torch.finfo(length.dtype).eps
    rate = torch.where(moved, (added(wanted) - added(sums)) / length, 0)
    return [
        torch.addcmul(term.slope, rate.reshape(part.shape), term.change)
        for term, part in zip(inputs, sums, strict=True)
    ]


def _once(batch: Tensor) -> Tensor:
    """One image's share of a tensor that is the same for the whole batch, to save memory."""
    return batch[:1] if batch.ndim and (batch == batch[:1]).all() else batch
