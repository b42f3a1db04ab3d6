"""Which of the cells a model allows. What was asked for by name is made or refused."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from xaiwsol.attribution.kinds import Method, Procedure
from xaiwsol.attribution.layers import Layer, Layers, NoSuchStage, UndefinedError
from xaiwsol.attribution.methods import Cell
from xaiwsol.attribution.operations import differentiable
from xaiwsol.attribution.program import Program, execute
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.models.precision import exact_inference


class _Constant(UsageError):
    """A constant map is passed over even where it is named, unless nothing else is."""


class Selection(NamedTuple):
    layers: dict[Cell, Layer]  # of the cells that can be made
    notes: list[str]  # which cells cannot, and why


def select_cells(program: Program, image: Tensor, cells: Sequence[Cell]) -> Selection:
    """The cells that the model allows, with their layers, and notes on those passed over."""
    layers = Layers(program)
    allowed = {}
    passed_over: dict[Cell, InputError] = {}
    for cell in cells:
        method = cell.method
        try:
            layer = _layer_of(cell, layers)
        except NoSuchStage as error:
            if cell.layer_named:
                raise
            passed_over[cell] = error
            continue
        except UndefinedError as error:
            raise InputError(
                f"{cell.name} is not defined here. {error} Choose other methods with --method."
            ) from None
        refusal = method.refusal(program) if isinstance(method, Procedure) else None
        if isinstance(method, Method) and method.rule:
            refusal = method.rule.refusal(program, program.after([layer.value]))
        if refusal and cell.method_named:
            raise InputError(f"{refusal} Choose other methods with --method.")
        if refusal:
            passed_over[cell] = InputError(refusal)
        elif isinstance(method, Method) and method.gradient_only and _is_flat(layers, layer, image):
            passed_over[cell] = _Constant(
                "Behind global pooling the gradient is the same at every position. Choose an "
                "earlier layer."
            )
        else:
            allowed[cell] = layer

    made = {cell.name for cell in allowed}
    by_cause = defaultdict(list)
    for cell, cause in passed_over.items():
        missed = cell.method_named and cell.name not in made and not isinstance(cause, _Constant)
        if missed or not allowed:
            raise type(cause)(f"{cell} has no map. {cause}")
        by_cause[str(cause)].append(cell)
    return Selection(allowed, [f"Not made: {some(by_cause[why], 18)}. {why}" for why in by_cause])


def _layer_of(cell: Cell, layers: Layers) -> Layer:
    if isinstance(cell.method, Procedure):
        return layers.find(cell.layer or "0", first_conv=bool(cell.layer))
    return cell.method.plan(layers, cell.layer).layer


@exact_inference()
def _is_flat(layers: Layers, layer: Layer, image: Tensor) -> bool:
    """Whether a last layer's gradient is the same at every position, as tried on noise."""
    program = layers.program
    last = layers.stages.get("4")
    if not last or layer.value < last.value or program.side_inputs(layer.value):
        return False
    generator = torch.Generator().manual_seed(0)
    noise, weights = (
        torch.randn(program.shapes[value], generator=generator).to(image)
        for value in (layer.value, program.output)
    )
    steps = list(map(differentiable, program.after([layer.value])))
    with torch.enable_grad():
        values = execute(steps, {layer.value: noise.requires_grad_()}, {program.output})
        if not values[program.output].requires_grad:
            return False
        (gradient,) = torch.autograd.grad(values[program.output], noise, weights)
    gradient = layer.as_map(gradient)
    return bool((gradient - gradient[..., :1, :1]).abs().max() < 1e-5 * gradient.abs().max())
