"""Explaining a stream of images, at a batch size that fits the memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from xaiwsol.attribution.digest import value_hashes
from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.kinds import Explain, Procedure, Setup
from xaiwsol.attribution.methods import Cell
from xaiwsol.attribution.program import Program, record
from xaiwsol.attribution.rules import Readout
from xaiwsol.attribution.selection import select_cells
from xaiwsol.errors import InputError
from xaiwsol.models.devices import free_memory, lanes, out_of_memory, total_memory
from xaiwsol.models.precision import exact_inference
from xaiwsol.threads import ordered_map

T = TypeVar("T")
_CPU_BATCH_BYTES = 220 * 2**20
_KEPT_ENGINES = 2  # each holds its own copy of the weights


class BatchMaps(NamedTuple):
    maps: dict[Cell, np.ndarray]
    targets: np.ndarray
    top5: np.ndarray
    scores: np.ndarray


class MapMaker:
    """A model, recorded on one `image`, with those of the cells that it allows.

    What was asked for by name and cannot be made is refused. `notes` tell of the other cells.
    """

    def __init__(
        self,
        module: nn.Module,
        image: Tensor,
        cells: Sequence[Cell],
        readout: Readout | None = None,
        program: Program | None = None,  # the module's on that image, if it is at hand
    ) -> None:
        self.module, self.image, self.readout = module, image, readout
        self.program = program or record(module, image)
        self.layers, self.notes = select_cells(self.program, image, cells)
        procedures = (c.method for c in self.layers if isinstance(c.method, Procedure))
        self.notes += filter(None, (method.remark(module, image) for method in procedures))
        self._engines: dict[object, tuple[Engine[Cell], dict[Cell, Explain]]] = {}

    @cached_property
    def hashes(self) -> Mapping[int, str]:
        """Of the operations up to each value."""
        return value_hashes(self.program, self.module)

    def with_cells(self, cells: Sequence[Cell]) -> "MapMaker":
        return MapMaker(self.module, self.image, cells, self.readout, self.program)

    def batch_size(self, cells: Sequence[Cell] | None = None) -> int:
        """The sweeps keep what lies behind the first layer asked for."""
        cells, shapes = list(self.layers) if cells is None else cells, self.program.shapes
        if any(isinstance(cell.method, Procedure) and cell.method.slow for cell in cells):
            return 1
        behind = self.program.after(self.layers[cell].value for cell in cells)
        kept = sum(shapes[value].numel() for step in behind for value in step.outputs)
        needed = self.image.element_size() * max(kept, 8 * max(shape.numel() for shape in shapes))
        if self.image.is_cuda:
            return max(1, min(128, free_memory(self.image.device) // (3 * needed)))
        if needed > (memory := total_memory()):
            raise InputError(
                f"One image of this size needs about {needed / 1e9:,.0f} GB, and the machine has "
                f"{memory / 1e9:,.0f}. Use a smaller --input-size, or later layers."
            )
        return max(1, min(8, _CPU_BATCH_BYTES // needed))

    @exact_inference()
    def _engine(
        self, cells: Sequence[Cell], example: Tensor
    ) -> tuple[Engine[Cell], dict[Cell, Explain]]:
        """For the cells that share passes; and the others, each built for such batches."""
        # Weights are packed for a number of threads, and would be packed again at each call.
        if (key := (len(example), torch.get_num_threads(), *cells)) not in self._engines:
            shared = {c: (c.method, c.layer) for c in cells if not isinstance(c.method, Procedure)}
            program = self.program if len(example) == 1 else None
            engine = Engine(self.module, example, shared, self.readout, program)
            procedures = {
                cell: cell.method.build(Setup(self.module, example, cell.layer, self.readout))
                for cell in cells
                if isinstance(cell.method, Procedure)
            }
            recent = list(self._engines.items())[1 - _KEPT_ENGINES :]
            self._engines = dict([*recent, (key, (engine, procedures))])
        return self._engines[key]

    def explain(
        self,
        batches: Iterable[T],
        prepare: Callable[[T], tuple[Tensor, Sequence[int] | None]],
        cells: Sequence[Cell] | None = None,
    ) -> Iterator[tuple[T, BatchMaps]]:
        """`prepare` gives a batch's input and targets. No batch may be larger than the first."""
        remaining, cells = iter(batches), list(self.layers) if cells is None else cells
        if not (first := list(islice(remaining, 2))):
            return

        @exact_inference()
        def explain(batch: T) -> tuple[T, BatchMaps]:
            inputs, targets = example if batch is first[0] else prepare(batch)
            result = engine.explain(inputs, targets)
            maps = result.maps | {c: run(inputs, result.targets) for c, run in procedures.items()}
            top5 = result.scores.topk(min(5, result.scores.shape[1])).indices
            arrays = {cell: maps[cell].contiguous().cpu().numpy() for cell in cells}
            others = (tensor.cpu().numpy() for tensor in (result.targets, top5, result.scores))
            return batch, BatchMaps(arrays, *others)

        with out_of_memory("Use a smaller --batch-size or --input-size."):
            example = exact_inference()(prepare)(first[0])
            reentrant = all(c.method.reentrant for c in cells if isinstance(c.method, Procedure))
            with lanes(self.image.device, reentrant and len(first) > 1) as count:
                engine, procedures = self._engine(cells, example[0])
                if len(first) > 1:
                    yield from ordered_map(explain, chain(first, remaining), count)
            if len(first) == 1:  # on this thread, whose workers and caches are warm
                yield explain(first[0])
