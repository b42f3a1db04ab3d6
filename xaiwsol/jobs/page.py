"""`report --format html`: gathering what the page shows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from xaiwsol import messages
from xaiwsol.errors import InputError
from xaiwsol.evaluation.metrics import Variant, measure
from xaiwsol.evaluation.outcomes import tau_grid
from xaiwsol.jobs.report import compare_with_intervals
from xaiwsol.jobs.score import Query, with_scorer
from xaiwsol.report.comparison import Comparison, Line, shown_id
from xaiwsol.report.page import Counts, Example, Gallery, render_page
from xaiwsol.runs.misses import HIT, VERDICTS, verdicts
from xaiwsol.runs.scorer import Scorer
from xaiwsol.runs.store.results import Results
from xaiwsol.runs.store.stores import Stores

_DELTAS = tuple(range(1, 101))
# The page's size depends on these, and not on the number of images.
_GALLERIES, _EXAMPLES, _EXPLORED = 24, 5, 80


def report_page(
    workspace: Stores,
    query: Query,
    baseline: str | None,
    by_dataset: bool,
    photos: Path | None,
) -> tuple[Comparison, str]:
    def job(scorer: Scorer) -> tuple[Comparison, str]:
        comparison = compare_with_intervals(scorer, query, baseline)
        best = sorted(
            comparison.lines, key=lambda line: (line.name != comparison.baseline, -line.score.value)
        )
        explored = [line for line in best if line.score.deltas][:_EXPLORED]
        explored += [line for line in comparison.trivial if line.score.deltas]
        counts = [_every_delta(scorer.results, line) for line in explored]
        shown = list({line.name: line for line in best}.values())[:_GALLERIES]
        galleries = [_gallery(workspace, scorer, line, photos) for line in shown]
        for cause in dict.fromkeys(gallery.absent for gallery in galleries if gallery.absent):
            messages.note(f"No pictures: {cause}")
        return comparison, render_page(
            comparison, by_dataset, counts, galleries
        ) if comparison.lines else ""

    return with_scorer(workspace, query.partial, job)


def _every_delta(results: Results, line: Line) -> Counts:
    """What `score` would give for each δ, with τ chosen as it is for the line."""
    variant = replace(line.variant, deltas=_DELTAS)
    if line.tau_from:
        held_out = measure(replace(variant, taus=None), results.outcomes(line.tau_from))
        variant = replace(variant, taus=tuple(part.tau for part in held_out.deltas))
    elif variant.taus:
        variant = replace(variant, taus=variant.taus[:1] * len(_DELTAS))
    outcomes, (_, contours, _, within) = results.outcomes(line.result), variant.definition
    curves = outcomes.hit_counts(contours, tau_grid(), within)[1:]
    return Counts(line, measure(variant, outcomes).deltas, curves)


def _gallery(workspace: Stores, scorer: Scorer, line: Line, photos: Path | None) -> Gallery:
    variant = Variant.of("v1")
    line = replace(
        line, variant=variant, score=measure(variant, scorer.results.outcomes(line.result))
    )
    iou, verdict = verdicts(scorer, line)
    shares = {
        key.replace("_", " "): 100 * float(np.mean(verdict == code))
        for code, key in VERDICTS.items()
    }
    gallery = Gallery(line.name, line.score.deltas[0].tau, shares)
    if line.name not in workspace.heatmaps.names():
        return replace(
            gallery, absent=f"{workspace.folder} holds the counts, but not the heatmaps."
        )
    from xaiwsol.runs.views import views

    run, order = workspace.heatmaps.run(line.name), np.random.default_rng(0).permutation(len(iou))
    rows = [*order[verdict[order] == HIT][:_EXAMPLES], *order[verdict[order] != HIT][:_EXAMPLES]]
    done = run.index().entries if line.result.missing else None
    scored = [s for s in scorer.samples(run) if s.boxes and (done is None or s.key in done)]
    try:
        found = views(run, [scored[row] for row in rows], gallery.tau, photos)
    except InputError as error:
        return replace(gallery, absent=str(error))
    examples = [
        Example(
            shown_id(scored[row].image),
            VERDICTS[verdict[row]].replace("_", " "),
            int(iou[row]),
            view,
        )
        for row, view in zip(rows, found, strict=True)
    ]
    return replace(gallery, examples=examples)
