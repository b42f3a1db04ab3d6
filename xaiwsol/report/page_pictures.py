"""The page's galleries: a row for each photo, with its runs side by side."""

import base64
import io
from typing import Any

import numpy as np

from xaiwsol.evaluation.frame import FramedMap
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.metrics.pointing import Pointing
from xaiwsol.report import tiles
from xaiwsol.report.gallery import caption_of, sample_score, verdict_text
from xaiwsol.report.notes import shown_id, tau_text
from xaiwsol.runs.comparison import Line
from xaiwsol.runs.examples import Gallery
from xaiwsol.runs.verdicts import HIT, Judged
from xaiwsol.runs.views import View

_THUMBNAIL = 176
_LARGEST = 5  # of all contours, so many are drawn, and the one nearest to the truth


def _found(line: Line, view: View, heatmap: np.ndarray) -> list[list[int]]:
    from xaiwsol.evaluation.found import FoundBoxes  # a page of counts needs no numba

    contours = line.metric.contours if isinstance(line.metric, BoxAccuracy) else ""
    boxes = FoundBoxes(heatmap).at(line.score.middle.tau, contours)
    truth = np.array(view.frame.boxes(view.sample.boxes, view.sample.size or (1, 1)))
    nearest = abs(boxes[:, None] - truth).sum(2).min(1).argsort()[:1]
    return [*boxes[:_LARGEST].tolist(), *boxes[nearest].tolist()]


def _thumbnail(line: Line | None, view: View) -> str:
    """With what the line's metric has judged. With no line, the photo and its truth."""
    framed = FramedMap(view.raw, view.frame)
    found = _found(line, view, framed.values) if line and line.score.deltas else None
    picture = tiles.picture_of(view, tiles.Heat(framed.values) if line else None, found, _THUMBNAIL)
    if line and isinstance(line.metric, Pointing) and not framed.is_constant:
        (y, x), reach = divmod(framed.peak, view.frame.size), view.frame.size / 50
        tiles.outline(
            picture, [(x - reach, y - reach, x + reach, y + reach)], view.frame.size, tiles.FOUND
        )
    if line and (region := line.metric.region(framed, line.score)) is not None:
        tiles.outline_region(picture, region, tiles.FOUND)
    picture.save(file := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _cell(line: Line, judged: Judged, place: int, view: View, first: View) -> dict[str, Any]:
    tone = "" if judged.verdicts is None else "gain" if judged.verdicts[place] == HIT else "loss"
    differs = (view.explained, view.wrong_prediction) != (first.explained, first.wrong_prediction)
    return {
        "source": _thumbnail(line, view),
        "score": sample_score(line, judged, place),
        "tone": tone,
        "lines": caption_of(view._replace(true=())).splitlines() if differs else [],
    }


def _column(line: Line, judged: Judged) -> dict[str, Any]:
    if judged.verdicts is None:
        return {"run": line.name, "lines": [f"τ = {tau_text(tau)}" for tau in line.score.taus]}
    hits = f"{line.score.middle.value:.2f} % hit, τ = {tau_text(line.score.middle.tau)}"
    return {"run": line.name, "lines": [hits]}


def _explanation(gallery: Gallery) -> str:
    line = gallery.lines[0]
    texts = [tiles.TRUTH_NOTE * bool(gallery.views[0][0].sample.size)]
    if isinstance(line.metric, BoxAccuracy):
        is_all = line.metric.contours == "all"
        texts += [
            "Blue: the boxes of the largest contours, and of the one nearest to the truth. The "
            "largest tells the kind of a miss."
            if is_all
            else "Blue: the largest contour's box.",
            f"At δ = {line.score.middle.delta}, drawn at random from each verdict on {line.name}.",
        ]
    else:
        blank = FramedMap(np.zeros((1, 1)), gallery.views[0][0].frame)
        is_cut = line.metric.region(blank, line.score) is not None
        texts += [
            "Blue: the peak." * isinstance(line.metric, Pointing),
            "Blue: what is taken for the object." * is_cut,
            f"The photos are chosen by the score of {line.name}.",
        ]
    return " ".join(filter(None, texts))


def gallery_content(gallery: Gallery) -> dict[str, Any]:
    if not gallery.rows:
        return {"rows": []}
    pairs, rows = list(zip(gallery.lines, gallery.judged, strict=True)), []
    for (place, kind), views in zip(gallery.rows, zip(*gallery.views, strict=True), strict=True):
        first = next((view for view in views if view.photo), views[0])
        verdicts = gallery.judged[0].verdicts
        share = "" if verdicts is None else f" ({100 * np.mean(verdicts == kind):.1f} %)"
        rows.append(
            {
                "kind": (kind if isinstance(kind, str) else verdict_text(kind)) + share,
                "image": shown_id(first.sample.image),
                "source": _thumbnail(None, first),
                "lines": caption_of(first).splitlines(),
                "cells": [
                    _cell(*pair, place, v, first) for pair, v in zip(pairs, views, strict=True)
                ],
            }
        )
    return {
        "explanation": _explanation(gallery),
        "columns": [_column(*pair) for pair in pairs],
        "rows": rows,
        "left_out": gallery.left_out,
    }
