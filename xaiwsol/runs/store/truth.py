"""A run's samples and their truth, as one file named by its content."""

import hashlib
import io
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from xaiwsol.data.samples import Sample
from xaiwsol.runs.store import hdf5

# A sample's fields of bytes, with the names of their two arrays.
_PACKED = {"mask": ("mask_length", "masks"), "fixations": ("fixation_length", "fixations")}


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
        for field, (lengths, content) in _PACKED.items():
            if any(packed := [getattr(sample, field) or b"" for sample in samples]):
                self._arrays[lengths] = np.array(list(map(len, packed)), np.int32)
                self._arrays[content] = np.frombuffer(b"".join(packed), np.uint8)
        digest = hashlib.sha256()
        for array in self._arrays.values():
            digest.update(array.tobytes())
        self.file_name = f"truth-{digest.hexdigest()[:24]}.h5"

    @cached_property
    def content(self) -> memoryview:
        return hdf5.pack(self._arrays)

    def is_saved_in(self, folder: Path) -> bool:
        try:
            hdf5.verify(folder / self.file_name)
        except hdf5.DamagedError:  # or absent
            return False
        return True


def read_samples(path: Path) -> list[Sample]:
    with hdf5.read(path) as file:
        boxes, labels = map(tuple, file["boxes"][:].tolist()), iter(hdf5.decode(file["labels"]))
        texts = (hdf5.decode(file[name]) for name in ("image", "subject"))
        numbers = (file[name][:].tolist() for name in ("size", "box_count"))
        samples = [
            Sample(
                image,
                (w, h) if w else None,
                tuple(islice(boxes, n)),
                tuple(islice(labels, n)),
                subject,
            )
            for image, subject, (w, h), n in zip(*texts, *numbers, strict=True)
        ]
        for field, (lengths, content) in _PACKED.items():
            if content in file:
                read = map(io.BytesIO(file[content][:]).read, file[lengths][:].tolist())
                samples = [sample._replace(**{field: next(read) or None}) for sample in samples]  # type: ignore[arg-type]
        return samples
