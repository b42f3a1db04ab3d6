"""Rewrites that make a program faster and leave its results as they are."""

from collections import Counter
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from xaiwsol.attribution.kernels import (
    Geometry,
    channels_last,
    convolution,
    dense,
    is_dense,
    is_packable,
    linear,
)
from xaiwsol.attribution.program import Program, Step, Value


def _uses(program: Program) -> Counter[int]:
    inputs = [value for step in program.steps for value in step.inputs]
    return Counter([program.output, program.returned, *inputs])


def _scale_and_shift(norm: dict[str, Any], bias: Tensor | None) -> tuple[Tensor, Tensor]:
    scale = torch.rsqrt(norm["running_var"] + norm["eps"])
    if norm["weight"] is not None:
        scale = scale * norm["weight"]
    shift = ((0 if bias is None else bias) - norm["running_mean"]) * scale
    return scale, shift if norm["bias"] is None else shift + norm["bias"]


def fold_batch_norms(program: Program, tapped: set[int]) -> Program:
    """Merge each batch norm into the convolution before it, unless a method reads between them."""
    uses = _uses(program)
    steps: dict[int, Step] = {}
    for step in program.steps:
        if step.name == "conv2d" and step.has_fixed_weights:
            step = _with_best_layout(step, program.shapes[step.inputs[0]])
        elif (
            step.name == "batch_norm" and step.has_fixed_weights and not step.arguments["training"]
        ):
            (value,) = step.inputs
            conv = steps.get(value)
            read_elsewhere = uses[value] > 1 or value in tapped
            if conv and conv.name == "conv2d" and conv.has_fixed_weights and not read_elsewhere:
                scale, shift = _scale_and_shift(step.arguments, conv.arguments["bias"])
                weight = conv.arguments["weight"] * scale.view(-1, 1, 1, 1)
                arguments = conv.arguments | {"weight": weight, "bias": shift}
                step = replace(steps.pop(value), arguments=arguments, outputs=step.outputs)
            else:
                shape = (-1, *[1] * (len(program.shapes[value]) - 2))
                scale, shift = (part.view(shape) for part in _scale_and_shift(step.arguments, None))
                arguments = {"input": Value(value), "scale": scale, "shift": shift}
                step = Step("affine", _affine, arguments, step.outputs)
        steps[step.outputs[0]] = step
    return replace(program, steps=list(steps.values()))


def _with_best_layout(conv: Step, shape: torch.Size) -> Step:
    given, weight = conv.arguments, conv.arguments["weight"]
    if not isinstance(given["padding"], str) and is_dense(weight, Geometry.of(given), shape):
        return replace(conv, function=dense)
    weight = weight if is_packable(weight) else channels_last(weight)
    return replace(conv, arguments=given | {"weight": weight})


def _affine(input: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return (input * scale).add_(shift)


def reuse_memory(program: Program, keep: set[int]) -> Program:
    """Let additions and ReLUs overwrite an input that nothing else reads."""
    uses = _uses(program)
    owned = {step.outputs[0] for step in program.steps if step.name in ("conv2d", "affine", "add")}
    steps = []
    for step in program.steps:
        first = step.arguments.get("self")
        if (
            step.name in ("add", "relu")
            and isinstance(first, Value)
            and first.number in owned
            and first.number not in keep
            and uses[first.number] == 1
            and program.shapes[first.number] == program.shapes[step.outputs[0]]
        ):
            step = replace(step, function=getattr(torch.ops.aten, f"{step.name}_"))
        steps.append(step)
    return replace(program, steps=steps)


def with_fast_kernels(program: Program, keep: set[int], may_round: bool) -> Program:
    """A convolution also does the addition and the ReLU behind it, if nothing reads between."""
    uses, steps = _uses(program), list[Step]()
    reader = {value: step for step in program.steps for value in step.inputs}
    fused: dict[Step, Step | None] = {}  # in the place of the last of its parts

    def following(step: Step, name: str) -> Step | None:
        (value,) = step.outputs
        is_private = uses[value] == 1 and value not in keep and value in reader
        return (
            reader[value]
            if is_private and reader[value].name == name and reader[value] not in fused
            else None
        )

    for step in program.steps:
        given = step.arguments
        if step.name == "linear" and step.has_fixed_weights:
            fused[step] = replace(step, function=linear)
        elif step.name == "conv2d" and step.has_fixed_weights and is_packable(given["weight"]):
            shape = program.shapes[step.inputs[0]]
            if len(shape) == 4 and not (
                isinstance(given["padding"], str) or step.function is dense
            ):
                parts, arguments = [step], {"input": given["input"]}
                if (add := following(step, "add")) and _is_plain_sum(add, program):
                    (addend,) = set(add.inputs) - set(step.outputs)
                    parts, arguments = [step, add], arguments | {"addend": Value(addend)}
                parts += filter(None, [relu := following(parts[-1], "relu")])
                weights = given["weight"], given["bias"], Geometry.of(given)
                convolve = convolution(*weights, shape, bool(relu), may_round)
                fused |= dict.fromkeys(parts)
                fused[parts[-1]] = Step("conv2d", convolve, arguments, parts[-1].outputs)
        steps += filter(None, [fused.get(step, step)])
    return replace(program, steps=steps)


def _is_plain_sum(step: Step, program: Program) -> bool:
    shapes = [program.shapes[value] for value in step.inputs]
    return step.arguments["alpha"] == 1 and shapes == [program.shapes[step.outputs[0]]] * 2
