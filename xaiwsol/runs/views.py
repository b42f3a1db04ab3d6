"""Gathering what a picture of a run's sample shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from xaiwsol.data.ids import Ids
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, some
from xaiwsol.evaluation.frame import Frame
from xaiwsol.runs.comparison import Line
from xaiwsol.runs.labels import Labels
from xaiwsol.runs.photos import Album
from xaiwsol.runs.scorer import Scorer, comparable_truth
from xaiwsol.runs.store.heatmaps import Run

SIDE = 240  # of a picture, in pixels


class View(NamedTuple):
    """One run's map of one sample."""

    sample: Sample
    photo: Image.Image | None  # unless it cannot be read
    raw: np.ndarray
    frame: Frame = Frame()
    explained: str | None = None
    true: Sequence[str] = ()
    wrong_prediction: str | None = None


class Viewer:
    """A run's samples that have a map."""

    def __init__(self, run: Run, album: Album) -> None:
        self.run, self.index, self._album = run, run.index(), album
        samples = comparable_truth(run, run.samples())
        self.samples = [sample for sample in samples if sample.key in self.index.entries]
        self.missing = len(samples) - len(self.samples)
        self.labels = Labels(run, self.samples)

    def views(self, samples: Sequence[Sample]) -> list[View]:
        files = self._album.files(self.run, samples)
        maps = dict(self.index.maps({sample.key: sample.key for sample in samples}))
        return [self._view(s, files.get(s.image), maps[s.key]) for s in samples]

    def _view(self, sample: Sample, file: Path | None, raw: np.ndarray) -> View:
        entry, labels = self.index.entries[sample.key], self.labels
        return View(
            sample,
            self._album.photo(self.run, sample, entry, file),
            raw,
            self.run.identity.framing,
            labels.explained(sample, entry),
            labels.true(sample),
            labels.predicted(entry) if labels.is_wrong(sample, entry) else None,
        )

    def of_image(self, image: str) -> list[Sample]:
        if len(meanings := Ids(sample.image for sample in self.samples).meanings(image)) > 1:
            raise InputError(f"'{image}' may mean {some(meanings)}. Add its folder.")
        return [sample for sample in self.samples if sample.image in meanings]


def photo_views(
    scorer: Scorer, lines: Sequence[Line], image: str, photos: Path | None
) -> list[tuple[Line, View]]:
    """One photo under each line that has it."""
    pairs, album = [], Album(photos, SIDE)
    for line in lines:
        viewer = Viewer(scorer.mapped_run(line.result), album)
        pairs += [(line, view) for view in viewer.views(viewer.of_image(image))]
    if not pairs:
        raise InputError(f"None of these runs has the image '{image}'.")
    album.require_any()
    album.name_faults()
    return pairs
