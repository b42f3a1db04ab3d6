"""`xaiwsol.score`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xaiwsol.data.heatmaps import checked
from xaiwsol.data.limits import MAX_OBJECTS
from xaiwsol.data.samples import FRAME, Sample, Size, box_fault
from xaiwsol.errors import UsageError, unknown
from xaiwsol.evaluation.frame import FRAMES, Frame, choose_frame
from xaiwsol.evaluation.judge import Judge
from xaiwsol.evaluation.metrics import TOLERANCE, Score, measure
from xaiwsol.evaluation.outcomes import TAU_STEP, Outcomes
from xaiwsol.jobs.score import Query


def score(
    heatmaps: Any,
    boxes: Any,
    sizes: Size | Sequence[Size] | None = None,
    *,
    metric: str | Sequence[str] = ("v1", "v2", "v2.1"),
    delta: int | Sequence[int] = (),
    tau_step: float = TAU_STEP,
    tau: float | None = None,
    tolerance: float = TOLERANCE,
    normalize: str = "auto",
    frame: int = FRAME,
) -> dict[str, Score]:
    """Scores by metric, for one heatmap of any size and one or more boxes for each image.

    Boxes are `x0, y0, x1, y1` in photos of `sizes`: one `(width, height)`, or one for each image.
    Without `sizes`, they must be in the 224×224 frame. `normalize` is as for `import-heatmaps`.
    """
    metrics = metric.split(",") if isinstance(metric, str) else metric
    query = Query(
        (), [m.strip() for m in metrics], np.ravel(delta).tolist(), tau_step, tau, None, tolerance
    )
    variants = list(map(query.variant, query.metrics))
    if frame not in FRAMES:
        raise UsageError(f"The frame is from {FRAMES[0]} to {FRAMES[-1]} pixels, not {frame}.")
    if needy := [v.metric for v in variants if v.metric == "pxap" or v.definition.within]:
        raise UsageError(f"{needy[0]} needs more than boxes. Use `xaiwsol import-heatmaps`.")
    if normalize not in ("auto", "minmax", "none"):
        raise unknown("rule", normalize, ["auto", "minmax", "none"])
    maps = [checked(_array(heatmap), f"Heatmap {row}") for row, heatmap in enumerate(heatmaps)]
    if not maps or len(maps) != len(boxes):
        raise UsageError(f"There are {len(maps)} heatmaps, and boxes for {len(boxes)} images.")
    if sizes is None and any(h != w or h > frame + 1 for h, w in (m.shape for m in maps)):
        raise UsageError(
            "The heatmaps seem to have their photos' sizes. Say what the boxes refer to: "
            f"sizes=[(width, height), …], or sizes=({frame}, {frame}) for the frame."
        )
    peaks = {f"heatmap {row}": Frame(frame).peak_as_given(m) for row, m in enumerate(maps)}
    rule, samples = choose_frame(frame, normalize, peaks), _samples(boxes, sizes, frame)
    if any(variant.metric == "pointing" for variant in variants):
        _check_tolerance(tolerance, samples)
    arrays = Judge(samples, frame).outcomes(enumerate(maps), rule)
    return {variant.metric: measure(variant, Outcomes(arrays)) for variant in variants}


def _check_tolerance(tolerance: float, samples: Sequence[Sample]) -> None:
    for size in {sample.size for sample in samples if sample.size}:
        if tolerance >= math.hypot(*size):
            raise UsageError(
                f"In a photo of {size[0]}×{size[1]}, every peak lies within the tolerance of "
                f"{tolerance:g}. Give boxes and sizes in pixels, or a tolerance in their unit."
            )


def _array(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def _samples(boxes: Any, sizes: Any, frame: int) -> list[Sample]:
    stated = _array((frame, frame) if sizes is None else sizes)
    if stated.shape not in ((2,), (len(boxes), 2)) or stated.min() < 1:
        raise UsageError(f"sizes must be one (width, height), or {len(boxes)} of them.")
    samples = []
    for row, size in enumerate(np.broadcast_to(stated, (len(boxes), 2)).tolist()):
        own = np.atleast_2d(_array(boxes[row]))
        if own.ndim != 2 or own.shape[1] != 4 or not own.size or not np.isfinite(own).all():
            raise UsageError(f"Image {row} needs one or more boxes of four numbers.")
        if len(own) > MAX_OBJECTS:
            raise UsageError(f"Image {row} has more boxes than the limit of {MAX_OBJECTS:,}.")
        if sizes is None and own.max() > frame:
            raise UsageError(
                f"A box of image {row} reaches beyond the frame. Give the photos' sizes."
            )
        if own.dtype.kind == "f" and 0 < own.max() <= 1 < min(size):
            raise UsageError(
                f"The boxes of image {row} are fractions. Give them in pixels, or sizes=(1, 1)."
            )
        for box in own.tolist():
            if fault := box_fault(box, size):
                raise UsageError(f"A box of image {row} {fault}.")
        samples.append(Sample(str(row), tuple(size), tuple(map(tuple, own.tolist()))))
    return samples
