"""`report`: scores with their uncertainty."""

from collections.abc import Sequence

import numpy as np

from xaiwsol.jobs.monitor import Monitor
from xaiwsol.jobs.score import Query, make_sheet, with_scorer
from xaiwsol.jobs.scoring import Scorer
from xaiwsol.report.sheet import Line, Sheet
from xaiwsol.scoring.intervals import Bootstrap, holding_up, interval, p_value
from xaiwsol.scoring.outcomes import WHOLE_FRAME, on_grid
from xaiwsol.store.names import select_one
from xaiwsol.store.results import Result, Results
from xaiwsol.store.workspace import Workspace


def report(workspace: Workspace, query: Query, baseline: str | None, monitor: Monitor) -> Sheet:
    return with_scorer(
        workspace, query.partial, monitor, lambda scorer: report_sheet(scorer, query, baseline)
    )


def report_sheet(scorer: Scorer, query: Query, baseline: str | None) -> Sheet:
    def usual(result: Result) -> list[str]:
        return ["v2.1" if "pxap" in result.unavailable or query.deltas else "pxap"]

    also = [select_one(baseline, scorer.names)] if baseline else []
    sheet = make_sheet(scorer, query, usual, also)
    sheet.baseline = also[0] if also else None
    tests = [
        test
        for lines in sheet.blocks()
        for test in _compare(scorer.results, lines, sheet.trivial_for(lines[0]), sheet.baseline)
    ]
    for (line, _), holds in zip(tests, holding_up([p for _, p in tests]), strict=True):
        line.significant = holds
    return sheet


def _compare(
    results: Results, lines: Sequence[Line], trivial: Sequence[Line], baseline: str | None
) -> list[tuple[Line, float]]:
    """Fill in lines of one metric and cohort. Return those tested, with their p-values."""
    images = "pixel_image" if lines[0].variant.metric == "pxap" else "image"
    bootstrap = Bootstrap(results.outcomes(lines[0].result)[images])
    resampled = {}
    for line in (*lines, *trivial):
        outcomes = results.outcomes(line.result)
        resampled[line.result.run] = own = bootstrap.scores(line.variant, outcomes)
        line.interval = interval(own)
        if line.score.deltas and not line.is_trivial:
            taus = np.array(
                [on_grid(part.tau, line.variant.tau_step) for part in line.score.deltas]
            )
            line.whole_frame_boxes = 100 * float(np.mean(outcomes.at("fit", taus) >= WHOLE_FRAME))

    for line in lines if trivial else ():
        leads = (resampled[line.result.run] - resampled[other.result.run] for other in trivial)
        line.beats_trivial = all(interval(lead)[0] > 0 for lead in leads) and all(
            line.score.value > other.score.value for other in trivial
        )
    tests = []
    if base := next(
        (line for line in lines if line.name == baseline and not line.is_trivial), None
    ):
        for line in (*lines, *trivial):
            differences = resampled[line.result.run] - resampled[base.result.run]
            line.difference = line.score.value - base.score.value
            line.difference_interval = interval(differences)
            if line is not base and not line.is_trivial:
                tests.append((line, p_value(line.difference, differences)))
    return tests
