"""Where people looked: points on a photo."""

from collections.abc import Mapping, Sequence

import numpy as np

from xaiwsol.data.orientation import NO_TURN, Turn
from xaiwsol.data.samples import Sample, Size
from xaiwsol.errors import InputError


def pack(points: Sequence[Sequence[float]], size: Size, turn: Turn = NO_TURN) -> bytes | None:
    """Those inside the photo, in an order that does not depend on the table's."""
    inside = [(x, y) for x, y in points if 0 <= x < size[0] and 0 <= y < size[1]]
    turned = inside if turn is NO_TURN else [turn.box((*p, *p), size)[:2] for p in inside]
    return np.array(sorted(turned), "<f8").tobytes() or None


def _unpack(sample: Sample) -> np.ndarray:
    return np.frombuffer(sample.fixations or b"", "<f8").reshape(-1, 2)


def framed(sample: Sample, side: int) -> np.ndarray:
    """Rows of x, y in the frame, rounded as a box's corners are."""
    return np.minimum((_unpack(sample) * side / sample.size).astype(int), side - 1)


def check(
    given: Mapping[str, Sequence[Sequence[float]]], samples: Sequence[Sample], source: object
) -> str | None:
    """Refuse points that cannot be the photos' pixels. Return a note on any that are left out."""
    points = np.array([p for s in samples if s.size for p in given[s.image]], float).reshape(-1, 2)
    tracked = points[np.isfinite(points).all(1)]
    kept = sum(len(_unpack(sample)) for sample in samples)
    if 2 * (abs(tracked) <= 1.5).all(1).sum() > len(tracked):
        raise InputError(f"The fixations in {source} are fractions. Give the photos' pixels.")
    if not kept or 2 * kept < len(tracked):
        raise InputError(
            f"Only {kept:,} of the {len(points):,} fixations in {source} lie inside their photos. "
            "Give the photos' own pixels, counted from the top left corner."
        )
    lost = " or have no place" * (len(tracked) < len(points))
    note = f"{len(points) - kept:,} of {len(points):,} fixations lie outside their photos{lost}"
    return f"{note}, and are left out." if kept < len(points) else None
