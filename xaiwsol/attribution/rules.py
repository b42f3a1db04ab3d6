"""How the plain and guided sweeps cross a non-linearity. Linear steps pass all sweeps alike."""

from collections.abc import Callable

import torch
from torch import Tensor

from xaiwsol.attribution.kernels import channels_last
from xaiwsol.attribution.operations import Gradients, Kind, Pullback, kind, only
from xaiwsol.attribution.program import Program, Step, Values

Readout = Callable[[Tensor], Tensor]
Plain = Callable[[], Pullback]  # the step's plain pullback, built only if a rule asks for it


class Gradient:
    """The plain gradient."""

    @classmethod
    def for_steps(cls, steps: list[Step]) -> "Gradient":
        return cls()

    @classmethod
    def refusal(cls, program: Program, steps: list[Step]) -> str | None:
        """Why the rule cannot sweep these steps of the program, if it cannot."""
        return None

    @staticmethod
    def reads(step: Step) -> tuple[int, ...]:
        """Of a ReLU, either its input or its output serves."""
        return () if step.name == "relu" else step.inputs

    def cross(self, step: Step, values: Values, gradients: Gradients, plain: Plain) -> Gradients:
        if step.name == "relu":
            (value,) = step.inputs if step.inputs[0] in values else step.outputs
            # Behind pooling a gradient has another layout, which is slow and would be passed on.
            return [
                torch.ops.aten.threshold_backward(channels_last(only(gradients)), values[value], 0)
            ]
        if step.name == "gelu":
            x, approximate = values[step.inputs[0]], step.arguments["approximate"]
            return [torch.ops.aten.gelu_backward(gradients[0], x, approximate=approximate)]
        return plain()(gradients)

    def through_readout(self, readout: Readout, logits: Tensor, gradient: Tensor) -> Tensor:
        with torch.enable_grad():
            logits = logits.detach().requires_grad_()
            return torch.autograd.grad(readout(logits), logits, gradient)[0]


def unknown_operation(title: str, steps: list[Step]) -> str | None:
    """The method's refusal, if a step is of no known kind."""
    name = next((step.name for step in steps if kind(step) is Kind.UNKNOWN), None)
    return name and f"{title} is not defined for this model's operation '{name}'."


class Guided(Gradient):
    """Guided backpropagation: a rectifier passes only positive gradients, by positive slopes."""

    @classmethod
    def refusal(cls, program: Program, steps: list[Step]) -> str | None:
        if not any(kind(step) in (Kind.RELU, Kind.RECTIFIER) for step in program.steps):
            names = sorted({step.name for step in program.steps if kind(step) is not Kind.LINEAR})
            return (
                "Guided backpropagation needs a ReLU or its kin, and this model has only "
                f"{', '.join(names) or 'linear operations'}."
            )
        return unknown_operation("Guided backpropagation", steps)

    def cross(self, step: Step, values: Values, gradients: Gradients, plain: Plain) -> Gradients:
        if step.name == "layer_norm" and len(step.inputs) == 1:
            # Its statistics count as constants, like a batch norm's. With their gradient, the
            # channels would sum to zero at every position, and the map would be rounding noise.
            x = values[step.inputs[0]]
            norm = step.arguments
            shape = norm["normalized_shape"]
            _, _, inverse_deviation = torch.native_layer_norm(x, shape, None, None, norm["eps"])
            scaled = only(gradients) * inverse_deviation
            return [scaled if norm["weight"] is None else scaled.mul_(norm["weight"])]
        if kind(step) not in (Kind.RELU, Kind.RECTIFIER):
            return plain()(gradients)
        if kind(step) is Kind.RECTIFIER:  # which may slope downwards
            gradients = [only(gradients).clamp_min(0)]
        return [only(super().cross(step, values, gradients, plain)).clamp_min_(0)]
