"""Scores of heatmaps in memory, with no workspace."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from xaiwsol import arguments
from xaiwsol.arguments import Several
from xaiwsol.data.heatmaps import checked
from xaiwsol.data.in_memory import as_array, samples_of
from xaiwsol.data.samples import FRAME
from xaiwsol.errors import UsageError
from xaiwsol.evaluation.frame import RULES, Frame, choose_frame
from xaiwsol.evaluation.intervals import Interval
from xaiwsol.evaluation.judge import Judge
from xaiwsol.evaluation.metrics import TOLERANCE, USUAL, choose_metrics
from xaiwsol.evaluation.metrics.base import Metric, Score
from xaiwsol.evaluation.outcomes import TAU_STEP, Outcomes
from xaiwsol.report.table import Table


@dataclass(frozen=True)
class Measured(Score):
    """A metric's `value` on so many `images`, its `interval`, and for boxes its `deltas`."""

    definition: Metric = field(repr=False)
    outcomes: Outcomes = field(repr=False, compare=False)

    @cached_property
    def interval(self) -> Interval:
        """Holds the score on all such images, 95 times in 100."""
        resamples = self.definition.resamples(self.outcomes)
        return self.definition.estimate(self.outcomes, self.value, resamples).interval()


class Scores(dict[str, Measured]):
    """Scores by metric. They print as a table."""

    def records(self) -> list[dict[str, Any]]:
        return [
            {"metric": name, "images": s.images, "value": s.value, "interval": list(s.interval)}
            | ({"deltas": [part.record() for part in s.deltas]} if s.deltas else {})
            for name, s in self.items()
        ]

    def _output(self) -> Any:
        from xaiwsol.report.output import Output  # rich is slow to import

        rows = []
        for s in self.values():
            interval = "{:.1f}, {:.1f}".format(*s.interval)
            rows.append([s.definition.title, f"{s.images:,}", f"{s.value:.2f}", interval])
        return Output([], [Table("Scores", ["metric", "images", "score", "interval"], rows)])

    def __repr__(self) -> str:
        return repr(self._output())

    def _repr_html_(self) -> str:
        return self._output()._repr_html_()


def score(
    heatmaps: Any,
    boxes: Any = None,
    sizes: tuple[int, int] | Sequence[tuple[int, int]] | None = None,
    *,
    masks: Any = None,
    metric: Several = (),
    delta: Several = (),
    tau_step: float = TAU_STEP,
    tau: float | None = None,
    tolerance: float = TOLERANCE,
    normalize: str = "auto",
    frame: int = FRAME,
) -> Scores:
    """Score one heatmap of any size for each image, against its boxes or its mask.

    Boxes are `x0, y0, x1, y1` in photos of `sizes`: one `(width, height)`, or one for each image.
    Without `sizes`, they must be in the 224×224 frame. A mask is an array of zero and one other
    value, of any size. The metrics are `v1`, `v2`, `v2.1` and with masks `pxap`, unless `metric`
    names others. `normalize` is as for `import-heatmaps`.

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
    needs = {"boxes"} if masks is None else {"boxes", "masks"}
    names = arguments.names(metric) or [m for m in USUAL if m != "pxap" or "masks" in needs]
    metrics = choose_metrics(names, delta, tau_step, tau, tolerance)
    for wanting in (metric for metric in metrics if metric.needs not in needs):
        way_out = "Give masks=…" if wanting.needs == "masks" else "Use `xaiwsol import-heatmaps`"
        raise UsageError(f"{wanting.name} needs more than boxes. {way_out}.")
    side, rule = arguments.frame_side(frame), arguments.one_of("rule", normalize, RULES)
    maps = [checked(as_array(heatmap), f"Heatmap {row}") for row, heatmap in enumerate(heatmaps)]
    has_own_sizes = any(h != w or h > side + 1 for h, w in (m.shape for m in maps))
    if has_own_sizes and sizes is None and masks is None:
        raise UsageError(
            "The heatmaps seem to have their photos' sizes. Say what the boxes refer to: "
            f"sizes=[(width, height), …], or sizes=({side}, {side}) for the frame."
        )
    samples = samples_of(len(maps), boxes, masks, sizes, side)
    if any(metric.counts_photo_pixels for metric in metrics):
        for size in (s.size for s in samples if s.size and tolerance >= math.hypot(*s.size)):
            raise UsageError(
                f"In a photo of {size[0]}×{size[1]}, every peak lies within the tolerance of "
                f"{tolerance:g}. Give boxes and sizes in pixels, or a tolerance in their unit."
            )
    peaks = {f"heatmap {row}": Frame(side).peak_as_given(m) for row, m in enumerate(maps)}
    judge, framing = Judge(samples, side), choose_frame(side, rule, peaks)
    outcomes = Outcomes(judge.facts() | judge.outcomes(enumerate(maps), framing, metrics))
    return Scores(
        (m.name, Measured(**vars(m.score(outcomes)), definition=m, outcomes=outcomes))
        for m in metrics
    )
