"""Running the engine over a stream of images, at a batch size that fits the memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import torch
from torch import Tensor, nn

from xaiwsol.attribution.engine import Engine, Explained
from xaiwsol.attribution.layers import Layers
from xaiwsol.attribution.methods import Cell
from xaiwsol.attribution.program import record
from xaiwsol.attribution.rules import Head
from xaiwsol.errors import InputError
from xaiwsol.models.devices import full_precision, lanes
from xaiwsol.threads import ordered_map

T = TypeVar("T")
_CPU_BATCH_BYTES = 330 * 2**20


def fitting_batch_size(module: nn.Module, image: Tensor, cells: Sequence[Cell]) -> int:
    """For a batch of one `image`. The sweeps keep what lies behind the first layer asked for."""
    program = record(module, image)
    layers = Layers(program)
    behind = program.after(layers.find(cell.layer).value for cell in cells)
    kept = sum(program.shapes[value].numel() for step in behind for value in step.outputs)
    needed = image.element_size() * max(kept, 8 * max(shape.numel() for shape in program.shapes))
    if image.device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(image.device)
        return max(1, min(128, free // (3 * needed)))
    return max(1, min(8, _CPU_BATCH_BYTES // needed))


def explain_all(
    module: nn.Module,
    cells: Sequence[Cell],
    batches: Iterable[T],
    prepare: Callable[[T], tuple[Tensor, Sequence[int] | None]],
    head: Head | None = None,
) -> Iterator[tuple[T, Explained]]:
    """`prepare` gives a batch's input and targets. No batch may be larger than the first."""
    remaining = iter(batches)
    first = [batch for _, batch in zip(range(2), remaining, strict=False)]
    if not first:
        return
    try:
        with full_precision():
            example, _ = prepare(first[0])
            engine = Engine(module, example, cells, head)
            with lanes(example.device, len(first)) as count:
                yield from ordered_map(
                    lambda b: (b, engine.explain(*prepare(b))), chain(first, remaining), count
                )
    except torch.cuda.OutOfMemoryError:
        raise InputError("The GPU ran out of memory. Use a smaller --batch-size.") from None
