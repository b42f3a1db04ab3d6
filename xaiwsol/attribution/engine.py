"""Any set of cells from one forward pass and the fewest backward sweeps."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from xaiwsol.attribution.deeplift import DeepLift
from xaiwsol.attribution.kernels import with_fast_kernels
from xaiwsol.attribution.kinds import Method
from xaiwsol.attribution.layers import Layers
from xaiwsol.attribution.operations import Kind, Pullback, autograd_pullback, fixed_pullback, kind
from xaiwsol.attribution.program import (
    INPUT,
    Program,
    Step,
    Values,
    evaluating,
    execute,
    image_axes,
    record,
)
from xaiwsol.attribution.rewrite import fold_batch_norms, reuse_memory
from xaiwsol.attribution.rules import Gradient, Readout
from xaiwsol.errors import InputError
from xaiwsol.models.outputs import logits_in
from xaiwsol.models.precision import exact_inference, unrounded

K = TypeVar("K", bound=Hashable)
Readings = Mapping[K, tuple[Method, str]]  # each with its layer


@dataclass(frozen=True)
class Explained(Generic[K]):
    maps: dict[K, Tensor]
    targets: Tensor
    scores: Tensor


@dataclass
class _Sweep:
    rule: type[Gradient]
    cells: dict[int, list[Any]]  # by the value that they read
    steps: list[Step]
    prepared: Gradient | None = None  # unless the rule depends on the batch


class Engine(Generic[K]):
    """Explains batches no larger than `example`, whose first image checks the recording.

    With a `readout`, targets are columns of `readout(logits)`, such as a tree's log p(k).
    """

    @exact_inference()
    def __init__(
        self,
        module: nn.Module,
        example: Tensor,
        readings: Readings[K],
        readout: Readout | None = None,
        program: Program | None = None,  # the module's on such a batch, if it is at hand
    ) -> None:
        program = program or record(module, example)
        self.readout = readout
        self.batch_size = len(example)
        self._image_axes = cache(partial(image_axes, program, module, example))
        self.methods = {cell: method for cell, (method, _) in readings.items()}
        layers = Layers(program)
        self.layers = {
            cell: layers.find(layer, first_conv=not method.at_input)
            for cell, (method, layer) in readings.items()
        }
        self._keep = {layer.value for layer in self.layers.values()}
        self._keep |= {program.output, program.returned}
        self._program = fold_batch_norms(program, self._keep)
        self._fixed = {
            step.outputs: pullback
            for step in self._program.steps
            if (pullback := fixed_pullback(step, self._program))
        }
        self._sweeps = [self._plan(rule, cells, example) for rule, cells in self._groups()]
        self._forward = reuse_memory(with_fast_kernels(self._program), self._keep).steps
        with evaluating(module), unrounded():
            self._witness = example[0].clone(), logits_in(module(example[:1].clone()), 1).flatten()

    def _groups(self) -> list[tuple[type[Gradient], dict[int, list[K]]]]:
        """One sweep serves every layer of a rule, but each DeepLIFT split has its own baseline."""
        groups: dict[tuple[type[Gradient], int | None], dict[int, list[K]]] = {}
        for cell, layer in self.layers.items():
            if rule := self.methods[cell].rule:
                key = rule, layer.value if rule is DeepLift else None
                groups.setdefault(key, defaultdict(list))[layer.value].append(cell)
        return [(rule, dict(cells)) for (rule, _), cells in groups.items()]

    def _plan(self, rule: type[Gradient], cells: dict[int, list[K]], example: Tensor) -> _Sweep:
        sweep = _Sweep(rule, cells, self._program.after(cells))
        for step in sweep.steps:
            if step.outputs not in self._fixed:
                self._keep.update(rule.reads(step))
        if rule is not DeepLift:
            sweep.prepared = rule()
        elif beside := self._program.side_inputs(*cells):
            self._keep.update(beside)
            if any(kind(step) is Kind.MIXING for step in sweep.steps):
                self._image_axes()  # now: two batches at once must not both record the module
        else:
            sweep.prepared = self._deeplift(sweep, {self._program.output: example})
        return sweep

    def _deeplift(self, sweep: _Sweep, values: Values) -> DeepLift:
        (split,) = sweep.cells
        start = {value: values[value] for value in self._program.side_inputs(split)}
        start[split] = _channels_last(
            values[self._program.output].new_zeros(self._program.shapes[split])
        )
        reads = {
            v for step in sweep.steps if kind(step) is not Kind.LINEAR for v in DeepLift.reads(step)
        } | {self._program.output}
        baseline = execute(list(map(DeepLift.on_baseline, sweep.steps)), start, reads)
        return DeepLift(sweep.steps, baseline, self._program.output, self._image_axes)

    @exact_inference()
    def explain(self, batch: Tensor, targets: Sequence[int] | None = None) -> Explained[K]:
        """The maps for the given classes, or for the predicted ones."""
        count = len(batch)
        padding = batch.new_zeros(self.batch_size - count, *batch.shape[1:])
        padded = _channels_last(torch.cat([batch, padding]))
        values = execute(self._forward, {INPUT: padded}, self._keep)
        logits = values[self._program.output]
        self._check(batch, values[self._program.returned].reshape(self.batch_size, -1))
        scores = self.readout(logits) if self.readout else logits
        if targets is not None and not 0 <= min(targets) <= max(targets) < scores.shape[1]:
            raise InputError(
                f"A target is not among the model's classes, 0 to {scores.shape[1] - 1}."
            )
        predicted = scores[:count].argmax(1)
        chosen = predicted if targets is None else predicted.new_tensor(targets)
        seed = torch.zeros_like(scores).scatter_(1, chosen[:, None], 1)

        steps = {step.outputs: step for step in self._program.steps}
        plain = cache(
            lambda outputs: self._fixed.get(outputs) or autograd_pullback(steps[outputs], values)
        )
        maps = {
            cell: self._heatmaps(cell, a := values[self.layers[cell].value][:count], a)
            for cell, method in self.methods.items()
            if not method.rule
        }
        for sweep in self._sweeps:
            for value, gradient in self._sweep(sweep, values, seed, plain):
                for cell in sweep.cells[value]:
                    maps[cell] = self._heatmaps(cell, values[value][:count], gradient[:count])
        return Explained(maps, chosen, scores[:count])

    def _heatmaps(self, cell: K, activation: Tensor, gradient: Tensor) -> Tensor:
        method, layer = self.methods[cell], self.layers[cell]
        recipe = method.at_input if layer.value == INPUT and method.at_input else method.recipe
        maps = recipe(layer.as_map(activation), layer.as_map(gradient))
        if method.rule is DeepLift and layer.extra_tokens:
            # The class token's share is spread evenly, which keeps the sum and moves no box.
            share = (activation * gradient)[:, : layer.extra_tokens].sum((1, 2), keepdim=True)
            maps = maps + share / layer.positions
        return layer.placement.on_photo(maps, keep_sum=method.rule is DeepLift)

    def _sweep(
        self,
        sweep: _Sweep,
        values: Values,
        seed: Tensor,
        plain: Callable[[tuple[int, ...]], Pullback],
    ) -> Iterator[tuple[int, Tensor]]:
        """Each value that the sweep's cells read, with its gradient."""
        rule, output = sweep.prepared or self._deeplift(sweep, values), self._program.output
        if self.readout:
            seed = rule.through_readout(self.readout, values[output], seed)
        gradients = {output: seed}
        for step in reversed(sweep.steps):
            arriving = [
                gradients.get(v) if v in sweep.cells else gradients.pop(v, None)
                for v in step.outputs
            ]
            if all(gradient is None for gradient in arriving):
                continue
            passed = rule.cross(step, values, arriving, partial(plain, step.outputs))
            for value, gradient in zip(step.inputs, passed, strict=True):
                if gradient is not None:
                    earlier = gradients.get(value)
                    gradients[value] = gradient if earlier is None else earlier + gradient
        for value in sweep.cells:
            if value not in gradients:
                raise InputError(
                    f"No gradient reaches {sweep.cells[value][0]}. Choose another layer."
                )
            yield value, gradients[value]

    def _check(self, batch: Tensor, logits: Tensor) -> None:
        """Hold the program to the module, which may compute outside torch or mix its images."""
        image, expected = self._witness
        bound = 1e-3 * expected.abs().max() + 1e-6
        if torch.equal(batch[0], image) and (logits[0] - expected).abs().max() > bound:
            raise InputError(
                "The model's output cannot be reproduced from its torch operations. It may be "
                "random, mix the images of a batch, or compute outside torch."
            )


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor
