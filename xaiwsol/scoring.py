"""Scores of heatmaps in memory, with no workspace."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from xaiwsol import arguments
from xaiwsol.arguments import Several
from xaiwsol.data.heatmaps import checked
from xaiwsol.data.in_memory import as_array, samples_of, samples_with_fixations
from xaiwsol.data.samples import FRAME
from xaiwsol.errors import UsageError
from xaiwsol.evaluation.frame import RULES, Frame, choose_frame
from xaiwsol.evaluation.guesses import GUESSES
from xaiwsol.evaluation.judge import Judge
from xaiwsol.evaluation.metrics import METRICS, TOLERANCE, USUAL, choose_metrics
from xaiwsol.evaluation.metrics.base import BY_THE_MODEL
from xaiwsol.evaluation.outcomes import TAU_STEP, Outcomes
from xaiwsol.report.measured import Measured, Scores


def score(
    heatmaps: Any,
    boxes: Any = None,
    sizes: tuple[int, int] | Sequence[tuple[int, int]] | None = None,
    *,
    masks: Any = None,
    fixations: Any = None,
    metric: Several = (),
    delta: Several = (),
    tau_step: float = TAU_STEP,
    tau: float | None = None,
    tolerance: float = TOLERANCE,
    normalize: str = "auto",
    frame: int = FRAME,
) -> Scores:
    """Score one heatmap of any size for each image, against its boxes, mask or fixations.

    Boxes are `x0, y0, x1, y1` in photos of `sizes`: one `(width, height)`, or one for each image.
    Without `sizes`, they must be in the 224×224 frame. A mask is an array of zero and one other
    value, of any size. Fixations are rows of `x, y`, in photos of `sizes`. The metrics are those of
    the command `score`, unless `metric` names others. `normalize` is as for `import-heatmaps`.

    >>> mask = np.zeros((60, 80), bool)
    >>> mask[10:40, 20:70] = True
    >>> scores = xaiwsol.score([mask], boxes=[[20, 10, 70, 40]], sizes=(80, 60))
    >>> scores["v2"].value, round(scores["v2"].interval[0])
    (100.0, 21)
    >>> round(xaiwsol.score([mask], masks=[mask])["pxap"].value)
    100
    """
    if isinstance(heatmaps, Mapping):
        raise UsageError("Give one run's maps in their order, such as `maps['gradcam/4']`.")
    given = {"boxes"} if masks is None else {"boxes", "masks"}
    if fixations is not None:
        if boxes is not None or masks is not None:
            raise UsageError("Give fixations in a call of their own.")
        given = {"fixations"}
    names = arguments.names(metric) or [name for name in USUAL if METRICS[name].needs in given]
    metrics = choose_metrics(names, delta, tau_step, tau, tolerance)
    for wanting in (metric for metric in metrics if metric.needs not in given):
        if wanting.needs in BY_THE_MODEL:
            raise UsageError(f"{wanting.name} runs the model. Use `xaiwsol.Explainer(…).score`.")
        if wanting.needs in GUESSES:
            raise UsageError(f"{wanting.name} needs predictions. Use `xaiwsol import-heatmaps`.")
        raise UsageError(f"{wanting.name} needs {wanting.needs}. Give {wanting.needs}=…")
    side, rule = arguments.frame_side(frame), arguments.one_of("rule", normalize, RULES)
    maps = [checked(as_array(heatmap), f"Heatmap {row}") for row, heatmap in enumerate(heatmaps)]
    has_own_sizes = any(h != w or h > side + 1 for h, w in (m.shape for m in maps))
    if has_own_sizes and sizes is None and masks is None and fixations is None:
        raise UsageError(
            "The heatmaps seem to have their photos' sizes. Say what the boxes refer to: "
            f"sizes=[(width, height), …], or sizes=({side}, {side}) for the frame."
        )
    if fixations is None:
        samples = samples_of(len(maps), boxes, masks, sizes, side)
    else:
        samples = samples_with_fixations(len(maps), fixations, sizes)
    if any(metric.counts_photo_pixels for metric in metrics):
        for size in (s.size for s in samples if s.size and tolerance >= math.hypot(*s.size)):
            raise UsageError(
                f"In a photo of {size[0]}×{size[1]}, every peak lies within the tolerance of "
                f"{tolerance:g}. Give boxes and sizes in pixels, or a tolerance in their unit."
            )
    peaks = {f"heatmap {row}": Frame(side).peak_as_given(m) for row, m in enumerate(maps)}
    judge, framing = Judge(samples, side), choose_frame(side, rule, peaks)
    outcomes = Outcomes(judge.facts() | judge.outcomes(enumerate(maps), framing, metrics))
    return Scores((metric.name, Measured.of(metric, outcomes)) for metric in metrics)
