"""Which value of a program a layer's number or name means."""

from typing import NamedTuple

from xaiwsol.attribution.program import INPUT, Program
from xaiwsol.errors import UsageError, unknown

STAGES = 4


class Layer(NamedTuple):
    module: str
    value: int
    positions: int


def _layer(program: Program, module: str, value: int) -> Layer:
    return Layer(module, value, program.shapes[value][2:].numel())


def stages(program: Program) -> list[Layer]:
    """The last feature map at each of the last four resolutions that cuts every path."""
    outermost = {calls[0]: name for name, calls in program.modules.items() if len(calls) == 1}
    by_size: dict[tuple[int, ...], Layer] = {}
    cuts = program.cuts()
    for value in sorted(outermost.keys() - {INPUT}, reverse=True):
        shape = program.shapes[value]
        size = tuple(shape[2:])
        if len(shape) == 4 and size != (1, 1) and size not in by_size and value in cuts:
            by_size[size] = _layer(program, outermost[value], value)
    return list(by_size.values())[:STAGES][::-1]


def find_layer(program: Program, name: str, first_conv: bool = False) -> Layer:
    """With `first_conv`, layer 0 is the first convolution's output instead of the input."""
    if name == "0":
        convs = [step.outputs[0] for step in program.steps if step.name == "conv2d"]
        return (
            _layer(program, "first convolution", convs[0])
            if first_conv and convs
            else _layer(program, "input", INPUT)
        )
    found = stages(program)
    # The last stage is always layer 4, also in a network with fewer.
    numbered = {str(STAGES - index): layer for index, layer in enumerate(reversed(found))}
    if name in numbered:
        return numbered[name]
    module = name.removeprefix(".")  # ".2" is a module, where "2" is a stage
    if name.isdecimal():
        raise unknown("layer", name, ["0", *sorted(numbered), "or a module's name"])
    if module not in program.modules or not module:
        raise unknown("layer", name, filter(None, program.modules))
    calls = program.modules[module]
    if len(calls) > 1:
        raise UsageError(
            f"The module {name} runs {len(calls)} times in a pass. Name one that runs once."
        )
    if len(program.shapes[calls[0]]) != 4:
        raise UsageError(f"The module {name} gives no feature map. Name an earlier one.")
    return _layer(program, module, calls[0])
