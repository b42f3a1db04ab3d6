"""Gathering what a picture of a run's sample shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from xaiwsol.data import images
from xaiwsol.data.ids import Ids
from xaiwsol.data.samples import Sample
from xaiwsol.data.tones import Tones, UnknownRangeError
from xaiwsol.errors import InputError, some
from xaiwsol.evaluation.frame import as_levels
from xaiwsol.evaluation.outcomes import on_grid, tau_grid
from xaiwsol.runs.comparison import Line
from xaiwsol.runs.photos import lies_on_stored_pixels, photo_files
from xaiwsol.runs.scorer import Scorer
from xaiwsol.runs.store.heatmaps import Run


class View(NamedTuple):
    """One run's map of one sample. Everything is in the frame."""

    sample: Sample
    photo: np.ndarray
    truth: Sequence[Sequence[int]]
    heatmap: np.ndarray
    cascade: np.ndarray  # the largest contour's box at each τ of the usual grid
    box: Sequence[int]  # the one at the chosen τ


def photo_views(
    scorer: Scorer, lines: Sequence[Line], image: str, photos: Path | None
) -> list[tuple[Line, View]]:
    """One photo under each line that has it, at the τ of its middle δ."""
    pairs = []
    for line in lines:
        run, samples = scorer.mapped_samples(line.result)
        if len(meanings := Ids(sample.image for sample in samples).meanings(image)) > 1:
            raise InputError(f"'{image}' may mean {some(meanings)}. Add its folder.")
        if chosen := [sample for sample in samples if sample.image in meanings]:
            tau = line.score.deltas[len(line.score.deltas) // 2].tau
            pairs += [(line, view) for view in views(run, chosen, tau, photos)]
    if not pairs:
        raise InputError(f"None of these runs has the image '{image}'.")
    return pairs


def views(
    run: Run, samples: Sequence[Sample], tau: float, photos: Path | None = None
) -> list[View]:
    from xaiwsol.evaluation.contours import contour_boxes  # a page of counts needs no numba

    files = photo_files(run, samples, photos)
    frame = run.identity.framing
    maps = dict(run.index().maps({sample.key: sample.key for sample in samples}))
    shown = []
    for sample in samples:
        photo = _photo(files[sample.image], (run.identity.preprocessing or {}).get("tones"))
        if lies_on_stored_pixels(run, sample, files[sample.image]):
            photo = images.header(files[sample.image]).turn.back.picture(photo)
        heatmap = frame.heatmap(maps[sample.key])
        levels = as_levels(heatmap)
        largest, top = contour_boxes(levels)[0][:, :4], levels.max()
        truth = frame.boxes(sample.boxes, sample.size) if sample.size else []
        cascade, box = largest[(tau_grid() * top).astype(int)], largest[int(on_grid(tau) * top)]
        pixels = images.resized(photo, frame.size, frame.size)
        shown.append(View(sample, pixels, truth, heatmap, cascade, box))
    return shown


def _photo(path: Path, tones: Tones | None) -> Image.Image:
    try:
        return images.load(path, tones)
    except UnknownRangeError as error:  # no number depends on it here
        return images.load(path, error.photo_range)
