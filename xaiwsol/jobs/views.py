"""Gathering what a picture of a run's sample shows."""

from collections.abc import Sequence
from pathlib import Path

from xaiwsol.data import images
from xaiwsol.data.samples import Sample
from xaiwsol.jobs.scoring import frame_of
from xaiwsol.report.gallery import View
from xaiwsol.scoring.contours import contour_boxes
from xaiwsol.scoring.outcomes import tau_grid
from xaiwsol.store.heatmaps import Run


def views(run: Run, samples: Sequence[Sample], photos: Path, tau: float) -> list[View]:
    frame = frame_of(run.description.settings)
    maps = dict(run.index().maps({sample.key: sample.key for sample in samples}))
    found = []
    for sample in samples:
        photo = images.resized(images.load(photos / sample.image), frame.size, frame.size)
        levels = frame.levels(maps[sample.key])
        largest = contour_boxes(levels)[0][:, :4]
        truth = frame.boxes(sample.boxes, sample.size) if sample.size else []
        cascade = largest[(tau_grid() * levels.max()).astype(int)]
        found.append(
            View(
                photo,
                truth,
                frame.heatmap(maps[sample.key]),
                cascade,
                largest[int(tau * levels.max())],
            )
        )
    return found
