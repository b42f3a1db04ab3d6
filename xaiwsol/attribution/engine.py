"""Any set of cells from one forward pass and the fewest backward sweeps."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn

from xaiwsol.attribution.layers import Layer, Layers
from xaiwsol.attribution.methods import METHODS, Cell
from xaiwsol.attribution.operations import Kind, Pullback, autograd_pullback, fixed_pullback, kind
from xaiwsol.attribution.program import INPUT, Program, Step, Values, evaluating, execute, record
from xaiwsol.attribution.rewrite import fold_batch_norms, reuse_memory
from xaiwsol.attribution.rules import DeepLift, Gradient, Head
from xaiwsol.errors import InputError
from xaiwsol.models.outputs import logits_in


@dataclass(frozen=True)
class Explained:
    maps: dict[Cell, np.ndarray]
    targets: np.ndarray
    top5: np.ndarray


@dataclass
class _Sweep:
    rule: type[Gradient]
    cells: dict[int, list[Cell]]  # by the value that they read
    steps: list[Step]
    prepared: Gradient | None = None  # unless the rule depends on the batch


def check_cells(module: nn.Module, example: Tensor, cells: Sequence[Cell]) -> dict[Cell, Layer]:
    """The layer that each cell reads. Refuses what the engine would, without building one."""
    return _find_layers(record(module, example), cells)


def _find_layers(program: Program, cells: Sequence[Cell]) -> dict[Cell, Layer]:
    layers, found = Layers(program), {}
    for cell in cells:
        method = METHODS[cell.method]
        found[cell] = layers.find(cell.layer, method.first_conv)
        if refusal := method.rule.refusal(program, program.after([found[cell].value])):
            raise InputError(f"{refusal} Choose other methods with --method.")
    return found


class Engine:
    """Explains batches no larger than `example`, whose first image checks the recording.

    With a `head`, targets are columns of `head(logits)`, such as a tree's log p(k).
    """

    def __init__(
        self, module: nn.Module, example: Tensor, cells: Sequence[Cell], head: Head | None = None
    ) -> None:
        self.head = head
        program = record(module, example)
        self.layers = _find_layers(program, cells)
        self.shapes = program.shapes
        self.batch_size = len(example)
        self._keep = {
            program.output,
            program.returned,
            *(layer.value for layer in self.layers.values()),
        }
        with torch.no_grad():
            self._program = fold_batch_norms(program, self._keep)
            self._fixed = {
                step.outputs: pullback
                for step in self._program.steps
                if (pullback := fixed_pullback(step, self._program))
            }
            self._sweeps = [self._plan(rule, cells, example) for rule, cells in self._groups()]
        self._forward = reuse_memory(self._program, self._keep).steps
        with evaluating(module), torch.no_grad():
            self._witness: tuple[Tensor, Tensor] | None = (
                example[0],
                logits_in(module(example[:1].clone()), 1).flatten(),
            )

    def _groups(self) -> list[tuple[type[Gradient], dict[int, list[Cell]]]]:
        """One sweep serves every layer of a rule, but each DeepLIFT split has its own baseline."""
        groups: dict[tuple[type[Gradient], int | None], dict[int, list[Cell]]] = {}
        for cell, layer in self.layers.items():
            rule = METHODS[cell.method].rule
            key = rule, layer.value if rule is DeepLift else None
            groups.setdefault(key, defaultdict(list))[layer.value].append(cell)
        return [(rule, dict(cells)) for (rule, _), cells in groups.items()]

    def _plan(self, rule: type[Gradient], cells: dict[int, list[Cell]], example: Tensor) -> _Sweep:
        sweep = _Sweep(rule, cells, self._program.after(cells))
        for step in sweep.steps:
            if step.outputs not in self._fixed:
                self._keep.update(rule.reads(step))
        if rule is not DeepLift:
            sweep.prepared = rule()
        elif beside := self._program.side_inputs(*cells):
            self._keep.update(beside)
        else:
            sweep.prepared = self._deeplift(sweep, {self._program.output: example})
        return sweep

    def _deeplift(self, sweep: _Sweep, values: Values) -> DeepLift:
        (split,) = sweep.cells
        start = {value: values[value] for value in self._program.side_inputs(split)}
        start[split] = _channels_last(values[self._program.output].new_zeros(self.shapes[split]))
        reads = {
            v for step in sweep.steps if kind(step) is not Kind.LINEAR for v in DeepLift.reads(step)
        } | {self._program.output}
        return DeepLift(sweep.steps, execute(sweep.steps, start, reads), self._program.output)

    @torch.no_grad()
    def explain(self, batch: Tensor, targets: Sequence[int] | None = None) -> Explained:
        """The maps for the given classes, or for the predicted ones."""
        count = len(batch)
        padding = batch.new_zeros(self.batch_size - count, *batch.shape[1:])
        values = execute(
            self._forward, {INPUT: _channels_last(torch.cat([batch, padding]))}, self._keep
        )
        logits = values[self._program.output]
        self._check(batch, values[self._program.returned].reshape(self.batch_size, -1))
        scores = self.head(logits) if self.head else logits
        if targets is not None and not 0 <= min(targets) <= max(targets) < scores.shape[1]:
            raise InputError(
                f"A target is not among the model's classes, 0 to {scores.shape[1] - 1}."
            )
        top5 = scores[:count].topk(min(5, scores.shape[1])).indices
        chosen = top5[:, 0] if targets is None else torch.as_tensor(targets, device=logits.device)
        seed = torch.zeros_like(scores).scatter_(1, chosen[:, None], 1)

        steps = {step.outputs: step for step in self._program.steps}
        plain = cache(
            lambda outputs: self._fixed.get(outputs) or autograd_pullback(steps[outputs], values)
        )
        maps = {}
        for sweep in self._sweeps:
            for value, gradient in self._sweep(sweep, values, seed, plain):
                for cell in sweep.cells[value]:
                    maps[cell] = self._heatmaps(cell, values[value][:count], gradient[:count])
        return Explained(
            {cell: maps[cell].contiguous().cpu().numpy() for cell in self.layers},
            chosen.cpu().numpy(),
            top5.cpu().numpy(),
        )

    def _heatmaps(self, cell: Cell, activation: Tensor, gradient: Tensor) -> Tensor:
        method, layer = METHODS[cell.method], self.layers[cell]
        recipe = method.at_input if layer.value == INPUT and method.at_input else method.recipe
        maps = recipe(layer.as_map(activation), layer.as_map(gradient))
        if method.rule is DeepLift and layer.extra_tokens:
            # The class token's share is spread evenly, which keeps the sum and moves no box.
            share = (activation * gradient)[:, : layer.extra_tokens].sum((1, 2), keepdim=True)
            maps = maps + share / layer.positions
        return maps

    def _sweep(
        self,
        sweep: _Sweep,
        values: Values,
        seed: Tensor,
        plain: Callable[[tuple[int, ...]], Pullback],
    ) -> Iterator[tuple[int, Tensor]]:
        """Each value that the sweep's cells read, with its gradient."""
        rule, output = sweep.prepared or self._deeplift(sweep, values), self._program.output
        gradients = {
            output: rule.through_head(self.head, values[output], seed) if self.head else seed
        }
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
                    gradients[value] = (
                        gradients[value] + gradient if value in gradients else gradient
                    )
        for value in sweep.cells:
            if value not in gradients:
                raise InputError(
                    f"No gradient reaches {sweep.cells[value][0]}. Choose another layer."
                )
            yield value, gradients[value]

    def _check(self, batch: Tensor, logits: Tensor) -> None:
        """Hold the program to the module, which may compute outside torch or mix its images."""
        witness = self._witness
        if witness and torch.equal(batch[0], witness[0]):
            if (logits[0] - witness[1]).abs().max() > 1e-3 * witness[1].abs().max() + 1e-6:
                raise InputError(
                    "The model's output cannot be reproduced from its torch operations. It may be "
                    "random, mix the images of a batch, or compute outside torch."
                )
            self._witness = None


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor
