"""What the report's page shows beyond the tables: scores at any δ, and hits and misses."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from xaiwsol import messages
from xaiwsol.errors import InputError
from xaiwsol.evaluation.metrics.base import DeltaScore
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.outcomes import tau_grid
from xaiwsol.runs.comparison import Comparison, Line
from xaiwsol.runs.misses import HIT, VERDICTS, verdicts
from xaiwsol.runs.scorer import Scorer
from xaiwsol.runs.views import View, views

# The page's size depends on these, and not on the number of images.
_GALLERIES, _EXAMPLES, _EXPLORED = 24, 5, 80
_WORDS = {code: key.replace("_", " ") for code, key in VERDICTS.items()}


class Counts(NamedTuple):
    """A line at each δ from 1 to 100, from which the page scores any δ set."""

    line: Line
    scores: Sequence[DeltaScore]
    curves: np.ndarray  # the hits at each τ of the usual grid


class Gallery(NamedTuple):
    run: str
    tau: float
    shares: dict[str, float]
    examples: Sequence[tuple[View, str, int]]  # each with its verdict and IoU


def gather_examples(
    scorer: Scorer, comparison: Comparison, photos: Path | None
) -> tuple[list[Counts], list[Gallery]]:
    def rank(line: Line) -> tuple[bool, float]:
        sign = -1 if line.metric.higher_is_better else 1
        return line.name != comparison.reference, sign * line.score.value

    best = sorted(comparison.lines, key=rank)
    explored = [line for line in best if line.score.deltas][:_EXPLORED]
    explored += [line for line in comparison.trivial if line.score.deltas]
    causes: dict[str, None] = {}
    results = filter(None, map(scorer.results.find, {line.name for line in best}))
    with_boxes = {result.run for result in results if "boxes" not in result.lacks}
    shown = list(dict.fromkeys(line.name for line in best if line.name in with_boxes))[:_GALLERIES]
    galleries = [_gallery(scorer, name, photos, causes) for name in shown]
    for cause in causes:
        messages.note(f"No pictures: {cause}")
    return [_every_delta(scorer, line) for line in explored], galleries


def _every_delta(scorer: Scorer, line: Line) -> Counts:
    """What `score` would give for each δ, with τ chosen as it is for the line."""
    metric = replace(cast(BoxAccuracy, line.metric), delta=tuple(range(1, 101)))
    if line.tau_from:
        metric = metric.at_best_tau_of(scorer.results.outcomes(line.tau_from))
    outcomes = scorer.results.outcomes(line.result)
    curves = outcomes.hit_counts(metric.contours, tau_grid(), metric.within)[1:]
    return Counts(line, metric.score(outcomes).deltas, curves)


def _gallery(scorer: Scorer, name: str, photos: Path | None, causes: dict[str, None]) -> Gallery:
    """Where it has no pictures, the cause is added to `causes`."""
    line, iou, verdict = verdicts(scorer, name)
    shares = {word: 100 * float(np.mean(verdict == code)) for code, word in _WORDS.items()}
    gallery = Gallery(name, line.score.deltas[0].tau, shares, [])
    order = np.random.default_rng(0).permutation(len(iou))
    rows = [*order[verdict[order] == HIT][:_EXAMPLES], *order[verdict[order] != HIT][:_EXAMPLES]]
    try:
        run, samples = scorer.mapped_samples(line.result)
        scored = [sample for sample in samples if sample.boxes]
        pictures = views(run, [scored[row] for row in rows], gallery.tau, photos)
    except InputError as error:
        causes[str(error)] = None
        return gallery
    words = [_WORDS[code] for code in verdict[rows]]
    return gallery._replace(examples=list(zip(pictures, words, iou[rows].tolist(), strict=True)))
