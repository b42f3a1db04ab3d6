"""What the report's page shows beyond the tables: curves at any δ, and photos under each run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from xaiwsol import messages
from xaiwsol.errors import InputError
from xaiwsol.evaluation.metrics.base import DeltaScore
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.outcomes import tau_grid
from xaiwsol.runs.comparison import Comparison, Line
from xaiwsol.runs.photos import Album
from xaiwsol.runs.scorer import Scorer
from xaiwsol.runs.verdicts import HIT, Judged, judged_samples
from xaiwsol.runs.views import SIDE, View, Viewer

# The page's size depends on these, and not on the number of images.
MOST_CURVES = 80  # in a block
_PICTURED_RUNS, _LEAST_RUNS = 24, 4  # on a page, and in a block
_HITS, _OF_A_KIND = 3, 2


class Counts(NamedTuple):
    """A line at each δ from 1 to 100, from which the page scores any δ set."""

    scores: Sequence[DeltaScore]
    curves: np.ndarray  # the hits at each τ of the usual grid


class Gallery(NamedTuple):
    """The same few samples under the lines of one block. The first line chooses them."""

    lines: Sequence[Line]
    judged: Sequence[Judged]
    rows: Sequence[tuple[int, int | str]]  # each sample's place, and its verdict or standing
    views: Sequence[Sequence[View]]  # by line and row
    left_out: Sequence[str]


def leading_first(lines: Sequence[Line], reference: str | None) -> list[Line]:
    sign = -1 if lines[0].metric.higher_is_better else 1
    return sorted(lines, key=lambda line: (line.name != reference, sign * line.score.value))


def every_delta(scorer: Scorer, line: Line) -> Counts:
    """What `score` would give for each δ, with τ chosen as it is for the line."""
    metric = replace(cast(BoxAccuracy, line.metric), delta=tuple(range(1, 101)))
    if line.tau_from:
        metric = metric.at_best_tau_of(scorer.results.outcomes(line.tau_from))
    outcomes = scorer.results.outcomes(line.result)
    curves = outcomes.hit_counts(metric.contours, tau_grid(), metric.within)[1:]
    return Counts(metric.score(outcomes).deltas, curves)


def galleries(scorer: Scorer, comparison: Comparison, photos: Path | None) -> list[Gallery]:
    album, blocks = Album(photos, SIDE), comparison.blocks()
    viewer = cache(lambda name: Viewer(scorer.store.run(name), album))
    made, most = [], max(_LEAST_RUNS, _PICTURED_RUNS // max(len(blocks), 1))
    for block in blocks:
        ordered = leading_first(block, comparison.reference)
        lines = [line for line in ordered if line.name in scorer.with_maps][:most]
        try:
            judged = [judged_samples(scorer, line) for line in lines]
            rows = list(_rows(lines[0], judged[0])) if lines else []
            views = [
                viewer(line.name).views([of_line.samples[place] for place, _ in rows])
                for line, of_line in zip(lines, judged, strict=True)
            ]
        except InputError as error:
            messages.note(f"No pictures: {error}")
            views = []
        if not any(view.photo for of_line in views for view in of_line):
            lines, judged, rows, views = ordered[:1], [], [], []
        left_out = [line.name for line in ordered if line not in lines] if rows else []
        made.append(Gallery(lines, judged, rows, views, left_out))
    if not scorer.with_maps:
        messages.note(f"No pictures: {scorer.store.folder.parent} holds no heatmaps.")
    album.name_faults()
    return made


def _rows(line: Line, judged: Judged) -> Iterator[tuple[int, int | str]]:
    """For boxes, some of each verdict at random. Else the best, the middling and the worst."""
    if judged.verdicts is None:
        order = [
            p for p in judged.best_first(line.metric.higher_is_better) if _has_truth(judged, p)
        ]
        middle = max(0, len(order) // 2 - 1)
        parts = {"best": order[:_HITS], "worst": order[-_HITS:]}
        parts["middling"] = order[middle : middle + _OF_A_KIND]
        standing = {int(p): name for name in reversed(parts) for p in parts[name]}
        yield from ((place, standing[place]) for place in map(int, order) if place in standing)
        return
    places = np.random.default_rng(0).permutation(len(judged.verdicts))
    for verdict in sorted(set(judged.verdicts.tolist()), key=lambda verdict: verdict != HIT):
        chosen = places[judged.verdicts[places] == verdict][
            : _HITS if verdict == HIT else _OF_A_KIND
        ]
        yield from ((place, verdict) for place in chosen.tolist())


def _has_truth(judged: Judged, place: int) -> bool:
    """An image with no object has no score of its own under a metric of masks."""
    return bool(judged.samples[place].boxes or not judged.samples[place].mask)
