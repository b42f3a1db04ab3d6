"""A network as a flat list of tensor operations.

Recording at torch's dispatcher sees a ReLU alike whether it is a module, a reused module, a
function or in place. Afterwards the user's module is not needed, so it is never modified.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from xaiwsol.errors import InputError
from xaiwsol.models.outputs import as_columns, check_one_input, logits_in
from xaiwsol.models.precision import unrounded

INPUT = 0
_IDENTITIES = {"alias", "clone", "contiguous", "dropout", "feature_dropout"}
_SQUASHES = {"softmax", "log_softmax", "sigmoid"}
_CLAMPS = {"clamp", "clamp_min", "clip"}
_NORMS = {"norm", "linalg_norm", "linalg_vector_norm", "frobenius_norm"}
_RESHAPES = {"reshape", "flatten", "squeeze"}
_SHAPE_ONLY = {
    *("new_zeros", "new_ones", "new_full", "new_empty"),
    *("zeros_like", "ones_like", "full_like", "empty_like"),
}


class Value(NamedTuple):
    """Stands for a tensor that depends on the input."""

    number: int


Values = dict[int, Tensor]


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    function: Callable[..., Any]
    arguments: dict[str, Any]
    outputs: tuple[int, ...]

    @cached_property
    def inputs(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(value.number for value in _items(self.arguments, Value)))

    @cached_property
    def varying(self) -> tuple[str, ...]:
        """The arguments that depend on the input, each named once for every such tensor in it."""
        return tuple(name for name in self.arguments for _ in _items(self.arguments[name], Value))

    @property
    def has_fixed_weights(self) -> bool:
        return self.varying == ("input",)

    def run(self, values: Mapping[int, Tensor]) -> list[Tensor]:
        arguments = replaced(self.arguments, Value, lambda value: values[value.number])
        return _items(self.function(**arguments), Tensor)


@dataclass
class Program:
    steps: list[Step] = field(default_factory=list)
    shapes: list[torch.Size] = field(default_factory=list)
    # The output of each call of each module, in the order in which the calls return.
    modules: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    entries: dict[str, int] = field(default_factory=dict)  # the first value made in each module
    output: int = INPUT
    returned: int = INPUT  # what the module returns, which may be probabilities or one logit
    final_activation: str | None = None  # the step between the two that makes probabilities

    def after(self, values: Iterable[int]) -> list[Step]:
        """The steps that depend on any of the values."""
        reached = set(values)
        steps = []
        for step in self.steps:
            if reached.intersection(step.inputs):
                reached.update(step.outputs)
                steps.append(step)
        return steps

    def cuts(self) -> set[int]:
        """The values that every path from the input to the output runs through."""
        needed = {self.output}
        cuts = set()
        for step in reversed(self.steps):
            if needed.intersection(step.outputs):
                needed = needed.difference(step.outputs).union(step.inputs)
            if len(needed) == 1:
                cuts |= needed
        return cuts

    def side_inputs(self, value: int) -> set[int]:
        """What the steps after a value need besides it: nothing, where it cuts every path."""
        steps = self.after([value])
        made = {value, *(output for step in steps for output in step.outputs)}
        return {needed for step in steps for needed in step.inputs} - made


def execute(steps: list[Step], values: Values, keep: set[int]) -> Values:
    """Run the steps, and free each value that is not to be kept after its last use."""
    last_use = {value: step for step in steps for value in step.inputs}
    for step in steps:
        values.update(zip(step.outputs, step.run(values), strict=True))
        for value in step.inputs:
            if last_use[value] is step and value not in keep:
                del values[value]
    return values


def replaced(nested: Any, kind: type, replacement: Callable[[Any], Any]) -> Any:
    """Nested lists and dicts, with each item of that kind replaced."""
    if isinstance(nested, kind):
        return replacement(nested)
    if isinstance(nested, dict):
        return {key: replaced(item, kind, replacement) for key, item in nested.items()}
    if isinstance(nested, list | tuple) and not isinstance(nested, Value):
        return [replaced(item, kind, replacement) for item in nested]
    return nested


def _items(nested: Any, kind: type) -> list[Any]:
    """The items of that kind in nested lists and dicts."""
    items: list[Any] = []
    replaced(nested, kind, items.append)
    return items


class _Recorder(TorchDispatchMode):
    def __init__(self, example: Tensor) -> None:
        super().__init__()
        self.program = Program()
        self.numbers = WeakIdKeyDictionary()  # by tensor
        self.last_writer = WeakIdKeyDictionary()  # by storage: the value's number and the step
        self.bind(example)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and torch would import its compiler to say so

    def bind(self, tensor: Tensor, number: int | None = None) -> int:
        if number is None:
            number = len(self.program.shapes)
            self.program.shapes.append(tensor.shape)
        self.numbers[tensor] = number
        return number

    def refer(self, tensor: Tensor) -> Value | Tensor:
        number = self.numbers.get(tensor)
        written, name = self.last_writer.get(tensor.untyped_storage(), (-1, ""))
        if (-1 if number is None else number) < written:
            raise InputError(
                f"The model changes part of a tensor in place ({name}), which cannot be followed. "
                "Build a new tensor there, with torch.cat for example."
            )
        return tensor.detach() if number is None else Value(number)

    def is_norm(self, value: Value | Tensor) -> bool:
        return isinstance(value, Value) and any(
            step.name in _NORMS and value.number in step.outputs for step in self.program.steps
        )

    def note_entry(self, name: str, _module: nn.Module, _inputs: Any) -> None:
        self.program.entries.setdefault(name, len(self.program.shapes))

    def note_module(self, name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output in self.numbers:
            self.program.modules[name].append(self.numbers[output])

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__
        operands = _items([args, kwargs], Tensor)
        if name in _SHAPE_ONLY or not any(tensor in self.numbers for tensor in operands):
            return func(*args, **kwargs)

        schema = func._schema.arguments
        named = {a.name: a.default_value for a in schema if a.has_default_value()}
        named |= {a.name: given for a, given in zip(schema, args, strict=False)} | kwargs
        arguments = replaced(named, Tensor, self.refer)
        in_place = name.endswith("_") and not name.endswith("__")
        if in_place and isinstance(arguments[schema[0].name], Tensor):
            arguments[schema[0].name] = args[0].clone()
        result = _unfilled_conv2d(**named) if name == "conv2d" else func(*args, **kwargs)
        if not (tensors := _items(result, Tensor)):
            raise InputError(
                f"The model reads a tensor's value in Python ({name}), so it may take another "
                "path for each image. Only models with one path can be explained."
            )

        pure = name.removesuffix("_") if in_place else name
        if pure in _IDENTITIES and not named.get("train"):
            self.bind(result, self.numbers[args[0]])
            return result
        if pure == "view":  # the memory format may differ when the program runs
            pure = "reshape"
            func = torch.ops.aten.reshape.default
            arguments["shape"] = arguments.pop("size")
        elif in_place:
            func = getattr(torch.ops.aten, pure)
        if pure in _CLAMPS and self.is_norm(arguments["self"]):
            pure = "least_norm"  # it guards a division, and is no rectifier
        outputs = tuple(map(self.bind, tensors))
        self.program.steps.append(Step(pure, func, arguments, outputs))
        if in_place:
            self.last_writer[result.untyped_storage()] = outputs[0], name
        return result


def per_axis(numbers: list[int]) -> list[int]:
    """A stride, padding or dilation for both axes; torch accepts one number for the two."""
    return [numbers[0], numbers[-1]]


def _unfilled_conv2d(input: Tensor, weight: Tensor, **options: Any) -> Tensor:
    """Recording needs only shapes, and convolutions are nearly all of a pass's cost."""
    channels = weight.shape[1] * options["groups"]
    if isinstance(options["padding"], str) or input.shape[-3] != channels:
        return torch.conv2d(input, weight, **options)
    geometry = [per_axis(options[key]) for key in ("stride", "padding", "dilation")]
    axes = zip(input.shape[-2:], weight.shape[2:], *geometry, strict=False)
    size = [
        (side + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1
        for side, kernel, stride, padding, dilation in axes
    ]
    return input.new_zeros(*input.shape[:-3], len(weight), *size)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Put the module in evaluation mode, and afterwards each part back in its own."""
    modes = [(part, part.training) for part in module.modules()]
    fused_attention = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)  # that kernel has no gradient
    module.eval()
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fused_attention)
        for part, training in modes:
            part.training = training


def record(module: nn.Module, example: Tensor) -> Program:
    """The program of `module` in evaluation mode, for inputs shaped like `example`."""
    check_one_input(module)
    # Inference mode shows whole operations (conv2d, batch_norm), the same on every device.
    with ExitStack() as hooks, evaluating(module), torch.inference_mode():
        example = example.clone()
        recorder = _Recorder(example)
        for name, part in module.named_modules():
            if isinstance(part, torch.jit.ScriptModule):  # which takes no hooks
                continue
            hooks.enter_context(part.register_forward_hook(partial(recorder.note_module, name)))
            hooks.enter_context(part.register_forward_pre_hook(partial(recorder.note_entry, name)))
        with unrounded(), recorder:
            returned = logits_in(module(example), len(example))
    if returned not in recorder.numbers:
        raise InputError("The model's output does not follow from its input by torch's operations.")
    program = recorder.program
    program.output = program.returned = recorder.numbers[returned]
    needed = {program.output}
    steps = []
    for step in reversed(program.steps):
        if needed.intersection(step.outputs):
            needed.update(step.inputs)
            steps.append(step)
    program.steps = steps[::-1]

    # Methods explain logits, so a closing softmax or sigmoid is looked through.
    last = next((step for step in steps if step.name not in _RESHAPES), None)
    if last and last.name in _SQUASHES:
        (program.output,) = last.inputs
        program.final_activation = last.name
    shape = program.shapes[program.output]
    if len(shape) != 2 or shape[1] == 1:
        arguments = {"input": Value(program.output), "images": len(example)}
        program.output = len(program.shapes)
        program.shapes.append(torch.Size([len(example), max(2, shape.numel() // len(example))]))
        program.steps.append(Step("columns", as_columns, arguments, (program.output,)))
    return program


def image_axes(program: Program, module: nn.Module, example: Tensor) -> dict[int, int]:
    """The axis of each value that runs over the images: the one that grows with the batch."""
    count = 3 if len(example) == 2 else 2
    other = record(module, example[:1].expand(count, -1, -1, -1))
    return {
        value: axis
        for value, (shape, grown) in enumerate(zip(program.shapes, other.shapes, strict=False))
        for axis in range(len(shape))
        if len(shape) == len(grown) and shape[axis] != grown[axis]
    }
