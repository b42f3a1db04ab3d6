"""A comparison's intervals, and its differences from the reference run."""

from collections.abc import Sequence

import numpy as np

from xaiwsol.data.groups import Groups
from xaiwsol.evaluation.intervals import Difference, Resamples, holm
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.outcomes import WHOLE_FRAME, on_grid
from xaiwsol.runs.comparison import Comparison, Line


def add_intervals(comparison: Comparison, groups: Groups | None) -> None:
    """With `groups`, these are resampled whole, except within one of them."""
    for part in (comparison, *comparison.parts.values()):
        is_one_group = part is not comparison and comparison.by == "group"
        part.resampled = "groups" if groups and not is_one_group else "photos"
        for lines in part.blocks():
            _add_to_block(part, lines, None if is_one_group else groups)
    # The parts are a family of their own, so that asking for them changes no other mark.
    for family in (comparison.lines, [x for p in comparison.parts.values() for x in p.lines]):
        others = (line for line in family if line.name != comparison.reference)
        p_values = {line: line.difference.p_value() for line in others if line.difference}
        for line, significant in zip(p_values, holm(list(p_values.values())), strict=True):
            line.significant = significant


def _add_to_block(comparison: Comparison, lines: Sequence[Line], groups: Groups | None) -> None:
    first = lines[0]
    images = first.outcomes().paired_images(first.metric.counts_empty_images)
    resamples = Resamples(groups.of(images) if groups else images)
    if resamples.photos == 1 and not first.metric.is_share:
        return  # one value tells nothing of the spread
    estimates = {}
    for line in (*lines, *comparison.trivial_of(lines)):
        outcomes = line.outcomes()
        estimates[line] = line.metric.estimate(outcomes, line.score.value, resamples)
        line.interval = estimates[line].interval()
        if isinstance(line.metric, BoxAccuracy) and not line.is_trivial:
            taus = np.array([on_grid(part.tau, line.metric.tau_step) for part in line.score.deltas])
            line.whole_frame_boxes = 100 * float(np.mean(outcomes.at("fit", taus) >= WHOLE_FRAME))

    for line in lines:
        leads = [estimates[line].minus(estimates[t]).interval for t in comparison.trivial_for(line)]
        ahead = [low > 0 if line.metric.higher_is_better else high < 0 for low, high in leads]
        line.beats_trivial = all(ahead) if ahead else None
    for reference in (line for line in lines if line.name == comparison.reference):
        for line, estimate in estimates.items():
            line.difference = estimate.minus(estimates[reference])
        reference.difference = Difference(0.0, (0.0, 0.0))
