"""How each backward sweep crosses a non-linearity. Linear steps pass all sweeps alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import torch
from torch import Tensor

from xaiwsol.attribution.operations import Kind, Pullback, autograd_pullback, kind, mixed_axes
from xaiwsol.attribution.program import Program, Step, Values

Gradients = Sequence[Tensor | None]
Head = Callable[[Tensor], Tensor]
Plain = Callable[[], Pullback]  # the step's plain pullback, built only if a rule asks for it
_PATH_STEPS = 16


class Gradient:
    """The plain gradient."""

    @classmethod
    def refusal(cls, program: Program, steps: list[Step]) -> str | None:
        """Why the rule cannot sweep these steps of the program, if it cannot."""
        return None

    @staticmethod
    def reads(step: Step) -> tuple[int, ...]:
        return step.inputs

    def cross(self, step: Step, values: Values, gradients: Gradients, plain: Plain) -> Gradients:
        if step.name == "relu":
            return [torch.ops.aten.threshold_backward(gradients[0], values[step.inputs[0]], 0)]
        return plain()(gradients)

    def through_head(self, head: Head, logits: Tensor, gradient: Tensor) -> Tensor:
        with torch.enable_grad():
            logits = logits.detach().requires_grad_()
            return torch.autograd.grad(head(logits), logits, gradient)[0]


def _undefined(title: str, steps: list[Step]) -> str | None:
    strange = next((step.name for step in steps if kind(step) is Kind.UNKNOWN), None)
    return strange and f"{title} is not defined for this model's operation '{strange}'."


class Guided(Gradient):
    """Guided backpropagation: a rectifier passes only positive gradients, by positive slopes."""

    @classmethod
    def refusal(cls, program: Program, steps: list[Step]) -> str | None:
        if not any(kind(step) in (Kind.RELU, Kind.RECTIFIER) for step in program.steps):
            others = sorted({step.name for step in program.steps if kind(step) is not Kind.LINEAR})
            return (
                "Guided backpropagation needs a ReLU or its kin, and this model has only "
                f"{', '.join(others) or 'linear operations'}."
            )
        return _undefined("Guided backpropagation", steps)

    def cross(self, step: Step, values: Values, gradients: Gradients, plain: Plain) -> Gradients:
        if step.name == "layer_norm" and len(step.inputs) == 1:
            # Its statistics count as constants, like a batch norm's. With their gradient, the
            # channels would sum to zero at every position, and the map would be rounding noise.
            x, norm = values[step.inputs[0]], step.arguments
            inverse_deviation = torch.native_layer_norm(
                x, norm["normalized_shape"], None, None, norm["eps"]
            )[2]
            scaled = _only(gradients) * inverse_deviation
            return [scaled if norm["weight"] is None else scaled.mul_(norm["weight"])]
        if kind(step) not in (Kind.RELU, Kind.RECTIFIER):
            return plain()(gradients)
        if kind(step) is Kind.RECTIFIER:  # which may slope downwards
            gradients = [_only(gradients).clamp_min(0)]
        return [_only(super().cross(step, values, gradients, plain)).clamp_min_(0)]


class DeepLift(Gradient):
    """The rescale rule: slopes between the baseline's activations and the image's."""

    def __init__(self, steps: list[Step], baseline: Values, output: int) -> None:
        self.logits = baseline[output]
        self.baseline: Values = {}
        self.constants: dict[int, tuple[Tensor, ...]] = {}  # by the step's output
        for step in steps:
            if kind(step) is Kind.RELU:
                before = _once(baseline[step.inputs[0]])
                tiny = torch.finfo(before.dtype).tiny  # 0 / 0 is to be 0, as in the gradient
                self.constants[step.outputs[0]] = before.relu(), before.abs() + tiny
            elif kind(step) in (Kind.RECTIFIER, Kind.POINTWISE):
                before = _once(baseline[step.inputs[0]])
                after = _only(step.run({step.inputs[0]: before}))
                pullback = autograd_pullback(step, {step.inputs[0]: before})
                tangent = _only(pullback([torch.ones_like(after)]))
                self.constants[step.outputs[0]] = before, after, tangent
            elif kind(step) is not Kind.LINEAR:
                self.baseline |= {value: baseline[value] for value in self.reads(step)}

    @classmethod
    def refusal(cls, program: Program, steps: list[Step]) -> str | None:
        return _undefined("DeepLIFT", steps)

    @staticmethod
    def reads(step: Step) -> tuple[int, ...]:
        both_ends = kind(step) in (Kind.RECTIFIER, Kind.POINTWISE, Kind.MIXING)
        return step.inputs + step.outputs if both_ends else step.inputs

    def cross(self, step: Step, values: Values, gradients: Gradients, plain: Plain) -> Gradients:
        if kind(step) is Kind.LINEAR:
            return plain()(gradients)
        x, gradient = values[step.inputs[0]], _only(gradients)
        if kind(step) is Kind.RELU:
            # (relu(x) - relu(b)) / (x - b) equals (relu(x) + relu(b)) / (|x| + |b|), which needs
            # no case for x = b.
            positive, size = self.constants[step.outputs[0]]
            return [x.relu().add_(positive).div_(x.abs().add_(size)).mul_(gradient)]
        if kind(step) in (Kind.RECTIFIER, Kind.POINTWISE):
            before, after, tangent = self.constants[step.outputs[0]]
            change = x - before
            slope = (values[step.outputs[0]] - after).div_(change)
            close = change.abs_() < torch.finfo(x.dtype).eps ** 0.5
            return [torch.where(close, tangent, slope).mul_(gradient)]
        if kind(step) is Kind.MAX_POOL:
            before = self.baseline[step.inputs[0]]
            even = (before == before[..., :1, :1]).all()
            return (
                plain()(gradients) if even else [_max_pool_multipliers(step, x, before, gradient)]
            )
        return self._at_midpoint(step, values, gradient)

    def _at_midpoint(self, step: Step, values: Values, gradient: Tensor) -> Gradients:
        """The gradient halfway is exact for a product. For the rest it is corrected to be."""
        halfway = {
            value: torch.lerp(self.baseline[value], values[value], 0.5) for value in step.inputs
        }
        slopes = autograd_pullback(step, halfway)([gradient])
        if kind(step) is Kind.PRODUCT:
            return slopes
        changes = [values[value] - self.baseline[value] for value in step.inputs]
        owed = (values[step.outputs[0]] - self.baseline[step.outputs[0]]).mul_(gradient)
        return _conserving(cast(list[Tensor], slopes), changes, owed, partial(mixed_axes, step))

    def through_head(self, head: Head, logits: Tensor, gradient: Tensor) -> Tensor:
        """The mean gradient on the line from the baseline's logits, corrected to keep the sum."""
        change, slope = logits - self.logits, torch.zeros_like(logits)
        for step in range(_PATH_STEPS):
            point = self.logits + (step + 0.5) / _PATH_STEPS * change
            slope += super().through_head(head, point, gradient) / _PATH_STEPS
        owed = gradient * (head(logits) - head(self.logits))
        return _conserving([slope], [change], owed, lambda _: [1])[0]


def _only(gradients: Gradients) -> Tensor:
    return cast(Tensor, gradients[0])


def _conserving(
    slopes: Sequence[Tensor],
    changes: Sequence[Tensor],
    owed: Tensor,
    axes: Callable[[int], list[int]],
) -> list[Tensor]:
    """The nearest slopes whose products with the changes sum to what is owed, along the axes."""

    def total(tensor: Tensor) -> Tensor:
        return tensor.sum(own, keepdim=True) if (own := axes(tensor.ndim)) else tensor

    paid = [total(slope * change) for slope, change in zip(slopes, changes, strict=True)]
    shape = paid[0].shape
    shortfall = total(owed).reshape(shape) - sum(part.reshape(shape) for part in paid)
    length = torch.stack([total(change.square()).reshape(shape) for change in changes]).sum(0)
    # Where next to nothing changed, the shortfall is rounding noise.
    rate = torch.where(length > torch.finfo(length.dtype).eps, shortfall / length, 0)
    return [
        torch.addcmul(slope, rate.reshape(part.shape), change)
        for slope, change, part in zip(slopes, changes, paid, strict=True)
    ]


def _once(batch: Tensor) -> Tensor:
    """One image's share of a tensor that is the same for the whole batch, to save memory."""
    return batch[:1] if batch.ndim and (batch == batch[:1]).all() else batch


def _max_pool_multipliers(step: Step, image: Tensor, baseline: Tensor, gradient: Tensor) -> Tensor:
    """Give each window's change to the input that explains it, so that the sum is kept.

    That is the image's maximum, unless the output fell and the baseline's maximum lies elsewhere.
    """
    pool = torch.ops.aten.max_pool2d_with_indices
    after, place = (t.flatten(2) for t in pool(**step.arguments | {"self": image}))
    before, old_place = (t.flatten(2) for t in pool(**step.arguments | {"self": baseline}))
    moved = (after < before) & (baseline.flatten(2).gather(2, place) < before)
    place = torch.where(moved, old_place, place)
    change = (image - baseline).flatten(2)
    cause = change.gather(2, place)
    slope = torch.where(cause == 0, 1, (after - before) / cause)
    return (
        torch.zeros_like(change).scatter_add_(2, place, slope * gradient.flatten(2)).view_as(image)
    )
