"""LibraGrad's sweep: each step is taken as linear, so that input times gradient keeps the sum."""

import torch
from torch import Tensor

from xaiwsol.attribution.operations import Gradients, Kind, kind, only
from xaiwsol.attribution.program import Program, Step, Value, Values
from xaiwsol.attribution.rules import Gradient, Plain
from xaiwsol.attribution.transformer import FUSED, fused_weights

_GATES = {"sigmoid", "hardsigmoid", "tanh", "erf", "rsqrt", "reciprocal"}
_NORMS = {"layer_norm", "rms_norm"}


class Libra(Gradient):
    """Attention, gates and the denominators of norms are held constant."""

    def __init__(self, steps: list[Step]) -> None:
        self.attention: set[int] = set()  # their gradient is given to who asks, and goes no further
        self.held: dict[Step, set[int]] = {}  # the inputs that count as constants
        gates: set[int] = set()
        for step in steps:
            is_gate = gates.issuperset(step.inputs)
            if step.name == "softmax":
                self.held[step] = set(step.inputs)
                self.attention.update(step.outputs)
                gates.update(step.outputs)
            elif step.name in _GATES or (is_gate and kind(step) is Kind.LINEAR):
                gates.update(step.outputs)
                if self.attention.issuperset(step.inputs):
                    self.attention.update(step.outputs)
            elif step.name == "div" and step.varying == ("self", "other"):
                self.held[step] = {step.arguments["other"].number}
            elif step.name == FUSED and isinstance(value := step.arguments["value"], Value):
                self.held[step] = set(step.inputs) - {value.number}
            elif kind(step) is Kind.PRODUCT and not is_gate:
                self.held[step] = gates.intersection(step.inputs)

    @classmethod
    def for_steps(cls, steps: list[Step]) -> "Libra":
        return cls(steps)

    @classmethod
    def refusal(cls, program: Program, steps: list[Step]) -> str | None:
        held, reached = cls(program.steps).held, {program.output}
        for step in reversed(steps):
            if reached.intersection(step.outputs):
                is_norm = step.name in _NORMS and step.has_fixed_weights
                if kind(step) in (Kind.MIXING, Kind.UNKNOWN) and not (is_norm or step in held):
                    return f"LibraGrad is not defined for this model's operation '{step.name}'."
                reached.update(set(step.inputs) - held.get(step, set()))
        return None

    @staticmethod
    def reads(step: Step) -> tuple[int, ...]:
        is_pointwise = kind(step) in (Kind.RECTIFIER, Kind.POINTWISE)
        return step.inputs + step.outputs if is_pointwise else step.inputs

    def cross(self, step: Step, values: Values, gradients: Gradients, plain: Plain) -> Gradients:
        x, gradient = values.get(step.inputs[0]), only(gradients)
        if step.name in _NORMS and x is not None:
            return [_through_norm(step, x, gradient)]
        if kind(step) in (Kind.RECTIFIER, Kind.POINTWISE) and x is not None:
            return [_gate(step, x, values[step.outputs[0]]).mul_(gradient)]
        held = self.held.get(step, set())
        if step.name == FUSED:
            slope = fused_weights(step, values).mT @ gradient
            return [None if value in held else slope for value in step.inputs]
        if held >= set(step.inputs):
            return [None] * len(step.inputs)
        slopes = super().cross(step, values, gradients, plain)
        if kind(step) is Kind.PRODUCT and not held:  # as in SwiGLU: the factors share the product
            return [slope if slope is None else slope / len(step.varying) for slope in slopes]
        pairs = zip(step.inputs, slopes, strict=True)
        return [None if v in held - self.attention else slope for v, slope in pairs]


def _through_norm(step: Step, x: Tensor, gradient: Tensor) -> Tensor:
    shape, weight, eps = (step.arguments[key] for key in ("normalized_shape", "weight", "eps"))
    axes, eps = list(range(-len(shape), 0)), torch.finfo(x.dtype).eps if eps is None else eps
    scaled = gradient.clone() if weight is None else gradient * weight
    if step.name == "rms_norm":
        return scaled.mul_((x.square().mean(axes, keepdim=True) + eps).rsqrt())
    _, _, inverse_deviation = torch.native_layer_norm(x, shape, None, None, eps)
    return scaled.sub_(scaled.mean(axes, keepdim=True)).mul_(inverse_deviation)


def _gate(step: Step, x: Tensor, y: Tensor) -> Tensor:
    """(f(x) - f(0)) / x, as f(0) is a bias. At zero it is that of GELU and SiLU."""
    if step.name == "gelu" and step.arguments["approximate"] == "none":
        return x.mul(0.5**0.5).erf_().add_(1).mul_(0.5)  # the same, and four times as fast
    at_zero = step.run({step.inputs[0]: x.new_zeros(1, *x.shape[1:2], *[1] * (x.ndim - 2))})[0]
    return (y - at_zero if at_zero.any() else y).div(x).nan_to_num_(0.5)
