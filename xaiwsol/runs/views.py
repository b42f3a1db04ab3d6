"""Gathering what a picture of a run's sample shows."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from xaiwsol.data import images
from xaiwsol.data.samples import Sample
from xaiwsol.data.tones import Tones, UnknownRangeError
from xaiwsol.errors import InputError, some
from xaiwsol.evaluation.contours import contour_boxes
from xaiwsol.evaluation.frame import as_levels
from xaiwsol.evaluation.outcomes import on_grid, tau_grid
from xaiwsol.report.gallery import View
from xaiwsol.runs.store.heatmaps import Run


def views(
    run: Run, samples: Sequence[Sample], tau: float, photos: Path | None = None
) -> list[View]:
    if not photos and not run.origin.images:
        raise InputError(
            f"{run.name} was imported without its photos. Name their folder with --images."
        )
    photos = photos or Path(str(run.origin.images))
    files = images.pair([sample.image for sample in samples], photos)
    if missing := [sample.image for sample in samples if sample.image not in files]:
        raise InputError(
            f"The photos were expected in {photos}, which lacks {some(missing, 1)}. Name their "
            "folder with --images."
        )
    frame = run.identity.framing
    maps = dict(run.index().maps({sample.key: sample.key for sample in samples}))
    found = []
    for sample in samples:
        photo = _photo(files[sample.image], (run.identity.preprocessing or {}).get("tones"))
        if sample.size == photo.size[::-1] != photo.size:  # an import on the stored pixels
            photo = images.header(files[sample.image]).turn.back.picture(photo)
        heatmap = frame.heatmap(maps[sample.key])
        levels = as_levels(heatmap)
        largest, top = contour_boxes(levels)[0][:, :4], levels.max()
        truth = frame.boxes(sample.boxes, sample.size) if sample.size else []
        cascade, box = largest[(tau_grid() * top).astype(int)], largest[int(on_grid(tau) * top)]
        found.append(
            View(images.resized(photo, frame.size, frame.size), truth, heatmap, cascade, box)
        )
    return found


def _photo(path: Path, tones: Tones | None) -> Image.Image:
    try:
        return images.load(path, tones)
    except UnknownRangeError as error:  # no number depends on it here
        return images.load(path, error.own_range)
