"""Which value of a program a layer's number or name means, and how it lies over the image."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap, takewhile

from torch import Tensor

from xaiwsol.attribution.placement import WHOLE, Placement, trace_positions
from xaiwsol.attribution.program import INPUT, Program, Step
from xaiwsol.errors import InputError, UsageError, unknown

STAGES = 4
_MOST_EXTRA_TOKENS = 8  # class, distillation and register tokens
_TELL_THE_LAYOUT = "conv2d", "linear", "layer_norm", "permute", "flatten"
_MIXES_POSITIONS = {
    *("scaled_dot_product_attention", "matmul", "bmm", "einsum", "mean", "sum", "amax", "conv2d"),
    *("adaptive_avg_pool2d", "avg_pool2d", "lstm", "gru"),
}


class UndefinedError(InputError):
    """A method is not defined for this model."""


class NoSuchStage(UsageError):
    """The model has no usable layer for one of the numbers 0 to 4."""


@dataclass(frozen=True)
class Layer:
    module: str
    value: int
    grid: tuple[int, int]
    channels: int
    channels_last: bool = False
    extra_tokens: int = 0
    placement: Placement = WHOLE
    trailing_tokens: int = 0  # of the extra ones, those behind the patches

    @property
    def patches(self) -> slice:
        first = self.extra_tokens - self.trailing_tokens
        return slice(first, first + self.positions)

    @property
    def extras(self) -> list[int]:
        tokens = range(self.positions + self.extra_tokens)
        return [*tokens[: self.patches.start], *tokens[self.patches.stop :]]

    @property
    def positions(self) -> int:
        return self.grid[0] * self.grid[1]

    def as_map(self, tensor: Tensor) -> Tensor:
        """The value, or its gradient, as images × channels × height × width."""
        if tensor.ndim == 3:
            tensor = tensor[:, self.patches].unflatten(1, self.grid)
        return tensor.permute(0, 3, 1, 2) if self.channels_last else tensor


class Layers:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._convs = [step.outputs[0] for step in program.steps if step.name == "conv2d"]
        self._traces = trace_positions(program)

    def as_layer(self, module: str, value: int) -> Layer | None:
        """The value as a feature map, if it is one."""
        shape = self.program.shapes[value]
        images, _, *size = self.program.shapes[INPUT]
        if len(shape) not in (3, 4) or shape[0] != images:
            return None
        trace = self._traces.get(value)
        placement = trace.placement if trace else WHOLE
        if len(shape) == 3:
            convs = [conv for conv in self._convs if conv < value]
            grids = [self.program.shapes[conv][2:] for conv in convs[-1:]]
            for height, width in [(h >> n, w >> n) for h, w in grids for n in range(STAGES)]:
                extra = shape[1] - height * width
                if 0 <= extra <= _MOST_EXTRA_TOKENS < shape[1]:
                    where = placement, self._trailing_tokens(value) if extra else 0
                    return Layer(module, value, (height, width), shape[2], True, extra, *where)
            return None

        def is_grid(height: int, width: int) -> bool:
            # A reduced grid keeps the input's proportions, give or take rounding.
            in_proportion = abs(height * size[1] - width * size[0]) <= 2 * max(size)
            return in_proportion and (height == width or size[0] != size[1])

        first, last = is_grid(shape[2], shape[3]), is_grid(shape[1], shape[2])
        if placement != WHOLE and trace and trace.spans:  # its proportions are not the input's
            last = trace.spans.keys() == {1, 2}
        elif first and last:  # as many channels as rows: only linear layers take channels last
            readers = (s.name for s in self.program.after([value]) if s.name in _TELL_THE_LAYOUT)
            last = next(readers, "") in ("linear", "layer_norm")
        height, width, channels = shape[1:] if last else (shape[2], shape[3], shape[1])
        layer = Layer(module, value, (height, width), channels, last, placement=placement)
        return layer if layer.positions > 1 else None

    def _trailing_tokens(self, value: int) -> int:
        """How many constant tokens have been appended to the patches."""
        count = 0
        for step in self.program.steps:
            is_cat = step.name in ("cat", "concat") and step.outputs[0] <= value
            if is_cat and len(self.program.shapes[step.outputs[0]]) == 3:
                parts = step.arguments["tensors"] if step.arguments["dim"] % 3 == 1 else []
                appended = takewhile(lambda part: isinstance(part, Tensor), reversed(parts))
                count += sum(part.shape[1] for part in appended)
        return count

    def is_read(self, layer: Layer) -> bool:
        """Whether its positions reach the output. Behind a ViT's last attention, they do not."""
        if not layer.extra_tokens:
            return True
        reached = {layer.value}
        for step in self.program.after(reached):
            if reached.intersection(step.inputs) and not self._drops_patches(step, layer):
                if step.name in _MIXES_POSITIONS:
                    return True
                reached.update(step.outputs)
        return False

    def _drops_patches(self, step: Step, layer: Layer) -> bool:
        if step.name not in ("select", "slice"):
            return False
        given = step.arguments
        tokens = range(self.program.shapes[step.inputs[0]][given["dim"]])
        is_one = step.name == "select"
        kept = [tokens[given["index"]]] if is_one else tokens[given["start"] : given["end"]]
        return len(tokens) == layer.extra_tokens + layer.positions and {*kept} <= {*layer.extras}

    @cached_property
    def named(self) -> dict[str, Layer]:
        """Every module that runs once and gives a feature map, in the order of their ends."""
        return {
            name: layer
            for name, calls in self.program.modules.items()
            if name and len(calls) == 1 and (layer := self.as_layer(name, calls[0]))
        }

    @cached_property
    def stages(self) -> dict[str, Layer]:
        """Layers 1 to 4: the last feature map at each of the last four resolutions."""
        cuts = self.program.cuts() - {INPUT}
        outermost = {
            layer.value: layer
            for name, layer in self.named.items()
            if layer.value in cuts and self.program.entries[name] <= layer.value
        }
        by_grid: dict[tuple[int, int], list[Layer]] = {}
        for value in sorted(outermost):
            if self.is_read(outermost[value]):
                by_grid.setdefault(outermost[value].grid, []).append(outermost[value])
        groups = list(by_grid.values())
        ends = [*starmap(self._last_of, pairwise(groups)), *(g[-1] for g in groups[-1:])][-STAGES:]
        if 0 < len(ends) < STAGES:  # such as a ViT: the rest are spread over its last resolution
            last = ends.pop()
            sums = {step.outputs[0] for step in self.program.steps if step.name == "add"}
            blocks = [layer for layer in groups[-1] if layer.value in sums] or groups[-1]
            blocks = [*(layer for layer in blocks if layer.value < last.value), last]
            wanted = STAGES - len(ends)
            counts = (math.ceil(len(blocks) * n / wanted) for n in range(1, wanted + 1))
            ends += dict.fromkeys(blocks[count - 1] for count in counts)
        return {str(number): layer for number, layer in enumerate(ends, STAGES + 1 - len(ends))}

    def _last_of(self, layers: list[Layer], following: list[Layer]) -> Layer:
        """Of one resolution's maps, the last before the module that goes on to the next."""
        first, last = layers[0].value, layers[-1].value
        leaving = [
            self.program.entries[name]
            for name, calls in self.program.modules.items()
            if first < self.program.entries[name] <= last < calls[0] <= following[-1].value
        ]
        return [layer for layer in layers if layer.value < min(leaving, default=last + 1)][-1]

    def find(self, name: str, first_conv: bool = False) -> Layer:
        """The layer of a number or name. With `first_conv`, 0 is the first convolution's output."""
        layer = self._find(name, first_conv)
        if moved := layer.placement.lost_at:
            raise (NoSuchStage if name.isdecimal() else UsageError)(
                f"The model moves the photo's pixels ('{moved}'), so a map behind that has no "
                "place on the photo. Use a method that maps the input, such as saliency at layer 0."
            )
        return layer

    def _find(self, name: str, first_conv: bool) -> Layer:
        if name == "0":
            value = self._convs[0] if first_conv and self._convs else INPUT
            module = "input" if value == INPUT else "first convolution"
            _, channels, height, width = self.program.shapes[value]
            placement = self._traces[value].placement
            return Layer(module, value, (height, width), channels, placement=placement)
        if name.isdecimal():
            if name not in map(str, range(STAGES + 1)):
                raise unknown("layer", name, ["0", *self.stages, "or a module's name"])
            if name not in self.stages:
                raise NoSuchStage(self._why_absent())
            return self.stages[name]
        module = name.removeprefix(".")  # ".2" is a module, where "2" is a stage
        if not module or module not in self.program.entries:
            raise unknown("layer", name, self.named)
        if len(calls := self.program.modules.get(module, ())) > 1:
            raise UsageError(
                f"The module {name} runs {len(calls)} times in a pass. Name one that runs once."
            )
        if module not in self.named:
            raise UsageError(
                f"The module {name} gives no feature map. `xaiwsol layers` lists those that do."
            )
        if not self.is_read(self.named[module]):
            raise UsageError(
                f"Behind {name} only the class token is read, so its patches get no gradient. Name "
                "an earlier layer."
            )
        return self.named[module]

    def _why_absent(self) -> str:
        last = STAGES - len(self.stages)
        absent = "Layer 1 is" if last == 1 else f"Layers 1 to {last} are"
        repeated = [
            (name, len(calls))
            for name, calls in self.program.modules.items()
            if len(calls) > 1 and self.as_layer(name, calls[0])
        ]
        if repeated and not self.stages:
            name, count = repeated[-1]  # the outermost ends last
            return (
                f"{absent} absent because the backbone ({name}) runs "
                f"{'twice' if count == 2 else f'{count} times'} for an image, so each has several "
                "activations. Use layer 0, or a model that runs it once."
            )
        return (
            f"{absent} absent because {len(self.stages) or 'none'} of the model's modules give a "
            "feature map that every path runs through. Name a module from `xaiwsol layers --all`."
        )
