"""Any set of cells from one forward pass and the fewest backward sweeps."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from xaiwsol.attribution.deeplift import DeepLift
from xaiwsol.attribution.kernels import channels_last
from xaiwsol.attribution.kinds import Method, Reader
from xaiwsol.attribution.layers import Layers
from xaiwsol.attribution.operations import Kind, Pullback, autograd_pullback, fixed_pullback, kind
from xaiwsol.attribution.passes import Passes, Sweep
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
from xaiwsol.attribution.rewrite import fold_batch_norms, reuse_memory, with_fast_kernels
from xaiwsol.attribution.rules import Gradient, Readout
from xaiwsol.errors import InputError
from xaiwsol.models.outputs import logits_in
from xaiwsol.models.precision import exact_inference, unrounded

K = TypeVar("K", bound=Hashable)
Readings = Mapping[K, tuple[Method | Reader, str]]  # each with its layer


@dataclass(frozen=True)
class Explained(Generic[K]):
    maps: dict[K, Tensor]
    targets: Tensor
    scores: Tensor


@dataclass
class _Route:
    """How a sweep runs."""

    wanted: dict[int, Any]  # the values whose gradients are read, each with a cell that reads it
    steps: list[Step]
    rule: Gradient | None = None  # unless it depends on the batch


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
        is_coarse: bool = False,  # whether the maps are smooth enough for Winograd's rounding
    ) -> None:
        program = program or record(module, example)
        self.readout = readout
        self.batch_size = len(example)
        self._image_axes = cache(partial(image_axes, program, module, example))
        layers = Layers(program)
        self._readings = {cell: m.plan(layers, layer) for cell, (m, layer) in readings.items()}
        self._keep = {program.output, program.returned}
        wanted: dict[Sweep, dict[int, K]] = defaultdict(dict)
        for cell, reading in self._readings.items():
            self._keep.update(reading.values)
            for sweep, values in reading.gradients.items():
                wanted[sweep] |= dict.fromkeys(values, cell)
                self._keep.update(values, [sweep.exit.value] if sweep.exit else [])
        self._program = program = fold_batch_norms(program, self._keep)
        self._routes = {sweep: self._route(sweep, wanted[sweep]) for sweep in wanted}
        swept = {step for route in self._routes.values() for step in route.steps}
        self._fixed = {s.outputs: back for s in swept if (back := fixed_pullback(s, program))}
        for sweep, route in self._routes.items():
            self._prepare(sweep, route, example)
        unread = (s for s in swept if s.name == "relu" and s.inputs[0] not in self._keep)
        self._keep.update([step.outputs[0] for step in unread])
        # Coarser rounding would flip more ReLUs and ties, which only gradients of fine layers show.
        may_round = is_coarse or not any(step.name == "conv2d" for step in swept)
        fast = with_fast_kernels(program, self._keep, may_round)
        self._forward = reuse_memory(fast, self._keep).steps
        self._forget_weights(swept)
        with evaluating(module), unrounded():
            self._witness = example[0].clone(), logits_in(module(example[:1].clone()), 1).flatten()

    def _route(self, sweep: Sweep, wanted: dict[int, K]) -> _Route:
        end = sweep.exit.value if sweep.exit else self._program.output
        return _Route(wanted, [s for s in self._program.after(wanted) if s.outputs[0] <= end])

    def _prepare(self, sweep: Sweep, route: _Route, example: Tensor) -> None:
        for step in route.steps:
            if step.outputs not in self._fixed:
                self._keep.update(sweep.rule.reads(step))
        if sweep.rule is not DeepLift:
            route.rule = sweep.rule.for_steps(self._program.steps)
        elif beside := self._program.side_inputs(*route.wanted):
            self._keep.update(beside)
            if any(kind(step) is Kind.MIXING for step in route.steps):
                self._image_axes()  # now: two batches at once must not both record the module
        else:
            route.rule = self._deeplift(route, {self._program.output: example})

    def _forget_weights(self, swept: set[Step]) -> None:
        """The kernels have packed copies. Only a baseline for each batch needs the folded ones."""
        if all(route.rule for route in self._routes.values()):
            in_use = {*self._forward, *(step for step in swept if step.outputs not in self._fixed)}
            for step in set(self._program.steps) - in_use:
                if step.name == "conv2d" and step.has_fixed_weights:
                    del step.arguments["weight"]

    def _deeplift(self, route: _Route, values: Values) -> DeepLift:
        (split,) = route.wanted
        start = {value: values[value] for value in self._program.side_inputs(split)}
        start[split] = channels_last(
            values[self._program.output].new_zeros(self._program.shapes[split])
        )
        reads = {
            v for step in route.steps if kind(step) is not Kind.LINEAR for v in DeepLift.reads(step)
        } | {self._program.output}
        baseline = execute(list(map(DeepLift.on_baseline, route.steps)), start, reads)
        return DeepLift(route.steps, baseline, self._program.output, self._image_axes)

    @exact_inference()
    def explain(self, batch: Tensor, targets: Sequence[int] | None = None) -> Explained[K]:
        """The maps for the given classes, or for the predicted ones."""
        count = len(batch)
        padding = batch.new_zeros(self.batch_size - count, *batch.shape[1:])
        padded = channels_last(torch.cat([batch, padding]))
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

        @cache
        def plain(step: Step) -> Pullback:
            return self._fixed.get(step.outputs) or autograd_pullback(step, values)

        @cache
        def gradients(sweep: Sweep) -> Values:
            seed = torch.zeros_like(scores)
            seed[:count] = sweep.objective(scores[:count], chosen)
            return self._sweep(sweep, values, seed, plain)

        passes = Passes(values, gradients)
        maps = {cell: reading.draw(passes)[:count] for cell, reading in self._readings.items()}
        return Explained(maps, chosen, scores[:count])

    def _sweep(
        self,
        sweep: Sweep,
        values: Values,
        seed: Tensor,
        plain: Callable[[Step], Pullback],
    ) -> Values:
        route = self._routes[sweep]
        rule = route.rule or self._deeplift(route, values)
        end, head = sweep.exit or (self._program.output, None)
        if head or self.readout:
            through = nn.Identity() if head is None else head
            readout = nn.Identity() if self.readout is None else self.readout
            seed = rule.through_readout(lambda x: readout(through(x)), values[end], seed)
        gradients = {end: seed}
        for step in reversed(route.steps):
            arriving = [
                gradients.get(v) if v in route.wanted else gradients.pop(v, None)
                for v in step.outputs
            ]
            if all(gradient is None for gradient in arriving):
                continue
            passed = rule.cross(step, values, arriving, partial(plain, step))
            for value, gradient in zip(step.inputs, passed, strict=True):
                if gradient is not None:
                    earlier = gradients.get(value)
                    gradients[value] = gradient if earlier is None else earlier + gradient
        for value, cell in route.wanted.items():
            if value not in gradients:
                raise InputError(f"No gradient reaches {cell}. Choose another layer.")
        return {value: gradients[value] for value in route.wanted}

    def _check(self, batch: Tensor, logits: Tensor) -> None:
        """Hold the program to the module, which may compute outside torch or mix its images."""
        image, expected = self._witness
        bound = 1e-3 * expected.abs().max() + 1e-6
        if torch.equal(batch[0], image) and (logits[0] - expected).abs().max() > bound:
            raise InputError(
                "The model's output cannot be reproduced from its torch operations. It may be "
                "random, mix the images of a batch, or compute outside torch."
            )
