"""`xaiwsol.score`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xaiwsol.data.heatmaps import checked
from xaiwsol.data.samples import FRAME, Sample, Size, box_fault
from xaiwsol.errors import UsageError, unknown
from xaiwsol.scoring.frame import Frame, choose_frame
from xaiwsol.scoring.judge import Judge
from xaiwsol.scoring.metrics import TOLERANCE, Score, Variant, measure
from xaiwsol.scoring.outcomes import TAU_STEP, Outcomes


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
    variants = [
        Variant.of(m.strip(), np.ravel(delta).tolist(), tau_step, tau, tolerance) for m in metrics
    ]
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
    ready: list[str] = []
    raw: list[str] = []
    for row, heatmap in enumerate(maps):
        (ready if Frame(frame).holds(heatmap) else raw).append(f"heatmap {row}")
    rule = choose_frame(frame, normalize, ready, raw)
    arrays = Judge(_samples(boxes, sizes, frame), frame).outcomes(enumerate(maps), rule)
    return {variant.metric: measure(variant, Outcomes(arrays)) for variant in variants}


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
        if sizes is None and own.max() > frame:
            raise UsageError(
                f"A box of image {row} reaches beyond the frame. Give the photos' sizes."
            )
        if own.dtype.kind == "f" and 0 < own.max() <= 1 < min(size):
            raise UsageError(f"The boxes of image {row} are fractions. Give sizes=(1, 1).")
        for box in own.tolist():
            if fault := box_fault(box, size):
                raise UsageError(f"A box of image {row} {fault}.")
        samples.append(Sample(str(row), tuple(size), tuple(map(tuple, own.tolist()))))
    return samples
