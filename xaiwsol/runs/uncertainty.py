"""A comparison's intervals, and its differences from the reference run."""

from collections.abc import Sequence

import numpy as np

from xaiwsol.evaluation.intervals import Difference, holm
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.outcomes import WHOLE_FRAME, on_grid
from xaiwsol.runs.comparison import Comparison, Line
from xaiwsol.runs.store.results import Results


def add_intervals(comparison: Comparison, results: Results) -> None:
    for lines in comparison.blocks():
        _add_to_block(comparison, lines, results)
    others = (line for line in comparison.lines if line.name != comparison.reference)
    p_values = {line: line.difference.p_value() for line in others if line.difference}
    for line, significant in zip(p_values, holm(list(p_values.values())), strict=True):
        line.significant = significant


def _add_to_block(comparison: Comparison, lines: Sequence[Line], results: Results) -> None:
    resamples = lines[0].metric.resamples(results.outcomes(lines[0].result))
    trivial = dict.fromkeys(other for line in lines for other in comparison.trivial_for(line))
    estimates = {}
    for line in (*lines, *trivial):
        outcomes = results.outcomes(line.result)  # anew, so that no run's arrays stay in memory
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
