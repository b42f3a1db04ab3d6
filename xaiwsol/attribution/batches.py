"""Explaining a stream of images, at a batch size that fits the memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np
from torch import Tensor, nn

from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.kinds import Method, Procedure, Setup
from xaiwsol.attribution.layers import Layer
from xaiwsol.attribution.methods import Cell
from xaiwsol.attribution.program import Program, record
from xaiwsol.attribution.rules import Readout
from xaiwsol.attribution.selection import select_cells
from xaiwsol.errors import InputError
from xaiwsol.models.devices import free_memory, lanes, out_of_memory, total_memory
from xaiwsol.models.precision import exactly
from xaiwsol.threads import ordered_map

T = TypeVar("T")
_CPU_BATCH_BYTES = 330 * 2**20


class Heatmaps(NamedTuple):
    maps: dict[Cell, np.ndarray]
    targets: np.ndarray
    top5: np.ndarray


def _shared(cells: Sequence[Cell]) -> dict[Cell, tuple[Method, str]]:
    return {cell: (cell.method, cell.layer) for cell in cells if isinstance(cell.method, Method)}


def check_cells(
    module: nn.Module,
    image: Tensor,
    cells: Sequence[Cell],
    note: Callable[[str], None],
) -> dict[Cell, Layer]:
    """The cells that can be made, each with its layer. `note` is told of the others.

    It refuses at once what was asked for by name and cannot be made.
    """
    layers, notes = select_cells(record(module, image), image, cells)
    remarks = (c.method.remark(module, image) for c in layers if isinstance(c.method, Procedure))
    for text in filter(None, [*notes, *remarks]):
        note(text)
    return layers


def fitting_batch_size(module: nn.Module, image: Tensor, cells: Sequence[Cell]) -> int:
    """For a batch of one `image`."""
    program = record(module, image)
    return batch_size_for(program, image, select_cells(program, image, cells).layers)


def batch_size_for(program: Program, image: Tensor, layers: Mapping[Cell, Layer]) -> int:
    """The sweeps keep what lies behind the first layer asked for."""
    if any(isinstance(cell.method, Procedure) and cell.method.slow for cell in layers):
        return 1
    behind = program.after(layer.value for layer in layers.values())
    kept = sum(program.shapes[value].numel() for step in behind for value in step.outputs)
    needed = image.element_size() * max(kept, 8 * max(shape.numel() for shape in program.shapes))
    if image.device.type == "cuda":
        return max(1, min(128, free_memory(image.device) // (3 * needed)))
    if needed > (memory := total_memory()):
        raise InputError(
            f"One image of this size needs about {needed / 1e9:,.0f} GB, and the machine has "
            f"{memory / 1e9:,.0f}. Use a smaller --input-size, or later layers."
        )
    return max(1, min(8, _CPU_BATCH_BYTES // needed))


def explain_all(
    module: nn.Module,
    cells: Sequence[Cell],
    batches: Iterable[T],
    prepare: Callable[[T], tuple[Tensor, Sequence[int] | None]],
    readout: Readout | None = None,
) -> Iterator[tuple[T, Heatmaps]]:
    """Make cells that the model allows. `prepare` gives a batch's input and targets.

    No batch may be larger than the first.
    """
    remaining = iter(batches)
    if not (first := list(islice(remaining, 2))):
        return
    procedures = {cell: cell.method for cell in cells if isinstance(cell.method, Procedure)}

    @exactly()
    def explain(batch: T) -> tuple[T, Heatmaps]:
        inputs, targets = prepare(batch)
        found = engine.explain(inputs, targets)
        maps = found.maps | {cell: own(inputs, found.targets) for cell, own in built.items()}
        top5 = found.scores.topk(min(5, found.scores.shape[1])).indices
        arrays = {cell: maps[cell].contiguous().cpu().numpy() for cell in cells}
        return batch, Heatmaps(arrays, found.targets.cpu().numpy(), top5.cpu().numpy())

    with out_of_memory("Use a smaller --batch-size or --input-size."):
        with exactly():
            example, _ = prepare(first[0])
            engine = Engine(module, example, _shared(cells), readout)
            built = {
                cell: method.build(Setup(module, example, cell.layer, readout))
                for cell, method in procedures.items()
            }
        side_by_side = len(first) > 1 and all(method.reentrant for method in procedures.values())
        with lanes(example.device, side_by_side) as count:
            yield from ordered_map(explain, chain(first, remaining), count)
