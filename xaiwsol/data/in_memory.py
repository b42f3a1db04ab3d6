"""Samples from a user's arrays of boxes, masks or fixations."""

import warnings
from typing import Any

import numpy as np

from xaiwsol.data import fixations
from xaiwsol.data.annotations.shapes import framed
from xaiwsol.data.limits import MAX_OBJECTS
from xaiwsol.data.masks import pack
from xaiwsol.data.samples import Box, Sample, Size, box_fault
from xaiwsol.errors import UsageError


def as_array(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def samples_of(count: int, boxes: Any, masks: Any, sizes: Any, side: int) -> list[Sample]:
    """With no boxes, each mask's own is taken. With no sizes, a mask's, or else the frame's."""
    given = {kind: len(x) for kind, x in (("boxes", boxes), ("masks", masks)) if x is not None}
    if not count or set(given.values()) != {count}:
        truth = " and ".join(f"{kind} for {length} images" for kind, length in given.items())
        raise UsageError(f"There are {count} heatmaps, and {truth or 'neither boxes nor masks'}.")
    samples = []
    for row, size in enumerate(_sizes((side, side) if sizes is None else sizes, count)):
        corners: tuple[Box, ...] = ()
        packed = None
        if masks is not None:
            bitmap = framed(_foreground(masks[row], row), side)
            size = bitmap.size if sizes is None else size
            packed = pack(bitmap.pixels, np.zeros_like(bitmap.pixels))
            scales = np.tile(np.divide(size, bitmap.size), 2)
            corners = (tuple((scales * bitmap.box).tolist()),) if bitmap.box else ()
        if boxes is not None:
            corners = _boxes(boxes[row], size, row, sizes is None and masks is None)
        samples.append(Sample(str(row), size, corners, ("",) * len(corners), mask=packed))
    if not any(sample.boxes for sample in samples):
        raise UsageError("Every mask is empty.")
    return samples


def samples_with_fixations(count: int, given: Any, sizes: Any) -> list[Sample]:
    points = {str(row): np.atleast_2d(as_array(some)) for row, some in enumerate(given)}
    if len(points) != count or any(p.size and p.shape[1:] != (2,) for p in points.values()):
        raise UsageError(f"Give fixations for each of the {count} heatmaps, as rows of x, y.")
    lists = {image: some.reshape(-1, 2).tolist() for image, some in points.items()}
    samples = [
        Sample(image, size, fixations=fixations.pack(lists[image], size))
        for image, size in zip(lists, _sizes(sizes, count), strict=True)
    ]
    if left_out := fixations.check(lists, samples, "the call"):
        warnings.warn(left_out, stacklevel=3)
    return samples


def _sizes(sizes: Any, count: int) -> list[Size]:
    if (stated := as_array(sizes)).shape not in ((2,), (count, 2)) or stated.min() < 1:
        raise UsageError(f"sizes must be the photos' one (width, height), or {count} of them.")
    return list(map(tuple, np.broadcast_to(stated, (count, 2)).tolist()))


def _foreground(mask: Any, row: int) -> np.ndarray:
    values = as_array(mask).squeeze()
    if values.ndim != 2 or len(np.unique(values[values != 0])) > 1 or np.isnan(values).any():
        raise UsageError(
            f"Mask {row} is not a two-dimensional array of zero and one other value. Say which "
            "pixels are the object, as in `mask == 1`."
        )
    return values != 0


def _boxes(given: Any, size: Size, row: int, in_frame: bool) -> tuple[Box, ...]:
    boxes = np.atleast_2d(as_array(given))
    if boxes.ndim != 2 or boxes.shape[1] != 4 or not boxes.size or not np.isfinite(boxes).all():
        raise UsageError(f"Image {row} needs one or more boxes of four numbers.")
    if len(boxes) > MAX_OBJECTS:
        raise UsageError(f"Image {row} has more boxes than the limit of {MAX_OBJECTS:,}.")
    if in_frame and boxes.max() > size[0]:
        raise UsageError(f"A box of image {row} reaches beyond the frame. Give the photos' sizes.")
    if boxes.dtype.kind == "f" and 0 < boxes.max() <= 1 < min(size):
        raise UsageError(f"The boxes of image {row} are fractions. Give pixels, or sizes=(1, 1).")
    for box in boxes.tolist():
        if fault := box_fault(box, size):
            raise UsageError(f"A box of image {row} {fault}.")
    return tuple(map(tuple, boxes.tolist()))
