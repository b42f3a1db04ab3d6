"""`report`: scores with their uncertainty."""

from collections.abc import Sequence

import numpy as np

from xaiwsol.evaluation.intervals import Bootstrap, Difference, holm
from xaiwsol.evaluation.outcomes import WHOLE_FRAME, on_grid
from xaiwsol.jobs.score import Query, compare, with_scorer
from xaiwsol.report.comparison import Comparison, Line
from xaiwsol.runs.names import select_one
from xaiwsol.runs.scorer import Scorer
from xaiwsol.runs.store.results import Result, Results
from xaiwsol.runs.store.stores import Stores


def report(workspace: Stores, query: Query, baseline: str | None) -> Comparison:
    return with_scorer(
        workspace, query.partial, lambda scorer: compare_with_intervals(scorer, query, baseline)
    )


def compare_with_intervals(scorer: Scorer, query: Query, baseline: str | None) -> Comparison:
    def usual(result: Result) -> list[str]:
        of_boxes = query.deltas or query.tau is not None or query.tau_from
        return ["v2.1" if "pxap" in result.unavailable or of_boxes else "pxap"]

    also = [select_one(baseline, scorer.names)] if baseline else []
    comparison = compare(scorer, query, usual, also)
    comparison.baseline = also[0] if also else None
    tests = [
        test
        for lines in comparison.blocks()
        for test in _compare(scorer.results, comparison, lines)
    ]
    for (line, _), holds in zip(tests, holm([p for _, p in tests]), strict=True):
        line.significant = holds
    return comparison


def _compare(
    results: Results, comparison: Comparison, lines: Sequence[Line]
) -> list[tuple[Line, float]]:
    """Fill in lines of one metric and cohort. Return those tested, with their p-values."""
    bootstrap = Bootstrap(lines[0].variant, results.outcomes(lines[0].result))
    trivial = {other.result.run: other for line in lines for other in comparison.trivial_for(line)}
    estimates = {}
    for line in (*lines, *trivial.values()):
        outcomes = results.outcomes(line.result)
        estimate = bootstrap.estimate(line.variant, outcomes, line.score.value)
        estimates[line.result.run], line.interval = estimate, estimate.interval()
        if line.score.deltas and not line.is_trivial:
            taus = np.array(
                [on_grid(part.tau, line.variant.tau_step) for part in line.score.deltas]
            )
            line.whole_frame_boxes = 100 * float(np.mean(outcomes.at("fit", taus) >= WHOLE_FRAME))

    def minus(a: Line, b: Line) -> Difference:
        return (
            Difference(0.0, (0.0, 0.0))
            if a is b
            else estimates[a.result.run].minus(estimates[b.result.run])
        )

    for line in lines:
        if others := comparison.trivial_for(line):
            line.beats_trivial = all(minus(line, other).interval[0] > 0 for other in others)
    tests = []
    if base := next((line for line in lines if line.name == comparison.baseline), None):
        for line in (*lines, *trivial.values()):
            difference = minus(line, base)
            line.difference, line.difference_interval = difference.value, difference.interval
            if line is not base and not line.is_trivial:
                tests.append((line, difference.p_value()))
    return tests
