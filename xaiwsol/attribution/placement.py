"""Where a feature map lies on the photo, behind the model's own crops, pads, flips and turns."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from xaiwsol.attribution.program import INPUT, Program, Step

_FINEST = 4  # cells of a placed map along one cell of its layer
_RESAMPLING = "conv2d", "pool2d", "conv_transpose2d", "upsample_", "pixel_"
_SWAPS = {"transpose": ("dim0", "dim1"), "swapaxes": ("axis0", "axis1")}
_WARPS = {"grid_sampler", "roi_align", "roi_pool"}


class Span(NamedTuple):
    """What one axis of a map covers of the photo's axis 0 (down) or 1 (across), from 0 to 1."""

    axis: int
    start: float = 0
    stop: float = 1

    def part(self, start: float, stop: float) -> "Span":
        length = self.stop - self.start
        ends = (round(self.start + share * length, 9) for share in (start, stop))
        return Span(self.axis, *ends)

    def spreading(self, cells: int, keep_sum: bool) -> Tensor:
        """A matrix from so many cells along the span to cells along the whole photo."""
        least = cells / abs(self.stop - self.start)

        def misfit(count: int) -> float:
            return round(sum(abs(count * end - round(count * end)) for end in self[1:]), 6)

        count = min((max(1, round(least * n)) for n in range(1, _FINEST + 1)), key=misfit)
        edges = torch.linspace(count * self.start, count * self.stop, cells + 1).double()
        edges = torch.where((edges - edges.round()).abs() < 1e-3, edges.round(), edges)
        low, high = torch.minimum(edges[:-1], edges[1:]), torch.maximum(edges[:-1], edges[1:])
        places = torch.arange(count)[:, None]
        overlap = (high.minimum(places + 1) - low.maximum(places)).clamp_min(0)
        return overlap / (high - low) if keep_sum else overlap


class Placement(NamedTuple):
    rows: Span = Span(0)
    columns: Span = Span(1)
    lost_at: str = ""  # an operation that moves pixels in a way that is not followed

    def on_photo(self, maps: Tensor, keep_sum: bool) -> Tensor:
        """Maps over the whole photo, with zeros where the layer sees nothing."""
        if self == WHOLE:
            return maps
        rows, columns = (
            span.spreading(cells, keep_sum).to(maps.dtype).to(maps.device)
            for span, cells in zip((self.rows, self.columns), maps.shape[-2:], strict=True)
        )
        placed = rows @ maps @ columns.T
        return placed.mT if self.rows.axis else placed


WHOLE = Placement()


class Trace(NamedTuple):
    """What is known of a value. Where positions are folded into tokens, `spans` is empty."""

    spans: dict[int, Span]  # by the value's axis
    settled: Placement  # at the last convolution or pooling

    @property
    def placement(self) -> Placement:
        if not self.spans:
            return self.settled
        rows, columns = (self.spans[axis] for axis in sorted(self.spans))
        return Placement(rows, columns, self.settled.lost_at)


def trace_positions(program: Program) -> dict[int, Trace]:
    """Where on the photo each value of the program lies."""
    traces = {INPUT: Trace({2: WHOLE.rows, 3: WHOLE.columns}, WHOLE)}
    stem = next((step.outputs[0] for step in program.steps if step.name == "conv2d"), math.inf)
    for step in program.steps:
        for output in step.outputs:
            arriving = [
                _through(step, program, value, output, traces[value], in_stem=output < stem)
                for value in sorted(step.inputs)
            ]
            # Where branches meet, the oldest decides: the skip path, and not its gate.
            traces[output] = next((trace for trace in arriving if trace.spans), arriving[0])
    return traces


def _through(
    step: Step, program: Program, value: int, output: int, trace: Trace, in_stem: bool
) -> Trace:
    before, after = program.shapes[value], program.shapes[output]
    if step.name in _WARPS or (in_stem and _shuffles(step, trace, len(before))):
        return Trace({}, trace.settled._replace(lost_at=step.name))
    if len(before) != 4 or len(after) != 4:
        return Trace({}, trace.settled)
    if any(part in step.name for part in _RESAMPLING):
        settled = trace.placement if trace.spans.keys() == {2, 3} else trace.settled
        return Trace({2: settled.rows, 3: settled.columns}, settled)
    if order := _new_order(step):
        spans = {order.index(axis): span for axis, span in trace.spans.items()}
    else:
        spans = dict(trace.spans)
    for axis in _flipped(step):
        if axis in spans:
            spans[axis] = spans[axis].part(1, 0)
    for axis in () if order else list(spans):
        if kept := _kept(step, program, output, axis, before[axis]):
            start, stop = kept
            # Inside a network, one cell more or less only aligns a stride or a window.
            if in_stem or max(abs(start), abs(stop - before[axis])) > 1:
                spans[axis] = spans[axis].part(start / before[axis], stop / before[axis])
        elif before[axis] != after[axis]:
            return Trace({}, trace.settled)
    return Trace(spans, trace.settled)


def _shuffles(step: Step, trace: Trace, rank: int) -> bool:
    """Whether the step picks or rolls rows or columns."""
    given = step.arguments
    if step.name == "index":
        axes = [axis for axis, index in enumerate(given["indices"]) if index is not None]
    elif step.name in ("index_select", "gather", "roll"):
        axes = given["dims"] if step.name == "roll" else [given["dim"]]
    else:
        return False
    return any(axis % rank in trace.spans for axis in axes)


def _new_order(step: Step) -> list[int] | None:
    """The input's axis for each of the output's, if the step reorders them."""
    given = step.arguments
    if step.name == "permute":
        return [axis % 4 for axis in given["dims"]]
    if step.name in _SWAPS:
        a, b = (given[key] for key in _SWAPS[step.name])
    elif step.name == "mT":
        a, b = 2, 3
    elif step.name == "rot90" and given["k"] % 2:
        a, b = given["dims"]
    else:
        return None
    order = [0, 1, 2, 3]
    order[a], order[b] = order[b], order[a]
    return order


def _flipped(step: Step) -> list[int]:
    """The output's axes that run backwards."""
    if step.name not in ("flip", "rot90"):
        return []
    axes = [axis % 4 for axis in step.arguments["dims"]]
    return axes if step.name == "flip" else [[], axes[:1], axes, axes[1:]][step.arguments["k"] % 4]


def _kept(
    step: Step, program: Program, output: int, axis: int, size: int
) -> tuple[int, int] | None:
    """The cells along an axis that a crop keeps. For a pad they reach beyond it."""
    given = step.arguments
    if step.name in ("pad", "constant_pad_nd"):
        first, last = [*given["pad"], *[0] * 8][6 - 2 * axis : 8 - 2 * axis]
        if min(first, last) >= 0 and _pads_a_kernel(program, output, axis, max(first, last)):
            return 0, size
        return -first, size + last
    if step.name not in ("slice", "narrow", "split", "split_with_sizes", "chunk"):
        return None
    if given["dim"] % 4 != axis:
        return None
    if step.name == "slice":
        start, stop, stride = slice(given["start"], given["end"], given["step"]).indices(size)
        return 0 if start < stride else start, size if size - stop < stride else stop
    if step.name == "narrow":
        start = given["start"] % size
    else:
        start = sum(program.shapes[part][axis] for part in step.outputs if part < output)
    return start, start + program.shapes[output][axis]


def _pads_a_kernel(program: Program, padded: int, axis: int, cells: int) -> bool:
    """Whether a pad does what a convolution's or a pool's own padding would."""

    def reach(step: Step) -> int:
        given = step.arguments
        fixed = step.name == "conv2d" and isinstance(given["weight"], Tensor)
        kernel = given["weight"].shape[2:] if fixed else given.get("kernel_size", [1])
        side = 0 if axis == 2 else -1
        return (kernel[side] - 1) * given.get("dilation", [1])[side]

    return all(cells <= reach(step) for step in program.steps if padded in step.inputs)
