"""A run's samples and their truth, as one file named by its content."""

import hashlib
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from xaiwsol.data.samples import Sample
from xaiwsol.store import hdf5


class Truth:
    """Samples in the store's order: by image id, then by subject."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples = sorted(samples, key=lambda sample: sample.key)
        self._arrays = {
            "image": hdf5.encode(sample.image for sample in samples),
            "subject": hdf5.encode(sample.subject for sample in samples),
            "size": np.array([sample.size or (0, 0) for sample in samples], np.int32),
            "box_count": np.array([len(sample.boxes) for sample in samples], np.int32),
            "boxes": np.array([box for s in samples for box in s.boxes], np.float64).reshape(-1, 4),
            "labels": hdf5.encode(label for sample in samples for label in sample.labels),
        }
        digest = hashlib.sha256()
        for array in self._arrays.values():
            digest.update(array.tobytes())
        self.file_name = f"truth-{digest.hexdigest()[:24]}.h5"

    def save(self, folder: Path) -> None:
        if not (folder / self.file_name).exists():
            hdf5.write(folder / self.file_name, self._arrays)


def read_samples(path: Path) -> list[Sample]:
    with hdf5.read(path) as file:
        boxes, labels = map(tuple, file["boxes"][:].tolist()), iter(hdf5.decode(file["labels"]))
        texts = (hdf5.decode(file[name]) for name in ("image", "subject"))
        numbers = (file[name][:].tolist() for name in ("size", "box_count"))
        return [
            Sample(
                image,
                (w, h) if w else None,
                tuple(islice(boxes, n)),
                tuple(islice(labels, n)),
                subject,
            )
            for image, subject, (w, h), n in zip(*texts, *numbers, strict=True)
        ]
