"""How each backward sweep crosses a non-linearity. Linear steps pass all sweeps alike."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from xaiwsol.attribution.operations import Kind, Pullback, kind
from xaiwsol.attribution.program import Step, Values

Gradients = Sequence[Tensor | None]
Head = Callable[[Tensor], Tensor]
_PATH_STEPS = 16


class Gradient:
    """The plain gradient."""

    title = "The gradient"
    defined = frozenset(Kind)

    def relu(self, step: Step, values: Values, gradient: Tensor) -> Tensor:
        return torch.ops.aten.threshold_backward(gradient, values[step.inputs[0]], 0)

    def other(self, step: Step, values: Values, gradients: Gradients, plain: Pullback) -> Gradients:
        return plain(gradients)

    def through_head(self, head: Head, logits: Tensor, gradient: Tensor) -> Tensor:
        with torch.enable_grad():
            logits = logits.detach().requires_grad_()
            return torch.autograd.grad(head(logits), logits, gradient)[0]


class Guided(Gradient):
    """Guided backpropagation: a ReLU passes on only positive gradients."""

    title = "Guided backpropagation"
    defined = frozenset({Kind.LINEAR, Kind.RELU, Kind.MAX_POOL})

    def relu(self, step: Step, values: Values, gradient: Tensor) -> Tensor:
        return super().relu(step, values, gradient).clamp_min_(0)


class DeepLift(Gradient):
    """The rescale rule: slopes between the baseline's activations and the image's."""

    title = "DeepLIFT"
    defined = frozenset({Kind.LINEAR, Kind.RELU, Kind.MAX_POOL})

    def __init__(self, steps: list[Step], baseline: Values, output: int) -> None:
        self.logits = baseline[output]
        self.relus: dict[int, tuple[Tensor, Tensor]] = {}
        self.baseline: Values = {}
        for step in steps:
            if kind(step) is Kind.RELU:
                before = _once(baseline[step.inputs[0]])
                tiny = torch.finfo(before.dtype).tiny  # 0 / 0 is to be 0, as in the gradient
                self.relus[step.outputs[0]] = before.relu(), before.abs() + tiny
            elif kind(step) is not Kind.LINEAR:
                self.baseline |= {value: baseline[value] for value in step.inputs}

    def relu(self, step: Step, values: Values, gradient: Tensor) -> Tensor:
        # (relu(x) - relu(b)) / (x - b) equals (relu(x) + relu(b)) / (|x| + |b|), which needs no
        # case for x = b.
        positive, size = self.relus[step.outputs[0]]
        x = values[step.inputs[0]]
        return x.relu().add_(positive).div_(x.abs().add_(size)).mul_(gradient)

    def other(self, step: Step, values: Values, gradients: Gradients, plain: Pullback) -> Gradients:
        if kind(step) is not Kind.MAX_POOL:
            return plain(gradients)
        baseline = self.baseline[step.inputs[0]]
        if (baseline == baseline[..., :1, :1]).all():
            return plain(gradients)
        assert gradients[0] is not None
        return [_max_pool_multipliers(step, values[step.inputs[0]], baseline, gradients[0])]

    def through_head(self, head: Head, logits: Tensor, gradient: Tensor) -> Tensor:
        """The mean gradient on the line from the baseline's logits, corrected to keep the sum."""
        change, slope = logits - self.logits, torch.zeros_like(logits)
        for step in range(_PATH_STEPS):
            point = self.logits + (step + 0.5) / _PATH_STEPS * change
            slope += super().through_head(head, point, gradient) / _PATH_STEPS
        owed = (gradient * (head(logits) - head(self.logits))).sum(1, keepdim=True)
        return _conserving([slope], [change], owed, 1)[0]


def _conserving(
    slopes: Sequence[Tensor], changes: Sequence[Tensor], owed: Tensor, dims: int | list[int]
) -> list[Tensor]:
    """The nearest slopes whose products with the changes sum to `owed` over `dims`."""
    paid = sum((s * c).sum(dims, keepdim=True) for s, c in zip(slopes, changes, strict=True))
    length = torch.stack([c.square().sum(dims, keepdim=True) for c in changes]).sum(0)
    # Where next to nothing changed, the shortfall is rounding noise.
    rate = torch.where(length > torch.finfo(length.dtype).eps, (owed - paid) / length, 0)
    return [slope + rate * change for slope, change in zip(slopes, changes, strict=True)]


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
