"""Which runs were scored on the same samples, in whichever format and folders they came."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xaiwsol.data.ids import stem
from xaiwsol.data.samples import Box, Sample


class Cohort(NamedTuple):
    framed: str  # equal for the same file names and the same truth in the frame
    exact: str  # and for the same truth in the photos' own pixels, which pointing counts
    ordered: str  # and for the same order, by which the noise baseline is drawn
    places: np.ndarray  # each sample's place in an order that its folder does not change

    @classmethod
    def of(cls, samples: Sequence[Sample], boxes: Sequence[Sequence[Box]], side: int) -> "Cohort":
        """Of samples with these boxes in the frame."""
        stems = [stem(sample.image) for sample in samples]
        masks = [sample.mask or sample.fixations or b"" for sample in samples]
        order = sorted(range(len(samples)), key=lambda row: (stems[row], boxes[row], masks[row]))
        framed = _hash(
            repr(([stems[row] for row in order], side)).encode(),
            np.array([box for row in order for box in boxes[row]], np.int64).tobytes(),
            np.cumsum([0, *(len(boxes[row]) for row in order)]).tobytes(),
            *(masks[row] for row in order),
        )
        exact = _hash(
            framed.encode(),
            np.array([samples[row].size for row in order], float).tobytes(),
            np.array([box for row in order for box in samples[row].boxes], float).tobytes(),
        )
        places = np.argsort(order).astype(np.int32)
        return cls(framed, exact, _hash(exact.encode(), places.tobytes()), places)


def _hash(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(pieces)).hexdigest()[:24]
